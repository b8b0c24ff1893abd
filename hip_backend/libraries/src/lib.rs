//! The manifest's ROCm libraries, loaded on first use. Nothing here knows of CUDA.
//!
//! `cargo xtask generate libraries` declares in [`raw`] whichever of their functions and types the sources name.

mod blas;
pub mod convolution;
mod error;
pub mod fft;
mod life;
mod load;
mod queue;
pub mod raw;
pub mod rccl;
pub mod sparse;

pub use blas::{BlasHandle, BlasModes};
pub use error::{Cause, Error, Result};
pub use load::Library;
pub use queue::{Handle, Queue};
