//! Lets the copies from global to shared memory overlap with each other, and with the work around them.
//!
//! AMD GPUs copy through registers. So neighbouring `cp.async` instructions are [`split`](mod@split) into one [`Fetch`]
//! and some stores, and in a loop [`overlap`](mod@overlap) moves the two apart: the stores as late as PTX allows, or
//! else the fetch as early. [`staging`] is for programs that copy through registers themselves.

mod anchors;
mod deadlines;
mod fetch;
mod overlap;
mod split;
mod staging;

pub(crate) use anchors::anchor_sums;
pub use fetch::{Fetch, FetchSource};
pub(crate) use overlap::overlap;
use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;
pub(crate) use split::split;
pub(crate) use staging::batch_loads;

use crate::Instruction;

pub(crate) fn is_copy(instruction: &Instruction) -> bool {
    matches!(instruction.op(), Some(Op::Memory(MemoryOp::CopyAsync { .. })))
}

fn is_commit(instruction: &Instruction) -> bool {
    instruction.op() == Some(&Op::Memory(MemoryOp::CommitCopies))
}
