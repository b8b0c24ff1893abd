//! A kernel as the analyses see it: its values in SSA form, and what each block does to other threads.

use std::cell::OnceCell;

use bitflags::bitflags;

use super::split::Split;
use super::step::{Meeting, StepKind};
use super::{number, waits};
use crate::flow::{Flow, Node};
use crate::signature::{Memory, Participants};
use crate::ssa::{self, NodeId, Ssa, ThreadValues};
use crate::{Action, Arena, BlockId, Function, Id, Instruction, RegisterId, Storage, Terminator, Variable};

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u64 {
        /// One bit for each kind of meeting within a warp. Only those of one kind can be held as one.
        const IN_WARP = u32::MAX as u64;
        /// Such a meeting that needs every lane that has not exited.
        const WHOLE_WARP = 1 << 32;
        /// A matrix instruction, which all those lanes must come to. Another of its kind will not do.
        const ALIGNED = 1 << 33;
        /// A meeting of the whole block.
        const BARRIER = 1 << 34;
        /// Heads a loop that a thread may stay in until another lets it go.
        const WAIT = 1 << 35;
        /// Writes what another thread may be polling.
        const SIGNAL = 1 << 36;
        /// Writes what others may read after a barrier, which on NVIDIA GPUs waits for this thread to exit.
        const PUBLISHES = 1 << 37;
        /// Returns or lies in a loop, unlike the blocks that only lead to a trap.
        const GOES_ON = 1 << 38;

        const MEETS = Self::IN_WARP.bits() | Self::BARRIER.bits();
        /// Where a scheduler may stop a lane.
        const STOPS = Self::MEETS.bits() | Self::WAIT.bits();
    }
}

pub struct Outline<'a> {
    /// Its blocks have the numbers that they have in the kernel.
    pub ssa: Ssa,
    pub variables: &'a Arena<Variable>,
    /// The values that depend on nothing but the lane.
    pub lane_tables: ThreadValues,
    /// By block, in order.
    nodes: Vec<Vec<NodeId>>,
    /// What each block does.
    pub own: Vec<Traits>,
    /// What may follow each block, itself included.
    pub ever: Vec<Traits>,
    /// Lanes that have none of this ahead can be forgotten.
    relevant: Traits,
    /// By node, whether a branch that matters depends on it.
    decides: Vec<bool>,
    splits: Vec<OnceCell<Split>>,
}

/// The meeting that an instruction is, if it is one. `block` tells matrix instructions apart.
pub fn meeting(instruction: &Instruction, block: BlockId) -> Option<Meeting> {
    if let Action::Step(step) = &instruction.action {
        return if let StepKind::Meet(meeting) = step.kind { Some(meeting) } else { None };
    }
    match instruction.signature()?.effects.participants {
        Participants::Members(op) => Some(Meeting::Warp(op)),
        Participants::Warp => Some(Meeting::Gate(block.index() as u32)),
        // A numbered barrier has become a step, and an `mbarrier` is waited for in a loop that polls.
        Participants::Block | Participants::ActiveLanes | Participants::Thread => None,
    }
}

impl<'a> Outline<'a> {
    /// Each meeting must be alone in its block.
    pub fn of(kernel: &Function, variables: &'a Arena<Variable>) -> Self {
        let ssa = Ssa::with_same_blocks(kernel.clone());
        let mut nodes = vec![Vec::new(); ssa.flow.len()];
        ssa.nodes.iter().for_each(|(id, node)| nodes[node.place.block()].push(id));
        nodes.iter_mut().for_each(|nodes| nodes.sort_by_key(|&id| ssa.nodes[id].place));
        let (lane_tables, splits) = (ThreadValues::new(&ssa, None), nodes.iter().map(|_| OnceCell::new()).collect());
        let (own, ever, relevant, decides) = Default::default();
        let mut outline = Self { ssa, variables, lane_tables, nodes, own, ever, relevant, decides, splits };
        outline.own = outline.traits();
        outline.ever = outline.flow().ahead(&outline.own, |_| false);
        let waits = waits::heads(&outline);
        if !waits.is_empty() {
            waits.into_iter().for_each(|head| outline.own[head] |= Traits::WAIT);
            // What a lane does on its way out may be all that another wave, and so the barrier, waits for.
            let signals = outline.own.iter_mut().filter(|traits| traits.contains(Traits::SIGNAL));
            signals.for_each(|traits| *traits |= Traits::PUBLISHES);
            outline.ever = outline.flow().ahead(&outline.own, |_| false);
        }
        outline.relevant = Traits::STOPS;
        outline.relevant.set(Traits::SIGNAL, outline.ever[0].contains(Traits::WAIT));
        outline.relevant.set(Traits::PUBLISHES, outline.ever[0].contains(Traits::BARRIER));
        let conditions = outline.flow().order().iter().filter_map(|&block| outline.condition(block)).collect();
        let mut decides = vec![false; outline.ssa.nodes.len()];
        outline.ssa.mark_sources(&mut decides, conditions, |_| false);
        outline.decides = decides;
        outline
    }

