//! Integer arithmetic. Where PTX leaves a result open, it is the one that NVIDIA's hardware gives.

use ptx_ir::Operand;
use ptx_parser::ScalarType;
use ptx_parser::instruction::integer::{CarryLink, Extreme, IntegerOp, Product, ProductPart};

use crate::emit::{Emitter, I1, I16, I32, Term, Type, Value, exactly};

pub fn lower(e: &Emitter, op: &IntegerOp, operands: &[Operand]) {
    let result = match *op {
        IntegerOp::Add { ty, saturate } => match e.sources(operands, ty) {
            both if saturate => e.apply("llvm.sadd.sat", &both),
            [a, b] => e.add(a, b),
        },
        IntegerOp::Subtract { ty, saturate } => match e.sources(operands, ty) {
            both if saturate => e.apply("llvm.ssub.sat", &both),
            [a, b] => e.sub(a, b),
        },
        IntegerOp::AddPairs => {
            let [a, b] = e.sources(operands, I16.vector(2));
            e.add(a, b)
        }
        IntegerOp::Multiply(product) => multiply(e, product, e.sources(operands, product.ty)),
        IntegerOp::MultiplyAdd { product, saturate } => {
            let [_, a, b, c] = exactly(operands);
            let product = multiply(e, product, e.read_all([a, b], product.ty));
            let c = e.read(c, product.ty());
            if saturate { e.apply("llvm.sadd.sat", &[product, c]) } else { e.add(product, c) }
        }
        IntegerOp::Carry { link, ty, reads_carry, writes_carry } => {
            let [a, b] = match link {
                CarryLink::Add | CarryLink::Subtract => e.sources(operands, ty),
                CarryLink::MultiplyAdd(part) => {
                    let [a, b, c] = e.sources(operands, ty);
                    [multiply(e, Product { ty, part, narrow: false }, [a, b]), c]
                }
            };
            carry_chain(e, [a, b], link == CarryLink::Subtract, reads_carry, writes_carry)
        }
        IntegerOp::AddDistance(ty) => {
            let [a, b, c] = e.sources(operands, ty);
            let [low, high] = [Extreme::Min, Extreme::Max].map(|which| extreme(e, which, ty.is_signed(), a, b));
            e.add(e.sub(high, low), c)
        }
        IntegerOp::Divide(ty) => divide(e, ty, e.sources(operands, ty), false),
        IntegerOp::Remainder(ty) => divide(e, ty, e.sources(operands, ty), true),
        IntegerOp::Absolute(ty) => {
            let [a] = e.sources(operands, ty);
            magnitude(e, a)
        }
        IntegerOp::Negate(ty) => {
            let [a] = e.sources(operands, ty);
            e.neg(a)
        }
        IntegerOp::Extreme { which, ty, paired, relu } => {
            let [a, b] = e.sources(operands, Type::from(ty).vector(if paired { 2 } else { 1 }));
            let result = extreme(e, which, ty.is_signed(), a, b);
            if relu { extreme(e, Extreme::Max, true, result, 0) } else { result }
        }
    };
    e.write(&operands[0], result)
}

pub fn extreme<'c>(e: &Emitter<'c>, which: Extreme, signed: bool, a: Value<'c>, b: impl Term<'c>) -> Value<'c> {
    let name = match (which, signed) {
        (Extreme::Min, true) => "llvm.smin",
        (Extreme::Max, true) => "llvm.smax",
        (Extreme::Min, false) => "llvm.umin",
        (Extreme::Max, false) => "llvm.umax",
    };
    e.apply(name, &[a, e.constant(a.ty(), b)])
}

/// The unsigned `value`, or `limit` if that is less.
pub fn at_most<'c>(e: &Emitter<'c>, value: Value<'c>, limit: impl Term<'c>) -> Value<'c> {
    extreme(e, Extreme::Min, false, value, limit)
}

/// Clamps a signed value to the range of a narrower integer, without changing its type.
pub fn clamp_to<'c>(e: &Emitter<'c>, value: Value<'c>, bits: u32, signed: bool) -> Value<'c> {
    let highest = (1i128 << (bits - u32::from(signed))) - 1;
    let lowest = if signed { -highest - 1 } else { 0 };
    extreme(e, Extreme::Min, true, extreme(e, Extreme::Max, true, value, lowest), highest)
}

/// The most negative number stays as it is, which is right when the result is read as unsigned.
pub fn magnitude<'c>(e: &Emitter<'c>, value: Value<'c>) -> Value<'c> {
    e.apply("llvm.abs", &[value, e.constant(I1, false)])
}

fn multiply<'c>(e: &Emitter<'c>, product: Product, factors: [Value<'c>; 2]) -> Value<'c> {
    let (ty, signed) = (Type::from(product.ty), product.ty.is_signed());
    let used = if product.narrow { Type::integer(24) } else { ty };
    let computed = if product.part == ProductPart::Low { ty } else { Type::integer(2 * ty.bits()) };
    let [a, b] = factors.map(|factor| e.resize(e.trunc(factor, used), computed, signed));
    let whole = e.mul(a, b);
    match product.part {
        ProductPart::High if product.narrow => e.trunc(e.lshr(whole, 16), I32),
        ProductPart::High => e.trunc(e.lshr(whole, ty.bits()), ty),
        ProductPart::Low | ProductPart::Wide => whole,
    }
}

/// As on NVIDIA's hardware, a subtraction sets the flag when it does not borrow.
fn carry_chain<'c>(e: &Emitter<'c>, [a, b]: [Value<'c>; 2], subtract: bool, reads: bool, writes: bool) -> Value<'c> {
    let flag = e.named_cell("carry", I1);
    let name = if subtract { "llvm.usub.with.overflow" } else { "llvm.uadd.with.overflow" };
    let [mut result, mut overflow] = e.intrinsic_with(name, [a.ty(), I1], &[a, b]);
    if reads {
        let incoming = e.zext(e.xor(e.get(flag), subtract), a.ty());
        let [total, second] = e.intrinsic_with(name, [a.ty(), I1], &[result, incoming]);
        (result, overflow) = (total, e.or(overflow, second));
    }
    if writes {
        e.set(flag, e.xor(overflow, subtract));
    }
    result
}

/// Division by zero gives all ones and `MIN / -1` wraps; in LLVM either would be undefined behaviour.
fn divide<'c>(e: &Emitter<'c>, ty: ScalarType, [a, b]: [Value<'c>; 2], remainder: bool) -> Value<'c> {
    let unsigned = |a, b| if remainder { e.urem(a, b) } else { e.udiv(a, b) };
    let guarded = |a, b| unsigned(a, extreme(e, Extreme::Max, false, b, 1));
    let minus_one = u64::MAX >> (64 - ty.bits());
    let result = match b.as_constant() {
        _ if !ty.is_signed() => guarded(a, b),
        Some(divisor) if divisor != 0 && divisor != minus_one && remainder => e.srem(a, b),
        Some(divisor) if divisor != 0 && divisor != minus_one => e.sdiv(a, b),
        // The back end would expand a signed division like this too, so overflow costs nothing to avoid.
        _ => {
            let sign = e.ashr(if remainder { a } else { e.xor(a, b) }, ty.bits() - 1);
            e.sub(e.xor(guarded(magnitude(e, a), magnitude(e, b)), sign), sign)
        }
    };
    e.select(e.ne(b, 0), result, -1)
}
