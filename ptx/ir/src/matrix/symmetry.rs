//! Finds the values that lanes `2n` and `2n + 1` agree on, such as a row's maximum. A core's lane has the sums of both,
//! and would otherwise work everything that follows out twice.

use ptx_parser::Op;
use ptx_parser::instruction::float::{Arithmetic, FloatKind, FloatOp};

use super::isomorphism::Facts;
use crate::ssa::{Divergence, Node, NodeKind, Ssa};
use crate::{Arena, Instruction, Operand, RegisterId, Uniformity, Variable};

/// By value.
pub struct Symmetry(Vec<bool>);

impl Symmetry {
    pub fn new(ssa: &Ssa, variables: &Arena<Variable>, facts: Facts) -> Self {
        let (order, mut known) = (ssa.in_order(), Self(vec![false; ssa.function.registers.len()]));
        order.iter().flat_map(|&id| ssa.nodes[id].results()).for_each(|value| known.0[value.index()] = true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for node in order.iter().map(|&id| &ssa.nodes[id]) {
                for value in node.results() {
                    let holds = |known: &Self| match facts.tables.get(value) {
                        Some(table) => table.is_uniform_in(2),
                        None if node.instruction().is_some_and(|at| at.names_the_frame(variables)) => false,
                        None => facts.divergences.value(value) <= Divergence::Warp || known.follows(ssa, facts, node),
                    };
                    if known.holds(value) && !holds(&known) {
                        (known.0[value.index()], changed) = (false, true);
                    }
                }
            }
        }
        known
    }

    pub fn holds(&self, value: RegisterId) -> bool {
        self.0.get(value.index()) == Some(&true)
    }

    fn follows(&self, ssa: &Ssa, facts: Facts, node: &Node) -> bool {
        let (block, reads_agree) = (node.place.block(), node.reads().into_iter().all(|value| self.holds(value)));
        let NodeKind::Instruction(instruction) = &node.kind else {
            return reads_agree && facts.divergences.entry(&ssa.flow, block) <= Divergence::Warp;
        };
        if facts.divergences.block(block) > Divergence::Warp {
            return false;
        }
        if let Some((_, lanes)) = facts.tables.shuffle(instruction) {
            return lanes.as_chunks().0.iter().all(|&[even, odd]| even == odd || even ^ odd == 1 && reads_agree);
        }
        let effects = instruction.effects();
        let is_plain =
            effects.uniformity == Uniformity::Operands && effects.is_movable() && !instruction.reads_special();
        is_plain && reads_agree || joins_pair(ssa, facts, instruction)
    }
}

/// Whether it is a step of a reduction, between a lane and its neighbour.
fn joins_pair(ssa: &Ssa, facts: Facts, instruction: &Instruction) -> bool {
    let Some(Op::Float(FloatOp { kind: FloatKind::Arithmetic(Arithmetic::Add, _) | FloatKind::Extreme(_), .. })) =
        instruction.op()
    else {
        return false;
    };
    let &[Operand::Register(a), Operand::Register(b)] = instruction.operands().1 else { return false };
    let is_neighbours = |value: RegisterId, of: RegisterId| {
        let shuffle = ssa.instruction(value).and_then(|at| facts.tables.shuffle(at));
        shuffle
            .is_some_and(|(source, lanes)| *source == of.into() && (0..).zip(lanes).all(|(own, read)| own ^ read == 1))
    };
    is_neighbours(a, b) || is_neighbours(b, a)
}
