//! Keeps the last step of an address in the form that the code generator turns into one instruction, or none.
//!
//! The code generator sees one block at a time, and its own passes merge, hoist and rewrite the pieces first. The tool
//! against that is `readfirstlane` of a constant, which none of them looks through or moves, and which is folded away
//! once the instructions have been chosen.

use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};
use rustc_hash::FxHashMap;

use crate::emit::{Emitter, I32, I64, Space, Value};
use crate::llvm::{Backend, Node};
use crate::optimize::{before, space_of, value, without_constant_offset};

/// Of one widened offset. For each, CodeGenPrepare goes over all the others.
const MOST_USES: usize = 256;

pub fn pin<'c>(e: &Emitter<'c>, backend: &Backend, function: FunctionValue<'c>) {
    let (facts, nodes) = (backend.facts(function), Node::all_in(function));
    let with_scalar_base = |&access: &Node<'c>| {
        let index = access.pointer_index().filter(|_| space_of(access) == Some(Space::Global))?;
        let (pointer, constant) = without_constant_offset(access.operand(index));
        let sum = pointer.is(Opcode::IntToPtr).then(|| pointer.operand(0)).filter(|sum| sum.is(Opcode::Add))?;
        let (base, own) =
            [0, 1].into_iter().find_map(|at| Some((sum.operand(at), widened(sum.operand(1 - at), Opcode::ZExt)?)))?;
        (!facts.is_divergent(base) && facts.is_divergent(own)).then_some((access, index, base, own, constant))
    };
    let accesses: Vec<_> = nodes.iter().filter_map(with_scalar_base).collect();
    drop(facts);

    let mut made = FxHashMap::default();
    for (number, (access, index, base, own, constant)) in accesses.into_iter().enumerate() {
        keep_constant_scalar(e, base, access);
        before(e, access);
        let key = (access.block(), own, number / MOST_USES);
        let own = *made.entry(key).or_insert_with(|| e.zext(e.or(value(own), opaque(e, 0)), I64));
        access.set_operand(
            index,
            e.offset(e.pointer(e.add(value(base.frozen(&e.builder)), own), Space::Global), constant),
        );
    }
    nodes.into_iter().for_each(|node| _ = keep_product(e, node));
}

/// A constant in the base would be moved to the end of the sum, and then added in every lane.
fn keep_constant_scalar<'c>(e: &Emitter<'c>, base: Node<'c>, access: Node<'c>) {
    let is_near = base.is(Opcode::Add) && base.block() == access.block();
    if let Some(constant) =
        is_near.then(|| base.operand(1).constant()).flatten().filter(|&it| i32::try_from(it).is_ok())
    {
        before(e, base);
        base.set_operand(1, e.resize(opaque(e, constant), I64, constant < 0));
    }
}

/// A product with a power of two would become an extension, a shift and a sum, all of 64 bits, where one `v_mad` does.
/// LLVM's optimiser leaves no such products, so these are ours.
fn keep_product<'c>(e: &Emitter<'c>, node: Node<'c>) -> Option<()> {
    let factor =
        node.is(Opcode::Mul).then(|| node.operand(1).constant())?.filter(|it| it.count_ones() == 1 && *it < 1 << 31)?;
    let cast = widened_index(node)?;
    before(e, node);
    (0..).zip(scaled(e, cast, factor)).for_each(|(at, operand)| node.set_operand(at, operand));
    Some(())
}

/// The operands of a product that stays in its block, and becomes a `v_mad`. `cast` widens the index.
pub fn scaled<'c>(e: &Emitter<'c>, cast: Node<'c>, factor: i64) -> [Value<'c>; 2] {
    [value(cast.operand(0).frozen(&e.builder)), opaque(e, factor)]
        .map(|word| e.resize(word, I64, cast.is(Opcode::SExt)))
}

/// A product's first operand, if that is a cast which widens a word.
pub fn widened_index(product: Node) -> Option<Node> {
    let cast = product.operand(0);
    widened(cast, Opcode::SExt).or(widened(cast, Opcode::ZExt)).and(Some(cast))
}

/// The word that this cast makes 64 bits of.
fn widened(node: Node, cast: Opcode) -> Option<Node> {
    (node.is(cast) && node.integer_bits() == Some(64))
        .then(|| node.operand(0))
        .filter(|word| word.integer_bits() == Some(32))
}

fn opaque<'c>(e: &Emitter<'c>, number: i64) -> Value<'c> {
    e.apply("llvm.amdgcn.readfirstlane", &[e.constant(I32, number)])
}
