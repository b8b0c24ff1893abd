//! Lowers a program to LLVM IR. Each instruction family has a module here, named as in the parser.

mod atomic;
mod barrier;
mod bits;
mod compare;
mod control;
mod convergence;
mod convert;
mod descriptor;
pub mod float;
mod functions;
mod half;
mod integer;
mod lanes;
mod matrix;
mod memory;
pub mod nvidia;
pub mod special;
mod surface;
mod system;
mod texture;
mod video;
mod warp;

pub use functions::program;
pub use matrix::Loaded;
use ptx_abi::CompileError;
use ptx_ir::{Action, Callee, Instruction, Operand};
use ptx_parser::Op;

use crate::emit::{Emitter, Result};

fn instruction(e: &Emitter, instruction: &Instruction) -> Result<()> {
    let outcome = match &instruction.action {
        Action::Ptx { op, signature, .. } if e.for_nvidia && nvidia::keeps(op) => {
            nvidia::repeat(e, op, &signature.mnemonic, instruction)
        }
        Action::Ptx { op, operands, .. } => operation(e, op, operands, instruction),
        Action::Call { callee: Callee::Function(callee), results, arguments } => {
            control::call(e, *callee, results, arguments)
        }
        Action::Call { callee: Callee::System(call), results, arguments } => system::call(e, *call, results, arguments),
        Action::Copy { to, from } => control::copy(e, to, from),
        Action::Step(step) => convergence::lower(e, step),
    };
    outcome.map_err(|error| instruction.blame(error))
}

fn operation(e: &Emitter, op: &Op, operands: &[Operand], instruction: &Instruction) -> Result<()> {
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
        Op::Control(_) | Op::Unsupported(_) => Err(CompileError::internal("got past the IR's verifier")),
    }
}
