//! Single instructions that LLVM leaves longer than they need be.

use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};

use super::linear::Linear;
use super::{before, value};
use crate::emit::{Emitter, F32, I1, Value};
use crate::llvm::Node;
use crate::subnormals::LARGE_ADDEND;

/// The mask of `llvm.is.fpclass` for subnormals of either sign.
const SUBNORMAL: i64 = 0x090;

pub fn simplify<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    for node in Node::all_in(function) {
        before(e, node);
        if let Some(simpler) =
            bitwise_choice(e, node).or_else(|| needless_guard(e, node)).or_else(|| quiet_extreme(node))
        {
            node.replace_with(simpler);
        }
    }
    scale_in_place(e, function);
}

/// `m & a | !m & b` is one instruction, but not once `!(x + c)` has been turned into `-1 - c - x`.
fn bitwise_choice<'c>(e: &Emitter<'c>, node: Node<'c>) -> Option<Value<'c>> {
    let joins = matches!(node.opcode()?, Opcode::Or | Opcode::Xor | Opcode::Add) && node.integer_bits() == Some(32);
    let side = |index| Some(node.operand(index)).filter(|side| side.is(Opcode::And) && side.users().len() == 1);
    let (left, right) = joins.then(|| side(0).zip(side(1)))??;
    [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().find_map(|(first, second)| {
        let mut sides = [(left, first), (right, second)].map(|(side, at)| (side.operand(at), side.operand(1 - at)));
        sides.sort_by_key(|(mask, _)| mask.is(Opcode::Sub));
        let [(mask, a), (inverse, b)] = sides;
        let complement =
            inverse.is(Opcode::Sub) && Linear::of(mask, 32).constant_sum(&Linear::of(inverse, 32)) == Some(-1);
        complement.then(|| e.xor(e.and(e.xor(value(a), value(b)), value(mask)), value(b)))
    })
}

/// The extreme of two quiet numbers need not be quieted again, and two of them are then one `v_max3` or `v_min3`.
fn quiet_extreme(node: Node) -> Option<Value> {
    let inner = node.calls("llvm.canonicalize").then(|| node.operand(0))?;
    let name = ["llvm.maximumnum", "llvm.minimumnum"].into_iter().find(|name| inner.calls(name))?;
    let is_quiet = |at| inner.operand(at).calls("llvm.canonicalize") || inner.operand(at).calls(name);
    (is_quiet(0) && is_quiet(1)).then(|| value(inner))
}

/// Roots, reciprocals and flushes test for a subnormal operand, which one like `x + 1e-5` cannot be.
fn needless_guard<'c>(e: &Emitter<'c>, node: Node<'c>) -> Option<Value<'c>> {
    let is_guard = node.calls("llvm.is.fpclass") && node.operand(1).constant() == Some(SUBNORMAL);
    (is_guard && value(node.operand(0)).ty() == F32 && is_never_subnormal(node.operand(0))).then(|| e.zero(I1))
}

fn is_never_subnormal(number: Node) -> bool {
    let is_large = |index| is_large_constant(number.operand(index));
    match number.opcode() {
        Some(Opcode::FAdd | Opcode::FSub) => is_large(0) || is_large(1),
        _ => number.calls("llvm.fma") && is_large(2),
    }
}

/// Or a choice between such.
fn is_large_constant(number: Node) -> bool {
    match number.opcode() {
        Some(Opcode::Select) => is_large_constant(number.operand(1)) && is_large_constant(number.operand(2)),
        _ => number.float_constant().is_some_and(|constant| constant.abs() >= LARGE_ADDEND.into()),
    }
}

/// For `sum = sum * scale + x` round a loop, LLVM picks the short instruction that overwrites `x`, and so needs a second
/// register for each sum and a move in each round. Negating both factors leaves only the long one, which has no such tie.
fn scale_in_place<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    let mut by_scale = Vec::<(Node, Vec<(Node, u32)>)>::new();
    for node in Node::all_in(function).into_iter().filter(|node| node.calls("llvm.fma") && value(*node).ty() == F32) {
        let is_sum = |&at: &u32| node.operand(at).is(Opcode::Phi) && node.operand(at).operands().contains(&node);
        let Some(at) = [0, 1].into_iter().find(is_sum).filter(|_| node.operand(0) != node.operand(1)) else { continue };
        let scale = node.operand(1 - at);
        match by_scale.iter_mut().find(|(other, sums)| *other == scale && sums[0].0.block() == node.block()) {
            Some((_, sums)) => sums.push((node, at)),
            None => by_scale.push((scale, vec![(node, at)])),
        }
    }
    for (scale, sums) in by_scale.into_iter().filter(|(_, sums)| sums.len() > 2) {
        before(e, sums[0].0);
        let negated = e.hide(e.fneg(value(scale)));
        for (node, at) in sums {
            before(e, node);
            node.set_operand(at, e.fneg(value(node.operand(at))));
            node.set_operand(1 - at, negated);
        }
    }
}
