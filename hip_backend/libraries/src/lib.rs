//! rocBLAS, rocSOLVER and rocFFT, loaded on first use. Nothing here knows of CUDA.
//!
//! A further library is a row in `load`, and its headers in `cargo xtask generate libraries`, which declares in [`raw`]
//! whichever of its functions the sources name.

mod error;
pub mod fft;
mod life;
mod load;
mod queue;
pub mod raw;

pub use error::{Error, Result};
pub use load::{Library, ROCBLAS, ROCFFT, ROCSOLVER};
pub use queue::{BlasModes, Queue, Workspaces};
