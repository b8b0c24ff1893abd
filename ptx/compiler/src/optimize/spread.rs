//! Spreads a few bits over a word with one multiplication, where the code shifts and masks each by itself. Unpacking
//! quantised numbers is full of that.

use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};

use super::{before, value};
use crate::emit::{Emitter, Value};
use crate::llvm::Node;

/// Fewer moves than this are no slower than the multiplication.
const FEWEST_MOVES: usize = 3;
/// Every value of the bits is tried.
const MOST_BITS: u32 = 8;

/// `source << shift & mask`, where a negative shift is to the right.
#[derive(Clone, Copy)]
struct Move<'c> {
    source: Node<'c>,
    shift: i64,
    mask: u32,
}

pub fn multiply<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    let is_inner = |node: Node| matches!(node.users()[..], [only] if only.is(Opcode::Or));
    for root in Node::all_in(function) {
        if !root.is(Opcode::Or) || root.integer_bits() != Some(32) || is_inner(root) {
            continue;
        }
        let (mut pending, mut leaves) = (root.operands(), Vec::new());
        while let Some(node) = pending.pop() {
            if node.is(Opcode::Or) && is_inner(node) && node.block() == root.block() {
                pending.extend(node.operands())
            } else {
                leaves.push(node)
            }
        }
        before(e, root);
        let (count, mut parts) = (leaves.len(), Vec::new());
        while let Some(&first) = leaves.first() {
            let (same, others): (Vec<_>, _) =
                leaves.iter().partition(|&&leaf| Move::of(leaf).source == Move::of(first).source);
            match product(e, &same.iter().map(|&leaf| Move::of(leaf)).collect::<Vec<_>>()) {
                Some(product) => parts.push(product),
                None => parts.extend(same.into_iter().map(value)),
            }
            leaves = others;
        }
        if let Some(whole) =
            (parts.len() < count).then(|| parts.into_iter().reduce(|all, part| e.or(all, part))).flatten()
        {
            root.replace_with(whole);
        }
    }
}

impl<'c> Move<'c> {
    /// What has other users stays anyway, and so counts as a source.
    fn of(node: Node<'c>) -> Self {
        let itself = Self { source: node, shift: 0, mask: u32::MAX };
        let Some(opcode @ (Opcode::And | Opcode::Shl | Opcode::LShr)) =
            node.opcode().filter(|_| node.users().len() == 1)
        else {
            return itself;
        };
        let Some(constant) = node.operand(1).constant() else { return itself };
        let inner = Self::of(node.operand(0));
        let shift = match opcode {
            Opcode::And => return Self { mask: inner.mask & constant as u32, ..inner },
            Opcode::Shl => constant,
            _ => -constant,
        };
        Self { shift: inner.shift + shift, mask: shifted(inner.mask, shift), ..inner }
    }
}

fn shifted(word: u32, left: i64) -> u32 {
    let count = left.unsigned_abs().min(32) as u32;
    if left < 0 { word.unbounded_shr(count) } else { word.unbounded_shl(count) }
}

/// All the moves of one source together, if no carry gets in the way.
fn product<'c>(e: &Emitter<'c>, moves: &[Move<'c>]) -> Option<Value<'c>> {
    let union = |of: &dyn Fn(&Move) -> u32| moves.iter().fold(0, |all, each| all | of(each));
    let taken = union(&|each| shifted(each.mask, -each.shift));
    let lowest = (moves.len() >= FEWEST_MOVES && taken != 0).then_some(taken.trailing_zeros())?;
    let (field, mask) = (taken >> lowest, union(&|each| each.mask));
    let factor = union(&|each| shifted(1, each.shift + i64::from(lowest)));
    let agrees = |bits: u32| {
        (bits & field).wrapping_mul(factor) & mask == union(&|each| shifted(bits << lowest, each.shift) & each.mask)
    };
    (field >> MOST_BITS == 0 && (0..=field).all(agrees))
        .then(|| e.and(e.mul(e.and(e.lshr(value(moves[0].source), lowest), field), factor), mask))
}
