//! Which bytes of a local variable each access can touch.

use std::collections::BTreeSet;
use std::ops::Range;

use inkwell::values::InstructionOpcode as Opcode;
use rustc_hash::FxHashSet;

use super::MOST_INDEXED_WORDS;
use crate::emit::{Emitter, I32, Value, built};
use crate::llvm::{Facts, Node};
use crate::optimize::linear::Linear;
use crate::optimize::{ROUNDS, value};

/// NVIDIA's GPUs forgive a small overrun, so one that can be seen here gets room.
const SPARE_BYTES: i64 = 64;

pub struct Access<'c> {
    pub node: Node<'c>,
    pub offset: Node<'c>,
    pub bytes: u32,
    pub span: Range<u32>,
    pub fixed: Option<u32>,
    /// The offsets of the words that it can start in. It is empty if they would be too many for registers.
    pub starts: Vec<u32>,
    /// Nothing proves that it stays within `span`; only that it would leave the variable if it did not.
    pub may_overrun: bool,
    pub is_divergent: bool,
    /// A guess at how often it runs.
    pub weight: u64,
}

/// Those that can touch the variable, and those that are always outside it.
pub fn accesses<'c>(
    offsets: &[(Node<'c>, Node<'c>)],
    size: u32,
    alignment: u32,
    facts: &Facts,
) -> (Vec<Access<'c>>, Vec<Node<'c>>) {
    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for &(node, offset) in offsets {
        match Access::new(node, offset, size, alignment, facts) {
            Some(access) => inside.push(access),
            None => outside.push(node),
        }
    }
    (inside, outside)
}

impl<'c> Access<'c> {
    fn new(node: Node<'c>, offset: Node<'c>, size: u32, alignment: u32, facts: &Facts) -> Option<Self> {
        let bytes = data(node).ty().bytes();
        let last_within = |spare| i64::from(size) + spare - i64::from(bytes);
        let (starts, may_overrun): (Box<dyn DoubleEndedIterator<Item = i64>>, _) = match constants(offset) {
            Some(all) => {
                let allowed = 0..=last_within(SPARE_BYTES);
                let may_overrun = !all.iter().all(|start| allowed.contains(start));
                (Box::new(all.into_iter().filter(move |start| allowed.contains(start))), may_overrun)
            }
            None => {
                let (lowest, highest) = facts.bounds(offset, Some(node)).into_inner();
                let (step, phase) = stride(offset, built(node.instruction().get_alignment()).min(alignment), facts);
                let first = lowest.max(0) + (phase - lowest.max(0)).rem_euclid(step);
                let last = highest.min(last_within(0));
                let count = (last - first).div_euclid(step) + 1;
                (Box::new((0..count).map(move |index| first + index * step)), lowest < 0 || last < highest)
            }
        };
        let mut starts = starts.map(|start| start as u32);
        let first = starts.next()?;
        let last = starts.next_back().unwrap_or(first);
        let mut words = Vec::new();
        if last - first < 4 * MOST_INDEXED_WORDS {
            words.extend([first].into_iter().chain(starts).chain([last]).map(|start| start / 4 * 4));
            words.dedup();
        }
        Some(Self {
            node,
            offset,
            bytes,
            span: first..last + bytes,
            fixed: (first == last && !may_overrun).then_some(first),
            starts: words,
            may_overrun,
            is_divergent: facts.is_divergent(offset),
            weight: ROUNDS.pow(facts.common_loops(node, node).min(6)),
        })
    }

    /// Whether it is whole words, or lies within one.
    pub fn is_regular(&self) -> bool {
        let (ty, alignment) = (data(self.node).ty(), built(self.node.instruction().get_alignment()));
        let has_size = matches!(ty.bits(), 8 | 16) || ty.bits().is_multiple_of(32);
        has_size && ty.space().is_none() && alignment >= self.bytes.min(4) && !self.starts.is_empty()
    }

    pub fn offset(&self, e: &Emitter<'c>) -> Value<'c> {
        self.fixed.map_or_else(|| value(self.offset), |offset| e.constant(I32, offset))
    }

    /// `alignment` is the most that the new home has in common with the variable.
    pub fn redirect(&self, pointer: Value<'c>, alignment: u32) {
        let instruction = self.node.instruction();
        self.node.set_operand(self.node.is(Opcode::Store).into(), pointer);
        built(instruction.set_alignment(built(instruction.get_alignment()).min(alignment)));
    }
}

/// What a load loads, or a store stores.
pub fn data(access: Node) -> Value {
    value(if access.is(Opcode::Store) { access.operand(0) } else { access })
}

/// All the values of an offset that is chosen among constants.
fn constants(offset: Node) -> Option<BTreeSet<i64>> {
    const MOST_VISITS: usize = 256;
    let (mut found, mut seen, mut pending) = (BTreeSet::new(), FxHashSet::default(), vec![(offset, 0)]);
    while let Some((node, added)) = pending.pop() {
        let sum = Linear::of(node, 32);
        let added = (sum.constant as i32).wrapping_add(added);
        match sum.terms[..] {
            [] => _ = found.insert(added.into()),
            [term] if term.factor == 1 && term.node.integer_bits() == Some(32) && seen.len() < MOST_VISITS => {
                let choices = match term.node.opcode()? {
                    Opcode::Phi => term.node.operands(),
                    Opcode::Select => term.node.operands().split_off(1),
                    _ => return None,
                };
                pending.extend(choices.into_iter().map(|choice| (choice, added)).filter(|&choice| seen.insert(choice)));
            }
            _ => return None,
        }
    }
    Some(found)
}

/// A power of two, and the offset's remainder by it.
fn stride(offset: Node, alignment: u32, facts: &Facts) -> (i64, i64) {
    let sum = Linear::of(offset, 32);
    match 1 << sum.trailing_zeros(facts).min(30) {
        step if step > i64::from(alignment) => (step, sum.constant.rem_euclid(step)),
        _ => (alignment.into(), 0),
    }
}
