//! Cuts a scheduler's blocks into segments that each have one entry, and puts those in a row.
//!
//! A wave runs the sides of a branch in turn, so LLVM turns any graph into such a row. Left to do that with jumps from
//! one switch to every resumption, it keeps a mask of lanes for each all along the row, in time that grows with the
//! cube of their number. Here a lane holds just the number of its next segment.

use ptx_parser::ScalarType::Pred;
use rustc_hash::{FxHashMap, FxHashSet};

use super::step::StepKind;
use crate::{BlockId, Function, Instruction, Operand, RegisterId, Terminator};

/// A row of more segments than this is divided into as many parts, each of which a wave can skip with one test.
const PARTS: usize = 8;

pub struct Segments {
    /// The first block of each. Every edge between two segments leads to a later one.
    pub heads: Vec<BlockId>,
    /// Each block comes before its successors, unless it jumps back to them.
    pub blocks: Vec<BlockId>,
    numbers: FxHashMap<BlockId, usize>,
}

impl Segments {
    /// A segment starts at each resumption, and wherever two segments lead to the same block. Paths end before `latch`.
    /// No loop may hold a resumption, other than as its head.
    pub fn find(function: &Function, resumptions: &[BlockId], latch: BlockId) -> Self {
        let blocks = function.reverse_postorder_from(resumptions, |block| block != latch);
        let mut is_head: FxHashSet<BlockId> = resumptions.iter().copied().collect();
        let (mut heads, mut numbers, mut entered_from) = (Vec::new(), FxHashMap::default(), FxHashMap::default());
        for &block in &blocks {
            heads.extend(is_head.contains(&block).then_some(block));
            let number = if is_head.contains(&block) { heads.len() - 1 } else { entered_from[&block] };
            numbers.insert(block, number);
            for next in function.blocks[block].terminator.successors() {
                if *entered_from.entry(next).or_insert(number) != number {
                    is_head.insert(next);
                }
            }
        }
        Self { heads, blocks, numbers }
    }

    /// The number of the segment that holds a block.
    pub fn of(&self, block: BlockId) -> Option<usize> {
        self.numbers.get(&block).copied()
    }
}

/// The tests that take each lane into the segments whose numbers it comes to hold in `state`.
pub struct Row {
    pub start: BlockId,
    /// For each segment, where it must go on.
    pub sequels: Vec<BlockId>,
}

impl Row {
    /// `entrances` has a block for each segment. No test takes a lane whose number is above them all.
    pub fn new(function: &mut Function, state: RegisterId, entrances: &[BlockId], end: BlockId) -> Self {
        let mut row = Self { start: end, sequels: vec![end; entrances.len()] };
        row.prepend(function, state, entrances, 0);
        row
    }

    /// `first` is the number of the first of these segments.
    fn prepend(&mut self, function: &mut Function, state: RegisterId, entrances: &[BlockId], first: usize) {
        let length = entrances.len().div_ceil(PARTS);
        for (index, part) in entrances.chunks(length).enumerate().rev() {
            let (first, otherwise) = (first + index * length, self.start);
            let (relation, number, then) = if let [only] = *part {
                self.sequels[first] = otherwise;
                ("setp.eq.u32", first, only)
            } else {
                self.prepend(function, state, part, first);
                ("setp.lt.u32", first + part.len(), self.start)
            };
            let condition = function.add_register(Pred);
            let operands = vec![condition.into(), state.into(), Operand::integer(number as u64)];
            // The join keeps LLVM from threading the jumps that the row replaces.
            let test = vec![StepKind::Join.alone(), Instruction::ptx(relation, operands, 0)];
            self.start = function.add_block(test, Terminator::Branch { condition, then, otherwise });
        }
    }
}
