//! Undoes the prefetching of factors from shared memory, for GPUs on which it costs more registers than it is worth.
//!
//! A pipelined loop loads the first factors of each round at the end of the round before, and holds its last ones
//! across the barriers. Here each is loaded in the round that needs it.

use ptx_parser::StateSpace;

use super::fragment::Layout;
use super::gather::Gatherer;
use super::origin::{Memory, Origin};
use super::sums::Sum;
use crate::convergence::{Meeting, StepKind};
use crate::flow::Node;
use crate::signature::{Participants, State};
use crate::ssa::{Bytes, Divergence, Place, Segment};
use crate::{Instruction, RegisterId};

impl Gatherer<'_> {
    /// Loads in `block` what each of its predecessors has just loaded. `edges` has the bytes for each of those.
    pub fn reload(&mut self, edges: &[Vec<Bytes>], layout: &Layout, block: Node) -> Option<RegisterId> {
        let predecessors = self.ssa.flow.predecessors(block).to_vec();
        let mut originals = Vec::new();
        for (words, &from) in edges.iter().zip(&predecessors) {
            originals.push(self.load_segment(words).filter(|&segment| self.stays_until_end(segment, from))?);
        }
        let segment = self.last_unchanged(block);
        let memory = Memory { segment, space: Some(StateSpace::Shared), is_store: false, is_read_only: false, idle: 0 };
        let (mut spots, identity) = (Vec::new(), Layout::identity(self.lanes()));
        for position in 0..edges[0][0].len() {
            let mut addresses = Vec::new();
            for words in edges {
                let origins: Vec<Origin> =
                    words.iter().map(|word| self.origin(word[position])).collect::<Option<_>>()?;
                if origins.iter().any(Origin::is_own) {
                    self.loads.fenced.extend(originals.iter().copied().chain([segment]));
                }
                addresses.push((origins[0].memory.space == memory.space).then(|| self.address(&origins, layout))?);
            }
            let (sums, alignments): (Vec<_>, Vec<_>) = addresses.into_iter().unzip();
            let alignment = alignments.into_iter().reduce(|a, b| a.meet(b))?;
            let sums = sums.into_iter().map(Sum::into_affine).collect::<Option<_>>()?;
            let sum = self.affines.merge(self.ssa, block, sums, memory.address_bits())?;
            spots.push(Some(self.note_at(memory, self.sum(&[sum], &identity, memory.address_bits()), alignment)));
        }
        Some(self.promise(spots, segment))
    }

    /// Whether what a segment loads cannot change on the way to the end of `block`.
    fn stays_until_end(&self, segment: Segment, mut block: Node) -> bool {
        loop {
            let later = self.pinned(block).filter(|(place, _)| block != segment.block || place.segment > segment);
            if !later.into_iter().all(|(_, instruction)| is_passive(instruction)) {
                return false;
            }
            match *self.ssa.flow.predecessors(block) {
                _ if block == segment.block => return true,
                [only] => block = only,
                _ => return false,
            }
        }
    }

    /// The last segment of a block that sees shared memory as the block's start does. After a barrier, other threads
    /// may run ahead as far as the next.
    fn last_unchanged(&self, block: Node) -> Segment {
        let is_barrier = |at: &Instruction| at.step_kind() == Some(&StepKind::Meet(Meeting::Barrier));
        let is_in_step = self.facts.divergences.of_present(block) == Divergence::Block;
        let (mut last, mut reached) = (Place::start_of(block).segment, Place::start_of(block).segment);
        for (place, instruction) in
            self.pinned(block).take_while(|(_, at)| is_passive(at) || is_in_step && is_barrier(at))
        {
            if is_barrier(instruction) {
                last = reached;
            }
            reached = place.segment;
        }
        last
    }

    fn pinned(&self, block: Node) -> impl Iterator<Item = (Place, &Instruction)> {
        let nodes = self.pinned_nodes[block].iter().map(|&id| &self.ssa.nodes[id]);
        nodes.filter_map(|node| Some((node.place, node.instruction()?)))
    }
}

/// Whether it neither changes memory nor lets another thread do so. What a copy under way will change cannot be read.
fn is_passive(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    let is_alone = effects.participants == Participants::Thread && !effects.polls && !effects.is_fence();
    is_alone && effects.writes.is_none() && State::COPY_GROUPS.contains(effects.state)
}
