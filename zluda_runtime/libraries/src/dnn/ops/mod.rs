//! The computations on tensors, other than convolutions and recurrent networks.
//!
//! They have kernels of our own. These are bound by memory, and MIOpen would compile its own anew for each shape.

pub mod activation;
pub mod ctc;
pub mod dropout;
pub mod elementwise;
pub mod normalize;
pub mod product;
pub mod reduce;
pub mod resample;
pub mod window;

use super::Tensor;
use crate::prelude::*;

/// Refuses tensors that differ in sizes or type.
pub fn ensure_alike(tensors: &[Tensor]) -> Result {
    ensure(tensors.iter().all(|tensor| tensor.sizes() == tensors[0].sizes() && tensor.ty == tensors[0].ty))
}

/// Null stands for a tensor that a kernel is to do without.
pub fn address(tensor: Option<Tensor>) -> usize {
    tensor.map_or(0, |tensor| tensor.address)
}
