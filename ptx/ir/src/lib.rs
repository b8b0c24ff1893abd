//! The typed IR between the PTX parser and LLVM.
//!
//! A [`Program`] is one kernel and all that it reaches. It keeps PTX's registers, which may be assigned many times, and
//! the parser's typed operations; names, scopes, guards, indirect calls and `exit` are gone. What LLVM cannot know is
//! settled here, the layouts of matrices too, and other optimisation is left to LLVM.

mod arena;
mod assignments;
mod build;
mod check;
pub mod convergence;
mod copies;
mod exits;
mod fences;
mod flags;
mod flatten;
mod flow;
mod function;
mod instruction;
mod liveness;
pub mod matrix;
mod operand;
mod pipelines;
mod print;
mod program;
mod selects;
pub mod signature;
mod spaces;
mod ssa;
mod verify;

pub use arena::{Arena, Id};
pub use build::{Rejection, Verdict, check_unit};
pub use copies::{Fetch, FetchSource};
pub use function::*;
pub use instruction::*;
pub use operand::{Address, Base, Operand};
pub use program::*;
use ptx_abi::{CompileError, Emit, Request};
pub use signature::{Effects, Signature, Uniformity};

pub type Result<T> = std::result::Result<T, CompileError>;

/// Takes a request's PTX to a program that is ready to be lowered.
pub fn translate(request: &Request) -> Result<Program> {
    let mut program = front_end(request)?;
    if request.emit == Emit::Nvidia {
        // The other passes are about AMD's waves and address windows.
        exits::return_to_kernel(&mut program);
        return program.verify().map(|()| program);
    }
    // First, so that an exit in such a function is plain to the analysis, and not a flag that it returns.
    flatten::into_kernel(&mut program, request.options);
    // Before convergence is settled, which then has only one way for a thread to end.
    exits::return_to_kernel(&mut program);
    convergence::settle(&mut program, request.target.wave_size(), request.options);
    // After those, because it describes registers and they do not keep that up to date.
    spaces::infer(&mut program);
    if pipelines::applies(program.kernel()) {
        pipelines::run(&mut program, request.target);
    }
    // After every analysis of what is atomic, as to those these stores stay plain.
    if request.target.hardware().has_dies {
        flags::strengthen(&mut program);
    }
    // Last, as the pins would be in the way of any other pass.
    convergence::pin_loops(&mut program);
    program.verify().map(|()| program)
}

/// The first part of [`translate`], which finds all that the IR can find wrong with a kernel.
pub fn front_end(request: &Request) -> Result<Program> {
    let program = build::program(request)?;
    program.check_operands()?;
    Ok(program)
}
