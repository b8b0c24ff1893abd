//! Reductions and softmax.

use super::ensure_alike;
use crate::dnn::walk::{Blend, Reduction, Visits};
use crate::dnn::{Pass, Tensor, Type};
use crate::module::Module;
use crate::prelude::*;

static MODULE: Module = module!("dnn_reduce");

arguments! {
    MODULE:
    struct Reduce {
        reduction: Reduction<4>,
        x: usize,
        result: usize,
        indices: usize,
        blend: Blend,
        result_type: Type,
        operator: cudnnReduceTensorOp_t,
        keeps_nan: u32,
    }
    struct Normalize { reduction: Reduction<3>, result: usize, inputs: [usize; 2], blend: Blend, is_log: u32 }
}

#[derive(Clone, Copy)]
pub struct Reducer {
    pub operator: cudnnReduceTensorOp_t,
    pub keeps_nan: bool,
    /// Where each extreme lies among the elements that it was chosen from, or null.
    pub indices: usize,
}

pub fn is_extreme(operator: cudnnReduceTensorOp_t) -> bool {
    matches!(operator, CUDNN_REDUCE_TENSOR_MIN | CUDNN_REDUCE_TENSOR_MAX | CUDNN_REDUCE_TENSOR_AMAX)
}

impl Reducer {
    pub const SUM: Self = Self { operator: CUDNN_REDUCE_TENSOR_ADD, keeps_nan: true, indices: 0 };

    /// Along the axes on which the result has size 1. The types may differ.
    pub fn run(self, pass: &mut Pass, x: Tensor, result: Tensor, blend: Blend) -> Result {
        ensure(result.broadcasts_to(&x))?;
        let is_reduced = |axis: usize| result.sizes()[axis] == 1;
        let reduced = x.axes().enumerate().map(|(axis, (size, _))| (if is_reduced(axis) { size } else { 1 }, 0));
        let tensors = [x, result, Tensor::new(x.ty, reduced).numbering(), result.numbering()];
        let kind = match self.operator {
            CUDNN_REDUCE_TENSOR_MUL | CUDNN_REDUCE_TENSOR_MUL_NO_ZEROS => "product",
            operator if is_extreme(operator) => "extreme",
            _ => "sum",
        };
        let arguments = |reduction| Reduce {
            reduction,
            x: x.address,
            result: result.address,
            indices: self.indices,
            blend,
            result_type: result.ty,
            operator: self.operator,
            keeps_nan: self.keeps_nan.into(),
        };
        Reduction::new(tensors, is_reduced)?.launch(
            pass,
            format_args!("reduce_{kind}_{}", x.ty),
            Visits::Once,
            arguments,
        )
    }
}

#[derive(Clone, Copy)]
pub struct Softmax {
    pub is_log: bool,
    /// It goes along axis 1, and those after it up to this one.
    pub last_axis: usize,
}

impl Softmax {
    pub fn forward(self, pass: &mut Pass, x: Tensor, y: Tensor, blend: Blend) -> Result {
        self.run(pass, "forward", [y, x, x], blend)
    }

    pub fn backward(self, pass: &mut Pass, y: Tensor, dy: Tensor, dx: Tensor, blend: Blend) -> Result {
        self.run(pass, "backward", [dx, y, dy], blend)
    }

    fn run(self, pass: &mut Pass, direction: &str, tensors: [Tensor; 3], blend: Blend) -> Result {
        ensure_alike(&tensors)?;
        let [result, inputs @ ..] = tensors.map(|tensor| tensor.address);
        let arguments = |reduction| Normalize { reduction, result, inputs, blend, is_log: self.is_log.into() };
        let reduction = Reduction::new(tensors, |axis| (1..=self.last_axis).contains(&axis))?;
        reduction.launch(pass, format_args!("softmax_{direction}_{}", tensors[0].ty), Visits::Twice, arguments)
    }
}
