//! `.ftz`, which turns subnormal operands and results into zeros.
//!
//! A kernel built with `-ftz=true` runs with the hardware flushing f32, at no cost. If it reaches any instruction that
//! needs an f32 subnormal, the hardware keeps them, and each `.ftz` instruction flushes with code of its own.

use inkwell::FloatPredicate;
use ptx_ir::signature::Subnormals;
use ptx_ir::{Instruction, Program};
use ptx_parser::ScalarType::F32;
use ptx_parser::instruction::float::{Arithmetic, FloatKind};
use ptx_parser::{Op, Rounding};

use super::{classes, is_among, magnitude, precision, with_sign_of};
use crate::emit::{Emitter, Type, Value};

/// Whether the program runs with the hardware flushing f32 subnormals.
pub fn may_flush(program: &Program) -> bool {
    let ops = || program.instructions().filter_map(Instruction::op);
    let has =
        |test: fn(FloatKind) -> bool| ops().any(|op| matches!(op, Op::Float(op) if op.ty == F32 && test(op.kind)));
    // A division turns subnormals on for a while, and LLVM may move our assembly for directed rounding into it.
    let clashes = has(|kind| matches!(kind, FloatKind::Divide(_) | FloatKind::Reciprocal(_)))
        && has(|kind| matches!(kind, FloatKind::Arithmetic(_, Some(rounding)) if rounding != Rounding::NearestEven));
    let needs = program.instructions().filter_map(Instruction::signature).map(|signature| signature.subnormals);
    !clashes && needs.max() == Some(Subnormals::Flush)
}

pub fn flush<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    if e.flushes_subnormals && value.ty() == Type::from(F32) {
        return e.apply("llvm.canonicalize", &[value]);
    }
    e.select(is_among(e, value, classes::SUBNORMAL), with_sign_of(e, e.zero(value.ty()), value), value)
}

/// Flushes the operands and the result of `compute`, which performs `operation`.
pub fn flush_around<'c>(
    e: &Emitter<'c>,
    operation: Arithmetic,
    sources: &[Value<'c>],
    compute: impl Fn(&[Value<'c>]) -> Value<'c>,
) -> Value<'c> {
    let mut sources: Vec<_> = sources.iter().map(|&source| flush(e, source)).collect();
    let result = compute(&sources);
    if matches!(operation, Arithmetic::Add | Arithmetic::Subtract) {
        return flush(e, result);
    }
    // One factor, and the addend.
    sources.iter_mut().step_by(2).for_each(|source| *source = e.fmul(*source, 2));
    flush_rounded(e, result, compute(&sources))
}

/// Flushes a result that was tiny when rounded to full precision, as NVIDIA's hardware does, although rounding among
/// the subnormals may have lifted it to the smallest normal number. Computing twice the result shows that last bit.
pub fn flush_rounded<'c>(e: &Emitter<'c>, result: Value<'c>, twice: Value<'c>) -> Value<'c> {
    let twice_smallest = e.constant_bits(result.ty(), 2 << (precision(result.ty()) - 1));
    let is_tiny = e.fcmp(FloatPredicate::OLT, magnitude(e, twice), twice_smallest);
    e.select(is_tiny, with_sign_of(e, e.zero(result.ty()), result), result)
}
