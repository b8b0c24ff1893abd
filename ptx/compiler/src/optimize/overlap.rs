//! Overlaps the loads of a loop's successive rounds.
//!
//! A loop such as `for (i = tid; i < n; i += blockDim.x)` has no count that nvcc or LLVM can prove, so neither unrolls
//! it, and each round waits for memory alone. This puts an unrolled copy in front, which looks ahead at the loop's own
//! test and runs while every lane has enough rounds left. The copy makes the loads of all its rounds first.

use std::ops::Range;

use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode, PhiValue};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{space_of, value};
use crate::emit::{Emitter, I1, Space, Type, Value, built};
use crate::llvm::{self, Node};

const MOST_ROUNDS: u32 = 4;
/// The registers that loads in flight may take.
const MOST_WORDS: u32 = 16;
/// A longer body hides its loads among the work of other waves, and its copies would fill the instruction cache.
const MOST_INSTRUCTIONS: usize = 96;

pub fn loads<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    for block in function.get_basic_blocks() {
        if let Some(found) = Loop::of(e, block) {
            found.unroll(e);
        }
    }
}

/// A loop of one block.
struct Loop<'c> {
    block: BasicBlock<'c>,
    entry: BasicBlock<'c>,
    exit: BasicBlock<'c>,
    phis: Vec<Node<'c>>,
    body: Vec<Node<'c>>,
    condition: Node<'c>,
    repeats_if: bool,
    /// The loads that can be made rounds ahead.
    early: Vec<Node<'c>>,
    rounds: u32,
}

impl<'c> Loop<'c> {
    fn of(e: &Emitter<'c>, block: BasicBlock<'c>) -> Option<Self> {
        let branch = Node::from(block.get_terminator()?);
        let (repeats_if, exit) = match branch.successors()[..] {
            [then, otherwise] if branch.is(Opcode::Br) && (then == block) != (otherwise == block) => {
                (then == block, if then == block { otherwise } else { then })
            }
            _ => return None,
        };
        let all = block.get_instructions().map(Node::from).filter(|&node| node != branch);
        let (phis, body): (Vec<_>, Vec<_>) = all.partition(|node| node.is(Opcode::Phi));
        let entry = match phis.first()?.incoming()[..] {
            [(_, first), (_, second)] => Some(if first == block { second } else { first }),
            _ => None,
        }?;
        if branch.forbids_unrolling() || body.len() > MOST_INSTRUCTIONS || !body.iter().all(|&node| can_copy(node)) {
            return None;
        }
        let condition = branch.operand(0);
        let mut found = Self { block, entry, exit, phis, body, condition, repeats_if, early: Vec::new(), rounds: 0 };

        let writes =
            found.body.iter().any(|&node| !node.is(Opcode::Load) && is_in(node, &[Space::Global, Space::Flat]));
        let invariant = e.context.get_kind_id("invariant.load");
        let can_advance = |node: Node| {
            let is_unchanged = || !writes || node.instruction().get_metadata(invariant).is_some();
            node.is(Opcode::Load) && is_in(node, &[Space::Global, Space::Constant]) && is_unchanged()
        };
        let ahead = found.computed_by(|node| node.can_speculate() || can_advance(node));
        let is_early = |node: &Node<'c>| ahead.contains(node) && is_in(*node, &[Space::Global]);
        found.early = found.body.iter().copied().filter(is_early).collect();
        let words: u32 = found.early.iter().map(|&load| value(load).bits().div_ceil(32)).sum();
        found.rounds = MOST_WORDS.checked_div(words)?.min(MOST_ROUNDS).checked_ilog2().map(|log| 1 << log)?;
        (found.rounds > 1 && found.computed_by(Node::can_speculate).contains(&condition)).then_some(found)
    }

