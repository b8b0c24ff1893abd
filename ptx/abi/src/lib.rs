//! The contract between compiled kernels and the runtime that launches them.
//!
//! The runtime sends a [`Request`] to a compile worker and gets a [`Kernel`] back. A kernel holds no address, so it can
//! be cached: [`Kernel::bind`] fills in the addresses of one context before the code is loaded, and
//! [`Kernel::pack_arguments`] lays out each launch. [`services`] is the host's half of `printf`, `assert`, `trap` and
//! `malloc`, and [`texture`] that of textures and surfaces.

pub mod cores;
mod error;
pub mod hardware;
mod kernel;
pub mod launch;
mod occupancy;
mod request;
pub mod residency;
pub mod services;
mod target;
pub mod texture;
pub mod wire;

pub use error::{CompileError, ErrorKind};
pub use kernel::{Kernel, Parameter, Resources, Slot, Uses};
pub use launch::{Arguments, Launch};
pub use occupancy::MAX_RESIDENT_THREADS;
pub use request::{Emit, Fragment, Options, Output, Request, Response, Symbol, Unit};
pub use residency::{Residency, SharedForm};
pub use target::{Target, UnknownTarget};

/// The compute capability that Carmine reports, by which PTX is chosen from a fatbin.
pub const CAPABILITY: u32 = 86;
