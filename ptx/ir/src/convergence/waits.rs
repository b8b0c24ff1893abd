//! Finds the loops that a thread may stay in until another thread lets it go.
//!
//! Such a loop polls, and what it has polled decides whether it goes round again. That may be by way of registers,
//! branches, other lanes or memory.

use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;
use rustc_hash::FxHashSet;

use super::outline::{Outline, Traits};
use super::retry;
use super::split::Split;
use crate::flow::{LoopId, Node};
use crate::signature::{Memory, State};
use crate::{Instruction, RegisterId};

pub fn heads(outline: &Outline) -> Vec<Node> {
    let loops = outline.flow().loops();
    let waits = |&id: &LoopId| Influence::new(outline, id).is_some_and(Influence::repeats_the_loop);
    (0..loops.len()).filter(waits).filter(|&id| !retry::is_proved(outline, id)).map(|id| loops[id].head).collect()
}

/// All that the polls of one loop may have changed in it.
struct Influence<'a> {
    outline: &'a Outline<'a>,
    id: LoopId,
    /// Code from before the memory model polls with plain loads, and keeps them in the loop with a fence.
    is_fenced: bool,
    values: FxHashSet<RegisterId>,
    memories: Vec<Memory>,
    branches: FxHashSet<Node>,
    /// The blocks that those branches decide on.
    controlled: FxHashSet<Node>,
    joins: FxHashSet<Node>,
}

impl<'a> Influence<'a> {
    /// `None` if the loop does not poll.
    fn new(outline: &'a Outline<'a>, id: LoopId) -> Option<Self> {
        let body = || outline.flow().members(id).iter().flat_map(|&block| outline.instructions(block));
        let is_fenced = body().any(|instruction| instruction.effects().is_fence());
        let (values, memories, branches, controlled, joins) = Default::default();
        let influence = Self { outline, id, is_fenced, values, memories, branches, controlled, joins };
        body().any(|instruction| influence.polls(instruction)).then_some(influence)
    }

    /// Leaving by a trap does not count as leaving.
    fn repeats_the_loop(mut self) -> bool {
        let (outline, id) = (self.outline, self.id);
        let flow = outline.flow();
        let goes_on = |block: Node| outline.ever[block].contains(Traits::GOES_ON);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in flow.members(id) {
                changed |= self.spread(block);
                let condition = outline.terminator(block).register();
                if condition.is_some_and(|value| self.values.contains(&value)) && self.branches.insert(block) {
                    let split = Split::follow(flow, block, goes_on);
                    if split.turns.iter().any(|turn| turn.runs.repeats == Some(id)) {
                        return true;
                    }
                    self.controlled.extend(split.apart(flow));
                    self.joins.extend(split.joins);
                    changed = true;
                }
            }
        }
        false
    }

    /// Returns whether the influence has grown.
    fn spread(&mut self, block: Node) -> bool {
        let size = (self.values.len(), self.memories.len());
        for node in self.outline.nodes(block) {
            let is_reached = self.controlled.contains(&block)
                || node.reads().iter().any(|value| self.values.contains(value))
                || node.instruction().map_or(self.joins.contains(&block), |at| self.loads_influenced(at));
            if is_reached || node.instruction().is_some_and(|instruction| self.polls(instruction)) {
                self.values.extend(node.results());
            }
            if is_reached && let Some(memory) = node.instruction().and_then(|at| self.place(at, at.effects().writes)) {
                super::number(&mut self.memories, memory);
            }
        }
        size != (self.values.len(), self.memories.len())
    }

    fn polls(&self, instruction: &Instruction) -> bool {
        let effects = instruction.effects();
        let is_shared = self.place(instruction, effects.reads).is_some_and(Memory::is_shared_between_threads);
        effects.polls || self.is_fenced && is_shared && !instruction.reads_constants()
    }

    fn loads_influenced(&self, instruction: &Instruction) -> bool {
        let effects = instruction.effects();
        let may_be_written = |read: Memory| {
            self.memories.iter().any(|&written| written == read || [written, read].contains(&Memory::Generic))
        };
        // The carry flag is no register, so what it was computed from is not known here.
        effects.state.contains(State::READS_CARRY) || self.place(instruction, effects.reads).is_some_and(may_be_written)
    }

    /// Where an access goes, unless that is constant. The `.param` variables of calls are in the frame.
    fn place(&self, instruction: &Instruction, memory: Option<Memory>) -> Option<Memory> {
        let is_access = matches!(instruction.op(), Some(Op::Memory(MemoryOp::Load(_) | MemoryOp::Store(_))));
        if is_access && instruction.operands().1[0].names_the_frame(self.outline.variables) {
            return memory.and(Some(Memory::Local));
        }
        memory.filter(|_| !instruction.reads_constants())
    }
}
