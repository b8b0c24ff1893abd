//! Executes AMDGPU waves on the host.
//!
//! Code is decoded once into blocks of steps ([`Code`]), which a [`Processor`] runs on a [`Wave`]. Everything
//! above one wave (dispatch, barriers between waves, threads, the address space) belongs to the caller.
//!
//! The hot paths are compiled for AVX2, FMA and F16C. A [`Code`] exists only on a host that has them.

mod block;
mod code;
mod coherence;
mod control;
mod environment;
mod exchange;
mod lanes;
mod matrix;
mod memory;
mod number;
mod processor;
mod scalar;
mod stop;
mod vector;
mod waits;
mod wave;

pub use amdgpu_isa::{Arch, WaveSize};
pub use code::{Code, UnsupportedHost};
pub use coherence::{Caches, Flags, Staleness};
pub use memory::{LDS_APERTURE, Lds, Memory, Region, SCRATCH_APERTURE};
pub use processor::Processor;
pub use stop::{Fault, FaultKind, Stop};
pub use wave::{Wave, WaveConfig};
