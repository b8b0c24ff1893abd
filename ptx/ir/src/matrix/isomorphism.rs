//! Tells whether several values are all made in the same way, so that one instruction can make a fragment of them.

use super::fragment::Values;
use crate::ssa::{Divergence, Divergences, NodeKind, Ssa, ThreadValues};
use crate::{Id, Instruction, Operand, RegisterId};

pub struct Isomorphism {
    pub kind: Kind,
    /// For each register that is read, the one that each value's node has there.
    pub operands: Vec<Values>,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Phi,
    /// Each lane computes for itself, so the layout makes no difference.
    LaneWise,
    /// Each lane reads the lane that is listed for it.
    Shuffle([u8; 32]),
}

/// What may be known of values, in any layout.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub tables: &'a ThreadValues,
    pub divergences: &'a Divergences,
    /// The lanes that a layout mixes.
    pub scope: Divergence,
}

impl Facts<'_> {
    pub fn is_uniform(&self, value: RegisterId) -> bool {
        self.divergences.value(value) <= self.scope
    }

    /// Whether a block runs with all lanes. Only there can a lane work for another.
    pub fn is_converged(&self, block: usize) -> bool {
        self.divergences.block(block) <= self.scope
    }

    pub fn isomorphism(&self, ssa: &Ssa, values: &[RegisterId]) -> Option<Isomorphism> {
        let (first, block) = (ssa.node(values[0]), ssa.place(values[0]).block());
        let position =
            |value| (ssa.node(value).results().iter().position(|&result| result == value), ssa.ty(value).bits());
        let is_alike =
            |&value: &RegisterId| ssa.place(value).block() == block && position(value) == position(values[0]);
        if !self.is_converged(block) || !values.iter().all(is_alike) {
            return None;
        }
        let mut instructions = values.iter().map(|&value| ssa.instruction(value));
        let (kind, matches) = match &first.kind {
            NodeKind::Phi { .. } => (
                Kind::Phi,
                self.divergences.entry(&ssa.flow, block) <= self.scope && instructions.all(|at| at.is_none()),
            ),
            NodeKind::Instruction(model) => match self.tables.shuffle(model) {
                Some((Operand::Register(_), lanes)) => {
                    let is_same =
                        |at| matches!(self.tables.shuffle(at), Some((Operand::Register(_), own)) if own == lanes);
                    (Kind::Shuffle(lanes), instructions.all(|at| at.is_some_and(is_same)))
                }
                _ => {
                    let pattern = pattern(model)?;
                    let is_same =
                        |at: &Instruction| at.op() == model.op() && self::pattern(at).as_ref() == Some(&pattern);
                    (Kind::LaneWise, instructions.all(|at| at.is_some_and(is_same)))
                }
            },
        };
        let reads: Vec<_> = values.iter().filter(|_| matches).map(|&value| ssa.node(value).reads()).collect();
        let count = if matches!(kind, Kind::Shuffle(_)) { 1 } else { reads.first()?.len() };
        let operands: Vec<Values> = (0..count).map(|index| reads.iter().map(|reads| reads[index]).collect()).collect();
        let has_one_width =
            |values: &Values| values.iter().all(|&value| ssa.ty(value).bits() == ssa.ty(values[0]).bits());
        (matches && operands.iter().all(has_one_width)).then_some(Isomorphism { kind, operands })
    }
}

/// A lane-wise instruction's operands, without their registers. A special register would tie it to its own lane.
fn pattern(instruction: &Instruction) -> Option<Vec<Operand>> {
    let (results, sources) = instruction.operands();
    let is_tied = instruction.op().is_none() || !instruction.effects().is_lane_wise() || instruction.reads_special();
    let mut operands = (!is_tied).then(|| [results, sources].concat())?;
    operands.iter_mut().for_each(|operand| operand.for_each_register_mut(&mut |register| *register = Id::new(0)));
    Some(operands)
}
