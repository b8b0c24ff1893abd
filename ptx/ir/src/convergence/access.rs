//! Where the values come from that a loop waits on.

use ptx_parser::Op;
use ptx_parser::instruction::atomic::{AtomicOp, Operation, Update};
use ptx_parser::instruction::memory::MemoryOp;

use crate::signature::Memory;
use crate::{Action, Instruction, Operand};

/// The memory that an instruction reads. What a call reads does not count, as a callee that polls has been inlined.
pub fn loads_from(instruction: &Instruction) -> Option<Memory> {
    instruction.effects().reads.filter(|_| !matches!(instruction.action, Action::Call { .. }))
}

/// What an instruction copies, if that is all that it does.
pub fn moved(instruction: &Instruction) -> Option<&Operand> {
    match instruction.action {
        Action::Copy { .. } | Action::Ptx { op: Op::Memory(MemoryOp::Move { .. }), .. } => {
            instruction.operands().1.first()
        }
        _ => None,
    }
}

/// Whether this is a compare-and-swap that expects exactly what was last read in the loop `body`. It fails only if
/// another thread's succeeded, so it waits for nobody. A lock expects a value of its own choosing.
pub fn retries<'a>(instruction: &Instruction, body: impl Iterator<Item = &'a Instruction> + Clone) -> bool {
    let (Some(Op::Atomic(AtomicOp::Update(Update { operation: Operation::CompareExchange, .. }))), [_, expected, ..]) =
        (instruction.op(), instruction.operands().1)
    else {
        return false;
    };
    let mut copies = vec![expected];
    let mut next = 0;
    while let Some(&copy) = copies.get(next) {
        for writer in body.clone().filter(|writer| writer.operands().0.contains(copy)) {
            if loads_from(writer).is_some() {
                return true;
            }
            copies.extend(moved(writer).filter(|source| !copies.contains(source)));
        }
        next += 1;
    }
    false
}
