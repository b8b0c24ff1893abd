//! Finds where the stores of a fetch in a loop must have been made.

use std::collections::BTreeSet;

use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;

use super::is_commit;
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
    /// The fetch itself is among them if it can be reached again first.
    pub points: BTreeSet<Point>,
    /// The blocks in which the fetch holds its registers.
    pub spanned: BTreeSet<Node>,
    /// How many instructions of the loop it overlaps with.
    pub overlap: usize,
}

impl Deadlines {
    /// As late as PTX allows, but neither into another loop nor out of its own. `age` counts the groups that have been
    /// committed since a copy started, its own included.
    pub fn new(kernel: &Function, flow: &Flow, fetch: Point, age: u64) -> Self {
        let own_loop = flow.enclosing(fetch.block).next();
        let mut deadlines = Self::default();
        let mut pending = vec![(Point { index: fetch.index + 1, ..fetch }, age)];
        let mut oldest_at = vec![None; flow.len()];
        'paths: while let Some((Point { block, index }, mut age)) = pending.pop() {
            let instructions = &kernel.blocks[Id::new(block)].instructions;
            deadlines.spanned.insert(block);
            for (index, instruction) in instructions.iter().enumerate().skip(index) {
                age += u64::from(is_commit(instruction));
                if (Point { block, index }) == fetch || age > OLDEST || needs(instruction, age) {
                    deadlines.points.insert(Point { block, index });
                    continue 'paths;
                }
                deadlines.overlap += 1;
            }
            for &next in flow.successors(block) {
                if flow.enclosing(next).any(|id| !flow.contains(id, fetch.block)) {
                    deadlines.points.insert(Point { block, index: instructions.len() });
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

/// Whether copies of this age must be complete before an instruction.
fn needs(instruction: &Instruction, age: u64) -> bool {
    match instruction.op() {
        Some(Op::Memory(MemoryOp::CopyAsync { .. } | MemoryOp::CommitCopies)) => false,
        Some(Op::Memory(MemoryOp::AwaitCopyGroups)) => Some(age) > instruction.operands().1[0].as_integer(),
        _ => instruction.effects().state.intersects(State::COPY_GROUPS | State::CALLEE),
    }
}
