//! The `.approx` instructions, within the ISA's error bounds.
//!
//! AMD's f32 reciprocal, root, logarithm and exponential are good to one ulp and always flush subnormals, so they are
//! the `.ftz` forms as they stand. The other forms scale into the normal range and back.

use std::f64::consts::LOG2_E;

use inkwell::FloatPredicate::{OGT, OLT};
use ptx_parser::instruction::float::Function;

use super::{as_integers, classes, flush, is_among, is_constant, is_nan, magnitude, with_sign_of};
use crate::emit::{Emitter, F32, F64, Value};

const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
/// Lifts any subnormal into the normal range. Its square root is exact.
const LIFT: f64 = (1 << 24) as f64;

pub fn function<'c>(e: &Emitter<'c>, function: Function, x: Value<'c>, flush: bool) -> Value<'c> {
    if x.ty() == F64 {
        return double(e, function, x, flush);
    }
    let lifted = |name, factor: f64| {
        let is_tiny = is_tiny(e, x);
        e.fmul(e.apply(name, &[e.fmul(x, scale_if(e, is_tiny, LIFT))]), scale_if(e, is_tiny, factor))
    };
    match function {
        Function::Reciprocal if flush => reciprocal(e, x),
        Function::Reciprocal => {
            let scale = divisor_scale(e, x, true, true);
            e.fmul(reciprocal(e, e.fmul(x, scale)), scale)
        }
        Function::SquareRoot if flush => e.apply("llvm.amdgcn.sqrt", &[x]),
        Function::SquareRoot => lifted("llvm.amdgcn.sqrt", LIFT.sqrt().recip()),
        Function::ReciprocalSquareRoot if flush => e.apply("llvm.amdgcn.rsq", &[x]),
        Function::ReciprocalSquareRoot => lifted("llvm.amdgcn.rsq", LIFT.sqrt()),
        Function::Log2 => e.apply(if flush { "llvm.amdgcn.log" } else { "llvm.log2" }, &[x]),
        Function::Exp2 if flush => exp2(e, x),
        Function::Exp2 => e.apply("llvm.exp2", &[x]),
        Function::Sine if flush => super::flush(e, e.apply("llvm.sin", &[x])),
        Function::Sine => e.apply("llvm.sin", &[x]),
        Function::Cosine => e.apply("llvm.cos", &[x]),
        Function::Tanh => tanh(e, x),
    }
}

/// Unless `full_range`, a divisor above 2^126 gives zero, as the ISA says.
pub fn divide<'c>(e: &Emitter<'c>, [a, b]: [Value<'c>; 2], flush: bool, full_range: bool) -> Value<'c> {
    if flush && !full_range {
        return e.fmul(a, reciprocal(e, b));
    }
    let scale = divisor_scale(e, b, !flush, full_range);
    e.fmul(e.fmul(a, scale), reciprocal(e, e.fmul(b, scale)))
}

/// Flushes its result.
pub fn exp2<'c>(e: &Emitter<'c>, x: Value<'c>) -> Value<'c> {
    e.apply("llvm.amdgcn.exp2", &[x])
}

/// `1 - 2 / (e^2x + 1)`, which cancels near zero; there `x` itself is closer. Both err by about 2^-15 where they meet.
pub fn tanh<'c>(e: &Emitter<'c>, x: Value<'c>) -> Value<'c> {
    let size = magnitude(e, x);
    let inverse = e.apply("llvm.amdgcn.rcp", &[e.fadd(exp2(e, e.fmul(size, 2.0 * LOG2_E)), 1)]);
    let large = e.apply("llvm.fma", &[inverse, e.constant(F32, -2), e.constant(F32, 1)]);
    e.select(e.fcmp(OLT, size, 1.0 / 128.0), x, with_sign_of(e, large, x))
}

/// LLVM folds the reciprocal of a constant without flushing, which would make a result depend on the optimiser.
fn reciprocal<'c>(e: &Emitter<'c>, x: Value<'c>) -> Value<'c> {
    let folded = flush(e, e.fdiv(e.constant(F32, 1), flush(e, x)));
    e.select(is_constant(e, x), folded, e.apply("llvm.amdgcn.rcp", &[x]))
}

fn is_tiny<'c>(e: &Emitter<'c>, x: Value<'c>) -> Value<'c> {
    is_among(e, x, classes::SUBNORMAL)
}

fn scale_if<'c>(e: &Emitter<'c>, condition: Value<'c>, factor: f64) -> Value<'c> {
    e.select(condition, e.constant(F32, factor), 1)
}

/// A factor after which neither a `tiny` divisor nor the reciprocal of a `huge` one is subnormal.
fn divisor_scale<'c>(e: &Emitter<'c>, divisor: Value<'c>, tiny: bool, huge: bool) -> Value<'c> {
    let is_huge = e.and(e.fcmp(OGT, magnitude(e, divisor), SMALLEST_NORMAL.recip()), huge);
    e.select(e.and(is_tiny(e, divisor), tiny), e.constant(F32, LIFT), scale_if(e, is_huge, 0.25))
}

/// The `.ftz` forms seed an iteration: they read and write only the upper word, and have one NaN.
fn double<'c>(e: &Emitter<'c>, function: Function, x: Value<'c>, upper_word_only: bool) -> Value<'c> {
    let name = if function == Function::Reciprocal { "llvm.amdgcn.rcp" } else { "llvm.amdgcn.rsq" };
    if upper_word_only {
        let upper_word = |value| e.bitcast(e.and(as_integers(e, value), 0xffff_ffff_0000_0000u64), F64);
        let estimate = flush(e, e.apply(name, &[flush(e, upper_word(x))]));
        return upper_word(super::nan_where(e, is_nan(e, estimate), estimate));
    }
    // One step of second order takes the hardware's 23 bits to full precision.
    let fma = |a, b, c| e.apply("llvm.fma", &[a, b, c]);
    let estimate = e.apply(name, &[x]);
    let error = fma(e.fmul(e.fneg(x), estimate), estimate, e.constant(F64, 1));
    let series = fma(error, e.constant(F64, 0.375), e.constant(F64, 0.5));
    let refined = fma(e.fmul(estimate, error), series, estimate);
    e.select(is_among(e, estimate, classes::POSITIVE_FINITE_NONZERO), refined, estimate)
}
