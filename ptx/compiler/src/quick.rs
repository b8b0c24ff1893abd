//! Which kernels start from quick code.
//!
//! Quick and tuned code part only after LLVM has selected their instructions: quick code skips the schedulers, and with
//! them the second attempt of [`generate`](crate::generate). What is fused, what is folded and how a matrix product is
//! summed have all been decided by then, so both give the same bits.

use crate::emit::Emitter;

/// Below this, the schedulers take less time than it costs to compile a kernel again.
const FEWEST_INSTRUCTIONS: usize = 1500;

pub fn is_chosen(e: &Emitter) -> bool {
    // Registers decide how many blocks are resident, and frames how deep the stack can grow.
    let depends_on_resources = e.uses.borrow().joins_blocks() || e.stack.is_dynamic();
    e.options.quick && !depends_on_resources && is_long(e)
}

/// The schedulers' time grows with the square of a block's length, and it is matrix kernels that have long blocks.
pub fn is_long(e: &Emitter) -> bool {
    e.program.has_fragments() && e.program.instructions().count() >= FEWEST_INSTRUCTIONS
}
