//! Takes the scaling of indices back into a loop that is short of registers.
//!
//! A hoisted offset holds two registers and needs two additions. Its index holds one, and needs one `v_mad`.

use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};

use super::pin::{scaled, widened_index};
use crate::emit::Emitter;
use crate::llvm::{Backend, Node};
use crate::optimize::{before, pressure, value};

/// For what the estimate of the pressure misses, and for loads in flight.
const SPARE_REGISTERS: u32 = 48;

pub fn sink<'c>(e: &Emitter<'c>, backend: &Backend, function: FunctionValue<'c>) {
    let facts = backend.facts(function);
    let is_hoisted = |part: Node, sum: Node| facts.common_loops(part, sum) < facts.common_loops(sum, sum);
    let with_hoisted_product = |sum: Node<'c>| {
        let (offset, base) = addends(sum).find(|&(offset, _)| is_hoisted(offset, sum) && facts.is_divergent(offset))?;
        let mut ways = addends(offset).map(|(product, rest)| (product, Some(rest))).chain([(offset, None)]);
        ways.find_map(|(product, rest)| Some((sum, base, rest, factors(product)?)))
    };
    let sums: Vec<_> = Node::all_in(function).into_iter().filter_map(with_hoisted_product).collect();
    if sums.is_empty() {
        return;
    }
    let room = pressure::limit(e);
    let is_short = pressure::by_block(function, &facts).into_values().any(|words| words + SPARE_REGISTERS > room);
    drop(facts);
    for (sum, base, rest, (cast, factor)) in sums.into_iter().filter(|_| is_short) {
        before(e, sum);
        let [index, factor] = scaled(e, cast, factor);
        let base = rest.map_or(value(base), |rest| e.add(value(base), value(rest)));
        sum.replace_with(e.add(e.mul(index, factor), base));
    }
}

/// The operands of a 64-bit addition, in both orders.
fn addends(sum: Node) -> impl Iterator<Item = (Node, Node)> {
    let is_wide_sum = sum.is(Opcode::Add) && sum.integer_bits() == Some(64);
    (0..2).filter(move |_| is_wide_sum).map(move |at| (sum.operand(at), sum.operand(1 - at)))
}

/// The cast that widens an index, and what it is multiplied by.
fn factors(product: Node) -> Option<(Node, i64)> {
    let factor = match product.opcode()? {
        Opcode::Mul => product.operand(1).constant()?,
        Opcode::Shl => 1 << product.operand(1).constant()?.min(31),
        _ => return None,
    };
    let cast = widened_index(product)?;
    (1..1 << 31).contains(&factor).then_some((cast, factor))
}
