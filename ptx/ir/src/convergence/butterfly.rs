//! Recognises a reduction by butterfly shuffles, which leaves one result in all the lanes that it combines.

use ptx_parser::Op;
use ptx_parser::instruction::bits::BitsOp;
use ptx_parser::instruction::float::{FloatKind, FloatOp};
use ptx_parser::instruction::integer::IntegerOp;

use super::outline::Outline;
use crate::{Instruction, Operand};

/// The size of the aligned groups of lanes in which this instruction completes such a reduction; otherwise 1.
pub fn lanes_combined(outline: &Outline, last: &Instruction, staggered: &[bool]) -> u32 {
    let (mut step, mut distances) = (Some(last), 0_u32);
    while let Some(instruction) = step.filter(|step| step.op() == last.op() && is_commutative(step))
        && let [a, b] = instruction.operands().1
        && let Some((own, distance)) = exchange(outline, a, b, staggered).or_else(|| exchange(outline, b, a, staggered))
    {
        distances |= distance;
        step = own;
    }
    1 << distances.trailing_ones()
}

/// If `other` is `own` from the lane whose number differs in one bit: what computes `own`, and that bit.
fn exchange<'a>(
    outline: &'a Outline,
    own: &Operand,
    other: &Operand,
    staggered: &[bool],
) -> Option<(Option<&'a Instruction>, u32)> {
    let (&Operand::Register(value), &Operand::Register(other)) = (own, other) else { return None };
    let (source, lanes) = outline.lane_tables.shuffle(outline.ssa.instruction(other)?)?;
    let is_butterfly = lanes[0].is_power_of_two() && (0..).zip(lanes).all(|(lane, from)| from == lane ^ lanes[0]);
    let holds = source == own && is_butterfly && !staggered[outline.ssa.place(other).block()];
    holds.then(|| (outline.ssa.instruction(value), lanes[0].into()))
}

/// A sum of floats is not: one of its terms may be fused with a product, and the other not.
fn is_commutative(instruction: &Instruction) -> bool {
    matches!(
        instruction.op(),
        Some(
            Op::Integer(IntegerOp::Add { .. } | IntegerOp::Extreme { .. })
                | Op::Bits(BitsOp::Logic(..))
                | Op::Float(FloatOp { kind: FloatKind::Extreme(_), .. })
        )
    )
}
