//! `.ftz`, which turns subnormal operands and results into zeros.
//!
//! Where the hardware keeps them, as [`crate::subnormals`] decides, each `.ftz` instruction flushes with code of its
//! own.

use inkwell::FloatPredicate;
use ptx_parser::instruction::float::Arithmetic;

use super::{classes, is_among, is_constant, magnitude, precision, with_sign_of};
use crate::emit::{Emitter, F32, I1, Value};
use crate::subnormals::LARGE_ADDEND;

pub fn flush<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    if e.flushes_subnormals && value.ty() == F32 {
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
    // Most are steps of a polynomial, whose constant is too large to leave a subnormal.
    let is_polynomial = sources.get(2).filter(|addend| addend.ty() == F32).map_or(e.zero(I1), |&addend| {
        let bound = e.constant_bits(F32, u64::from(LARGE_ADDEND.to_bits()));
        let is_large = e.fcmp(FloatPredicate::OGE, magnitude(e, addend), bound);
        e.and(is_constant(e, is_large), is_large)
    });
    // One factor, and the addend.
    sources.iter_mut().step_by(2).for_each(|source| *source = e.fmul(*source, 2));
    e.select(is_polynomial, result, flush_rounded(e, result, compute(&sources)))
}

/// Flushes a result that was tiny when rounded to full precision, as NVIDIA's hardware does, although rounding among
/// the subnormals may have lifted it to the smallest normal number. Computing twice the result shows that last bit.
pub fn flush_rounded<'c>(e: &Emitter<'c>, result: Value<'c>, twice: Value<'c>) -> Value<'c> {
    let twice_smallest = e.constant_bits(result.ty(), 2 << (precision(result.ty()) - 1));
    let is_tiny = e.fcmp(FloatPredicate::OLT, magnitude(e, twice), twice_smallest);
    e.select(is_tiny, with_sign_of(e, e.zero(result.ty()), result), result)
}

/// Flushes a quotient whose exact value is tiny, as NVIDIA's hardware does however it rounds. The sources are flushed.
pub fn flush_quotient<'c>(e: &Emitter<'c>, quotient: Value<'c>, [a, b]: [Value<'c>; 2]) -> Value<'c> {
    let ty = quotient.ty();
    let smallest = e.constant_bits(ty, 1 << (precision(ty) - 1));
    let lifted = e.fmul(magnitude(e, a), e.fdiv(e.constant(ty, 1), smallest));
    e.select(e.fcmp(FloatPredicate::OLT, lifted, magnitude(e, b)), with_sign_of(e, e.zero(ty), quotient), quotient)
}
