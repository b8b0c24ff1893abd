//! Moves each fetch of a loop apart from its stores, as far as the registers allow.

use ptx_parser::ScalarType;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Fetch;
use super::deadlines::{Deadlines, Point};
use crate::convergence::StepKind;
use crate::flow::Flow;
use crate::signature::{Memory, Ordering};
use crate::{Action, BlockId, Function, Id, Instruction, Operand, RegisterId, Terminator, liveness};

/// For the addresses that LLVM hoists out of loops, and for its freedom to schedule.
const SPARE_REGISTERS: u32 = 24;

/// The kernel must have just left SSA form, so that only a phi's carrier is written twice.
pub fn overlap(kernel: &mut Function, registers: u32) {
    let room = registers.saturating_sub(SPARE_REGISTERS);
    let fetches: Vec<Action> = kernel
        .instructions()
        .map(|at| &at.action)
        .filter(|at| matches!(at, Action::Fetch(Fetch { commits: Some(_), .. })))
        .cloned()
        .collect();
    if fetches.is_empty() {
        return;
    }
    let mut pressure = liveness::pressure(kernel);
    for action in &fetches {
        let (flow, &Action::Fetch(Fetch { commits: Some(commits), .. })) = (Flow::of(kernel), action) else { continue };
        let position = |&block: &usize| {
            let index = kernel.blocks[Id::new(block)].instructions.iter().position(|at| at.action == *action)?;
            Some(Point { block, index })
        };
        let Some(point) = flow.order().iter().find_map(position).filter(|at| flow.enclosing(at.block).next().is_some())
        else {
            continue;
        };
        let words = kernel.blocks[Id::new(point.block)].instructions[point.index].written();
        let fits = |block: usize| pressure[block] + words.len() as u32 <= room;
        let deadlines = Deadlines::new(kernel, &flow, point, commits);
        let earliest = earliest(&kernel.blocks[Id::new(point.block)].instructions[..=point.index]);
        // An early fetch needs no flag, and carries nothing round the loop.
        if deadlines.overlap > 2 * earliest.passed.len() && deadlines.spanned.iter().all(|&block| fits(block)) {
            deadlines.spanned.iter().for_each(|&block| pressure[block] += words.len() as u32);
            // LLVM would peel off the first round, to be rid of the flag.
            flow.enclosing(point.block)
                .take(1)
                .for_each(|id| kernel.blocks[Id::new(flow.loops()[id].head)].no_unroll = true);
            defer(kernel, point, &words, &deadlines);
            pressure.resize(kernel.blocks.len(), pressure[point.block]);
        } else if fits(point.block) {
            pressure[point.block] += words.len() as u32;
            let instructions = &mut kernel.blocks[Id::new(point.block)].instructions;
            let order = earliest.moved.iter().rev().chain(earliest.passed.iter().rev());
            let reordered: Vec<_> = order.map(|&index| instructions[index].clone()).collect();
            instructions.splice(point.index + 1 - reordered.len()..=point.index, reordered);
        }
    }
}

/// Indices of instructions, the last first.
#[derive(Default)]
struct Hoist {
    /// The fetch, and what computes its operands.
    moved: Vec<usize>,
    passed: Vec<usize>,
}

/// How far the last of these instructions can move up. A barrier that orders only shared memory has no store to
/// publish, so it may be passed.
fn earliest(instructions: &[Instruction]) -> Hoist {
    let (mut hoist, mut needed) = (Hoist::default(), FxHashSet::default());
    for (index, instruction) in instructions.iter().enumerate().rev() {
        let effects = instruction.effects();
        let is_shared_barrier = instruction.step_kind() == Some(&StepKind::SharedBarrier);
        let is_harmless =
            effects.ordering == Ordering::Weak && matches!(effects.writes, None | Some(Memory::Shared | Memory::Local));
        let is_needed = instruction.written().iter().any(|register| needed.contains(register));
        if hoist.moved.is_empty() || is_needed && effects.is_lane_wise() {
            instruction.for_each_read(|register| _ = needed.insert(register));
            hoist.moved.push(index);
        } else if !is_needed && (is_harmless || is_shared_barrier) && !matches!(instruction.action, Action::Fetch(_)) {
            hoist.passed.push(index);
        } else {
            break;
        }
    }
    hoist
}

fn defer(kernel: &mut Function, fetch: Point, words: &[RegisterId], deadlines: &Deadlines) {
    let (block, is_owed) = (Id::new(fetch.block), kernel.add_register(ScalarType::Pred));
    let set_owed = |truth| Instruction::copy(is_owed, Operand::integer(truth), 0);
    // For each base of the stores, where it is kept until they are made.
    let (mut stores, mut kept) = (Vec::new(), FxHashMap::default());
    for index in fetch.index + 1..kernel.blocks[block].instructions.len() {
        if kernel.blocks[block].instructions[index].reads().iter().any(|register| words.contains(register)) {
            let mut store = std::mem::replace(&mut kernel.blocks[block].instructions[index], Instruction::nothing());
            store.for_each_read_mut(|base| {
                if !words.contains(base) {
                    *base = *kept.entry(*base).or_insert_with(|| kernel.add_register(ScalarType::B32));
                }
            });
            stores.push(store);
        }
    }
    let held = || words.iter().chain(kept.values());
    let mut edits: Vec<Point> = deadlines.points.iter().copied().chain([fetch]).collect();
    edits.sort_unstable();
    edits.dedup();
    for point in edits.into_iter().rev() {
        if point != fetch {
            let rest = store_if(kernel, point, is_owed, stores.clone());
            // LLVM cannot tell that the registers are dead while the flag is clear.
            kernel.blocks[rest].instructions.splice(..0, [Instruction::forget(held()), set_owed(0)]);
            continue;
        }
        // When nothing is owed, garbage goes where this round's copies will, which nobody may read meanwhile.
        let choose = |(&base, &keeper): (&RegisterId, _)| {
            Instruction::ptx("selp.b32", [keeper, keeper, base, is_owed].map(Operand::from).into(), 0)
        };
        let owed = kept.iter().map(choose).chain(stores.iter().cloned()).filter(|_| deadlines.points.contains(&fetch));
        let keep = kept.iter().map(|(&base, &keeper)| Instruction::copy(keeper, base, 0));
        kernel.blocks[block].instructions.splice(fetch.index..fetch.index, owed.chain(keep).chain([set_owed(1)]));
    }
    kernel.blocks[Function::ENTRY].instructions.insert(0, Instruction::forget(held()));
}

/// Returns the block that has the instructions from `point` on.
fn store_if(kernel: &mut Function, point: Point, condition: RegisterId, stores: Vec<Instruction>) -> BlockId {
    let rest = kernel.split_block(Id::new(point.block), point.index);
    let then = kernel.add_block(stores, Terminator::Jump(rest));
    kernel.blocks[Id::new(point.block)].terminator = Terminator::Branch { condition, then, otherwise: rest };
    rest
}
