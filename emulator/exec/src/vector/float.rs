//! The meanings of the floating-point operations.
//!
//! Halves arrive as singles and are rounded again afterwards. For one addition, product, quotient or root that gives
//! the correctly rounded half; a fused multiply-add needs more care.

use amdgpu_isa::{Type, Vector, VectorOp as Op};

use super::kernel::{Kernel, Load, Store, binary, comparison, general, ternary, unary};
use super::{Argument, Meaning};
use crate::environment::Environment;
use crate::number::{self, ExtremumRules, Float, division, from_bfloat, from_half, functions};

pub(super) fn meaning(vector: &Vector, ty: Type) -> Option<Meaning> {
    let single = ty == Type::F32;
    let environment = if single { Environment::Single } else { Environment::Double };
    let meaning = match ty {
        Type::F16x2 | Type::Bf16x2 => return dot(vector.op, ty),
        Type::F64 => double(vector.op).map(Meaning::new).or_else(|| either::<f64>(vector.op, single)),
        _ => half_or_single(vector, ty).or_else(|| either::<f32>(vector.op, single)),
    }?;
    Some(Meaning { environment: meaning.environment.or(Some(environment)), ..meaning })
}

fn either<F: Float + Load + Store>(op: Op, single: bool) -> Option<Meaning> {
    let kernel = match op {
        Op::Compare(predicate) => return Some(Meaning::new(comparison::<F>()).with(predicate.0.into())),
        Op::Class => binary(|a: F, classes| number::in_class(a.bits(), F::BITS, F::FRACTION_BITS, classes)),
        Op::Add => binary(|a: F, b: F| a + b),
        Op::Sub => binary(|a: F, b: F| a - b),
        Op::SubReversed => binary(|a: F, b: F| b - a),
        Op::Mul => binary(|a: F, b: F| a * b),
        Op::Fma => ternary(F::mul_add),
        Op::Floor => unary(F::floor),
        Op::Ceil => unary(F::ceil),
        Op::Trunc => unary(F::trunc),
        Op::RoundEven => unary(F::round_ties_even),
        Op::Fract => unary(|a: F| fract(a, F::from_bits64(F::ONE.bits() - 1))),
        Op::Ldexp => binary(F::ldexp),
        Op::FrexpMantissa => unary(|a: F| number::frexp(a).0),
        Op::FrexpExponent => unary(|a: F| number::frexp(a).1),
        Op::DivScale => ternary(division::scale::<F>),
        Op::DivFmas => general(|a: F, b, c, x| division::fmas(a, b, c, x.flag())),
        Op::DivFixup => ternary(division::fixup::<F>),
        _ => return extremum::<F>(op, single),
    };
    Some(Meaning::new(kernel))
}

#[inline(always)]
fn fract<F: Float>(value: F, below_one: F) -> F {
    let fraction = value - value.floor();
    if fraction > below_one { below_one } else { fraction }
}

fn extremum<F: Float + Load + Store>(op: Op, single: bool) -> Option<Meaning> {
    fn with_rules<F: Float + Load + Store>(meaning: impl Fn(F, F, F, ExtremumRules) -> F + Copy) -> Kernel {
        general(move |a, b, c, x| meaning(a, b, c, ExtremumRules(x.argument)))
    }
    let (kernel, rule) = match op {
        Op::Min(rule) => (with_rules::<F>(|a, b, _, r| r.min(a, b)), rule),
        Op::Max(rule) => (with_rules::<F>(|a, b, _, r| r.max(a, b)), rule),
        // No instruction takes three doubles.
        _ if F::BITS == 64 => return None,
        Op::Min3(rule) => (with_rules::<f32>(|a, b, c, r| r.min(r.min(a, b), c)), rule),
        Op::Max3(rule) => (with_rules::<f32>(|a, b, c, r| r.max(r.max(a, b), c)), rule),
        Op::MinMax(rule) => (with_rules::<f32>(|a, b, c, r| r.max(r.min(a, b), c)), rule),
        Op::MaxMin(rule) => (with_rules::<f32>(|a, b, c, r| r.min(r.max(a, b), c)), rule),
        Op::Median(rule) => (with_rules::<f32>(|a, b, c, r| r.median(a, b, c)), rule),
        _ => return None,
    };
    Some(Meaning { argument: Argument::Extremum { rule, single }, ..Meaning::new(kernel) })
}

/// Hardware gives only about 23 good bits of the first three; these are rounded properly.
fn double(op: Op) -> Option<Kernel> {
    Some(match op {
        Op::Rcp => unary(|a: f64| 1.0 / a),
        Op::Rsq => unary(|a: f64| 1.0 / a.sqrt()),
        Op::Sqrt => unary(f64::sqrt),
        Op::TrigPreop => binary(functions::trig_preop),
        _ => return None,
    })
}

/// What halves and singles do not share with doubles.
fn half_or_single(vector: &Vector, ty: Type) -> Option<Meaning> {
    let half = ty == Type::F16;
    let approximate =
        |kernel| Meaning::new(kernel).under(if half { Environment::Nearest } else { Environment::Flushing });
    Some(match vector.op {
        Op::Rcp => approximate(unary(|a: f32| 1.0 / a)),
        Op::Rsq => approximate(unary(|a: f32| (1.0 / f64::from(a).sqrt()) as f32)),
        Op::Sqrt => approximate(unary(f32::sqrt)),
        Op::Exp => approximate(unary(functions::exp2)),
        Op::Log => approximate(unary(functions::log2)),
        Op::Sin => Meaning::new(unary(functions::sin_turns)).under(Environment::Nearest),
        Op::Cos => Meaning::new(unary(functions::cos_turns)).under(Environment::Nearest),
        Op::FmaMixed => Meaning::new(ternary(f32::mul_add)).under(Environment::Single),
        Op::Fma if half => Meaning::new(ternary(|a: f32, b: f32, c: f32| {
            number::round_to_odd(f64::from(a).mul_add(b.into(), c.into()))
        })),
        Op::Mad if half => Meaning::new(ternary(|a: f32, b: f32, c: f32| half::f16::from_f32(a * b).to_f32() + c)),
        Op::Mad | Op::MadMixed => Meaning::new(ternary(|a: f32, b: f32, c: f32| {
            ((a.flushed() * b.flushed()).flushed() + c.flushed()).flushed()
        }))
        .under(Environment::Single),
        Op::MulLegacy => Meaning::new(binary(|a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })),
        Op::FmaLegacy => {
            Meaning::new(ternary(|a: f32, b: f32, c: f32| if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) }))
        }
        Op::Fract if half => Meaning::new(unary(|a: f32| fract(a, 1.0 - 1.0 / 2048.0))),
        Op::Class if half => Meaning::new(binary(|a: u32, classes| number::in_class(a.into(), 16, 10, classes))),
        _ => return None,
    })
}

fn dot(op: Op, ty: Type) -> Option<Meaning> {
    #[inline(always)]
    fn sum(a: u32, b: u32, c: f32, widen: impl Fn(u32) -> f32) -> f32 {
        widen(a >> 16).mul_add(widen(b >> 16), widen(a) * widen(b)) + c
    }
    match (op, ty) {
        (Op::DotFloat, Type::F16x2) => {
            Some(Meaning::new(ternary(|a, b, c| sum(a, b, c, from_half))).under(Environment::Nearest))
        }
        (Op::DotFloat, _) => {
            Some(Meaning::new(ternary(|a, b, c| sum(a, b, c, from_bfloat))).under(Environment::Flushing))
        }
        _ => None,
    }
}
