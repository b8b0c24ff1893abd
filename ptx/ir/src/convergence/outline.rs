//! A function reduced to what the analyses need: its graph, what each block does to other threads, and which registers
//! each instruction connects.

use bitflags::bitflags;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, StateSpace};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::{loads_from, retries};
use super::origins::Origin;
use super::spread::{Facts, Rule};
use super::step::{Meeting, StepKind};
use crate::flow::{Flow, LoopId, Node};
use crate::signature::{Memory, Participants};
use crate::{Action, BlockId, Function, Id, Instruction, Operand, Terminator};

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u64 {
        /// One bit for each kind of meeting within a warp, whatever its mask.
        const ANY_MASK = (1 << KINDS) - 1;
        /// The same, if the mask is known to name the whole warp.
        const WHOLE_WARP = Self::ANY_MASK.bits() << KINDS;
        /// A meeting of the whole block.
        const BARRIER = 1 << 56;
        /// A meeting whose mask was just taken from `activemask`, or a matrix instruction: the program vouches that its
        /// lanes are together, so only a scheduler could part them.
        const VOUCHED = 1 << 57;
        /// Reads what another thread may be writing.
        const POLL = 1 << 58;
        /// Heads a loop that a thread leaves when a poll says so.
        const WAIT = 1 << 59;
        /// Writes what another thread may be polling.
        const SIGNAL = 1 << 60;
        const SHARED_STORE = 1 << 61;
        /// Returns or lies in a loop, unlike the blocks that only lead to a trap.
        const GOES_ON = 1 << 62;

        const MEETS = Self::ANY_MASK.bits() | Self::BARRIER.bits();
        const SITE = Self::MEETS.bits() | Self::VOUCHED.bits();
    }
}

/// More than there are kinds of meeting within a warp.
const KINDS: usize = 28;

pub struct Outline {
    pub flow: Flow,
    pub blocks: Vec<Block>,
    /// The function's own, and after those one for each value that is written, as the rest of its block reads it.
    pub registers: usize,
    /// The registers that the caller sets.
    pub parameters: Vec<usize>,
}

#[derive(Default)]
pub struct Block {
    pub traits: Traits,
    pub effects: Vec<Effect>,
    /// The register that the terminator reads.
    pub condition: Option<usize>,
}

impl Block {
    pub fn writes(&self) -> impl Iterator<Item = usize> {
        self.effects.iter().flat_map(|effect| effect.writes.iter().copied())
    }
}

pub struct Effect {
    pub writes: SmallVec<[usize; 2]>,
    pub reads: SmallVec<[usize; 4]>,
    pub rule: Rule,
    /// It is a poll, or reads the frame, where unoptimised code may have put a poll's result.
    pub polls: bool,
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

impl Outline {
    pub fn of(function: &Function, facts: &Facts) -> Self {
        let flow = Flow::of(function);
        let is_fenced = |id| body(function, &flow, id).any(|instruction| instruction.effects().is_fence());
        let fenced = (0..flow.loops().len()).map(is_fenced).collect();
        let exposes = Op::Memory(MemoryOp::ToGeneric(StateSpace::Local));
        let exposes_frame = function.instructions().any(|instruction| instruction.op() == Some(&exposes));
        let (kinds, registers) = (Vec::new(), function.registers.len());
        let mut outliner = Outliner { function, facts, flow: &flow, fenced, exposes_frame, kinds, registers };
        let mut blocks: Vec<Block> = (0..flow.len()).map(|_| Block::default()).collect();
        flow.order().iter().for_each(|&node| blocks[node] = outliner.block(node));
        let mut parameters = Vec::new();
        function.parameters.iter().for_each(|formal| formal.for_each_register(&mut |at| parameters.push(at.index())));
        Self { registers: outliner.registers, flow, blocks, parameters }
    }
}

struct Outliner<'a> {
    function: &'a Function,
    facts: &'a Facts<'a>,
    flow: &'a Flow,
    /// Whether each loop holds a fence.
    fenced: Vec<bool>,
    /// Whether a generic address may be in the frame.
    exposes_frame: bool,
    kinds: Vec<Meeting>,
    registers: usize,
}

