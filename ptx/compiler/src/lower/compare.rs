//! Comparison and selection.

use inkwell::{FloatPredicate, IntPredicate};
use ptx_ir::Operand;
use ptx_parser::ScalarType;
use ptx_parser::instruction::compare::{Class, CompareOp, Comparison, Relation};

use super::bits::logic;
use super::float::{self, classes, flush};
use super::half::widen_bfloat;
use crate::emit::{BF16, Emitter, I1, Type, Value, exactly};

pub fn lower(e: &Emitter, op: &CompareOp, operands: &[Operand]) {
    let result = match *op {
        CompareOp::SetPredicate(comparison) => {
            let (outcome, combine) = compare(e, comparison, operands);
            let outcomes = e.unpack(outcome);
            let [first, second] = operands[0].results();
            if *second != Operand::Sink {
                e.write(second, combine(outcomes.get(1).copied().unwrap_or_else(|| e.not(outcome))));
            }
            return e.write(first, combine(outcomes[0]));
        }
        CompareOp::Set { comparison, result } => {
            let (outcome, combine) = compare(e, comparison, operands);
            let lanes = outcome.ty().lanes();
            let ty = if result.is_float() { result.into() } else { Type::integer(result.bits() / lanes).vector(lanes) };
            e.select(combine(outcome), e.constant(ty, if result.is_float() { 1 } else { -1 }), 0)
        }
        CompareOp::Select(ty) => {
            let [_, a, b, condition] = exactly(operands);
            e.select(e.read(condition, I1), e.read(a, ty), e.read(b, ty))
        }
        CompareOp::SelectBySign { ty, test, flush } => {
            let [_, a, b, c] = exactly(operands);
            let relation = Relation::GreaterOrEqual;
            let comparison = Comparison { ty: test, relation, or_unordered: false, flush, combine: None };
            e.select(holds(e, comparison, [e.read(c, test), e.zero(test)]), e.read(a, ty), e.read(b, ty))
        }
        CompareOp::Classify(class, ty) => {
            let wanted = match class {
                Class::Finite => classes::FINITE,
                Class::Infinite => classes::INFINITE,
                Class::Number => classes::FINITE | classes::INFINITE,
                Class::NotANumber => classes::NAN,
                // The ISA counts zeros as normal.
                Class::Normal => classes::FINITE & !classes::SUBNORMAL,
                Class::Subnormal => classes::SUBNORMAL,
            };
            {
                let [a] = e.sources(operands, ty);
                float::is_among(e, a, wanted)
            }
        }
    };
    e.write(&operands[0], result)
}

/// The outcome in each lane, and what combines an outcome with the predicate operand.
fn compare<'c>(
    e: &Emitter<'c>,
    comparison: Comparison,
    operands: &[Operand],
) -> (Value<'c>, impl Fn(Value<'c>) -> Value<'c>) {
    let (a, b, other) = match comparison.combine {
        None => {
            let [_, a, b] = exactly(operands);
            (a, b, None)
        }
        Some(operation) => {
            let [_, a, b, c] = exactly(operands);
            (a, b, Some((operation, e.read(c, I1))))
        }
    };
    let combine = move |outcome: Value<'c>| {
        other.map_or(outcome, |(operation, c)| logic(e, operation, outcome, e.splat(c, outcome.ty().lanes())))
    };
    (holds(e, comparison, e.read_all([a, b], comparison.ty)), combine)
}

fn holds<'c>(e: &Emitter<'c>, comparison: Comparison, values: [Value<'c>; 2]) -> Value<'c> {
    let Comparison { ty, relation, .. } = comparison;
    if !ty.is_float() {
        return compare_integers(e, relation, ty.is_signed(), values);
    }
    // The hardware's comparison follows the kernel's mode. LLVM's folding does not for constants, nor when it turns a
    // test for zero into one of the bits.
    let follows_mode =
        ty == ScalarType::F32 && e.flushes_subnormals && !matches!(relation, Relation::Equal | Relation::NotEqual);
    let [a, b] = values.map(|value| match value.ty().element() {
        BF16 => widen_bfloat(e, value),
        _ if comparison.flush && (!follows_mode || value.is_literal()) => flush(e, value),
        _ => value,
    });
    use FloatPredicate::*;
    let (ordered, unordered) = match relation {
        Relation::Equal => (OEQ, UEQ),
        Relation::NotEqual => (ONE, UNE),
        Relation::Less => (OLT, ULT),
        Relation::LessOrEqual => (OLE, ULE),
        Relation::Greater => (OGT, UGT),
        Relation::GreaterOrEqual => (OGE, UGE),
        Relation::Ordered => (ORD, ORD),
        Relation::Unordered => (UNO, UNO),
    };
    e.fcmp(if comparison.or_unordered { unordered } else { ordered }, a, b)
}

pub fn compare_integers<'c>(e: &Emitter<'c>, relation: Relation, signed: bool, [a, b]: [Value<'c>; 2]) -> Value<'c> {
    use IntPredicate::*;
    let (with_sign, without) = match relation {
        Relation::Equal => (EQ, EQ),
        Relation::NotEqual => (NE, NE),
        Relation::Less => (SLT, ULT),
        Relation::LessOrEqual => (SLE, ULE),
        Relation::Greater => (SGT, UGT),
        Relation::GreaterOrEqual => (SGE, UGE),
        Relation::Ordered | Relation::Unordered => return e.constant(I1, relation == Relation::Ordered),
    };
    e.icmp(if signed { with_sign } else { without }, a, b)
}
