//! Functions, with their registers and blocks.
//!
//! Registers and blocks belong to a function, variables to the program. Every register is zero when its function is
//! entered. No instruction is guarded: `@p` has become a branch. Blocks that nothing reaches may remain.

use ptx_abi::services::Fault;
use ptx_parser::{ScalarType, StateSpace};

use crate::{Arena, Id, Instruction, Operand};

pub type FunctionId = Id<Function>;
pub type BlockId = Id<Block>;
pub type RegisterId = Id<Register>;

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// Each a register or a variable in the frame. A kernel has none: see [`Program::parameters`].
    pub parameters: Vec<Operand>,
    pub results: Vec<Operand>,
    pub registers: Arena<Register>,
    /// Execution starts at [`Function::ENTRY`], which may also be jumped to.
    pub blocks: Arena<Block>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    /// As declared. Instructions may use it as any type of its width, and some as a narrower one.
    pub ty: ScalarType,
    /// The only space that it can point into when it is used as a generic address, if that is known.
    pub points_into: Option<StateSpace>,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    /// `.pragma "nounroll"`, for the loop that this block heads.
    pub no_unroll: bool,
    /// A round of that loop runs only a small part of it, so what is hoisted would only take up registers.
    pub no_hoisting: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Terminator {
    Jump(BlockId),
    Branch {
        condition: RegisterId,
        then: BlockId,
        otherwise: BlockId,
    },
    /// On an integer register; no value occurs twice.
    Switch {
        value: RegisterId,
        cases: Vec<(u64, BlockId)>,
        default: BlockId,
    },
    /// In the kernel, this ends the thread.
    #[default]
    Return,
    /// Ends the thread from anywhere. The first pass replaces it with returns.
    Exit,
    /// Records the fault and ends the whole wave.
    Trap(Fault),
}

impl Function {
    pub const ENTRY: BlockId = Id::new(0);

    pub fn add_register(&mut self, ty: ScalarType) -> RegisterId {
        self.registers.push(Register { ty, points_into: None })
    }

    pub fn add_block(&mut self, instructions: Vec<Instruction>, terminator: Terminator) -> BlockId {
        self.blocks.push(Block { instructions, terminator, ..Block::default() })
    }

    /// Moves the instructions from `index` on, and the terminator, to a new block that `block` then jumps to.
    pub fn split_block(&mut self, block: BlockId, index: usize) -> BlockId {
        let instructions = self.blocks[block].instructions.split_off(index);
        let terminator = std::mem::take(&mut self.blocks[block].terminator);
        let rest = self.add_block(instructions, terminator);
        self.blocks[block].terminator = Terminator::Jump(rest);
        rest
    }

    /// Makes the entry an empty block that nothing jumps to.
    pub fn detach_entry(&mut self) {
        let start = self.split_block(Self::ENTRY, 0);
        self.blocks.values_mut().for_each(|block| block.terminator.redirect(Self::ENTRY, start));
    }

    pub fn sweep(&mut self) {
        let nothing = Instruction::nothing();
        self.blocks.values_mut().for_each(|block| block.instructions.retain(|instruction| *instruction != nothing));
    }

    /// For each block, by index, the number of edges to it from blocks that can be reached.
    pub fn entrances(&self) -> Vec<u32> {
        let mut entrances = vec![0; self.blocks.len()];
        let targets = self.reverse_postorder().into_iter().flat_map(|block| self.blocks[block].terminator.successors());
        targets.for_each(|to| entrances[to.index()] += 1);
        entrances
    }

    /// Joins each block with the one that it jumps to, if nothing else does.
    pub fn merge_straight_lines(&mut self) {
        let entrances = self.entrances();
        for block in self.reverse_postorder() {
            while let Terminator::Jump(next) = self.blocks[block].terminator
                && next != Self::ENTRY
                && entrances[next.index()] == 1
            {
                let Block { instructions, terminator, .. } = std::mem::take(&mut self.blocks[next]);
                self.blocks[block].instructions.extend(instructions);
                self.blocks[block].terminator = terminator;
            }
        }
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.values().flat_map(|block| &block.instructions)
    }

    /// The target of each call to a function of the program.
    pub fn callees(&self) -> impl Iterator<Item = FunctionId> {
        self.instructions().filter_map(Instruction::callee)
    }

    /// The blocks that can be reached, each before its successors unless it jumps back to them.
    pub fn reverse_postorder(&self) -> Vec<BlockId> {
        self.reverse_postorder_from(&[Self::ENTRY], |_| true)
    }

    /// The same from these blocks, through those that are `open`.
    pub fn reverse_postorder_from(&self, starts: &[BlockId], is_open: impl Fn(BlockId) -> bool) -> Vec<BlockId> {
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::new();
        let mut pending: Vec<_> = starts.iter().map(|&start| (start, false)).collect();
        while let Some((block, finished)) = pending.pop() {
            if finished {
                order.push(block);
            } else if is_open(block) && !std::mem::replace(&mut seen[block.index()], true) {
                pending.push((block, true));
                pending.extend(self.blocks[block].terminator.successors().into_iter().map(|next| (next, false)));
            }
        }
        order.reverse();
        order
    }
}

impl Terminator {
    /// Goes to the target whose index is in `value`.
    pub fn select(value: RegisterId, targets: &[BlockId]) -> Self {
        match *targets {
            // No lane ever comes.
            [] => Self::Return,
            [only] => Self::Jump(only),
            [default, ref others @ ..] => Self::Switch { value, cases: (1..).zip(others.to_vec()).collect(), default },
        }
    }

    pub fn redirect(&mut self, from: BlockId, to: BlockId) {
        self.successors_mut().into_iter().filter(|target| **target == from).for_each(|target| *target = to);
    }

    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Self::Jump(target) => vec![*target],
            Self::Branch { then, otherwise, .. } => vec![*then, *otherwise],
            Self::Switch { cases, default, .. } => cases.iter().map(|case| case.1).chain([*default]).collect(),
            Self::Return | Self::Exit | Self::Trap(_) => Vec::new(),
        }
    }

    pub fn successors_mut(&mut self) -> Vec<&mut BlockId> {
        match self {
            Self::Jump(target) => vec![target],
            Self::Branch { then, otherwise, .. } => vec![then, otherwise],
            Self::Switch { cases, default, .. } => cases.iter_mut().map(|case| &mut case.1).chain([default]).collect(),
            Self::Return | Self::Exit | Self::Trap(_) => Vec::new(),
        }
    }

    /// The register that decides where to go.
    pub fn register(&self) -> Option<RegisterId> {
        match *self {
            Self::Branch { condition: register, .. } | Self::Switch { value: register, .. } => Some(register),
            _ => None,
        }
    }

    pub fn register_mut(&mut self) -> Option<&mut RegisterId> {
        match self {
            Self::Branch { condition: register, .. } | Self::Switch { value: register, .. } => Some(register),
            _ => None,
        }
    }
}
