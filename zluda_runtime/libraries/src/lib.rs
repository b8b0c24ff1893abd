//! The manifest's NVIDIA libraries, as thin layers over ROCm's. See docs/libraries.md.
//!
//! All of them are in this one library, so that they share handles and workspaces. The files that bear NVIDIA's sonames
//! hold only jumps into it, and `cargo xtask build` makes them from what `export` names.
//!
//! An entry point checks its arguments, and hands the driver a closure that calls ROCm (`driver`). The closure owns
//! copies of all that it needs from the host, because a graph may run it at any later time.

#![allow(non_snake_case, non_upper_case_globals, clippy::too_many_arguments, reason = "the signatures are NVIDIA's")]

#[macro_use]
mod export;
#[macro_use]
mod module;
#[macro_use]
mod objects;
#[macro_use]
mod sparse;

mod blas;
mod copy;
mod cupti;
mod dnn;
mod driver;
mod error;
mod fft;
mod handles;
mod lt;
mod nccl;
mod owned;
mod rand;
mod solver;
mod version;

mod exports {
    use crate::prelude::*;

    include!("generated/exports.rs");
}

/// The declarations of both sides, and what every entry point is written with.
mod prelude {
    pub use std::ffi::{c_char, c_void};

    pub use cuda_api::CUstream;
    pub use cuda_api::argument::Out;
    pub use cuda_api::libraries::*;
    pub use rocm_libraries::raw::{ByValue, rocblas::*, rocfft::*, rocsolver::*, rocsparse::*};

    pub use crate::error::{Error, Result, ensure};
    pub use crate::export::{As, Plain};
}