    /// The loop's values that follow, in every round, from instructions that are `allowed` alone.
    fn computed_by(&self, allowed: impl Fn(Node<'c>) -> bool) -> FxHashSet<Node<'c>> {
        let mut known: FxHashSet<_> =
            self.body.iter().copied().filter(|&node| allowed(node)).chain(self.phis.clone()).collect();
        loop {
            let is_missing = |operand: &Node<'c>| operand.block() == Some(self.block) && !known.contains(operand);
            let lost: Vec<_> = known.iter().copied().filter(|node| node.operands().iter().any(is_missing)).collect();
            if lost.is_empty() {
                return known;
            }
            lost.iter().for_each(|node| _ = known.remove(node));
        }
    }

    fn incoming(&self, phi: Node<'c>, from: BasicBlock<'c>) -> Node<'c> {
        phi.incoming().into_iter().find(|&(_, block)| block == from).expect("the block leads to the phi").0
    }

    /// entry -> test -> unrolled* -> done -> rest -> the loop* -> after -> exit, where `test` may skip to `rest`, and
    /// `done` to `after`.
    fn unroll(&self, e: &Emitter<'c>) {
        let [test, unrolled, done, rest] = [(); 4].map(|()| e.context.prepend_basic_block(self.block, ""));
        let after = e.context.insert_basic_block_after(self.block, "");
        Node::end_of(self.entry).redirect(self.block, test);
        Node::end_of(self.block).redirect(self.exit, after);
        let initial = |old| self.incoming(old, self.entry);

        e.enter(test);
        let mut ahead = Copies { e, of: self, made: self.phis.iter().map(|&old| ((old, 0), initial(old))).collect() };
        e.branch(ahead.all_repeat(0..self.rounds - 1), unrolled, rest);

        e.enter(unrolled);
        let phis: Vec<_> = self.phis.iter().map(|&old| (old, phi(e, old, &[(initial(old), test)]))).collect();
        let mut copies = Copies {
            e,
            of: self,
            made: phis.iter().map(|(old, new)| ((*old, 0), new.as_basic_value().into())).collect(),
        };
        for nodes in [&self.early, &self.body] {
            (0..self.rounds).for_each(|round| nodes.iter().for_each(|&node| _ = copies.get(node, round)));
        }
        for &(old, new) in &phis {
            let next = copies.get(old, self.rounds);
            // LLVM would otherwise give each copy of each address a counter of its own.
            let next = if next.integer_bits().is_some() { next.frozen(&e.builder) } else { next };
            new.add_incoming(&[(&value(next).0, unrolled)]);
        }
        e.branch(copies.all_repeat(self.rounds - 1..2 * self.rounds - 1), unrolled, done);

        e.enter(done);
        e.branch(copies.repeats_again(self.rounds - 1), rest, after);

        e.enter(after);
        for &node in self.phis.iter().chain(&self.body) {
            let outside: Vec<_> = node
                .users()
                .into_iter()
                .filter(|user| ![self.block, after].map(Some).contains(&user.block()))
                .collect();
            if !outside.is_empty() {
                let merged = phi(e, node, &[(node, self.block), (copies.get(node, self.rounds - 1), done)]);
                for user in outside {
                    let uses = (0..).zip(user.operands()).filter(|&(_, operand)| operand == node);
                    uses.for_each(|(index, _)| user.set_operand(index, merged.as_basic_value()));
                }
            }
        }
        e.jump(self.exit);
        llvm::rename_predecessor(self.exit, self.block, after);

        e.enter(rest);
        for &old in &self.phis {
            let new = phi(e, old, &[(initial(old), test), (copies.get(old, self.rounds), done)]);
            old.set_operand(u32::from(old.incoming()[0].1 == self.block), new.as_basic_value());
        }
        e.jump(self.block);
        llvm::rename_predecessor(self.block, self.entry, rest);
    }
}

/// The loop's instructions in each round of the unrolled copy, emitted when they are first needed.
struct Copies<'a, 'c> {
    e: &'a Emitter<'c>,
    of: &'a Loop<'c>,
    made: FxHashMap<(Node<'c>, u32), Node<'c>>,
}

impl<'c> Copies<'_, 'c> {
    fn get(&mut self, node: Node<'c>, round: u32) -> Node<'c> {
        if node.block() != Some(self.of.block) {
            return node;
        }
        if let Some(&copy) = self.made.get(&(node, round)) {
            return copy;
        }
        if node.is(Opcode::Phi) {
            return self.get(self.of.incoming(node, self.of.block), round - 1);
        }
        let operands: Vec<_> = node.operands().into_iter().map(|operand| self.get(operand, round)).collect();
        let copy = node.copy(&self.e.builder);
        (0..).zip(operands).for_each(|(index, operand)| copy.set_operand(index, operand));
        self.made.insert((node, round), copy);
        copy
    }

    /// Whether every lane goes on after each of these rounds. The wave takes the branch on this together.
    fn all_repeat(&mut self, rounds: Range<u32>) -> Value<'c> {
        let e = self.e;
        // A later test may be poison once an earlier one has failed, which `select` keeps out.
        let own = rounds.fold(e.constant(I1, true), |all, round| e.select(all, self.repeats(round), false));
        e.eq(e.intrinsic("llvm.amdgcn.ballot", Type::integer(e.gpu.wave_size()), &[e.not(own)]), 0)
    }

    /// The same with a comparison of its own, since one from the loop would be merged into a mask in every round.
    fn repeats_again(&mut self, round: u32) -> Value<'c> {
        let first = self.get(self.of.condition, round);
        if !first.is(Opcode::ICmp) {
            return self.repeats(round);
        }
        let operand = first.operand(0).frozen(&self.e.builder);
        let again = first.copy(&self.e.builder);
        again.set_operand(0, operand);
        self.e.xor(value(again), !self.of.repeats_if)
    }

    fn repeats(&mut self, round: u32) -> Value<'c> {
        self.e.xor(value(self.get(self.of.condition, round)), !self.of.repeats_if)
    }
}

/// Whatever meets other lanes, orders memory or might wait for another thread stays as it is.
fn can_copy(node: Node) -> bool {
    node.can_speculate() || node.is_plain_access() || node.is(Opcode::AtomicRMW) && is_in(node, &[Space::Shared])
}

/// Whether it accesses one of these spaces.
fn is_in(node: Node, spaces: &[Space]) -> bool {
    space_of(node).is_some_and(|space| spaces.contains(&space))
}

fn phi<'c>(e: &Emitter<'c>, like: Node<'c>, incoming: &[(Node<'c>, BasicBlock<'c>)]) -> PhiValue<'c> {
    let phi = built(e.builder.build_phi(value(like).0.get_type(), ""));
    incoming.iter().for_each(|&(node, block)| phi.add_incoming(&[(&value(node).0, block)]));
    phi
}
