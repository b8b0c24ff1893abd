//! Instructions, and the ways to visit their operands.

use std::rc::Rc;

use ptx_abi::CompileError;
use ptx_parser::instruction::matrix::MatrixOp;
use ptx_parser::{Op, SpecialRegister};

use crate::convergence::{Step, StepKind};
use crate::matrix::{Core, Factors, FragmentOp, FragmentStep};
use crate::{Address, Arena, Fetch, FunctionId, Operand, RegisterId, Signature, Variable};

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
