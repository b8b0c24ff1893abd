//! Whether a kernel can wait for work outside itself, which decides what may be queued behind it.

use ptx_ir::convergence::StepKind;
use ptx_ir::signature::Memory;
use ptx_ir::{Instruction, Program};

/// False only if it cannot: it would have to hold a loop that waits, and to see stores that are made while it runs.
pub fn may_wait(program: &Program) -> bool {
    let waits = |instruction: &Instruction| matches!(instruction.step_kind(), Some(StepKind::Wait { .. }));
    program.instructions().any(waits) && program.instructions().any(sees_others)
}

/// Code from before the memory model polls with plain loads and a fence.
fn sees_others(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    effects.is_fence() || effects.polls && matches!(effects.reads, Some(Memory::Global | Memory::Generic))
}
