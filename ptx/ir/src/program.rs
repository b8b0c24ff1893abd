//! Programs, functions, blocks and instructions.
//!
//! Registers and blocks belong to a function, variables to the program. Every register is zero when its function is
//! entered. No instruction is guarded: `@p` has become a branch. Blocks that nothing reaches may remain.

use std::rc::Rc;

use ptx_abi::services::Fault;
use ptx_abi::{CompileError, Parameter, Symbol};
use ptx_parser::instruction::matrix::MatrixOp;
use ptx_parser::{Op, ScalarType, SpecialRegister, StateSpace, Tuning};

use crate::convergence::{Step, StepKind};
use crate::matrix::{Core, Factors, FragmentOp, FragmentStep};
use crate::{Address, Arena, Fetch, Id, Operand, Signature};

pub type FunctionId = Id<Function>;
pub type VariableId = Id<Variable>;
pub type BlockId = Id<Block>;
pub type RegisterId = Id<Register>;

/// One kernel and all that it reaches.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub functions: Arena<Function>,
    /// Shared variables are laid out in the order of their lines.
    pub variables: Arena<Variable>,
    pub parameters: Vec<Parameter>,
    pub tuning: Tuning,
    /// 86 for `.target sm_86`, in the kernel's unit.
    pub architecture: u32,
    /// Shared memory that passes want for themselves. It is 8-aligned and starts as garbage.
    pub reserved_shared_bytes: u32,
    /// What the passes have taken `%ntid.x` to be a multiple of, if they have needed to.
    pub row_multiple: Option<u32>,
    /// Whether they have needed the grid to be small.
    pub needs_small_grid: bool,
    /// The variable in which recursive calls keep their frames. Its size follows from the stack limit.
    pub explicit_stack: Option<VariableId>,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub storage: Storage,
    pub size: u64,
    pub element_size: u32,
    pub alignment: u32,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// `.global`, which the runtime owns.
    Global(Symbol),
    /// `.const`, which the runtime owns.
    Constant(Symbol),
    /// A texture or surface reference. It has no memory, and its address is a handle.
    Reference(Symbol),
    Shared,
    /// `.extern .shared` with no length: all such variables start where the static ones end.
    DynamicShared,
    /// In the frame of whichever function uses it: `.local`, and the `.param` variables of calls and device functions.
    Frame,
    /// At this offset in the kernel's arguments.
    KernelParameter(u32),
}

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
}

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    pub action: Action,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// A PTX instruction; never a branch, call or return, nor an unsupported one.
    Ptx {
        op: Op,
        signature: Rc<Signature>,
        operands: Vec<Operand>,
    },
    /// Results and arguments are registers, constants or whole variables in the frame.
    Call {
        callee: Callee,
        results: Vec<Operand>,
        arguments: Vec<Operand>,
    },
    /// Passes a value as a call would: into a register or a whole variable in the frame, from either or a constant.
    Copy {
        to: Operand,
        from: Operand,
    },
    Step(Step),
    Fragment(FragmentStep),
    Fetch(Fetch),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    Function(FunctionId),
    System(SystemCall),
}

/// A function that CUDA's driver provides to every module.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemCall {
    Printf,
    AssertFail,
    Malloc,
    AlignedMalloc,
    Free,
    /// Sets the value that a graph's conditional node branches on.
    SetConditional,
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

impl Program {
    pub const KERNEL: FunctionId = Id::new(0);

    pub fn kernel(&self) -> &Function {
        &self.functions[Self::KERNEL]
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.functions.values().flat_map(Function::instructions)
    }

    pub fn reads_special(&self, test: impl Fn(SpecialRegister) -> bool) -> bool {
        let mut found = false;
        self.instructions().for_each(|instruction| instruction.for_each_special(|register| found |= test(register)));
        found
    }

    /// The most threads that a block can have.
    pub fn most_threads(&self) -> u32 {
        ptx_abi::launch::max_threads(self.tuning.required_threads.or(self.tuning.max_threads))
    }

    /// Whether its kernel has been given [`Action::Fragment`]s, and with them an order that is worth keeping.
    pub fn has_fragments(&self) -> bool {
        self.kernel().instructions().any(|instruction| matches!(instruction.action, Action::Fragment(_)))
    }

