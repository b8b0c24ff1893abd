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
mod exits;
mod flow;
mod inline;
pub mod matrix;
mod operand;
mod print;
mod program;
pub mod signature;
mod spaces;
mod verify;

pub use arena::{Arena, Id};
pub use operand::{Address, Base, Operand};
pub use program::*;
use ptx_abi::{CompileError, Emit, Request};
pub use signature::{Effects, Signature, Uniformity};

pub type Result<T> = std::result::Result<T, CompileError>;

/// Takes a request's PTX to a program that is ready to be lowered.
pub fn translate(request: &Request) -> Result<Program> {
    let mut program = build::program(request)?;
    program.check_operands()?;
    if request.emit == Emit::Nvidia {
        // The passes below are about AMD's waves and address windows.
        exits::return_to_kernel(&mut program);
        return program.verify().map(|()| program);
    }
    // First, so that an exit in such a function is plain to the analysis, and not a flag that it returns.
    convergence::inline_synchronising_calls(&mut program);
    // Before convergence is settled, which then has only one way for a thread to end.
    exits::return_to_kernel(&mut program);
    convergence::settle(&mut program, request.target.wave_size());
    program.verify()?;
    // Last, because it describes registers and no pass keeps that up to date.
    spaces::infer(&mut program);
    Ok(program)
}
