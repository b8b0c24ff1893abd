//! Decides where a thread's local memory is, and how much stack it gets.
//!
//! The GPU's scratch memory holds a quarter of what CUDA allows. Where that may not be enough, the variables that have
//! an address, and what `alloca` returns, go on a second stack in the thread's device memory. Scratch memory then holds
//! only registers.

use ptx_abi::residency::MAX_LOCAL_BYTES;
use ptx_abi::{CompileError, ErrorKind, Options};
use ptx_ir::{Action, Address, Base, Function, Instruction, Operand, Program, Result, Storage, VariableId};
use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;
use rustc_hash::FxHashSet;

/// The scratch memory that a thread can have on every GPU, with every HIP.
const MAX_SCRATCH_BYTES: u32 = 127 << 10;

/// The most that variables and the stack may need of it. The rest is left for spilled registers.
const SCRATCH_BUDGET: u64 = 112 << 10;

/// AMD's frames are larger than NVIDIA's, which programs chose their limit for.
const FACTOR: u32 = 4;
/// On the second stack, frames hold much the same as NVIDIA's.
const MEMORY_FACTOR: u32 = 2;

/// A larger variable goes to device memory even if nothing takes its address.
const SMALL_VARIABLE_BYTES: u64 = 1024;

/// Where the second stack starts, so that no variable's local address is null.
pub const FIRST_ADDRESS: u32 = 16;

pub struct StackLayout {
    /// The program's limit, if the kernel recurses or allocates on the stack.
    limit: Option<u32>,
    /// The variables on the second stack.
    in_memory: FxHashSet<VariableId>,
    /// The size of the second stack, or 0 if there is none.
    pub memory_bytes: u32,
    /// What its start is a multiple of.
    pub alignment: u32,
}

/// The scratch memory of each thread.
pub struct Scratch {
    pub bytes: u32,
    /// A frame or allocation that starts below this has room, with all that it calls before the next check.
    pub stack_end: u32,
}

impl StackLayout {
    pub fn new(program: &Program, options: Options) -> Self {
        let allocates = |at: &Instruction| matches!(at.op(), Some(Op::Memory(MemoryOp::Allocate(_))));
        let is_dynamic =
            program.instructions().any(allocates) || program.functions.ids().any(|id| program.recurses(id));
        let limit = is_dynamic.then_some(options.stack_limit());
        let variables: Vec<_> = program.functions.values().flat_map(|function| movable(program, function)).collect();
        let sizes = variables.iter().map(|&id| &program.variables[id]).map(|it| it.size + u64::from(it.alignment));
        let frames: u64 = sizes.sum();
        // A stack that grows needs room for its frames twice more, as a margin: see `scratch`.
        let fits = limit.map_or(frames, |limit| 3 * (frames + u64::from(limit))) <= SCRATCH_BUDGET;
        let grows = is_dynamic || program.explicit_stack.is_some();
        if fits && !(grows && options.needs_stack_in_memory()) {
            return Self { limit, in_memory: FxHashSet::default(), memory_bytes: 0, alignment: 1 };
        }
        let alignment = variables.iter().map(|&id| program.variables[id].alignment).fold(256, u32::max);
        let explicit = program.explicit_stack.map_or(0, |id| program.variables[id].size);
        let frames = frames.min(2 * u64::from(MAX_LOCAL_BYTES) + explicit) as u32;
        let memory_bytes = (FIRST_ADDRESS + frames + MEMORY_FACTOR * limit.unwrap_or(0)).next_multiple_of(alignment);
        Self { limit, in_memory: variables.into_iter().collect(), memory_bytes, alignment }
    }

    /// For code that becomes PTX again.
    pub fn unchecked() -> Self {
        Self { limit: None, in_memory: FxHashSet::default(), memory_bytes: 0, alignment: 1 }
    }

    pub fn is_dynamic(&self) -> bool {
        self.limit.is_some()
    }

    /// Whether local addresses are offsets in the second stack.
    pub fn is_in_memory(&self) -> bool {
        self.memory_bytes > 0
    }

    pub fn holds(&self, variable: VariableId) -> bool {
        self.in_memory.contains(&variable)
    }

    /// See [`ptx_abi::Resources::stack_room_bytes`].
    pub fn room_in_scratch(&self, program: &Program) -> u32 {
        let explicit = program.explicit_stack.map_or(0, |id| program.variables[id].size as u32);
        if self.is_in_memory() { 0 } else { explicit + FACTOR * self.limit.unwrap_or(0) }
    }

    /// `known` is what the kernel needs if it does not recurse, and `frames` the sum of its functions' frames. Between
    /// two checks the stack grows by at most those, and as much again to align them.
    pub fn scratch(&self, known: u32, frames: u32) -> Result<Scratch> {
        let Some(limit) = self.limit else { return Ok(Scratch { bytes: known, stack_end: known }) };
        let margin = 2 * frames;
        let bytes = (known + FACTOR * limit + margin).next_multiple_of(16).min(MAX_SCRATCH_BYTES);
        match bytes.checked_sub(margin).filter(|&end| end >= known) {
            Some(stack_end) => Ok(Scratch { bytes, stack_end }),
            None => Err(CompileError::new(ErrorKind::Limit, "its registers need more stack than the GPU has")),
        }
    }
}

/// The variables in a function's frame that may not fit in scratch memory, or that a local address can point to.
fn movable(program: &Program, function: &Function) -> FxHashSet<VariableId> {
    let mut found = FxHashSet::default();
    for instruction in function.instructions() {
        let passes = matches!(instruction.action, Action::Call { .. } | Action::Copy { .. });
        let mut visit = |leaf: &Operand| {
            if let Operand::AddressOf(Address { base, .. }) | Operand::Memory(Address { base, .. }) = *leaf
                && let Base::Variable(id) | Base::Element(id, _) = base
                && program.variables[id].storage == Storage::Frame
            {
                let is_passed = passes && program.passed_variable(leaf).is_some();
                if matches!(leaf, Operand::AddressOf(_)) && !is_passed
                    || program.variables[id].size > SMALL_VARIABLE_BYTES
                {
                    found.insert(id);
                }
            }
        };
        instruction.operands().1.iter().for_each(|source| source.for_each_leaf(&mut visit));
    }
    found
}
