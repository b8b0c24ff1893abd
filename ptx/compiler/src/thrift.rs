//! What the code generator leaves out for a kernel, mostly because it would cost much time and seldom gain anything.

use inkwell::values::FunctionValue;

use crate::emit::Emitter;
use crate::llvm::{Node, Omissions};

/// In LLVM's instructions.
const MIDDLING: usize = 1000;
const LARGE: usize = 6000;

const MANY_BLOCKS: u32 = 2000;

pub fn omissions(e: &Emitter) -> Omissions {
    let size: usize = e.module.get_functions().map(|function| Node::all_in(function).len()).sum();
    let blocks = e.module.get_functions().map(FunctionValue::count_basic_blocks).max().unwrap_or(0);
    let program = e.program;
    let passes = [
        // Our own pass for addresses has done most of this strength reduction, but matrix kernels gain from the rest.
        ("slsr", size >= MIDDLING && !program.has_fragments()),
        // For each block, these go over all registers, or over all uses of one.
        ("si-form-memory-clauses", blocks >= MANY_BLOCKS),
        ("si-peephole-sdwa", blocks >= MANY_BLOCKS),
        // To form a clause, LLVM 22 works out again where its registers are live, and loses a copy from one part of a
        // tuple to another. Values that change places on their way round a scheduler or a stack make such copies.
        ("si-form-memory-clauses", program.is_scheduled() || program.explicit_stack.is_some()),
        // It takes no notice of a loop that forbids hoisting.
        ("early-machinelicm", program.kernel().blocks.values().any(|block| block.no_hoisting)),
    ];
    Omissions {
        passes: passes.into_iter().filter_map(|(name, is_omitted)| is_omitted.then_some(name)).collect(),
        refinements: size >= LARGE,
    }
}
