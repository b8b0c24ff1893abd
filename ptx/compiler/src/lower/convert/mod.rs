//! `cvt`. Every conversion rounds once, and one to an integer saturates.

pub mod float8;

use inkwell::FloatPredicate::{OGT, OLT};
use inkwell::values::InstructionOpcode as Opcode;
use ptx_ir::Operand;
use ptx_parser::instruction::convert::{ConvertOp, FloatConversion};
use ptx_parser::instruction::half::Clamp;
use ptx_parser::instruction::integer::Extreme;
use ptx_parser::{Rounding, ScalarType};

use super::bits::leading_zeros;
use super::float::{self, as_integers, each_lane, is_nan, magnitude, precision, rounding, subnormals};
use super::half::{clamp, widen, widen_bfloat};
use super::integer::{self, at_most, clamp_to};
use crate::emit::{BF16, Emitter, F16, F32, F64, I8, I32, I64, Type, Value};

pub fn lower(e: &Emitter, op: &ConvertOp, operands: &[Operand]) {
    let source = |ty: ScalarType| e.sources::<1>(operands, ty)[0];
    // The first operand goes to the upper lane.
    let pair = || {
        let [a, b] = e.sources(operands, F32);
        e.pack(&[b, a])
    };
    let result = match *op {
        ConvertOp::Integer { to, from, saturate } => {
            let value = if saturate { saturate_integer(e, source(from), to, from) } else { source(from) };
            return e.write_extended(&operands[0], e.resize(value, to, from.is_signed()), to.is_signed());
        }
        ConvertOp::FloatToInteger { to, from, rounding, flush } => {
            let value = if flush && rounding != Rounding::Zero { float::flush(e, source(from)) } else { source(from) };
            return e.write_extended(&operands[0], to_integer(e, value, to, rounding), to.is_signed());
        }
        ConvertOp::IntegerToFloat { to, from, rounding, saturate } => {
            let value = from_integer(e, source(from), from.is_signed(), to.into(), rounding);
            clamp(e, value, saturate.then_some(Clamp::Unit))
        }
        ConvertOp::Float(conversion) => {
            let value = if Type::from(conversion.to).lanes() == 2 { pair() } else { source(conversion.from) };
            // Joined as integers: LLVM 22 takes a constant -0 in a vector of f16 for +0.
            each_lane(e, value, |lane| as_integers(e, between_floats(e, lane, conversion)))
        }
        ConvertOp::ToTensorFloat { rounding, relu, finite } => {
            to_tensor_float(e, source(ScalarType::F32), rounding, relu, finite)
        }
        ConvertOp::ToFloat8Pair { to, from, relu } => {
            let values = if from == ScalarType::F32 { pair() } else { widen(e, source(from)) };
            each_lane(e, values, |lane| float8::encode(e, clamp(e, lane, relu.then_some(Clamp::Relu)), to))
        }
        ConvertOp::FromFloat8Pair { from, relu } => {
            let [bytes] = e.sources(operands, I8.vector(2));
            clamp(e, float8::decode(e, bytes, from), relu.then_some(Clamp::Relu))
        }
        ConvertOp::Pack { bits, signed } => {
            let [a, b, rest] = match bits {
                16 => {
                    let [a, b] = e.sources(operands, I32);
                    [a, b, e.zero(I32)]
                }
                _ => e.sources(operands, I32),
            };
            let field = |value| e.and(clamp_to(e, value, bits, signed), (1u32 << bits) - 1);
            [a, b].into_iter().fold(rest, |packed, value| e.or(e.shl(packed, bits), field(value)))
        }
    };
    e.write(&operands[0], result)
}

/// Clamps to the range of `to`, and keeps the type `from`.
fn saturate_integer<'c>(e: &Emitter<'c>, value: Value<'c>, to: ScalarType, from: ScalarType) -> Value<'c> {
    let value_bits = |ty: ScalarType| ty.bits() - u32::from(ty.is_signed());
    match (value_bits(to) < value_bits(from), from.is_signed()) {
        (true, true) => clamp_to(e, value, to.bits(), to.is_signed()),
        (true, false) => at_most(e, value, (1u64 << value_bits(to)) - 1),
        (false, true) if !to.is_signed() => integer::extreme(e, Extreme::Max, true, value, 0),
        (false, _) => value,
    }
}

fn to_whole<'c>(e: &Emitter<'c>, value: Value<'c>, rounding: Rounding) -> Value<'c> {
    let name = match rounding {
        Rounding::NearestEven => "llvm.roundeven",
        Rounding::Zero => "llvm.trunc",
        Rounding::Down => "llvm.floor",
        Rounding::Up => "llvm.ceil",
    };
    e.apply(name, &[value])
}

