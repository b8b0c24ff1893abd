//! Every entry point, under its C name.

mod backend;
mod convolution;
mod ctc;
mod elementwise;
mod handle;
mod layout;
mod normalization;
mod recurrent;
mod recurrent_v7;
mod reduction;
mod resampling;

pub use backend::*;
pub use convolution::*;
pub use ctc::*;
pub use elementwise::*;
pub use handle::*;
pub use layout::*;
pub use normalization::*;
pub use recurrent::*;
pub use recurrent_v7::*;
pub use reduction::*;
pub use resampling::*;

pub use super::release::v9::*;

/// What the entry points are written with.
mod common {
    pub use super::layout::{Filter, Layout};
    pub use crate::dnn::argument::*;
    pub use crate::dnn::handle::Dnn;
    pub use crate::dnn::pass::Buffer;
    pub use crate::dnn::walk::Blend;
    pub use crate::dnn::{Pass, Tensor, Type};
    pub use crate::prelude::*;
}
