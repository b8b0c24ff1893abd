//! Compiles kernels on first use, through a disk cache and a pool of workers.
//!
//! A [`Program`] is a loaded module: its PTX, indexed and linked by name. It answers what CUDA's API asks about kernels
//! and variables, and cuts out the text that one kernel reaches. A [`Compiler`] turns that into code. A [`Background`]
//! does the same ahead of need. Nothing here links LLVM, which lives in the worker processes.

mod background;
mod cache;
mod compiler;
mod error;
mod identity;
mod pool;
mod program;
mod settings;
mod spawn;
mod worker;

pub use background::{Background, Task, Urgency};
pub use cache::{Cache, Key, Usage, Verdict, stop_writing};
pub use compiler::{Compiler, Order, endless};
pub use error::{Error, WorkerError};
pub use program::{Blocks, KernelInfo, Linker, Program, Relocation, Variable, VariableKind};
pub use ptx_abi::CAPABILITY;
pub use ptx_parser::OpaqueType;
pub use settings::{Ahead, Settings};
pub use spawn::quiet_thread;
pub use worker::Patience;

/// The driver's own kernels, which any program may need in the cache.
pub const BUILTIN_PTX: &str = include_str!("builtin.ptx");
