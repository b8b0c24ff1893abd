//! The dense routines, each once for all precisions and interfaces. Their arguments have been checked.

mod blas;
pub mod cholesky;
pub mod definite;
pub mod eigen;
pub mod indefinite;
pub mod lu;
pub mod qr;
pub mod reductions;
mod scaling;
pub mod svd;