    /// Whether some of it runs under a scheduler.
    pub fn is_scheduled(&self) -> bool {
        self.instructions().any(|instruction| matches!(instruction.step_kind(), Some(StepKind::Convene(_))))
    }

    /// Whether a function may call itself, however indirectly.
    pub fn recurses(&self, id: FunctionId) -> bool {
        self.reaches(|function| function.callees().any(|callee| callee == id))[id.index()]
    }

    /// For each function, by index, whether it or any that it may call, however indirectly, passes `test`.
    pub fn reaches(&self, test: impl FnMut(&Function) -> bool) -> Vec<bool> {
        let mut found: Vec<bool> = self.functions.values().map(test).collect();
        let mut callers = vec![Vec::new(); found.len()];
        for (caller, function) in self.functions.iter() {
            function.callees().for_each(|callee| callers[callee.index()].push(caller.index()));
        }
        let mut pending: Vec<usize> = (0..found.len()).filter(|&index| found[index]).collect();
        while let Some(callee) = pending.pop() {
            pending.extend(callers[callee].iter().filter(|&&caller| !std::mem::replace(&mut found[caller], true)));
        }
        found
    }
}

impl Variable {
    /// What its address is a multiple of. Programs rely on more than they declare of dynamic shared memory.
    pub fn least_alignment(&self) -> u32 {
        if self.storage == Storage::DynamicShared { self.alignment.max(16) } else { self.alignment }
    }
}

impl Storage {
    /// The state space that the variable's address is in.
    pub fn space(&self) -> StateSpace {
        match self {
            Self::Global(_) | Self::Reference(_) => StateSpace::Global,
            Self::Constant(_) => StateSpace::Const,
            Self::Shared | Self::DynamicShared => StateSpace::Shared,
            Self::Frame => StateSpace::Local,
            Self::KernelParameter(_) => StateSpace::Param,
        }
    }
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
        let mut seen = vec![false; self.blocks.len()];
        let mut order = Vec::new();
        let mut pending = vec![(Self::ENTRY, false)];
        while let Some((block, finished)) = pending.pop() {
            if finished {
                order.push(block);
            } else if !std::mem::replace(&mut seen[block.index()], true) {
                pending.push((block, true));
                pending.extend(self.blocks[block].terminator.successors().into_iter().map(|next| (next, false)));
            }
        }
        order.reverse();
        order
    }
}

impl Instruction {
    /// A PTX instruction that a pass makes, such as `add.u32`.
    pub fn ptx(mnemonic: &str, operands: Vec<Operand>, line: u32) -> Self {
        let op = Op::decode(mnemonic);
        let signature = Rc::new(Signature::of(&op, mnemonic).expect("passes make only supported instructions"));
        Self { action: Action::Ptx { op, signature, operands }, line }
    }

    pub fn copy(to: impl Into<Operand>, from: impl Into<Operand>, line: u32) -> Self {
        Self { action: Action::Copy { to: to.into(), from: from.into() }, line }
    }

    /// Takes the place of an instruction that is dropped, until [`Function::sweep`].
    pub fn nothing() -> Self {
        Self::copy(Operand::Sink, Operand::integer(0), 0)
    }

    pub fn op(&self) -> Option<&Op> {
        match &self.action {
            Action::Ptx { op, .. } => Some(op),
            _ => None,
        }
    }

    pub fn signature(&self) -> Option<&Signature> {
        match &self.action {
            Action::Ptx { signature, .. } => Some(signature),
            _ => None,
        }
    }

    /// Completes an error whose message continues a sentence that starts with the instruction.
    pub fn blame(&self, error: CompileError) -> CompileError {
        let subject = match &self.action {
            Action::Ptx { signature, .. } => &signature.mnemonic,
            Action::Call { .. } | Action::Copy { .. } => "call",
            Action::Step(_) => "a synchronising instruction",
            Action::Fragment(_) => "a matrix instruction",
            Action::Fetch(_) => "cp.async",
        };
        CompileError { message: format!("`{subject}` {}", error.message), ..error }.at(self.line)
    }

    pub fn is_matrix_product(&self) -> bool {
        matches!(self.op(), Some(Op::Matrix(MatrixOp::Multiply(_))))
    }

