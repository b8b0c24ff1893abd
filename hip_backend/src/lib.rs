//! Safe, owning wrappers over HIP 6 and 7. Nothing here knows of CUDA.
//!
//! There are three layers: [`raw`] declares HIP's functions and turns their status into a `Result`, the other modules
//! own what those functions create, and `workarounds` holds all that exists only because a HIP release misbehaves.
//! Streams, the timing of frees and the handling of faults are our own, since HIP's would block or abort.
//! HIP is loaded at run time by [`Runtime::load`] and never unloaded.
//!
//! Safety here means the host's. What a kernel does to memory that the GPU can reach is beyond any wrapper.

mod backlog;
mod calls;
mod chain;
mod chatter;
mod device;
mod environment;
mod error;
mod event;
mod fat_binary;
mod fault;
pub mod imports;
mod ipc_socket;
mod kfd_memory;
pub mod loan;
pub mod locate;
pub mod memory;
mod module;
mod notice;
pub mod raw;
mod runtime;
pub mod scratch;
mod shared_event;
mod stream;
mod threads;
mod workarounds;

pub use backlog::{Ticket, is_deferred_job};
pub use calls::close;
pub use chain::Chain;
pub use device::{Device, Identity, Wait};
pub use error::{Error, Result};
pub use event::{Event, EventOptions};
pub use fault::{Fault, alarm, fault};
pub use module::{Dispatch, Function, Module, Shape};
pub use notice::explaining;
pub use runtime::Runtime;
pub use shared_event::EventName;
pub use stream::{Comparison, Entered, Stream, Word, has_nothing_to_await};
pub use workarounds::max_blocks;
