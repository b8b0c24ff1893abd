//! Activation functions and their gradients.

use std::array;

use super::elementwise::{MODULE, converted};
use super::ensure_alike;
use crate::dnn::walk::{Blend, Real, Walk, in_parts};
use crate::dnn::{Pass, Tensor};
use crate::prelude::*;

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Identity,
    Relu,
    Sigmoid,
    Tanh,
    Elu,
    Swish,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Activation {
    pub function: Function,
    pub keeps_nan: u32,
    /// ReLU's bounds.
    pub lower: Real,
    pub upper: Real,
    /// ReLU's slope below its lower bound, ELU's alpha, or swish's beta.
    pub coefficient: Real,
}

/// A tensor and its factor.
pub type Term = (Tensor, f64);

pub const MOST_TERMS: usize = 3;

arguments! {
    MODULE:
    struct Activate {
        walk: Walk<{ 1 + MOST_TERMS }>,
        to: usize,
        terms: [usize; MOST_TERMS],
        factors: [Real; MOST_TERMS],
        activation: Activation,
        blend: Blend,
    }
    struct ActivateBackward { walk: Walk<4>, dx_x_y_dy: [usize; 4], activation: Activation, blend: Blend }
}

impl Activation {
    pub const IDENTITY: Self = Self::new(Function::Identity, 0.0);

    pub const fn new(function: Function, coefficient: f64) -> Self {
        let (lower, upper) = (Real::new(0.0), Real::new(f64::INFINITY));
        Self { function, keeps_nan: 1, lower, upper, coefficient: Real::new(coefficient) }
    }

    /// Of the sum of the terms, which broadcast to the result.
    pub fn forward(self, pass: &mut Pass, terms: &[Term], to: Tensor, blend: Blend) -> Result {
        let mut tensors = [to; 1 + MOST_TERMS];
        for (tensor, &(term, _)) in tensors[1..].iter_mut().zip(terms) {
            *tensor = converted(pass, term, to.ty)?;
        }
        in_parts(tensors, &mut |tensors| {
            let walk = Walk::new(tensors)?;
            let arguments = Activate {
                walk,
                to: tensors[0].address,
                terms: array::from_fn(|index| if index < terms.len() { tensors[1 + index].address } else { 0 }),
                factors: array::from_fn(|index| Real::new(terms.get(index).map_or(0.0, |&(_, factor)| factor))),
                activation: self,
                blend,
            };
            pass.launch(format_args!("activate_{}", to.ty), walk.blocks(), &arguments)
        })
    }

    pub fn backward(self, pass: &mut Pass, [x, y, dy]: [Tensor; 3], dx: Tensor, blend: Blend) -> Result {
        ensure_alike(&[dx, x, y, dy])?;
        in_parts([dx, x, y, dy], &mut |tensors| {
            let (walk, dx_x_y_dy) = (Walk::new(tensors)?, tensors.map(|tensor| tensor.address));
            let arguments = ActivateBackward { walk, dx_x_y_dy, activation: self, blend };
            pass.launch(format_args!("activate_backward_{}", dx.ty), walk.blocks(), &arguments)
        })
    }
}
