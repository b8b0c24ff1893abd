//! Keeps a part of a local variable in registers.
//!
//! The part becomes a variable of its own, and each indexed access becomes accesses at fixed offsets, so that LLVM can
//! do the rest.

use std::iter;

use inkwell::basic_block::BasicBlock;
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};
use rustc_hash::FxHashMap;

use super::reach::{Access, data};
use super::{Part, give_up, replace};
use crate::emit::{Emitter, I32, Type, Value, built};
use crate::llvm::Node;
use crate::optimize::linear::{Linear, Term};
use crate::optimize::{at_entry, at_start, before, value};

/// How an indexed access finds its registers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Method {
    /// By a comparison and a selection for each.
    Choose,
    /// By the hardware's relative addressing, which takes one index for all lanes.
    Index,
    /// A store whose place follows from the way into its block: each way brings the registers as they are to be.
    ByEdge,
}

impl Method {
    fn of(access: &Access, part: &Part) -> Self {
        if is_placed_by_edge(access, part) {
            Self::ByEdge
        } else if !access.is_divergent && access.bytes >= 4 && access.starts.len() > 4 {
            Self::Index
        } else {
            Self::Choose
        }
    }
}

/// In choices between two registers.
pub fn cost(part: &Part) -> u64 {
    let choices = |access: &Access| match Method::of(access, part) {
        Method::Choose => access.starts.len() as u64,
        Method::Index | Method::ByEdge => 2,
    };
    part.indexed().map(|access| access.weight * choices(access) * u64::from(access.bytes.div_ceil(4))).sum()
}

/// That is how a loop that moves elements up to make room ends, once it has been unrolled.
fn is_placed_by_edge(access: &Access, part: &Part) -> bool {
    let store = access.node;
    if !store.is(Opcode::Store) || access.bytes != 4 || access.may_overrun || offsets_by_edge(access).is_none() {
        return false;
    }
    let is_outside = |node: &Node| node.block() != store.block();
    let data = store.operand(0);
    let is_store_to_part = |node: Node| node.is(Opcode::Store) && part.accesses.iter().any(|other| other.node == node);
    let mut earlier =
        iter::successors(store.instruction().get_previous_instruction(), |at| at.get_previous_instruction());
    (is_outside(&data) || data.can_speculate() && data.operands().iter().all(is_outside))
        && !earlier.any(|instruction| is_store_to_part(instruction.into()))
}

/// The offset for each way into the access's block, if that settles it.
fn offsets_by_edge<'c>(access: &Access<'c>) -> Option<Vec<(u32, BasicBlock<'c>)>> {
    let sum = Linear::of(access.offset, 32);
    let [Term { node, factor, .. }] = sum.terms[..] else { return None };
    let offset = |(incoming, block): (Node, _)| {
        Some((incoming.constant()?.wrapping_mul(factor).wrapping_add(sum.constant) as u32, block))
    };
    (node.is(Opcode::Phi) && node.block() == access.node.block())
        .then(|| node.incoming().into_iter().map(offset).collect())?
}

pub fn keep<'c>(e: &Emitter<'c>, part: &Part<'c>, function: FunctionValue<'c>) {
    let methods: Vec<_> = part.indexed().map(|access| (access, Method::of(access, part))).collect();
    let is_tuple = methods.iter().any(|&(_, method)| method == Method::Index);
    // LLVM indexes a tuple of 9 to 12, 16 or 32 registers. It chooses among fewer, and takes other sizes through memory.
    let words = match part.words() {
        words if !is_tuple => words,
        // A spare one takes the overruns.
        words @ ..12 => (words + 1).max(9),
        12 => 12,
        words => words.next_power_of_two(),
    };
    at_entry(e, function);
    let variable = if is_tuple {
        e.allocate(I32.vector(words), 1, 4)
    } else {
        Value(built(e.builder.build_alloca(e.context.i32_type().array_type(words), "")).into())
    };
    let home = Home { e, variable, start: part.bytes.start, words, function };
    (0..words).for_each(|word| e.store(e.offset(variable, 4 * word), e.zero(I32)));
    for (access, offset) in part.accesses.iter().filter_map(|access| Some((access, access.fixed?))) {
        before(e, access.node);
        access.redirect(home.at(offset), 4);
    }
    for (access, method) in methods {
        before(e, access.node);
        match method {
            // LLVM then chooses, and keeps the tuple in one piece.
            Method::Choose if is_tuple && access.bytes >= 4 && 2 * access.starts.len() > words as usize => {
                home.index(access)
            }
            Method::Choose => home.choose(access),
            Method::Index => home.index(access),
            Method::ByEdge => home.store_by_edge(access),
        }
    }
}

