//! Chooses the hardware's mode for f32 subnormals.
//!
//! A kernel built with `-ftz=true` runs with the hardware flushing f32, at no cost. If it reaches any instruction that
//! needs an f32 subnormal, the hardware keeps them.

use ptx_ir::signature::Subnormals;
use ptx_ir::{Instruction, Operand, Program};
use ptx_parser::ScalarType::F32;
use ptx_parser::instruction::float::FloatKind;
use ptx_parser::{Immediate, Op, Rounding};

/// 2^-76. A sum with a part this large is never subnormal: if it cancels, it is a multiple of the last place of its
/// smaller part, which is at least 2^-49 of the larger, even where one is an unrounded product.
pub const LARGE_ADDEND: f32 = f32::from_bits((127 - 76) << 23);

/// Whether the program runs with the hardware flushing f32 subnormals.
pub fn may_flush(program: &Program) -> bool {
    let ops = || program.instructions().filter_map(Instruction::op);
    let has =
        |test: fn(FloatKind) -> bool| ops().any(|op| matches!(op, Op::Float(op) if op.ty == F32 && test(op.kind)));
    // A division turns subnormals on for a while, and LLVM may move our assembly for directed rounding into it.
    let clashes = has(|kind| matches!(kind, FloatKind::Divide(_) | FloatKind::Reciprocal(_)))
        && has(|kind| matches!(kind, FloatKind::Arithmetic(_, Some(rounding)) if rounding != Rounding::NearestEven));
    // LLVM ignores the mode when it folds an intrinsic, which a constant may reach through registers.
    let is_subnormal = |source: &Operand| match *source {
        Operand::Immediate(Immediate::F32(bits)) => f32::from_bits(bits).is_subnormal(),
        _ => false,
    };
    let mut moves = program.instructions().filter(|it| matches!(it.op(), Some(Op::Memory(_) | Op::Compare(_))));
    !clashes
        && !moves.any(|it| it.operands().1.iter().any(is_subnormal))
        && program.instructions().map(Instruction::subnormals).max() == Some(Subnormals::Flush)
}
