//! Whether a kernel can wait for work outside itself, which decides what may be queued behind it.

use ptx_ir::signature::Memory;
use ptx_ir::{Function, Instruction, Program};
use rustc_hash::FxHashSet;

/// False only if it cannot: it would have to repeat something, and to see stores that are made while it runs.
pub fn may_wait(program: &Program) -> bool {
    let repeats = |(id, function)| has_loop(function) || program.recurses(id);
    program.instructions().any(sees_others) && program.functions.iter().any(repeats)
}

/// Code from before the memory model polls with plain loads and a fence.
fn sees_others(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    effects.is_fence() || effects.polls && matches!(effects.reads, Some(Memory::Global | Memory::Generic))
}

fn has_loop(function: &Function) -> bool {
    let mut passed = FxHashSet::default();
    function.reverse_postorder().into_iter().any(|block| {
        passed.insert(block);
        function.blocks[block].terminator.successors().iter().any(|next| passed.contains(next))
    })
}
