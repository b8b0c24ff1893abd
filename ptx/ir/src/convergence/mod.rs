//! Settles where threads meet and wait, so that a wave that runs in lockstep behaves as NVIDIA's threads do.
//!
//! Since sm_70 each thread makes progress on its own, and `.sync` operations and barriers meet across branches. A wave
//! runs the sides of a branch in turn. Where that is proved to make no difference, code is lowered as it stands. These
//! passes find the other regions ([`plan`]), test at run time whether their lanes part ([`versions`]), and let those
//! that do take turns ([`schedule`]). docs/convergence.md has the whole story.

mod barriers;
mod bits;
mod butterfly;
mod carry;
mod conflicts;
mod loops;
mod outline;
mod plan;
mod retry;
mod run;
mod schedule;
mod segments;
mod split;
mod step;
mod teams;
mod uniformity;
mod versions;
mod waits;

use ptx_abi::Options;
use ptx_parser::Op;
use ptx_parser::instruction::warp::WarpOp;
pub(crate) use split::Split;
pub use step::{FIRST_MEETING, GONE, Meeting, RUNNABLE, Step, StepKind, reserved};

use self::outline::{Outline, Traits, meeting};
use self::plan::{Plan, Planner};
use self::uniformity::Shape;
use crate::signature::Participants;
use crate::{Block, Function, Id, Instruction, Operand, Program, Terminator};

const WARP: u32 = 32;

/// All that synchronises must be in the kernel: see [`crate::flatten`].
pub(crate) fn settle(program: &mut Program, wave: u32, options: Options) {
    if !program.kernel().instructions().any(is_synchronising) {
        return;
    }
    barriers::expand(program);
    let traps = |block: &Block| matches!(block.terminator, Terminator::Trap(_));
    let may_trap = program.functions.values().any(|function| function.blocks.values().any(traps));
    let kernel = &mut program.functions[Program::KERNEL];
    kernel.detach_entry();
    loops::make_reducible(kernel);
    isolate_meetings(kernel);

    let outline = Outline::of(kernel, &program.variables);
    let block = program.tuning.required_threads;
    let (plan, relied_on) = best_plan(&Planner::new(&outline, wave), promises(block, wave, options));
    program.row_multiple = Some(relied_on.row_multiple).filter(|&multiple| multiple > 1);
    program.needs_small_grid = relied_on.is_small_grid;

    fold_constants(kernel, &outline);
    let mut mark = |node, kind: StepKind| kernel.blocks[Id::new(node)].instructions.push(kind.alone());
    plan.ordered_branches.iter().for_each(|&branch| mark(branch, StepKind::Join));
    for &head in outline.flow().order().iter().filter(|&&node| outline.has(node, Traits::WAIT)) {
        mark(head, StepKind::Wait { watches_for_faults: may_trap });
    }
    let scopes: Vec<_> = plan.regions.iter().map(|region| versions::separate(kernel, region)).collect();
    schedule::schedule(kernel, &scopes);
}

/// The last pass that may touch control flow.
pub(crate) fn pin_loops(program: &mut Program) {
    loops::pin(&mut program.functions[Program::KERNEL]);
}

/// What may be assumed of the launches, from least to most.
fn promises(block: Option<[u32; 3]>, wave: u32, options: Options) -> Vec<Shape> {
    let most = if block.is_some() { 1 } else { options.promised_row_multiple().min(wave) };
    let multiples = [1, WARP, 2 * WARP].into_iter().filter(|&multiple| multiple <= most);
    let grids = || [false, true].into_iter().filter(|&is_small| !(is_small && options.large_grid));
    let shapes = |row_multiple| grids().map(move |is_small_grid| Shape { block, row_multiple, is_small_grid });
    multiples.flat_map(shapes).collect()
}

/// The plan with the fewest conflicts, and the least promise that gives it. A launch that breaks that needs other code.
fn best_plan(planner: &Planner, promises: Vec<Shape>) -> (Plan, Shape) {
    let mut best = (planner.plan(promises[0]), promises[0]);
    for &shape in &promises[1..] {
        if best.0.conflicts > 0 {
            best = std::cmp::min_by_key(best, (planner.plan(shape), shape), |(plan, _)| plan.conflicts);
        }
    }
    best
}

pub(crate) fn is_synchronising(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    effects.polls || effects.is_fence() || effects.participants != Participants::Thread
}

/// Gives each meeting a block of its own, and leaves the blocks that return with nothing else to do.
fn isolate_meetings(kernel: &mut Function) {
    for block in kernel.blocks.ids() {
        let length = kernel.blocks[block].instructions.len();
        if kernel.blocks[block].terminator == Terminator::Return && length > 0 {
            kernel.split_block(block, length);
        }
        for index in (0..length).rev() {
            if meeting(&kernel.blocks[block].instructions[index], block).is_some() {
                kernel.split_block(block, index + 1);
                kernel.split_block(block, index);
            }
        }
    }
}

/// Puts constants in place of the registers that hold them, in member masks and in the lane operands of shuffles. nvcc
/// passes even constants to inline assembly through registers.
fn fold_constants(kernel: &mut Function, outline: &Outline) {
    for &node in outline.flow().order() {
        let Some((Meeting::Warp(_), analysed)) = outline.meeting(node) else { continue };
        let values = analysed.operands().1;
        let first = if let Some(Op::Warp(WarpOp::Shuffle { .. })) = analysed.op() { 1 } else { values.len() - 1 };
        let operands = kernel.blocks[Id::new(node)].instructions[0].operands_mut().1;
        for (operand, value) in operands.iter_mut().zip(values).skip(first) {
            if let Some(constant) = outline.lane_tables.constant(value) {
                *operand = Operand::integer(constant & u64::from(u32::MAX));
            }
        }
    }
}

/// The place of `item` in `list`, to which it is added if need be.
fn number<T: PartialEq>(list: &mut Vec<T>, item: T) -> u32 {
    let place = list.iter().position(|known| *known == item).unwrap_or(list.len());
    if place == list.len() {
        list.push(item);
    }
    place as u32
}
