//! Leaves an `fma` of constants to the GPU in a kernel that flushes subnormals, since LLVM would fold it as if it did
//! not.

use inkwell::attributes::AttributeLoc;
use inkwell::values::{CallSiteValue, FunctionValue};

use super::{before, value};
use crate::emit::Emitter;
use crate::llvm::Node;

/// Keeps the optimiser from it.
pub fn forbid<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    let calls = products(function).filter_map(|node| CallSiteValue::try_from(node.instruction()).ok());
    calls.for_each(|call| call.add_attribute(AttributeLoc::Function, e.attribute("nobuiltin", 0)));
}

/// Keeps the code generator from it, and the optimiser once the vectoriser has made a call without that attribute.
pub fn hide_constants<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    for node in products(function).filter(|node| [0, 1].iter().all(|&at| value(node.operand(at)).is_literal())) {
        before(e, node);
        node.set_operand(0, e.hide(value(node.operand(0))));
    }
}

fn products(function: FunctionValue<'_>) -> impl Iterator<Item = Node<'_>> {
    Node::all_in(function).into_iter().filter(|node| node.calls("llvm.fma"))
}
