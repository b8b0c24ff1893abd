//! Decides whether a branch may part the lanes that a meeting needs: its *team*, which its member mask names.

use std::cell::OnceCell;

use ptx_parser::Op;
use ptx_parser::instruction::bits::{BitsOp, Logic};
use ptx_parser::instruction::compare::{CompareOp, Relation};
use ptx_parser::instruction::warp::{VoteMode, WarpOp};

use super::WARP;
use super::outline::Outline;
use super::step::Meeting;
use super::uniformity::{Shape, divergent_branches};
use crate::flow::{Flow, Node};
use crate::ssa::{Ssa, Table, ThreadValues};
use crate::{Instruction, Operand, RegisterId};

pub struct Teams<'a> {
    outline: &'a Outline<'a>,
    shape: Shape,
    staggered: &'a [bool],
    thread_tables: &'a OnceCell<ThreadValues>,
    /// By the logarithm of a group's size.
    divergent: [OnceCell<Vec<bool>>; 7],
}

impl<'a> Teams<'a> {
    pub fn new(
        outline: &'a Outline<'a>,
        shape: Shape,
        staggered: &'a [bool],
        thread_tables: &'a OnceCell<ThreadValues>,
    ) -> Self {
        Self { outline, shape, staggered, thread_tables, divergent: Default::default() }
    }

    /// Whether the lanes of an aligned group of this size may disagree at a branch.
    pub fn may_split(&self, branch: Node, lanes: u32) -> bool {
        let solve = || divergent_branches(self.outline, self.shape, lanes, self.staggered);
        lanes > 1 && self.divergent[lanes.ilog2() as usize].get_or_init(solve)[branch]
    }

    /// Whether they do, as at `%tid.x == 0`, at least in a block of one row.
    pub fn surely_splits(&self, branch: Node, lanes: u32) -> bool {
        let table = self.outline.condition(branch).and_then(|condition| self.thread_tables().get(condition));
        table.is_some_and(|table| !table.is_uniform_in(lanes as usize))
    }

    /// Whether a branch may send the team of the meeting in the block `site` different ways.
    pub fn may_part(&self, branch: Node, site: Node) -> bool {
        self.may_split(branch, WARP)
            && self.may_split(branch, self.tile(site))
            && self.mask(site).is_none_or(|mask| !self.has_stayed_together(branch, site, mask))
    }

    /// The size of the smallest aligned groups that each hold whole teams of this meeting.
    pub fn tile(&self, site: Node) -> u32 {
        let is_known = self.shape.block.is_some() || self.shape.has_whole(WARP);
        let tables = || if is_known { self.thread_tables() } else { &self.outline.lane_tables };
        self.mask(site).and_then(|mask| tables().operand(mask)).map_or(WARP, |masks| enclosing_group(&masks))
    }

    /// The values that follow from a thread's index: in the block, if its shape is known, and otherwise along a row.
    fn thread_tables(&self) -> &ThreadValues {
        self.thread_tables.get_or_init(|| match self.shape.block {
            Some(_) => ThreadValues::new(&self.outline.ssa, self.shape.block),
            None => ThreadValues::along_a_row(&self.outline.ssa),
        })
    }

    fn mask(&self, site: Node) -> Option<&Operand> {
        let (meeting, instruction) = self.outline.meeting(site)?;
        instruction.operands().1.last().filter(|_| matches!(meeting, Meeting::Warp(_)))
    }

    /// A mask that a ballot or the like has given names lanes that were together there, so only a branch on the way
    /// from there can part them. One on the ballot's own condition does not.
    fn has_stayed_together(&self, branch: Node, site: Node, mask: &Operand) -> bool {
        let ssa = &self.outline.ssa;
        let Operand::Register(mask) = *mask else { return false };
        let Some(source) = ssa.instruction(mask) else { return false };
        let is_later = || {
            let origin = ssa.place(mask).block();
            !ssa.flow.flood([site], Flow::predecessors, |block| block == origin)[branch]
        };
        match (source.op(), source.operands().1) {
            (Some(Op::Bits(BitsOp::Logic(Logic::And, _))), both) => {
                both.iter().any(|mask| self.has_stayed_together(branch, site, mask))
            }
            (Some(Op::Warp(WarpOp::Vote { mode: VoteMode::Ballot, .. })), [vote, ..]) => {
                let condition = self.outline.condition(branch);
                let (Operand::Register(vote) | Operand::Not(vote)) = *vote else { return is_later() };
                condition.is_some_and(|condition| is_same_test(ssa, vote, condition)) || is_later()
            }
            (Some(Op::Warp(WarpOp::ActiveMask | WarpOp::MatchAny(_))), _) => is_later(),
            _ => false,
        }
    }
}

/// The size of the smallest aligned groups such that each mask lies in one. A mask names its own lane.
fn enclosing_group(masks: &Table) -> u32 {
    let span = |mask: u32| if mask == 0 { 0 } else { mask.trailing_zeros() ^ mask.ilog2() };
    (masks.entries().map(|mask| span(mask as u32)).fold(0, u32::max) + 1).next_power_of_two()
}

/// Whether two predicates are equal or opposite.
fn is_same_test(ssa: &Ssa, a: RegisterId, b: RegisterId) -> bool {
    let test = |instruction: &Instruction| {
        let (Op::Compare(CompareOp::SetPredicate(test)), [Operand::Register(_)]) =
            (instruction.op()?, instruction.operands().0)
        else {
            return None;
        };
        let relation = match test.relation {
            Relation::NotEqual => Relation::Equal,
            Relation::GreaterOrEqual => Relation::Less,
            Relation::Greater => Relation::LessOrEqual,
            other => other,
        };
        (!test.ty.is_float() && test.combine.is_none()).then(|| (test.ty, relation, instruction.operands().1.to_vec()))
    };
    let [first, second] = [a, b].map(|value| ssa.instruction(value).and_then(test));
    a == b || first.is_some() && first == second
}
