//! Keeps LLVM from undoing the order of a pipelined loop.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::flow::Flow;
use crate::liveness::Liveness;
use crate::matrix::{Core, FragmentOp};
use crate::{Action, Function, Id, Instruction, Operand, RegisterId};

/// LLVM moves what only later blocks read down to them, past barriers and with all its operands. A fetch ends a block,
/// as it branches. So what has been worked out from products is anchored at each fetch and branch.
pub fn anchor_sums(kernel: &mut Function) {
    let flow = Flow::of(kernel);
    let liveness = Liveness::of(kernel, &flow);
    let mut sums = FxHashSet::default();
    for &block in flow.order() {
        let instructions = std::mem::take(&mut kernel.blocks[Id::new(block)].instructions);
        let is_latch = flow.successors(block).iter().any(|&next| flow.closed_by(block, next).is_some());
        let is_live_out = liveness.at_any(flow.successors(block));
        let mut rewritten = Vec::new();
        let mut parts = instructions.split_inclusive(|at| matches!(at.action, Action::Fetch(_)));
        while let Some(part) = parts.next() {
            let mut read_later = FxHashSet::default();
            parts.clone().flatten().for_each(|at| at.for_each_read(|register| _ = read_later.insert(register)));
            let is_held = |&sum: &RegisterId| {
                (16..=64).contains(&kernel.registers[sum].ty.bits())
                    && (read_later.contains(&sum) || is_live_out(sum.index()))
            };
            let held: Vec<_> = movable_sums(part, &mut sums).into_iter().filter(is_held).map(Operand::from).collect();
            let fetches = usize::from(matches!(part[part.len() - 1].action, Action::Fetch(_)));
            rewritten.extend_from_slice(part);
            if !held.is_empty() && (fetches > 0 || !is_latch) {
                rewritten.insert(rewritten.len() - fetches, FragmentOp::Anchor.with(&[], held, 0));
            }
        }
        kernel.blocks[Id::new(block)].instructions = rewritten;
    }
}

/// What these instructions work out from products, all of which joins `sums`. A core's own results are left
/// out, as they stay where they are anyway.
fn movable_sums(instructions: &[Instruction], sums: &mut FxHashSet<RegisterId>) -> BTreeSet<RegisterId> {
    let mut movable = BTreeSet::new();
    for instruction in instructions {
        let (mut is_sum, mut is_movable) = (false, false);
        instruction.for_each_read(|register| {
            is_sum |= sums.contains(&register);
            is_movable |= movable.contains(&register);
        });
        if let Some((core, factors)) = instruction.core_product() {
            (is_sum, is_movable) = (true, core == Core::Scalar || factors.saturate);
        } else if !matches!(instruction.action, Action::Copy { .. }) {
            is_movable = is_sum;
        }
        instruction.for_each_written(|register| {
            sums.extend(is_sum.then_some(register));
            movable.extend(is_movable.then_some(register));
        });
    }
    movable
}
