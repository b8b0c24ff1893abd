//! Lowers a program to LLVM IR. Each instruction family has a module here, named as in the parser.

mod amd;
mod atomic;
mod barrier;
mod bits;
mod compare;
mod control;
mod convergence;
mod convert;
mod descriptor;
mod fetch;
mod float;
mod functions;
mod half;
mod integer;
mod lanes;
mod matrix;
mod memory;
mod nvidia;
mod residency;
mod special;
mod stack;
mod surface;
mod system;
mod texture;
mod video;
mod warp;

pub use amd::Amd;
pub use functions::program;
pub use matrix::is_worth_optimizing;
pub use nvidia::Nvidia;
use ptx_ir::{Action, Callee, Instruction, Operand};
use ptx_parser::Op;

use crate::emit::{Emitter, Result};

fn instruction(e: &Emitter, instruction: &Instruction) -> Result<()> {
    if e.platform.pass_through(e, instruction).map_err(|error| instruction.blame(error))? {
        return Ok(());
    }
    match &instruction.action {
        Action::Ptx { op, operands, .. } => operation(e, op, operands, instruction),
        Action::Call { callee: Callee::Function(callee), results, arguments } => {
            control::call(e, *callee, results, arguments)
        }
        Action::Call { callee: Callee::System(call), results, arguments } => system::call(e, *call, results, arguments),
        Action::Copy { to, from } => control::copy(e, to, from),
        Action::Step(step) => convergence::lower(e, step),
        Action::Fetch(fetch) => fetch::lower(e, fetch),
        Action::Fragment(step) => matrix::cores::lower(e, step),
    }
    Ok(())
}

fn operation(e: &Emitter, op: &Op, operands: &[Operand], instruction: &Instruction) {
    match op {
        Op::Integer(op) => integer::lower(e, op, operands),
        Op::Bits(op) => bits::lower(e, op, operands),
        Op::Float(op) => float::lower(e, op, operands),
        Op::Half(op) => half::lower(e, op, operands),
        Op::Convert(op) => convert::lower(e, op, operands),
        Op::Compare(op) => compare::lower(e, op, operands),
        Op::Video(op) => video::lower(e, op, operands),
        Op::Matrix(op) => matrix::lower(e, op, operands),
        Op::Memory(op) => memory::lower(e, op, operands),
        Op::Atomic(op) => atomic::lower(e, op, operands),
        Op::Warp(op) => warp::lower(e, *op, instruction.operands()),
        Op::Barrier(op) => barrier::lower(e, op, operands),
        Op::Texture(op) => texture::lower(e, op, operands),
        Op::Surface(op) => surface::lower(e, op, operands),
        Op::Control(_) | Op::Unsupported(_) => unreachable!("it has no signature"),
    }
}
