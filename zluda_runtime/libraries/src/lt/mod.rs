//! libcublasLt. Its matmul is one product of rocBLAS's, with a kernel of ours for the epilogue.

mod algorithms;
mod attributes;
mod descriptors;
mod epilogue;
mod exports;
mod matmul;
mod release;

/// Every entry point, under its C name.
pub mod entry {
    pub use super::algorithms::*;
    pub use super::descriptors::*;
    pub use super::matmul::cublasLtMatmul;
    pub use super::release::{newest::*, timeless::*};
}
