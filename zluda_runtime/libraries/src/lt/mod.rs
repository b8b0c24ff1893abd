//! libcublasLt, which reads its descriptors into the products and passes of `blas`.

mod algorithms;
mod attributes;
mod descriptors;
mod epilogue;
mod exports;
mod matmul;
mod operand;
mod release;
mod transform;

/// Every entry point, under its C name.
pub mod entry {
    pub use super::algorithms::*;
    pub use super::descriptors::*;
    pub use super::matmul::cublasLtMatmul;
    pub use super::release::{newest::*, timeless::*};
    pub use super::transform::cublasLtMatrixTransform;
    pub use crate::blas::log::entry::*;
}
