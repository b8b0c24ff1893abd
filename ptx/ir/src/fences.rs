//! Has each barrier order only the memory that it must.
//!
//! On Radeon, a barrier that orders global memory waits for every load that is under way, and empties the nearest
//! cache. That would end the overlap of a pipelined loop.
//!
//! Each access is ordered by the first barrier after it. That is enough if all threads of the block pass the same
//! barriers, since they then all acquire at the one where they release.

use ptx_parser::Op;
use ptx_parser::instruction::memory::{MemoryOp, Strength};

use crate::convergence::{Meeting, StepKind};
use crate::flow::Flow;
use crate::signature::{Memory, Ordering, Participants};
use crate::ssa::{Divergence, Divergences, Ssa};
use crate::{Action, Function, Id, Instruction, copies};

/// The most that may have been accessed since the last barrier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unordered {
    Nothing,
    Shared,
    Global,
}

/// Whether all threads pass the same barriers, which the rest of this module needs.
pub(crate) fn are_in_step(ssa: &Ssa, divergences: &Divergences) -> bool {
    ssa.in_order().into_iter().map(|id| &ssa.nodes[id]).all(|node| {
        let meets = |at: &Instruction| at.effects().participants == Participants::Block || at.callee().is_some();
        !node.instruction().is_some_and(meets) || divergences.of_present(node.place.block()) == Divergence::Block
    })
}

pub(crate) fn narrow(kernel: &mut Function) {
    for_each_barrier(kernel, |barrier, unordered| {
        if let Action::Step(step) = &mut barrier.action
            && unordered < Unordered::Global
        {
            step.kind = StepKind::SharedBarrier;
        }
    });
}

/// Drops the barriers that follow another with no access in between.
pub(crate) fn prune(kernel: &mut Function) {
    for_each_barrier(kernel, |barrier, unordered| {
        if unordered == Unordered::Nothing {
            *barrier = Instruction::nothing();
        }
    });
}

fn for_each_barrier(kernel: &mut Function, mut visit: impl FnMut(&mut Instruction, Unordered)) {
    let flow = Flow::of(kernel);
    let step =
        |before: Unordered, at: &Instruction| if is_barrier(at) { Unordered::Nothing } else { before.max(access(at)) };
    let mut at_start = vec![Unordered::Nothing; flow.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in flow.order() {
            let at_end = kernel.blocks[Id::new(block)].instructions.iter().fold(at_start[block], step);
            for &next in flow.successors(block) {
                changed |= at_end > at_start[next];
                at_start[next] = at_start[next].max(at_end);
            }
        }
    }
    for &block in flow.order() {
        let mut unordered = at_start[block];
        for instruction in &mut kernel.blocks[Id::new(block)].instructions {
            let after = step(unordered, instruction);
            if is_barrier(instruction) {
                visit(instruction, unordered);
            }
            unordered = after;
        }
    }
}

fn is_barrier(instruction: &Instruction) -> bool {
    matches!(instruction.step_kind(), Some(StepKind::Meet(Meeting::Barrier) | StepKind::SharedBarrier))
}

fn access(instruction: &Instruction) -> Unordered {
    let effects = instruction.effects();
    let of = |memory| match memory {
        None | Some(Memory::Local | Memory::Constant) => Unordered::Nothing,
        Some(Memory::Shared) => Unordered::Shared,
        Some(Memory::Global | Memory::Generic) => Unordered::Global,
    };
    match (&instruction.action, instruction.op()) {
        // No barrier orders what an asynchronous copy reads, and nothing writes what is read as constant.
        (Action::Fetch(fetch), _) if fetch.commits.is_some() => Unordered::Nothing,
        _ if copies::is_copy(instruction) => Unordered::Shared,
        (_, Some(Op::Memory(MemoryOp::Load(access)))) if access.strength == Strength::ReadOnly => Unordered::Nothing,
        (Action::Call { .. }, _) => Unordered::Global,
        _ if effects.participants == Participants::Block
            || !matches!(effects.ordering, Ordering::Weak | Ordering::Barrier) =>
        {
            Unordered::Global
        }
        (Action::Step(step), _) if step.kind == StepKind::ClearBarriers => Unordered::Shared,
        // A program that times its threads wants them to meet.
        _ if effects.state.contains(crate::signature::State::CLOCK) => Unordered::Shared,
        _ => of(effects.reads).max(of(effects.writes)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::convergence::Step;
    use crate::{Operand, Terminator};

    /// What becomes of the barriers, written `|`, among these instructions, which run once or in a loop.
    fn barriers(code: &str, loops: bool) -> Vec<&'static str> {
        let barrier = Step { kind: StepKind::Meet(Meeting::Barrier), results: Vec::new(), arguments: Vec::new() };
        let instruction = |word| match word {
            "|" => Instruction { action: Action::Step(barrier.clone()), line: 0 },
            mnemonic => Instruction::ptx(mnemonic, vec![Operand::Register(Id::new(0)); 2], 0),
        };
        let mut kernel = Function::default();
        kernel.add_block(Vec::new(), Terminator::Jump(Id::new(1)));
        let end = if loops { Terminator::Jump(Id::new(1)) } else { Terminator::Return };
        kernel.add_block(code.split(' ').map(instruction).collect(), end);
        narrow(&mut kernel);
        prune(&mut kernel);
        let fate = |(_, at): (_, &Instruction)| match &at.action {
            Action::Step(step) if step.kind == StepKind::SharedBarrier => "shared",
            Action::Step(_) => "full",
            _ => "dropped",
        };
        code.split(' ').zip(kernel.instructions()).filter(|&(word, _)| word == "|").map(fate).collect()
    }

    #[test]
    fn a_barrier_orders_what_was_accessed_since_the_one_before() {
        assert_eq!(barriers("st.global.u32 | st.shared.u32 | add.u32 |", false), ["full", "shared", "dropped"]);
        assert_eq!(
            barriers("ld.global.u32 | ld.shared.u32 | ld.global.nc.u32 |", false),
            ["full", "shared", "dropped"]
        );
        assert_eq!(barriers("st.u32 | ld.volatile.shared.u32 | fence.sc.gpu |", false), ["full"; 3]);
    }

    #[test]
    fn the_end_of_a_round_comes_before_the_next() {
        assert_eq!(barriers("| | st.global.u32", false), ["dropped", "dropped"]);
        assert_eq!(barriers("| | st.global.u32", true), ["full", "dropped"]);
    }
}
