//! A program and its variables.

use ptx_abi::{Parameter, Symbol};
use ptx_parser::{SpecialRegister, StateSpace, Tuning};

use crate::convergence::StepKind;
use crate::{Action, Arena, Function, FunctionId, Id, Instruction};

pub type VariableId = Id<Variable>;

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
