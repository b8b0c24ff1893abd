//! LLVM's optimiser, and our own passes on LLVM's IR.
//!
//! PTX has been optimised for another machine, and has lost its pointers and the bounds of its arrays. These passes
//! recover what LLVM cannot. They work here and not on our own IR, because they need inlining and folding done first.

mod address;
mod advance;
mod arguments;
mod folding;
mod lengths;
mod linear;
mod local;
mod overlap;
mod patterns;
mod pipeline;
mod pressure;
mod spread;

use inkwell::basic_block::BasicBlock;
use inkwell::values::FunctionValue;

use self::pipeline::{COMBINE, VECTORIZE};
use crate::emit::{Emitter, Result, Space, Value};
use crate::llvm::{self, Backend, Node};

/// A loop is taken to run this many times.
const ROUNDS: u64 = 8;

/// Unless `fully`, this does little more than put values into registers.
pub fn module(e: &Emitter, backend: &Backend, fully: bool) -> Result<()> {
    let ours = fully && backend.is_amds();
    if e.flushes_subnormals {
        functions(e).for_each(|function| folding::forbid(e, function));
    }
    if ours && local::is_needed(e.program) {
        before_llvm(e, backend)?;
    }
    // The vectoriser moves what it packs down to its last use, which undoes the order of a matrix kernel.
    let vectorizes = fully && !e.program.has_fragments();
    let hides_constants = e.flushes_subnormals && backend.is_amds();
    let has_calls = functions(e).count() > 1;
    let passes = pipeline::full(backend, has_calls, vectorizes && !hides_constants);
    backend.run(&e.module, if fully { &passes } else { pipeline::LEAST })?;
    if hides_constants {
        functions(e).for_each(|function| folding::hide_constants(e, function));
        if vectorizes {
            backend.run(&e.module, &format!("function({VECTORIZE},{COMBINE})"))?;
        }
    }
    if ours {
        after_llvm(e, backend)?;
    }
    backend.legalize(&e.module)?;
    llvm::verify_pins(&e.module)
}

/// So that LLVM optimises with the arrays in registers.
fn before_llvm(e: &Emitter, backend: &Backend) -> Result<()> {
    backend.run(
        &e.module,
        &format!("function(sroa,early-cse),cgscc(inline,function(sroa,early-cse,{COMBINE})),globaldce"),
    )?;
    functions(e).for_each(|function| local::place(e, backend, function));
    llvm::verify(&e.module)?;
    backend.run(&e.module, "function(sroa)")
}

/// These make forms that LLVM's optimiser would undo.
fn after_llvm(e: &Emitter, backend: &Backend) -> Result<()> {
    for function in functions(e) {
        patterns::simplify(e, function);
        spread::multiply(e, function);
        overlap::loads(e, function);
    }
    // What has been replaced would count as a use of an address's parts.
    backend.run(&e.module, "function(instsimplify,dce)")?;
    functions(e).for_each(|function| address::rebuild(e, backend, function));
    // Only now, as the bounds of the launch's values are lost with their loads.
    arguments::load_together(e, kernel(e));
    if !e.program.has_fragments() {
        functions(e).for_each(|function| lengths::limit(e, function));
    }
    // The code generator joins neighbouring accesses too, but only after giving each a pointer of its own.
    backend.run(&e.module, "function(early-cse,loop-mssa(licm),load-store-vectorizer,dce)")?;
    functions(e).for_each(|function| address::sink(e, backend, function));
    backend.run(&e.module, "function(dce)")?;
    for function in functions(e) {
        advance::loads(e, backend, function);
        address::pin(e, backend, function);
    }
    // For each access that leaves a dead pointer, CodeGenPrepare would go over the function again.
    backend.run(&e.module, "function(dce)")?;
    llvm::verify(&e.module)
}

fn kernel<'c>(e: &Emitter<'c>) -> FunctionValue<'c> {
    e.module.get_function(&e.program.kernel().name).expect("the kernel has been emitted")
}

fn functions<'c>(e: &Emitter<'c>) -> impl Iterator<Item = FunctionValue<'c>> {
    e.module.get_functions().filter(|function| function.count_basic_blocks() > 0)
}

/// The result of a node that has one.
fn value(node: Node) -> Value {
    Value(node.result().expect("it has a result"))
}

impl<'c> From<Value<'c>> for Node<'c> {
    fn from(value: Value<'c>) -> Self {
        value.0.into()
    }
}

/// Where a load, store or atomic operation goes.
fn space_of(node: Node) -> Option<Space> {
    value(node.operand(node.pointer_index()?)).ty().space()
}

/// Emits before this instruction from now on.
fn before<'c>(e: &Emitter<'c>, instruction: Node<'c>) {
    e.builder.position_before(&instruction.instruction());
}

/// Emits at the start of the function from now on.
fn at_entry<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    at_start(e, function.get_first_basic_block().expect("it has a body"));
}

fn at_start<'c>(e: &Emitter<'c>, block: BasicBlock<'c>) {
    before(e, block.get_first_instruction().expect("the block is complete").into());
}

/// A pointer as another and a constant number of bytes.
fn without_constant_offset(pointer: Node) -> (Node, i64) {
    match pointer.as_offset().and_then(|(base, bytes)| Some((without_constant_offset(base), bytes.constant()?))) {
        Some(((base, first), second)) => (base, first.wrapping_add(second)),
        None => (pointer, 0),
    }
}