struct Home<'a, 'c> {
    e: &'a Emitter<'c>,
    variable: Value<'c>,
    /// Its offset in the original variable.
    start: u32,
    words: u32,
    function: FunctionValue<'c>,
}

impl<'c> Home<'_, 'c> {
    fn at(&self, offset: u32) -> Value<'c> {
        self.e.offset(self.variable, offset - self.start)
    }

    fn index(&self, access: &Access<'c>) {
        let (e, data, count) = (self.e, data(access.node), access.bytes / 4);
        let mut first = e.lshr(e.sub(access.offset(e), self.start), 2);
        // An index out of range would overwrite other registers, and LLVM may move a store out of the branch that keeps
        // its index in range.
        if access.may_overrun || access.node.is(Opcode::Store) {
            first = e.apply(
                "llvm.umin",
                &[value(Node::from(first).frozen(&e.builder)), e.constant(I32, self.words - count)],
            );
        }
        let all = e.load_aligned(self.variable, I32.vector(self.words), 4);
        if access.node.is(Opcode::Load) {
            let words: Vec<_> = (0..count).map(|word| e.extract(all, e.add(first, word))).collect();
            return replace(e, access.node, e.bitcast(e.pack(&words), data.ty()), self.function);
        }
        let words = (0u32..).zip(e.unpack(e.bitcast(data, I32.vector(count))));
        let all = words.fold(all.0.into_vector_value(), |all, (word, value)| {
            built(e.builder.build_insert_element(all, value.0, e.add(first, word).0.into_int_value(), ""))
        });
        e.store_aligned(self.variable, Value(all.into()), 4);
        give_up(e, access.node, self.function);
    }

    fn store_by_edge(&self, access: &Access<'c>) {
        let (e, data, edges) = (self.e, access.node.operand(0), offsets_by_edge(access).unwrap_or_default());
        let early_data = || if data.block() == access.node.block() { data.copy(&e.builder) } else { data };
        for &start in &access.starts {
            at_start(e, access.node.block().expect("a store is in a block"));
            let merged = built(e.builder.build_phi(e.llvm_type(I32), ""));
            let mut brought = FxHashMap::default();
            for &(offset, block) in &edges {
                before(e, Node::end_of(block));
                let word =
                    || if offset == start { e.bitcast(value(early_data()), I32) } else { e.load(self.at(start), I32) };
                merged.add_incoming(&[(&brought.entry(block).or_insert_with(word).0, block)]);
            }
            before(e, access.node);
            e.store(self.at(start), Value(merged.as_basic_value()));
        }
        give_up(e, access.node, self.function);
    }

    fn choose(&self, access: &Access<'c>) {
        let (e, data, mut offset) = (self.e, data(access.node), access.offset(self.e));
        if access.is_divergent && offsets_by_edge(access).is_some() {
            // LLVM would make each comparison a phi, which is a mask to keep up at every branch.
            offset = e.hide(offset);
        }
        let (start, shift) = (e.and(offset, !3), e.shl(e.and(offset, 3), 3));
        match (access.node.is(Opcode::Load), access.bytes) {
            (true, 4..) => replace(e, access.node, e.bitcast(self.load(access, offset), data.ty()), self.function),
            (true, _) => {
                let piece = e.trunc(e.lshr(self.load(access, start), shift), Type::integer(data.bits()));
                replace(e, access.node, e.bitcast(piece, data.ty()), self.function);
            }
            (false, 4..) => self.store(access, offset, e.bitcast(data, I32.vector(access.bytes / 4))),
            (false, _) => {
                let others =
                    e.and(self.load(access, start), e.not(e.shl(e.constant(I32, (1 << data.bits()) - 1), shift)));
                self.store(access, start, e.or(others, e.shl(e.zext(e.to_bits(data), I32), shift)));
            }
        }
    }

    /// The words that start at `offset`.
    fn load(&self, access: &Access<'c>, offset: Value<'c>) -> Value<'c> {
        let e = self.e;
        let word = |word: u32| {
            let at = |start| e.load(self.at(start + 4 * word), I32);
            let choose = |other, &start: &u32| e.select(e.eq(offset, start), at(start), other);
            access.starts[1..].iter().fold(at(access.starts[0]), choose)
        };
        e.pack(&(0..access.bytes.div_ceil(4)).map(word).collect::<Vec<_>>())
    }

    fn store(&self, access: &Access<'c>, offset: Value<'c>, words: Value<'c>) {
        let e = self.e;
        for &start in &access.starts {
            for (word, new) in (0..).step_by(4).zip(e.unpack(words)) {
                let place = self.at(start + word);
                e.store(place, e.select(e.eq(offset, start), new, e.load(place, I32)));
            }
        }
        give_up(e, access.node, self.function);
    }
}