    pub fn names_the_frame(&self, variables: &Arena<Variable>) -> bool {
        self.operands().1.iter().any(|source| source.names_the_frame(variables))
    }

    /// For a product that has been given its layouts, what it runs on and multiplies.
    pub fn core_product(&self) -> Option<(Core, Factors)> {
        let Action::Fragment(FragmentStep { op: FragmentOp::Multiply(core, factors), .. }) = self.action else {
            return None;
        };
        Some((core, factors))
    }

    pub fn step_kind(&self) -> Option<&StepKind> {
        if let Action::Step(step) = &self.action { Some(&step.kind) } else { None }
    }

    pub fn for_each_special(&self, mut visit: impl FnMut(SpecialRegister)) {
        let mut visit = |leaf: &Operand| {
            if let Operand::Special(register) = *leaf {
                visit(register);
            }
        };
        self.operands().1.iter().for_each(|source| source.for_each_leaf(&mut visit));
    }

    pub fn for_each_address(&self, mut visit: impl FnMut(Address)) {
        let mut visit = |leaf: &Operand| {
            if let Operand::AddressOf(address) | Operand::Memory(address) = *leaf {
                visit(address);
            }
        };
        let (results, sources) = self.operands();
        results.iter().chain(sources).for_each(|operand| operand.for_each_leaf(&mut visit));
    }

    pub fn reads_special(&self) -> bool {
        let mut found = false;
        self.for_each_special(|_| found = true);
        found
    }

    pub fn reads(&self) -> Vec<RegisterId> {
        let mut registers = Vec::new();
        self.for_each_read(|register| registers.push(register));
        registers
    }

    pub fn written(&self) -> Vec<RegisterId> {
        let mut registers = Vec::new();
        self.for_each_written(|register| registers.push(register));
        registers
    }

    pub fn callee(&self) -> Option<FunctionId> {
        match self.action {
            Action::Call { callee: Callee::Function(callee), .. } => Some(callee),
            _ => None,
        }
    }

    /// The operands that are written, and those that are read. A store's address is read.
    pub fn operands(&self) -> (&[Operand], &[Operand]) {
        match &self.action {
            Action::Ptx { signature, operands, .. } => operands.split_at(signature.results()),
            Action::Call { results, arguments, .. }
            | Action::Step(Step { results, arguments, .. })
            | Action::Fragment(FragmentStep { results, arguments, .. })
            | Action::Fetch(Fetch { results, arguments, .. }) => (results, arguments),
            Action::Copy { to, from } => (std::slice::from_ref(to), std::slice::from_ref(from)),
        }
    }

    pub fn operands_mut(&mut self) -> (&mut [Operand], &mut [Operand]) {
        match &mut self.action {
            Action::Ptx { signature, operands, .. } => operands.split_at_mut(signature.results()),
            Action::Call { results, arguments, .. }
            | Action::Step(Step { results, arguments, .. })
            | Action::Fragment(FragmentStep { results, arguments, .. })
            | Action::Fetch(Fetch { results, arguments, .. }) => (results, arguments),
            Action::Copy { to, from } => (std::slice::from_mut(to), std::slice::from_mut(from)),
        }
    }

    pub fn for_each_written(&self, mut visit: impl FnMut(RegisterId)) {
        self.operands().0.iter().for_each(|operand| operand.for_each_register(&mut visit));
    }

    pub fn for_each_read(&self, mut visit: impl FnMut(RegisterId)) {
        self.operands().1.iter().for_each(|operand| operand.for_each_register(&mut visit));
    }

    pub fn for_each_written_mut(&mut self, mut visit: impl FnMut(&mut RegisterId)) {
        self.operands_mut().0.iter_mut().for_each(|operand| operand.for_each_register_mut(&mut visit));
    }

    pub fn for_each_read_mut(&mut self, mut visit: impl FnMut(&mut RegisterId)) {
        self.operands_mut().1.iter_mut().for_each(|operand| operand.for_each_register_mut(&mut visit));
    }

    pub fn for_each_register_mut(&mut self, mut visit: impl FnMut(&mut RegisterId)) {
        self.for_each_written_mut(&mut visit);
        self.for_each_read_mut(visit);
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
