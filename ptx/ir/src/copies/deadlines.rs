//! Finds where a batch's stores must have been made.

use std::collections::BTreeSet;

use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;

use super::batch::{Batch, may_pass};
use crate::flow::{Flow, Node};
use crate::signature::State;
use crate::{Function, Id, Instruction};

/// No program leaves more groups than this under way, and the search must end.
const OLDEST: u64 = 64;

/// Just before an instruction, or before the terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub block: Node,
    pub index: usize,
}

#[derive(Default)]
pub struct Deadlines {
    pub points: BTreeSet<Point>,
    /// The blocks in which the batch holds its registers.
    pub spanned: BTreeSet<Node>,
}

impl Deadlines {
    /// After the copies that follow the batch, so that at least those overlap.
    pub fn soon(kernel: &Function, batch: &Batch) -> Self {
        let Point { block, index } = batch.last();
        let passed = kernel.blocks[Id::new(block)].instructions[index..].iter().take_while(|at| may_pass(at));
        let copies = passed.enumerate().filter(|(_, at)| super::is_copy(at));
        let index = index + copies.last().map_or(0, |(distance, _)| distance) + 1;
        Self { points: [Point { block, index }].into(), spanned: BTreeSet::new() }
    }

    /// As late as PTX allows, but neither into another loop nor out of its own.
    pub fn latest(kernel: &Function, flow: &Flow, batch: &Batch) -> Self {
        let (first, last) = (batch.first(), batch.last());
        let instructions = |block: Node| &kernel.blocks[Id::new(block)].instructions;
        let commits = instructions(last.block)[first.index..last.index].iter().filter(|at| is_commit(at)).count();
        let own_loop = flow.enclosing(last.block).next();
        let mut deadlines = Self::default();
        // With the number of groups that have been committed since, the batch's own included.
        let mut pending = vec![(Point { index: last.index + 1, ..last }, commits as u64)];
        let mut oldest_at = vec![None; flow.len()];
        'paths: while let Some((Point { block, index }, mut age)) = pending.pop() {
            deadlines.spanned.insert(block);
            for (index, instruction) in instructions(block).iter().enumerate().skip(index) {
                age += u64::from(is_commit(instruction));
                if (Point { block, index }) == last || age > OLDEST || needs(instruction, age) {
                    deadlines.points.insert(Point { block, index });
                    continue 'paths;
                }
            }
            for &next in flow.successors(block) {
                if flow.enclosing(next).any(|id| !flow.contains(id, last.block)) {
                    deadlines.points.insert(Point { block, index: instructions(block).len() });
                } else if flow.enclosing(next).next() != own_loop {
                    deadlines.points.insert(Point { block: next, index: 0 });
                } else if oldest_at[next] < Some(age) {
                    oldest_at[next] = Some(age);
                    pending.push((Point { block: next, index: 0 }, age));
                }
            }
        }
        deadlines
    }
}

pub fn is_commit(instruction: &Instruction) -> bool {
    instruction.op() == Some(&Op::Memory(MemoryOp::CommitCopies))
}

/// Whether copies of this age must be complete before an instruction.
fn needs(instruction: &Instruction, age: u64) -> bool {
    match instruction.op() {
        Some(Op::Memory(MemoryOp::CopyAsync { .. } | MemoryOp::CommitCopies)) => false,
        Some(Op::Memory(MemoryOp::AwaitCopyGroups)) => Some(age) > instruction.operands().1[0].as_integer(),
        _ => instruction.effects().state.intersects(State::COPY_GROUPS | State::CALLEE),
    }
}
