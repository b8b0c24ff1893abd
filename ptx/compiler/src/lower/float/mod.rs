//! Single- and double-precision arithmetic, and what the other floating-point families share with it.
//!
//! PTX chooses rounding and flushing per instruction, and AMD's hardware per wave. A wave here always rounds to
//! nearest-even: [`rounding`] provides the other directions. [`subnormals`] flushes where the wave does not.

mod approximate;
pub mod atomic;
pub mod rounding;
pub mod subnormals;

pub use approximate::{exp2, tanh};
use inkwell::FloatPredicate;
use inkwell::values::FastMathFlags;
use ptx_ir::Operand;
use ptx_parser::instruction::float::{Arithmetic, FloatExtreme, FloatKind, FloatOp};
use ptx_parser::instruction::integer::Extreme;
use ptx_parser::{Rounding, ScalarType};
pub use subnormals::flush;

use crate::emit::{BF16, Emitter, F16, F32, I1, I32, Type, Value};

/// The masks of `llvm.is.fpclass`.
pub mod classes {
    pub const NAN: u32 = 0x003;
    pub const INFINITE: u32 = 0x204;
    pub const SUBNORMAL: u32 = 0x090;
    pub const FINITE: u32 = 0x1f8;
    pub const POSITIVE_FINITE_NONZERO: u32 = 0x180;
}

pub fn lower<'c>(e: &Emitter<'c>, op: &FloatOp, operands: &[Operand]) {
    let flushed = |value| if op.flush { flush(e, value) } else { value };
    // An instruction that follows the wave's mode needs no help.
    let by_hand = op.flush && !(e.flushes_subnormals && op.ty == ScalarType::F32);
    let input = |value: Value<'c>| if by_hand || op.flush && value.is_literal() { flush(e, value) } else { value };
    let divide = |sources, direction| {
        let quotient = rounding::divide(e, sources, direction);
        if op.flush { subnormals::flush_quotient(e, quotient, sources) } else { quotient }
    };
    let result = match op.kind {
        FloatKind::Arithmetic(operation, rounding) => {
            let sources = read_sources(e, operation, op.ty.into(), operands);
            let compute = |sources: &[_]| match rounding {
                None | Some(Rounding::NearestEven) => arithmetic(e, operation, sources, rounding.is_none()),
                Some(direction) => rounding::directed(e, operation, sources, direction),
            };
            if by_hand || op.flush && sources.iter().all(|source| source.is_literal()) {
                subnormals::flush_around(e, operation, &sources, compute)
            } else if may_vanish(operation, &sources) {
                flushed(compute(&sources))
            } else {
                compute(&sources)
            }
        }
        FloatKind::Divide(direction) => divide(e.sources(operands, op.ty).map(flushed), direction),
        FloatKind::Reciprocal(direction) => {
            let [a] = e.sources(operands, op.ty);
            divide([e.constant(op.ty, 1), flushed(a)], direction)
        }
        FloatKind::SquareRoot(direction) => {
            let [a] = e.sources(operands, op.ty);
            rounding::square_root(e, flushed(a), direction)
        }
        FloatKind::FastDivide | FloatKind::FullRangeDivide => {
            let full_range = op.kind == FloatKind::FullRangeDivide;
            input(approximate::divide(e, e.sources(operands, F32).map(input), op.flush, full_range))
        }
        FloatKind::Approximate(function) => {
            let [a] = e.sources(operands, op.ty);
            approximate::function(e, function, a, op.flush)
        }
        FloatKind::Absolute => {
            let [a] = e.sources(operands, op.ty);
            magnitude(e, flushed(a))
        }
        FloatKind::Negate => {
            let [a] = e.sources(operands, op.ty);
            e.fneg(flushed(a))
        }
        FloatKind::CopySign => {
            let [sign, value] = e.sources(operands, op.ty);
            with_sign_of(e, value, sign)
        }
        FloatKind::Extreme(which) => extreme(e, which, e.sources(operands, op.ty).map(flushed)),
    };
    e.write(&operands[0], if op.saturate { saturate(e, result) } else { result })
}

pub fn read_sources<'c>(e: &Emitter<'c>, operation: Arithmetic, ty: Type, operands: &[Operand]) -> Vec<Value<'c>> {
    match operation {
        Arithmetic::MultiplyAdd => e.sources::<3>(operands, ty).into(),
        _ => e.sources::<2>(operands, ty).into(),
    }
}