    pub fn flow(&self) -> &Flow {
        &self.ssa.flow
    }

    pub fn has(&self, block: Node, traits: Traits) -> bool {
        self.own[block].intersects(traits)
    }

    pub fn matters(&self, block: Node) -> bool {
        self.ever[block].intersects(self.relevant)
    }

    /// Its phis come first.
    pub fn nodes(&self, block: Node) -> impl Iterator<Item = &ssa::Node> {
        self.nodes[block].iter().map(|&id| &self.ssa.nodes[id])
    }

    /// Those of its nodes that some [`condition`](Self::condition) depends on.
    pub fn deciding(&self, block: Node) -> impl Iterator<Item = &ssa::Node> {
        self.nodes[block].iter().filter(|id| self.decides[id.index()]).map(|&id| &self.ssa.nodes[id])
    }

    pub fn instructions(&self, block: Node) -> impl Iterator<Item = &Instruction> {
        self.nodes(block).filter_map(ssa::Node::instruction)
    }

    pub fn terminator(&self, block: Node) -> &Terminator {
        &self.ssa.function.blocks[Id::new(block)].terminator
    }

    /// What the block branches on, if that matters.
    pub fn condition(&self, block: Node) -> Option<RegisterId> {
        self.terminator(block).register().filter(|_| self.matters(block) && self.flow().successors(block).len() > 1)
    }

    /// What follows if the lanes at this branch disagree.
    pub fn split(&self, branch: Node) -> &Split {
        self.splits[branch].get_or_init(|| Split::follow(self.flow(), branch, |block| self.matters(block)))
    }

    /// Whether PTX forbids a warp to part at this branch: one side must come to a matrix instruction that the others
    /// cannot come to. nvcc does make loops in which they can, by the way that it threads a repeated test.
    pub fn is_promised_uniform(&self, branch: Node) -> bool {
        let (flow, split) = (self.flow(), self.split(branch));
        let up_to = |from: Vec<Node>, end| flow.flood(from, Flow::successors, |block| self.has(block, end));
        let commits = |&side: &Node| {
            let reached = up_to(vec![side], Traits::ALIGNED);
            let passed: Traits = flow.order().iter().filter(|&&at| reached[at]).map(|&at| self.own[at]).collect();
            // A barrier stops the others, unless this side may come to one as well.
            let others = flow.successors(branch).iter().copied().filter(|&other| other != side).collect();
            let followed = up_to(others, Traits::ALIGNED | Traits::BARRIER & !passed);
            split.leads_to(flow, side, |block| self.has(block, Traits::ALIGNED))
                && !flow.order().iter().any(|&at| self.has(at, Traits::ALIGNED) && reached[at] && followed[at])
        };
        let is_binary = flow.successors(branch).len() == 2;
        is_binary
            && split.apart(flow).any(|block| self.has(block, Traits::ALIGNED))
            && flow.successors(branch).iter().any(commits)
    }

    pub fn meeting(&self, block: Node) -> Option<(Meeting, &Instruction)> {
        self.instructions(block).find_map(|instruction| Some((meeting(instruction, Id::new(block))?, instruction)))
    }

    fn traits(&self) -> Vec<Traits> {
        let is_shared = |variable: &Variable| matches!(variable.storage, Storage::Shared | Storage::DynamicShared);
        let has_shared_memory = self.variables.values().any(is_shared);
        let (mut own, mut kinds) = (vec![Traits::empty(); self.flow().len()], Vec::new());
        for &block in self.flow().order() {
            let traits = &mut own[block];
            let is_in_loop = self.flow().enclosing(block).next().is_some();
            traits.set(Traits::GOES_ON, is_in_loop || *self.terminator(block) == Terminator::Return);
            for written in self.instructions(block).filter_map(|instruction| instruction.effects().writes) {
                *traits |= match written {
                    Memory::Shared => Traits::SIGNAL | Traits::PUBLISHES,
                    Memory::Generic if has_shared_memory => Traits::SIGNAL | Traits::PUBLISHES,
                    Memory::Generic | Memory::Global => Traits::SIGNAL,
                    Memory::Local | Memory::Constant => Traits::empty(),
                };
            }
            let mut kind = |meeting| Traits::from_bits_retain(1 << number(&mut kinds, meeting));
            *traits |= match self.meeting(block) {
                None => Traits::empty(),
                Some((Meeting::Barrier | Meeting::Count, _)) => Traits::BARRIER,
                Some((Meeting::Gate(_), _)) => kind(Meeting::Gate(0)) | Traits::WHOLE_WARP | Traits::ALIGNED,
                Some((meeting @ Meeting::Arrival { .. }, _)) => kind(meeting) | Traits::WHOLE_WARP | Traits::SIGNAL,
                Some((meeting @ Meeting::Warp(_), instruction)) => {
                    let mask = instruction.operands().1.last().and_then(|mask| self.lane_tables.constant(mask));
                    let is_whole = mask.is_some_and(|mask| mask as u32 == u32::MAX);
                    kind(meeting) | if is_whole { Traits::WHOLE_WARP } else { Traits::empty() }
                }
            };
        }
        own
    }
}