fn to_integer<'c>(e: &Emitter<'c>, value: Value<'c>, to: ScalarType, rounding: Rounding) -> Value<'c> {
    let (signed, value) = (to.is_signed(), if value.bits() == 16 { widen(e, value) } else { value });
    let whole = if rounding == Rounding::Zero { value } else { to_whole(e, value, rounding) };
    let saturated = |ty| e.intrinsic(if signed { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" }, ty, &[whole]);
    let result = if to.bits() == 64 {
        saturated(I64)
    } else {
        // The instruction saturates and turns NaN into zero, yet LLVM's saturating intrinsic adds six more. Its plain
        // conversion is poison out of range, so empty assembly hides the value. (`llvm.arithmetic.fence` would too,
        // but it crashes the back end on some uniform values.)
        // The result is hidden too, or a conversion back to a float would cancel this one, saturation and all.
        let plain = e.hide(e.cast(if signed { Opcode::FPToSI } else { Opcode::FPToUI }, e.hide(whole), I32));
        let word = e.select(float::is_constant(e, whole), saturated(I32), plain);
        e.trunc(saturate_integer(e, word, to, if signed { ScalarType::S32 } else { ScalarType::U32 }), to)
    };
    if to.bits() < 64 && value.ty() != F64 {
        return result;
    }
    e.select(is_nan(e, value), e.constant(to, 1u64 << (to.bits() - 1)), result)
}

fn from_integer<'c>(e: &Emitter<'c>, value: Value<'c>, signed: bool, to: Type, rounding: Rounding) -> Value<'c> {
    let through_f32 = |rounding| from_integer(e, value, signed, F32, rounding);
    match to {
        // An integer that f32 has to round is far beyond the range of f16.
        F16 => return narrow(e, through_f32(Rounding::NearestEven), to, rounding),
        BF16 => return narrow(e, rounding::to_odd(e, through_f32), to, rounding),
        _ if rounding == Rounding::NearestEven || value.bits() <= precision(to) => {
            return if signed { e.sitofp(value, to) } else { e.uitofp(value, to) };
        }
        _ => {}
    }
    // Dropping the bits that do not fit makes the conversion exact, and rounds towards zero.
    let size = if signed { integer::magnitude(e, value) } else { value };
    let spare = e.constant(I32, value.bits() - precision(to));
    let dropped = e.zext(e.apply("llvm.usub.sat", &[spare, leading_zeros(e, size)]), size.ty());
    let kept = e.shl(e.lshr(size, dropped), dropped);
    let truncated = e.uitofp(kept, to);
    let truncated = e.select(e.and(e.slt(value, 0), signed), e.fneg(truncated), truncated);
    rounding::redirect(e, truncated, [e.ult(kept, size), e.ugt(kept, size)], rounding)
}

fn between_floats<'c>(e: &Emitter<'c>, value: Value<'c>, conversion: FloatConversion) -> Value<'c> {
    let FloatConversion { rounding, flush, .. } = conversion;
    let (to, from) = (Type::from(conversion.to).element(), value.ty());
    // NVIDIA's hardware ignores `.ftz` on the way to f16.
    let value = if flush && from == F32 && to != F16 { float::flush(e, value) } else { value };
    let value = if from == BF16 || (from, to) == (F16, BF16) { widen(e, value) } else { value };
    let value = if conversion.whole { to_whole(e, value, rounding) } else { value };
    let mut result = if to.bits() < value.bits() { narrow(e, value, to, rounding) } else { e.fpext(value, to) };
    match (from, to) {
        (F64, F32) if flush && !e.flushes_subnormals => {
            result = subnormals::flush_rounded(e, result, narrow(e, e.fmul(value, 2), to, rounding));
        }
        (F64 | BF16, F32) if flush => result = float::flush(e, result),
        _ => {}
    }
    if conversion.finite {
        let is_infinite = float::is_among(e, result, float::classes::INFINITE);
        result = e.bitcast(e.sub(as_integers(e, result), e.zext(is_infinite, to.as_integers())), to);
    }
    clamp(e, result, conversion.clamp)
}

/// Rounds an f32 or f64 to a shorter format.
fn narrow<'c>(e: &Emitter<'c>, value: Value<'c>, to: Type, rounding: Rounding) -> Value<'c> {
    if (value.ty(), to) == (F64, BF16) {
        return narrow(e, rounding::to_odd(e, |direction| narrow(e, value, F32, direction)), to, rounding);
    }
    let nearest = e.fptrunc(value, to);
    if rounding == Rounding::NearestEven {
        return nearest;
    }
    let back = if to == BF16 { widen_bfloat(e, nearest) } else { e.fpext(nearest, value.ty()) };
    let [got, exact] = [back, value].map(|value| magnitude(e, value));
    rounding::redirect(e, nearest, [e.fcmp(OLT, got, exact), e.fcmp(OGT, got, exact)], rounding)
}

/// tf32 is an f32 whose low 13 bits are zero.
fn to_tensor_float<'c>(
    e: &Emitter<'c>,
    value: Value<'c>,
    rounding: Option<Rounding>,
    relu: bool,
    finite: bool,
) -> Value<'c> {
    const LAST_BIT: u32 = 1 << 13;
    let bits = as_integers(e, value);
    let size = e.and(bits, i32::MAX);
    let rounded = match rounding {
        None => e.add(size, LAST_BIT / 2),
        Some(Rounding::NearestEven) => e.add(e.add(size, LAST_BIT / 2 - 1), e.and(e.lshr(size, 13), 1)),
        Some(_) => size,
    };
    let rounded = if finite { at_most(e, rounded, f32::MAX.to_bits()) } else { rounded };
    let number = e.or(rounded, e.and(bits, i32::MIN));
    let number = if relu { integer::extreme(e, Extreme::Max, true, number, 0) } else { number };
    // With `.rna`, NVIDIA's code cuts a NaN short, and steps it down as it would an infinity.
    let nan = if rounding.is_none() { e.sub(bits, u32::from(finite) * LAST_BIT) } else { e.constant(I32, i32::MAX) };
    e.and(e.select(is_nan(e, value), nan, number), !(LAST_BIT - 1))
}
