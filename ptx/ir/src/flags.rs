//! Makes atomic the plain stores that programs use as flags.
//!
//! On NVIDIA's GPUs every store goes to the one L2, so `__threadfence(); *lock = 0;` frees a lock, race though it is. A
//! die of an MI300 keeps such a store to itself, and a block that waits on another die may never see it. Sending all
//! stores further would slow those of data, and keep LLVM from joining them.

use ptx_parser::instruction::memory::{MemoryOp, Strength};
use ptx_parser::{Op, Scope};
use rustc_hash::FxHashSet;

use crate::convergence::StepKind;
use crate::flow::Flow;
use crate::signature::Memory;
use crate::{Action, Function, Id, Instruction, Operand, Program, RegisterId};

pub(crate) fn strengthen(program: &mut Program) {
    if program.instructions().any(|instruction| matches!(instruction.step_kind(), Some(StepKind::Wait { .. }))) {
        program.functions.values_mut().for_each(strengthen_constants);
    }
    // All fences are in the kernel by now.
    if program.kernel().instructions().any(is_wide_fence) {
        strengthen_after_fences(&mut program.functions[Program::KERNEL]);
    }
}

/// In a kernel that waits, a store of a constant may be what it waits for, with or without a fence.
fn strengthen_constants(function: &mut Function) {
    let is_constant = |at: &&Instruction| {
        let moves =
            matches!(at.action, Action::Copy { .. } | Action::Ptx { op: Op::Memory(MemoryOp::Move { .. }), .. });
        moves && matches!(at.operands().1, [Operand::Immediate(_)])
    };
    let constants: FxHashSet<RegisterId> =
        function.instructions().filter(is_constant).flat_map(Instruction::written).collect();
    let computed: FxHashSet<RegisterId> =
        function.instructions().filter(|at| !is_constant(at)).flat_map(Instruction::written).collect();
    let stores_constant = |at: &&mut Instruction| match at.operands().1 {
        [_, Operand::Immediate(_), ..] => true,
        [_, Operand::Register(value), ..] => constants.contains(value) && !computed.contains(value),
        _ => false,
    };
    let instructions = function.blocks.values_mut().flat_map(|block| &mut block.instructions);
    instructions.filter(stores_constant).for_each(make_atomic);
}

/// The first write after a fence is what the fence was for.
fn strengthen_after_fences(kernel: &mut Function) {
    let flow = Flow::of(kernel);
    let decides = |at: &&Instruction| is_wide_fence(at) || writes_globally(at);
    let last = |node| kernel.blocks[Id::new(node)].instructions.iter().rfind(decides);
    let fenced = flow.order().iter().filter(|&&node| last(node).is_some_and(is_wide_fence));
    let follow_fence = fenced.flat_map(|&node| flow.successors(node).iter().copied());
    let starts_fenced = flow.flood(follow_fence, Flow::successors, |node| last(node).is_some());
    for &node in flow.order() {
        let mut is_fenced = starts_fenced[node];
        for instruction in &mut kernel.blocks[Id::new(node)].instructions {
            if writes_globally(instruction) && std::mem::take(&mut is_fenced) {
                make_atomic(instruction);
            }
            is_fenced |= is_wide_fence(instruction);
        }
    }
}

fn is_wide_fence(instruction: &Instruction) -> bool {
    instruction.effects().is_fence() && instruction.effects().orders_across_blocks()
}

fn writes_globally(instruction: &Instruction) -> bool {
    matches!(instruction.effects().writes, Some(Memory::Global | Memory::Generic))
}

/// Leaves alone all but a plain store of one word. Its signature stays that of a plain one, as it orders nothing.
fn make_atomic(instruction: &mut Instruction) {
    if writes_globally(instruction)
        && let Action::Ptx { op: Op::Memory(MemoryOp::Store(access)), .. } = &mut instruction.action
        && matches!(access.strength, Strength::Weak | Strength::Streaming)
        && access.lanes == 1
        && access.ty.bits() <= 64
    {
        access.strength = Strength::Relaxed(Scope::Gpu);
    }
}