/// Rounds to nearest-even.
pub fn arithmetic<'c>(e: &Emitter<'c>, operation: Arithmetic, sources: &[Value<'c>], may_fuse: bool) -> Value<'c> {
    let result = match operation {
        Arithmetic::Add => e.fadd(sources[0], sources[1]),
        Arithmetic::Subtract => e.fsub(sources[0], sources[1]),
        Arithmetic::Multiply => e.fmul(sources[0], sources[1]),
        Arithmetic::MultiplyAdd => e.apply("llvm.fma", sources),
    };
    if may_fuse { e.relax(result, FastMathFlags::AllowContract) } else { result }
}

/// Whether LLVM might drop the operation, as it does `x * 1` and `x - 0`, and with it the hardware's flushing. Asking
/// again for a flush is free where it does not, except after a product: there it would prevent fusing.
fn may_vanish(operation: Arithmetic, sources: &[Value]) -> bool {
    let is_one = |value: &Value| value.0.into_float_value().get_constant().is_some_and(|(it, _)| it.abs() == 1.0);
    matches!(operation, Arithmetic::Add | Arithmetic::Subtract) || sources.iter().any(is_one)
}

pub fn extreme<'c>(e: &Emitter<'c>, op: FloatExtreme, [a, b]: [Value<'c>; 2]) -> Value<'c> {
    let name = if op.which == Extreme::Min { "llvm.minimumnum" } else { "llvm.maximumnum" };
    // LLVM 22 joins two of these into `v_max3` or `v_min3` without quieting a signalling NaN, which then wins.
    let quiet =
        |value| if e.gpu.extremes_ignore_signalling_nan() { value } else { e.apply("llvm.canonicalize", &[value]) };
    let choose = |values: [Value<'c>; 2]| e.apply(name, &values.map(quiet));
    let result = if op.by_magnitude {
        let sign = e.bitcast(e.xor(as_integers(e, a), as_integers(e, b)), a.ty());
        with_sign_of(e, choose([magnitude(e, a), magnitude(e, b)]), sign)
    } else {
        choose([a, b])
    };
    if op.propagates_nan { nan_where(e, e.fcmp(FloatPredicate::UNO, a, b), result) } else { result }
}

/// Clamps to [0, 1]; NaN and -0 become +0.
pub fn saturate<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    let positive = e.apply("llvm.maximumnum", &[value, e.zero(value.ty())]);
    e.apply("llvm.minimumnum", &[positive, e.constant(value.ty(), 1)])
}

/// Puts NVIDIA's NaN, with every bit but the sign set, where `condition` holds. It selects integers, because LLVM is
/// free to change the bits of a float that is a NaN.
pub fn nan_where<'c>(e: &Emitter<'c>, condition: Value<'c>, value: Value<'c>) -> Value<'c> {
    let bits = as_integers(e, value);
    e.bitcast(e.select(condition, e.lshr(e.constant(bits.ty(), -1), 1), bits), value.ty())
}

/// Significant bits, the hidden one included.
pub fn precision(ty: Type) -> u32 {
    match ty.element() {
        BF16 => 8,
        F16 => 11,
        F32 => 24,
        _ => 53,
    }
}

pub fn is_nan<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.fcmp(FloatPredicate::UNO, value, value)
}

pub fn is_among<'c>(e: &Emitter<'c>, value: Value<'c>, classes: u32) -> Value<'c> {
    e.intrinsic("llvm.is.fpclass", I1.vector(value.ty().lanes()), &[value, e.constant(I32, classes)])
}

/// Whether the sign bit is set.
pub fn is_negative<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.slt(as_integers(e, value), 0)
}

pub fn magnitude<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.apply("llvm.fabs", &[value])
}

pub fn with_sign_of<'c>(e: &Emitter<'c>, value: Value<'c>, sign: Value<'c>) -> Value<'c> {
    e.apply("llvm.copysign", &[value, sign])
}

pub fn as_integers<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.bitcast(value, value.ty().as_integers())
}

/// Whether the optimiser finds the value to be a constant. Only one side of a `select` on this is left in the code.
pub fn is_constant<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.intrinsic("llvm.is.constant", I1, &[value])
}

/// Applies a scalar operation to each lane.
pub fn each_lane<'c>(e: &Emitter<'c>, value: Value<'c>, operation: impl Fn(Value<'c>) -> Value<'c>) -> Value<'c> {
    e.pack(&e.unpack(value).into_iter().map(operation).collect::<Vec<_>>())
}
