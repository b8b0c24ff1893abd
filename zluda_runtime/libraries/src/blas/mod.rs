//! libcublas.

mod convert;
mod exports;
mod extended;
mod forwards;
pub mod gemm;
mod halves;
mod handle;
mod handleless;
pub mod log;
mod mixed;
pub mod pass;
pub mod product;
mod release;
mod settings;
mod solvers;
mod transfer;
pub mod view;
mod xt;
mod zero_increments;

pub use convert::{Element, datatype, element_size, is_complex};
pub use handle::{Blas, Scalar};
pub use release::{Release, status_name, status_text};

/// Every entry point, under its C name.
pub mod entry {
    pub use super::extended::*;
    pub use super::handleless::*;
    pub use super::log::entry::*;
    pub use super::mixed::*;
    pub use super::release::{newest::*, timeless::*};
    pub use super::settings::*;
    pub use super::solvers::*;
    pub use super::transfer::*;
    pub use super::xt::*;
    pub use super::zero_increments::*;
}
