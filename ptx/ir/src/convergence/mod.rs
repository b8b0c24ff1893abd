//! Settles where threads meet and wait, so that a wave that runs in lockstep behaves as NVIDIA's threads do.
//!
//! Since sm_70 each thread makes progress on its own, and `.sync` operations and barriers meet across branches. A wave
//! runs the sides of a branch in turn. For nearly all code that makes no difference, and it is lowered as it stands.
//! These passes find the regions where it does ([`plan`]) and let their lanes take turns ([`schedule`]).
//! docs/convergence.md has the whole story.

mod access;
mod barriers;
mod carry;
mod dependence;
mod origins;
mod outline;
mod plan;
mod run;
mod schedule;
mod split;
mod spread;
mod step;

use ptx_parser::{Axis, SpecialRegister};
pub(crate) use split::Split;
pub use step::{FIRST_MEETING, GONE, Meeting, RUNNABLE, Step, StepKind, reserved};

use self::origins::Origins;
use self::outline::{Outline, meeting};
use self::spread::Facts;
use crate::signature::Participants;
use crate::{Block, Function, Id, Instruction, Program, Terminator};

/// Inlining stops when a function has this many blocks.
const INLINING_LIMIT: usize = 50_000;

/// Inlines the functions that meet or poll, as the analysis sees one function at a time. Recursive ones stay.
pub fn inline_synchronising_calls(program: &mut Program) {
    let synchronises = program.reaches(|function| function.instructions().any(is_synchronising));
    let wanted: Vec<bool> =
        program.functions.ids().map(|id| synchronises[id.index()] && !program.recurses(id)).collect();
    let mut pending = vec![Program::KERNEL];
    let mut seen = vec![false; wanted.len()];
    while let Some(caller) = pending.pop() {
        // An inlined body, and the rest of the block that called it, come up later.
        let mut block = Function::ENTRY;
        while let blocks = &program.functions[caller].blocks
            && blocks.contains(block)
            && blocks.len() < INLINING_LIMIT
        {
            let is_wanted = |call: &Instruction| call.callee().is_some_and(|callee| wanted[callee.index()]);
            if let Some(index) = blocks[block].instructions.iter().position(is_wanted) {
                program.inline(caller, block, index);
            }
            block = Id::new(block.index() + 1);
        }
        let callees = program.functions[caller].callees();
        pending.extend(callees.filter(|callee| !std::mem::replace(&mut seen[callee.index()], true)));
    }
}

pub fn settle(program: &mut Program, wave_size: u32) {
    let barriers_are_aligned = barriers::are_aligned(program);
    barriers::expand(program);
    let rows_are_whole_warps = rows_are_whole_warps(program);
    let traps = |block: &Block| matches!(block.terminator, Terminator::Trap(_));
    let may_trap = program.functions.values().any(|function| function.blocks.values().any(traps));
    for function in program.functions.values_mut().filter(|function| function.instructions().any(is_synchronising)) {
        origins::expose_thread_index(function);
        let origins = Origins::of(function);
        origins.fold_into_collectives(function);
        isolate_meetings(function);
        let facts = Facts { variables: &program.variables, origins, rows_are_whole_warps };
        let outline = Outline::of(function, &facts);
        let plan = plan::plan(&outline, wave_size, barriers_are_aligned);
        schedule::schedule(function, &plan.regions);
        // After scheduling, which looks for a meeting at the start of each block.
        let watchdogs = plan.waits.into_iter().filter(|_| may_trap).map(|head| (head, StepKind::Watchdog));
        for (node, kind) in watchdogs.chain(plan.joins.into_iter().map(|join| (join, StepKind::Join))) {
            function.blocks[Id::new(node)].instructions.insert(0, kind.with(Vec::new(), Vec::new(), 0));
        }
    }
}

fn is_synchronising(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    effects.polls || effects.is_fence() || effects.participants != Participants::Thread
}

/// Without `.reqntid`, a kernel that never asks for `%tid.y` or `%tid.z` is taken to have one-dimensional blocks.
fn rows_are_whole_warps(program: &Program) -> bool {
    if let Some([x, y, z]) = program.tuning.required_threads {
        return x.is_multiple_of(32) || y * z == 1;
    }
    let mut asks = false;
    let mut visit = |register| asks |= matches!(register, SpecialRegister::ThreadIndex(Axis::Y | Axis::Z));
    program.instructions().for_each(|at| at.for_each_special(&mut visit));
    !asks
}

/// Gives each meeting a block of its own, and leaves the entry and the blocks that return with nothing else to do.
fn isolate_meetings(function: &mut Function) {
    function.detach_entry();
    for block in function.blocks.ids() {
        let length = function.blocks[block].instructions.len();
        if function.blocks[block].terminator == Terminator::Return && length > 0 {
            function.split_block(block, length);
        }
        for index in (0..length).rev() {
            if meeting(&function.blocks[block].instructions[index], block).is_some() {
                function.split_block(block, index + 1);
                function.split_block(block, index);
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