impl Outliner<'_> {
    fn block(&mut self, node: Node) -> Block {
        let source = &self.function.blocks[Id::new(node)];
        let mut block = Block { condition: source.terminator.register().map(Id::index), ..Block::default() };
        let in_loop = self.flow.enclosing(node).next().is_some();
        block.traits.set(Traits::GOES_ON, in_loop || source.terminator == Terminator::Return);
        // nvcc clears an accumulator and copies that zero into a loop's counter, which must not look like data for it.
        let mut latest = FxHashMap::default();
        for instruction in &source.instructions {
            let traits = self.of_meeting(instruction, node) | self.of_access(instruction, node);
            let reads_frame = match loads_from(instruction) {
                Some(Memory::Local) => true,
                Some(Memory::Generic) => self.exposes_frame,
                _ => instruction
                    .operands()
                    .1
                    .iter()
                    .any(|at| matches!(at, Operand::Memory(_)) && at.names_the_frame(self.facts.variables)),
            };
            let (rule, polls) = (self.facts.rule(instruction), traits.contains(Traits::POLL) || reads_frame);
            let mut effect = Effect { writes: SmallVec::new(), reads: SmallVec::new(), rule, polls };
            instruction
                .for_each_read(|register| effect.reads.push(*latest.get(&register).unwrap_or(&register.index())));
            instruction.for_each_written(|register| {
                effect.writes.extend([register.index(), self.registers]);
                latest.insert(register, self.registers);
                self.registers += 1;
            });
            block.traits |= traits;
            block.effects.push(effect);
        }
        block
    }

    fn of_meeting(&mut self, instruction: &Instruction, node: Node) -> Traits {
        let sources = instruction.operands().1;
        let follows_active_mask = sources.last().is_some_and(|mask| self.facts.origins.get(mask) == Origin::ActiveMask);
        match meeting(instruction, Id::new(node)) {
            None => Traits::empty(),
            Some(Meeting::Barrier | Meeting::Count) => Traits::BARRIER,
            Some(Meeting::Gate(_)) => Traits::VOUCHED,
            Some(Meeting::Warp(_)) if follows_active_mask => Traits::VOUCHED,
            Some(meeting @ Meeting::Warp(_)) => self.kind(meeting, self.facts.names_whole_warp(sources)),
            Some(meeting @ Meeting::Arrival { .. }) => self.kind(meeting, true) | Traits::SIGNAL,
        }
    }

    fn kind(&mut self, meeting: Meeting, whole_warp: bool) -> Traits {
        let bit = 1 << super::number(&mut self.kinds, meeting);
        Traits::from_bits_retain(if whole_warp { bit | bit << KINDS } else { bit })
    }

    /// Code from before the memory model polls with plain loads, and keeps them in the loop with a fence.
    fn of_access(&self, instruction: &Instruction, node: Node) -> Traits {
        let concerns_others = |memory: Option<Memory>| memory.is_some_and(Memory::is_shared_between_threads);
        let effects = instruction.effects();
        let mut traits = Traits::empty();
        traits.set(Traits::SIGNAL, concerns_others(effects.writes));
        traits.set(Traits::SHARED_STORE, effects.writes == Some(Memory::Shared));
        if let Some(id) = self.flow.enclosing(node).next() {
            let polls = effects.polls || self.fenced[id] && concerns_others(loads_from(instruction));
            traits.set(Traits::POLL, polls && !retries(instruction, body(self.function, self.flow, id)));
        }
        traits
    }
}

fn body<'a>(function: &'a Function, flow: &'a Flow, id: LoopId) -> impl Iterator<Item = &'a Instruction> + Clone {
    flow.members(id).iter().flat_map(|&node| &function.blocks[Id::new(node)].instructions)
}
