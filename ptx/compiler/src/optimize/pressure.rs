//! An estimate of the vector registers that each block needs, in the order that its instructions have now.

use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicValueEnum, FunctionValue, InstructionOpcode as Opcode};
use ptx_abi::Resources;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{space_of, value};
use crate::emit::{Emitter, Space};
use crate::llvm::{Facts, Node};

/// The most that a lane can have without spilling, or using Instinct's accumulation registers.
pub fn limit(e: &Emitter) -> u32 {
    Resources::most_vector_registers(e.gpu.0, e.program.most_threads()).min(256)
}

pub fn by_block<'c>(function: FunctionValue<'c>, facts: &Facts) -> FxHashMap<BasicBlock<'c>, u32> {
    let mut predecessors = FxHashMap::<_, Vec<_>>::default();
    for block in function.get_basic_block_iter() {
        let successors = block.get_terminator().into_iter().flat_map(|end| Node::from(end).successors());
        successors.for_each(|next| predecessors.entry(next).or_default().push(block));
    }
    let nodes = Node::all_in(function);
    let order: FxHashMap<_, _> = nodes.iter().copied().zip(0..).collect();
    let position = |instruction: Option<_>| order[&Node::from(instruction.expect("a block has instructions"))];
    let (start, end) = (
        |block: BasicBlock<'c>| position(block.get_first_instruction()),
        |block: BasicBlock<'c>| position(block.get_terminator()),
    );

    // By how much the pressure changes at each instruction.
    let mut changes = vec![0i64; nodes.len() + 1];
    for &node in nodes.iter().filter(|&&node| is_in_vector_registers(node, facts)) {
        let mut pending: Vec<(BasicBlock, usize)> = Vec::new();
        for user in uses(node) {
            match user.opcode() {
                Some(Opcode::Phi) => pending.extend(
                    user.incoming().into_iter().filter(|&(it, _)| it == node).map(|(_, from)| (from, end(from))),
                ),
                _ => pending.extend(user.block().map(|block| (block, order[&user]))),
            }
        }
        let (mut last_uses, mut entered) = (FxHashMap::default(), FxHashSet::default());
        while let Some((block, at)) = pending.pop() {
            last_uses.entry(block).and_modify(|last: &mut usize| *last = at.max(*last)).or_insert(at);
            if Some(block) != node.block() && entered.insert(block) {
                pending.extend(predecessors.get(&block).into_iter().flatten().map(|&from| (from, end(from))));
            }
        }
        for (block, last) in last_uses {
            changes[if Some(block) == node.block() { order[&node] } else { start(block) }] += i64::from(words(node));
            changes[last] -= i64::from(words(node));
        }
    }
    let (mut highest, mut pressure) = (FxHashMap::default(), 0);
    for (block, change) in nodes.iter().filter_map(|node| node.block()).zip(changes) {
        pressure += change;
        let most: &mut u32 = highest.entry(block).or_default();
        *most = (pressure as u32).max(*most);
    }
    highest
}

/// The instructions that use a value, as it is or through those that cost nothing.
pub fn uses(node: Node) -> Vec<Node> {
    let (mut found, mut pending, mut seen) = (Vec::new(), node.users(), FxHashSet::default());
    while let Some(user) = pending.pop() {
        match is_folded(user) {
            _ if !seen.insert(user) => {}
            true => pending.extend(user.users()),
            false => found.push(user),
        }
    }
    found
}

/// The scalar unit neither reads the LDS nor, on most GPUs, computes with floats.
fn is_in_vector_registers(node: Node, facts: &Facts) -> bool {
    let is_vector_work = || match node.is(Opcode::Load) {
        true => space_of(node) == Some(Space::Shared),
        false => value(node).ty().is_float(),
    };
    words(node) > 0 && !is_folded(node) && (facts.is_divergent(node) || is_vector_work())
}

/// Whether it only names its operand's registers, or some of them, in another way.
fn is_folded(node: Node) -> bool {
    match node.opcode() {
        Some(Opcode::BitCast | Opcode::IntToPtr | Opcode::ShuffleVector) => true,
        Some(Opcode::InsertElement) => node.operand(2).constant().is_some(),
        Some(Opcode::GetElementPtr | Opcode::ExtractElement) => node.operand(1).constant().is_some(),
        _ => false,
    }
}

/// The vector registers that a value takes, if it is in them. A condition is in a scalar one.
pub fn words(node: Node) -> u32 {
    match node.result() {
        None | Some(BasicValueEnum::StructValue(_) | BasicValueEnum::ArrayValue(_)) => 0,
        Some(_) if node.integer_bits() == Some(1) => 0,
        Some(_) => value(node).bits().div_ceil(32),
    }
}
