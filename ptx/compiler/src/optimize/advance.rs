//! Moves the loads of a loop ahead of their uses, as far as registers allow.
//!
//! LLVM's scheduler does that too, but tends to overshoot; and when its order would cost a wave, it goes back to the one
//! that it was given. nvcc leaves scheduling to ptxas, so there each load stands just before its use, and the wave would
//! wait for every one.

use std::collections::VecDeque;

use inkwell::attributes::AttributeLoc;
use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{before, kernel, pressure, space_of};
use crate::emit::{Emitter, Space};
use crate::llvm::{Backend, Node};

const MOST_WORDS_IN_FLIGHT: u32 = 24;
/// For what the estimate of the pressure misses.
const SPARE_WORDS: u32 = 8;
/// The most instructions that move with a load, to compute its address.
const MOST_STEPS: usize = 16;

pub fn loads<'c>(e: &Emitter<'c>, backend: &Backend, function: FunctionValue<'c>) {
    let facts = backend.facts(function);
    let is_looped =
        |block: &BasicBlock| block.get_terminator().is_some_and(|end| facts.common_loops(end.into(), end.into()) > 0);
    let blocks: Vec<_> = function.get_basic_block_iter().filter(is_looped).collect();
    if blocks.is_empty() {
        return;
    }
    let pressure = pressure::by_block(function, &facts);
    drop(facts);
    // With fewer than half the waves that the GPU could hold, each is worth more than the loads. But a kernel that
    // multiplies matrices has few anyway, for want of shared memory.
    let registers = if e.program.has_fragments() { pressure::limit(e) } else { e.gpu.0.registers_at_half_occupancy() };
    let budget = |block| registers.saturating_sub(pressure[&block] + 2 * SPARE_WORDS).min(MOST_WORDS_IN_FLIGHT);
    let changed: Vec<_> = blocks.into_iter().filter(|&block| advance(e, block, budget(block))).collect();
    if function == kernel(e) && !changed.is_empty() && pressure.values().all(|&words| words <= registers) {
        let pressure = pressure::by_block(function, &backend.facts(function));
        let needed = changed.iter().map(|block| pressure[block]).fold(0, u32::max);
        aim_at(e, function, e.gpu.0.waves_with(needed + SPARE_WORDS));
    }
}

/// Left to aim at more waves than this order allows, the scheduler would give up overlap to save every register it can.
fn aim_at(e: &Emitter, kernel: FunctionValue, waves: u32) {
    const KEY: &str = "amdgpu-waves-per-eu";
    let fewest = e.gpu.0.waves_for_block(e.program.most_threads());
    if (fewest..e.gpu.0.waves_with(0)).contains(&waves)
        && kernel.get_string_attribute(AttributeLoc::Function, KEY).is_none()
    {
        kernel.add_attribute(
            AttributeLoc::Function,
            e.context.create_string_attribute(KEY, &format!("{fewest},{waves}")),
        );
    }
}

struct Load<'c> {
    node: Node<'c>,
    words: u32,
    /// Positions in the block: the first that it may move to, and that of its first use.
    earliest: usize,
    needed: usize,
}

/// Returns whether any load has moved.
fn advance<'c>(e: &Emitter<'c>, block: BasicBlock<'c>, budget: u32) -> bool {
    let nodes: Vec<_> = block.get_instructions().map(Node::from).collect();
    let order: FxHashMap<_, _> = nodes.iter().copied().zip(0..).collect();
    let (mut waiting, mut in_flight) = (loads_in(&nodes, &order), Vec::<Load>::new());
    let (mut placed, mut has_moved) = (FxHashSet::default(), false);
    for (at, &here) in nodes.iter().enumerate() {
        if placed.contains(&here) {
            continue;
        }
        in_flight.retain(|load| load.needed >= at);
        while let Some(next) = waiting.front().filter(|next| next.node != here && next.earliest <= at) {
            let words = in_flight.iter().map(|load| load.words).sum::<u32>() + next.words;
            let is_ready = |node: Node| !order.contains_key(&node) || placed.contains(&node);
            let Some(steps) = steps_to(next.node, &is_ready).filter(|steps| words <= budget && !steps.contains(&here))
            else {
                break;
            };
            // It would only bring the wait for another load forward.
            if in_flight.iter().any(|load| pressure::uses(load.node).iter().any(|user| steps.contains(user))) {
                break;
            }
            before(e, here);
            for step in steps {
                step.instruction().remove_from_basic_block();
                e.builder.insert_instruction(&step.instruction(), None);
                placed.insert(step);
            }
            has_moved = true;
            in_flight.extend(waiting.pop_front());
        }
        placed.insert(here);
        in_flight.extend(waiting.pop_front_if(|next| next.node == here));
    }
    has_moved
}

fn loads_in<'c>(nodes: &[Node<'c>], order: &FxHashMap<Node<'c>, usize>) -> VecDeque<Load<'c>> {
    let (mut loads, mut earliest_global, mut earliest_shared) = (VecDeque::new(), 0, 0);
    for (at, &node) in nodes.iter().enumerate() {
        match (space_of(node).filter(|_| node.is_plain_access()), node.is(Opcode::Load)) {
            (Some(space @ (Space::Global | Space::Shared)), true) => {
                let needed =
                    pressure::uses(node).iter().filter_map(|user| order.get(user).copied()).filter(|&it| it > at).min();
                let earliest = if space == Space::Global { earliest_global } else { earliest_shared };
                loads.push_back(Load { node, words: pressure::words(node), earliest, needed: needed.unwrap_or(at) });
            }
            (Some(_), true) => {}
            (Some(Space::Global), false) => earliest_global = at + 1,
            (Some(Space::Shared), false) => earliest_shared = at + 1,
            _ if node.can_speculate() => {}
            _ => (earliest_global, earliest_shared) = (at + 1, at + 1),
        }
    }
    loads
}

/// The load, after the instructions that must move with it. `None` if some cannot.
fn steps_to<'c>(load: Node<'c>, is_ready: &impl Fn(Node<'c>) -> bool) -> Option<Vec<Node<'c>>> {
    fn visit<'c>(
        node: Node<'c>,
        is_ready: &impl Fn(Node<'c>) -> bool,
        steps: &mut Vec<Node<'c>>,
        depth: usize,
    ) -> Option<()> {
        for operand in node.operands().into_iter().filter(|&operand| !is_ready(operand)) {
            if !steps.contains(&operand) {
                (operand.can_speculate() && steps.len() + depth < MOST_STEPS).then_some(())?;
                visit(operand, is_ready, steps, depth + 1)?;
            }
        }
        steps.push(node);
        Some(())
    }
    let mut steps = Vec::new();
    visit(load, is_ready, &mut steps, 0).map(|()| steps)
}
