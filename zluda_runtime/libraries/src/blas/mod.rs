//! libcublas.

mod convert;
mod exports;
mod extended;
mod forwards;
pub mod gemm;
mod handle;
mod products;
mod release;
mod settings;
mod solvers;
mod transfer;
mod widened;

pub use convert::{datatype, element_size};
pub use handle::{Blas, Scalar};
pub use release::{Release, status_name, status_text};

/// Every entry point, under its C name.
pub mod entry {
    pub use super::extended::*;
    pub use super::forwards::*;
    pub use super::products::*;
    pub use super::release::{newest::*, timeless::*};
    pub use super::settings::*;
    pub use super::solvers::*;
    pub use super::transfer::*;
}
