//! What the emitter must be told about the machine that the code is for.

use inkwell::values::FunctionValue;
use ptx_abi::services::Fault;
use ptx_ir::{Instruction, VariableId};
use ptx_parser::SpecialRegister;

use super::{Emitter, Result, Value};

/// All that differs between code for AMD's GPUs and code that becomes PTX again.
pub trait Platform {
    /// Gives the kernel, or a device function, its linkage and calling convention.
    fn describe(&self, e: &Emitter, function: FunctionValue, is_kernel: bool);

    fn special_register<'c>(&self, e: &Emitter<'c>, register: SpecialRegister) -> Value<'c>;

    /// The address of a variable outside the frame, in its own space.
    fn variable_address<'c>(&self, e: &Emitter<'c>, id: VariableId) -> Value<'c>;

    /// A pointer to a variable outside the frame.
    fn variable_pointer<'c>(&self, e: &Emitter<'c>, id: VariableId) -> Value<'c>;

    /// Ends the kernel with a fault. LLVM believes that execution goes on, which keeps control flow simple.
    fn trap(&self, e: &Emitter, fault: Fault);

    /// Emits an instruction that the machine takes as it was written, and tells whether this is one.
    fn pass_through(&self, e: &Emitter, instruction: &Instruction) -> Result<bool>;
}
