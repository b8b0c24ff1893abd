//! Finds the barriers that have only shared memory to order.
//!
//! On Radeon, a barrier that orders global memory waits for every load that is under way, and empties the nearest
//! cache. That would end the overlap of a pipelined loop.

use ptx_parser::Op;
use ptx_parser::instruction::memory::{MemoryOp, Strength};

use crate::convergence::{Meeting, Step, StepKind};
use crate::signature::{Memory, Participants};
use crate::ssa::{Divergence, Divergences, NodeKind, Ssa};
use crate::{Action, Instruction, copies};

/// Each access to global memory is ordered by the first barrier after it. That is enough if all threads of the block
/// pass the same barriers, since they then all acquire at the one where they release.
pub(crate) fn narrow(ssa: &mut Ssa, divergences: &Divergences) {
    let order = ssa.in_order();
    let meets_apart = |&id: &_| {
        let node = &ssa.nodes[id];
        let meets = node
            .instruction()
            .is_some_and(|at| at.effects().participants == Participants::Block || at.callee().is_some());
        meets && divergences.of_present(node.place.block()) > Divergence::Block
    };
    if order.iter().any(meets_apart) {
        return;
    }
    // Whether global memory may have been accessed since the last barrier, at the end of each block.
    let mut is_dirty_after = vec![false; ssa.flow.len()];
    let mut bodies = vec![Vec::new(); ssa.flow.len()];
    order.into_iter().for_each(|id| bodies[ssa.nodes[id].place.block()].push(id));
    let (mut clean, mut changed) = (Vec::new(), true);
    while std::mem::take(&mut changed) {
        clean.clear();
        for &block in ssa.flow.order() {
            let mut is_dirty = ssa.flow.predecessors(block).iter().any(|&from| is_dirty_after[from]);
            for (id, instruction) in bodies[block].iter().filter_map(|&id| Some((id, ssa.nodes[id].instruction()?))) {
                if !matches!(instruction.action, Action::Step(Step { kind: StepKind::Meet(Meeting::Barrier), .. })) {
                    is_dirty |= needs_ordering(instruction);
                } else if !std::mem::take(&mut is_dirty) {
                    clean.push(id);
                }
            }
            changed |= std::mem::replace(&mut is_dirty_after[block], is_dirty) != is_dirty;
        }
    }
    for id in clean {
        if let NodeKind::Instruction(Instruction { action: Action::Step(step), .. }) = &mut ssa.nodes[id].kind {
            step.kind = StepKind::SharedBarrier;
        }
    }
}

/// No barrier orders an asynchronous copy, and nothing writes what is read as constant.
fn needs_ordering(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    let is_read_only =
        matches!(instruction.op(), Some(Op::Memory(MemoryOp::Load(access))) if access.strength == Strength::ReadOnly);
    let is_global = |memory| matches!(memory, Some(Memory::Global | Memory::Generic));
    let is_other = effects.is_fence() || matches!(instruction.action, Action::Call { .. });
    is_other
        || (is_global(effects.reads) || is_global(effects.writes)) && !is_read_only && !copies::is_copy(instruction)
}
