//! Computes the addresses of global and shared accesses again, in the order that suits AMD's instructions.
//!
//! nvcc adds an address's parts in any order, and in 64 bits for every thread. Here the parts that a wave shares are
//! added once, by the scalar unit; those that a loop does not change are added outside it; and the constant comes last,
//! where the instruction takes it for nothing and LLVM can see which accesses are neighbours.

mod pin;
mod plan;
mod sink;

use inkwell::values::FunctionValue;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::pin::pin;
use self::plan::{Planner, Step, StepId};
pub use self::sink::sink;
use super::linear::Linear;
use super::{before, space_of, value};
use crate::emit::{Emitter, I64, Space, Type, Value, built};
use crate::llvm::{Backend, Facts, Node};
use crate::optimize::linear::Widening;

struct Access<'c> {
    node: Node<'c>,
    pointer_index: u32,
    space: Space,
    /// The instructions that compute its address now.
    old: Vec<Node<'c>>,
    new: StepId,
    offset: i64,
    /// Its constant is too large for the instruction, and the new form adds the excess to the scalar base.
    is_far: bool,
}

pub fn rebuild<'c>(e: &Emitter<'c>, backend: &Backend, function: FunctionValue<'c>) {
    let (facts, nodes) = (backend.facts(function), Node::all_in(function));
    let mut planner = Planner::new(e.gpu, &facts, &nodes);
    let plan = |&node: &Node<'c>| {
        let pointer_index = node.pointer_index()?;
        let pointer = node.operand(pointer_index);
        let space = space_of(node).filter(|space| matches!(space, Space::Global | Space::Shared))?;
        let sum = Linear::of(pointer, space.address_bits());
        raise_alignment(node, &sum, &facts);
        let (new, offset) = planner.plan(&sum, node, space)?;
        Some(Access { node, pointer_index, space, old: sum.steps, new, offset, is_far: offset != sum.constant })
    };
    let accesses: Vec<_> = nodes.iter().filter_map(plan).collect();
    let groups = sharing_work(&accesses, &facts);
    let cheaper: Vec<_> = groups.into_iter().filter(|group| is_cheaper(group, &planner)).flatten().collect();
    let steps = planner.into_steps();
    drop(facts);

    for access in cheaper {
        before(e, access.node);
        let pointer = e.pointer(build(e, &steps, access.new), access.space);
        access.node.set_operand(access.pointer_index, e.offset(pointer, access.offset));
    }
}

/// LLVM looks only a few instructions back for an alignment, and not round a loop. It needs one to join LDS accesses.
fn raise_alignment(access: Node, sum: &Linear, facts: &Facts) {
    let zeros = sum.trailing_zeros(facts).min(sum.constant.trailing_zeros()).min(4);
    if access.is_plain_access() && built(access.instruction().get_alignment()) < 1 << zeros {
        built(access.instruction().set_alignment(1 << zeros));
    }
}

/// Work that several addresses share goes away only if all are rebuilt, so they are judged together.
fn sharing_work<'a, 'c>(accesses: &'a [Access<'c>], facts: &Facts) -> Vec<Vec<&'a Access<'c>>> {
    let mut users = FxHashMap::<_, Vec<usize>>::default();
    for (index, access) in accesses.iter().enumerate() {
        access
            .old
            .iter()
            .filter(|&&node| facts.is_divergent(node))
            .for_each(|&node| users.entry(node).or_default().push(index));
    }
    let (mut groups, mut seen) = (Vec::new(), vec![false; accesses.len()]);
    for first in 0..accesses.len() {
        let (mut group, mut pending) = (Vec::new(), vec![first]);
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut seen[index], true) {
                group.push(&accesses[index]);
                pending.extend(accesses[index].old.iter().filter_map(|node| users.remove(node)).flatten());
            }
        }
        groups.push(group);
    }
    groups
}

fn is_cheaper(group: &[&Access], planner: &Planner) -> bool {
    let mut freed: FxHashSet<_> = group.iter().flat_map(|access| access.old.iter().copied()).collect();
    let pointers: FxHashSet<_> =
        group.iter().map(|access| (access.node, access.node.operand(access.pointer_index))).collect();
    let is_needed =
        |node: &Node| node.users().iter().any(|&user| !freed.contains(&user) && !pointers.contains(&(user, *node)));
    let mut kept: Vec<_> = freed.iter().copied().filter(is_needed).collect();
    while let Some(node) = kept.pop() {
        if freed.remove(&node) {
            kept.extend(node.operands());
        }
    }
    let old: u64 = freed.into_iter().map(|node| planner.cost_of_instruction(node)).sum();
    // As things are, the code generator adds such an excess in every lane.
    let far: FxHashSet<_> = group.iter().filter(|access| access.is_far).map(|access| access.new).collect();
    let excesses: u64 = far.into_iter().map(|step| planner.cost_of_adding_to(step)).sum();
    planner.cost_of_steps(group.iter().map(|access| access.new)) < old + excesses
}

/// LLVM merges the copies afterwards, and takes them out of loops.
fn build<'c>(e: &Emitter<'c>, steps: &[Step<'c>], step: StepId) -> Value<'c> {
    let of = |step| build(e, steps, step);
    let widened = |step, widening| e.resize(of(step), I64, widening == Widening::Sign);
    match steps[step.0] {
        Step::Term { node, bits, .. } => e.trunc(value(node), Type::integer(bits)),
        Step::Constant { number, bits } => e.constant(Type::integer(bits), number),
        Step::Widen(narrow, widening) => widened(narrow, widening),
        Step::Scale(step, factor) if factor.count_ones() == 1 => e.shl(of(step), factor.trailing_zeros()),
        Step::Scale(step, factor) => e.mul(of(step), factor),
        Step::Add(a, b) => e.add(of(a), of(b)),
        Step::MultiplyAdd { index, widening, factor, base } => e.add(e.mul(widened(index, widening), factor), of(base)),
    }
}
