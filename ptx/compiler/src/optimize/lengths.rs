//! Divides very long blocks, over which LLVM's vectoriser of accesses and its scheduler take quadratic time.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::values::{CallSiteValue, FunctionValue};

use super::before;
use crate::emit::{Effect, Emitter, I32};
use crate::llvm::Node;

/// The most loads and stores in a part. Far fewer can be in flight together.
const ACCESSES: usize = 256;

pub fn limit<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    let accesses: Vec<_> = Node::all_in(function).into_iter().filter(|node| node.pointer_index().is_some()).collect();
    for in_block in accesses.chunk_by(|a, b| a.block() == b.block()) {
        in_block.iter().step_by(ACCESSES).skip(1).for_each(|&access| divide_before(e, access));
    }
}

/// The scheduler moves nothing across its barrier, nor the vectoriser across a call that may not return. Neither
/// becomes an instruction.
fn divide_before<'c>(e: &Emitter<'c>, access: Node<'c>) {
    before(e, access);
    e.perform("llvm.amdgcn.sched.barrier", &[e.constant(I32, 0)]);
    e.assembly("", "", Effect::Ordered, [], &[]);
    if let Some(Ok(call)) = access.instruction().get_previous_instruction().map(CallSiteValue::try_from) {
        call.remove_enum_attribute(AttributeLoc::Function, Attribute::get_named_enum_kind_id("willreturn"));
    }
}
