//! Orders the work around products so that few registers are live.
//!
//! LLVM's scheduler improves a good order, but falls back on the one that it was given when a block is large.

use rustc_hash::FxHashMap;

use crate::Instruction;
use crate::ssa::{Node, NodeId, Place, Segment, Ssa};

/// Moves each product up to the segment that loads its last operand, so that no barrier has factors held across it.
pub fn hoist_products(ssa: &mut Ssa) {
    let mut earliest = FxHashMap::<NodeId, Segment>::default();
    for id in ssa.schedule() {
        let node = &ssa.nodes[id];
        let inputs = node.reads().into_iter().filter(|&value| ssa.place(value).block() == node.place.block());
        let segment = match node.instruction().map(Instruction::effects) {
            Some(effects) if effects.is_movable() && effects.reads.is_none() => inputs
                .map(|value| earliest[&ssa.definition(value)])
                .fold(Place::start_of(node.place.block()).segment, Ord::max),
            _ => node.place.segment,
        };
        earliest.insert(id, segment);
        if is_product(node) {
            ssa.nodes[id].place = node.place.min(segment.end());
        }
    }
}

/// One instruction makes the sums of several strips, which the program may have used far apart. This uses all
/// at once.
pub fn follow_products(ssa: &mut Ssa) {
    let mut is_led = vec![false; ssa.nodes.len()];
    for id in ssa.schedule() {
        let node = &ssa.nodes[id];
        let leaders = node.reads().into_iter().filter(|&value| is_led[ssa.definition(value).index()]);
        let last = leaders.map(|value| ssa.place(value)).filter(|place| place.segment == node.place.segment).max();
        if is_product(node) {
            is_led[id.index()] = true;
        } else if let Some(last) = last.filter(|_| node.instruction().is_some() && !node.is_pinned()) {
            is_led[id.index()] = true;
            ssa.nodes[id].place = last.next();
        }
    }
}

fn is_product(node: &Node) -> bool {
    node.instruction().and_then(Instruction::core_product).is_some()
}
