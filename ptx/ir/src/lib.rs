//! The typed IR between the PTX parser and LLVM.
//!
//! A [`Program`] is one kernel and all that it reaches. It keeps PTX's registers, which may be assigned many times, and
//! the parser's typed operations; names, scopes, guards, indirect calls and `exit` are gone. What LLVM cannot know is
//! settled here, and optimisation is left to LLVM.

mod arena;
mod assignments;
mod build;
mod check;
pub mod convergence;
mod copies;
mod exits;
mod fences;
mod flow;
mod inline;
mod liveness;
pub mod matrix;
mod operand;
mod print;
mod program;
mod selects;
pub mod signature;
mod spaces;
mod ssa;
mod verify;

pub use arena::{Arena, Id};
pub use copies::{Fetch, FetchSource};
pub use operand::{Address, Base, Operand};
pub use program::*;
use ptx_abi::{CompileError, Emit, Request, Resources, Target};
pub use signature::{Effects, Signature, Uniformity};

use self::ssa::{Divergences, Ssa, ThreadValues};

pub type Result<T> = std::result::Result<T, CompileError>;

/// Takes a request's PTX to a program that is ready to be lowered.
pub fn translate(request: &Request) -> Result<Program> {
    let mut program = front_end(request)?;
    let is_pipelined = |instruction: &Instruction| instruction.is_matrix_product() || copies::is_copy(instruction);
    if request.emit != Emit::Nvidia && program.kernel().instructions().any(is_pipelined) {
        tune_pipelines(&mut program, request.target);
    }
    program.verify().map(|()| program)
}

fn tune_pipelines(program: &mut Program, target: Target) {
    let is_scheduled = program.is_scheduled();
    let mut kernel = std::mem::take(&mut program.functions[Program::KERNEL]);
    if !is_scheduled {
        selects::replace_branches(&mut kernel);
        kernel = matrix::drop_needless_clamps(kernel);
    }
    let mut ssa = Ssa::new(kernel);
    // Before the analyses, which know only the values that are there when they run.
    let strips = matrix::strips(&mut ssa);
    let tables = ThreadValues::new(&ssa, program.tuning.required_threads);
    let divergences = Divergences::new(&ssa, &program.variables, &tables, is_scheduled);
    let has_barriers_in_step = fences::are_in_step(&ssa, &divergences);
    // Before layouts, which may have to give a fetch its operands back in PTX's.
    copies::split(&mut ssa, &program.variables, &tables, &divergences);
    matrix::assign_layouts(&mut ssa, strips, &program.variables, &tables, &divergences, target);
    let mut kernel = ssa.finish();
    if has_barriers_in_step {
        fences::narrow(&mut kernel);
    }
    copies::batch_loads(&mut kernel);
    // After layouts, because it takes the registers that they leave free, and after narrowing, to pass barriers.
    copies::overlap(&mut kernel, Resources::most_vector_registers(target, program.most_threads()));
    if has_barriers_in_step {
        fences::prune(&mut kernel);
    }
    kernel.sweep();
    copies::anchor_sums(&mut kernel);
    program.functions[Program::KERNEL] = kernel;
}

/// The first part of [`translate`], which finds all that the IR can find wrong with a kernel.
pub fn front_end(request: &Request) -> Result<Program> {
    let mut program = build::program(request)?;
    program.check_operands()?;
    if request.emit == Emit::Nvidia {
        // The passes below are about AMD's waves and address windows.
        exits::return_to_kernel(&mut program);
        return Ok(program);
    }
    // First, so that an exit in such a function is plain to the analysis, and not a flag that it returns.
    convergence::inline_synchronising_calls(&mut program);
    // Before convergence is settled, which then has only one way for a thread to end.
    exits::return_to_kernel(&mut program);
    convergence::settle(&mut program, request.target.wave_size());
    // Last, because it describes registers and those passes do not keep that up to date.
    spaces::infer(&mut program);
    Ok(program)
}
