//! Single- and double-precision arithmetic.

use ptx_parser::ScalarType::F32;
use ptx_parser::instruction::float::{Arithmetic, FloatKind, FloatOp, Function};

use super::{Signature, Subnormals};

pub fn signature(FloatOp { kind, ty, flush, .. }: FloatOp) -> Signature {
    let as_named = Subnormals::as_named(flush);
    let only_if_flushed = if flush { Subnormals::Flush } else { Subnormals::Either };
    let (sources, rounds, subnormals) = match kind {
        FloatKind::Arithmetic(operation, _) => (sources(operation), true, as_named),
        FloatKind::Divide(_) | FloatKind::FastDivide | FloatKind::FullRangeDivide => (2, true, as_named),
        FloatKind::Reciprocal(_) | FloatKind::SquareRoot(_) => (1, true, as_named),
        FloatKind::Approximate(Function::Sine) => (1, true, only_if_flushed),
        FloatKind::Approximate(Function::Cosine | Function::Tanh) => (1, true, Subnormals::Either),
        // The hardware's own instructions flush in either mode.
        FloatKind::Approximate(
            Function::Reciprocal
            | Function::SquareRoot
            | Function::ReciprocalSquareRoot
            | Function::Log2
            | Function::Exp2,
        ) => (1, true, if flush { Subnormals::Either } else { Subnormals::Keep }),
        FloatKind::Absolute | FloatKind::Negate => (1, false, only_if_flushed),
        FloatKind::CopySign => (2, false, Subnormals::Either),
        FloatKind::Extreme(_) => (2, false, as_named),
    };
    let subnormals = if ty == F32 { subnormals } else { Subnormals::Either };
    Signature { inexact: rounds.then_some(ty), subnormals, ..Signature::lane_wise(ty, &[ty; 3][..sources]) }
}

pub fn sources(operation: Arithmetic) -> usize {
    match operation {
        Arithmetic::Add | Arithmetic::Subtract | Arithmetic::Multiply => 2,
        Arithmetic::MultiplyAdd => 3,
    }
}
