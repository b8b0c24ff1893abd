//! Gives a region two versions: the blocks as they stand, and a copy for the scheduler.
//!
//! The first tests at each guard that its lanes agree, which costs a ballot. If they do not, they all take that branch
//! in the copy, and stay there to the region's end.

use ptx_parser::ScalarType::Pred;
use rustc_hash::FxHashMap;

use super::plan::Region;
use super::schedule::Scope;
use super::step::StepKind;
use crate::flow::Node;
use crate::{BlockId, Function, Id, Terminator};

/// Returns what is to be scheduled.
pub fn separate(kernel: &mut Function, region: &Region) -> Scope {
    if region.guards.is_empty() {
        let blocks: Vec<BlockId> = region.nodes.iter().map(|&node| Id::new(node)).collect();
        let yields = region.yields.iter().map(|&(from, to)| (Id::new(from), Id::new(to))).collect();
        return Scope { entries: vec![blocks[0]], blocks, yields };
    }

    let is_copied = following_guards(kernel, region);
    // For each block, its copy's start and end. Those differ at a guard, where lanes come in just before the branch.
    let (mut starts, mut ends) = (FxHashMap::default(), FxHashMap::default());
    let (mut blocks, mut entries) = (Vec::new(), Vec::new());
    for &node in &region.nodes {
        let original = kernel.blocks[Id::new(node)].clone();
        let terminator = original.terminator.clone();
        let start = is_copied[node].then(|| kernel.blocks.push(original));
        let entry = region.guards.contains(&node).then(|| kernel.add_block(Vec::new(), terminator));
        if let (Some(start), Some(entry)) = (start, entry) {
            kernel.blocks[start].terminator = Terminator::Jump(entry);
        }
        starts.extend(start.map(|start| (node, start)));
        ends.extend(entry.or(start).map(|end| (node, end)));
        blocks.extend(start.into_iter().chain(entry));
        entries.extend(entry);
    }
    for &end in ends.values() {
        for target in kernel.blocks[end].terminator.successors_mut() {
            *target = starts.get(&target.index()).copied().unwrap_or(*target);
        }
    }
    region.guards.iter().zip(&entries).for_each(|(&node, &entry)| guard(kernel, node, region.guarded_lanes, entry));
    let yields = region.yields.iter().filter_map(|(from, to)| Some((*ends.get(from)?, starts[to]))).collect();
    Scope { blocks, entries, yields }
}

/// By block, whether it is in the region and can be reached there from a guard.
fn following_guards(kernel: &Function, region: &Region) -> Vec<bool> {
    let (mut is_inside, mut is_reached) = (vec![false; kernel.blocks.len()], vec![false; kernel.blocks.len()]);
    region.nodes.iter().for_each(|&node| is_inside[node] = true);
    let mut pending = region.guards.clone();
    while let Some(node) = pending.pop() {
        let successors = kernel.blocks[Id::new(node)].terminator.successors().into_iter().map(Id::index);
        pending.extend(successors.filter(|&next| is_inside[next] && !std::mem::replace(&mut is_reached[next], true)));
    }
    is_reached
}

fn guard(kernel: &mut Function, node: Node, lanes: u32, entry: BlockId) {
    let block = Id::new(node);
    let rest = kernel.split_block(block, kernel.blocks[block].instructions.len());
    let value = kernel.blocks[rest].terminator.register().expect("a guard is a branch");
    let (condition, agreed) = (kernel.add_register(Pred), kernel.registers.push(kernel.registers[value]));
    let test = StepKind::Agree { lanes }.with(vec![condition.into(), agreed.into()], vec![value.into()], 0);
    kernel.blocks[block].instructions.push(test);
    kernel.blocks[block].terminator = Terminator::Branch { condition, then: rest, otherwise: entry };
    kernel.blocks[rest].terminator.register_mut().into_iter().for_each(|register| *register = agreed);
}
