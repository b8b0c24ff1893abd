//! Arithmetic on f16, which the hardware has, and on bf16, which is computed in f32.

use inkwell::FloatPredicate;
use ptx_ir::Operand;
use ptx_parser::instruction::float::Arithmetic;
use ptx_parser::instruction::half::{Clamp, HalfKind, HalfOp};

use super::float::{self, as_integers, each_lane, flush, rounding, subnormals};
use crate::emit::{BF16, Emitter, F32, I16, I32, Type, Value};

pub fn lower(e: &Emitter, op: &HalfOp, operands: &[Operand]) {
    let ty = Type::from(op.ty);
    let is_bfloat = ty.element() == BF16;
    let flushed = |value| if op.flush { flush(e, value) } else { value };
    let through_f32 = |function: for<'c> fn(&Emitter<'c>, Value<'c>) -> Value<'c>| {
        let [a] = e.sources(operands, ty);
        e.fptrunc(each_lane(e, widen(e, a), |lane| function(e, lane)), ty)
    };
    let result = match op.kind {
        HalfKind::Arithmetic { operation, may_fuse } => {
            let sources = float::read_sources(e, operation, ty, operands);
            let compute = |sources: &[_]| float::arithmetic(e, operation, sources, may_fuse);
            if is_bfloat {
                bfloat_arithmetic(e, operation, &sources)
            } else if op.flush {
                subnormals::flush_around(e, operation, &sources, compute)
            } else {
                compute(&sources)
            }
        }
        HalfKind::Absolute => {
            let [a] = e.sources(operands, ty);
            float::magnitude(e, flushed(a))
        }
        HalfKind::Negate => {
            let [a] = e.sources(operands, ty);
            e.fneg(flushed(a))
        }
        HalfKind::Extreme(which) if is_bfloat => {
            let result = float::extreme(e, which, e.sources(operands, ty).map(|value| widen_bfloat(e, value)));
            e.trunc(e.lshr(as_integers(e, result), 16), ty.as_integers())
        }
        HalfKind::Extreme(which) => float::extreme(e, which, e.sources(operands, ty).map(flushed)),
        HalfKind::Exp2 => through_f32(float::exp2),
        HalfKind::Tanh => through_f32(float::tanh),
    };
    e.write(&operands[0], clamp(e, result, op.clamp))
}

/// f16 or bf16 as f32, in every lane.
pub fn widen<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    if value.ty().element() == BF16 { widen_bfloat(e, value) } else { e.fpext(value, F32.vector(value.ty().lanes())) }
}

/// A shift, which unlike `fpext` keeps subnormals in either mode.
pub fn widen_bfloat<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    let lanes = value.ty().lanes();
    e.bitcast(e.shl(e.zext(e.bitcast(value, I16.vector(lanes)), I32.vector(lanes)), 16), F32.vector(lanes))
}

pub fn clamp<'c>(e: &Emitter<'c>, value: Value<'c>, clamp: Option<Clamp>) -> Value<'c> {
    match clamp {
        None => value,
        Some(Clamp::Unit) => float::saturate(e, value),
        Some(Clamp::Relu) => {
            let bits = as_integers(e, value);
            let positive = e.bitcast(e.apply("llvm.smax", &[bits, e.zero(bits.ty())]), value.ty());
            float::nan_where(e, float::is_nan(e, value), positive)
        }
    }
}

/// f32 has more than twice the precision, so a sum or product can be rounded twice without harm. A fused one cannot.
fn bfloat_arithmetic<'c>(e: &Emitter<'c>, operation: Arithmetic, sources: &[Value<'c>]) -> Value<'c> {
    let ty = sources[0].ty();
    let lane = |lane: u32| {
        let sources: Vec<_> = sources.iter().map(|&source| widen_bfloat(e, e.extract(source, lane))).collect();
        let nearest = float::arithmetic(e, operation, &sources, false);
        let [_, factor, addend] = sources[..] else { return nearest };
        // CUDA's headers write sums and products as `fma` with a constant, which they keep in a register.
        let is_known = |value, number| {
            e.and(float::is_constant(e, value), e.fcmp(FloatPredicate::OEQ, float::magnitude(e, value), number))
        };
        let odd = rounding::to_odd(e, |direction| rounding::directed(e, operation, &sources, direction));
        e.select(e.or(is_known(factor, 1), is_known(addend, 0)), nearest, odd)
    };
    e.fptrunc(e.pack(&(0..ty.lanes()).map(lane).collect::<Vec<_>>()), ty)
}
