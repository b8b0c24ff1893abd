//! Overlaps the loads of a program that fills shared memory through its own registers.
//!
//! PTX has each store just after its load. Fragments take most of the registers elsewhere in such a kernel, so LLVM
//! would save registers here too, and wait for every load.

use rustc_hash::FxHashSet;

use crate::matrix::FragmentOp;
use crate::signature::{Effects, Memory, Ordering};
use crate::{Function, Instruction, RegisterId};

/// No fragments are live meanwhile, so there is room for one register in this many.
const SHARE: u32 = 8;

/// The kernel must have just left SSA form.
pub fn batch_loads(kernel: &mut Function, registers: u32) {
    let most_words = (registers / SHARE) as usize;
    for id in kernel.blocks.ids() {
        let (mut done, mut batch) = (Vec::new(), Batch::default());
        for instruction in std::mem::take(&mut kernel.blocks[id].instructions) {
            let (effects, mut waits) = (instruction.effects(), false);
            instruction.for_each_read(|register| waits |= batch.awaited.contains(&register));
            let is_load = effects.is_movable() && effects.reads == Some(Memory::Global);
            let is_store = effects == Effects::store(Memory::Shared, Ordering::Weak);
            if is_store || effects.is_lane_wise() && waits {
                instruction.for_each_written(|register| _ = batch.awaited.insert(register));
                batch.later.push(instruction);
                continue;
            }
            if !effects.is_lane_wise() && (!is_load || waits || batch.loaded.len() >= most_words) {
                std::mem::take(&mut batch).finish(kernel, &mut done);
            }
            if is_load {
                instruction.for_each_written(|register| batch.loaded.push(register));
                instruction.for_each_written(|register| _ = batch.awaited.insert(register));
            }
            done.push(instruction);
        }
        batch.finish(kernel, &mut done);
        kernel.blocks[id].instructions = done;
    }
}

#[derive(Default)]
struct Batch {
    loaded: Vec<RegisterId>,
    /// Those, and what depends on them.
    awaited: FxHashSet<RegisterId>,
    /// The stores, and what works on loaded values.
    later: Vec<Instruction>,
}

impl Batch {
    fn finish(self, kernel: &Function, done: &mut Vec<Instruction>) {
        let words = self.loaded.into_iter().filter(|&word| (16..=64).contains(&kernel.registers[word].ty.bits()));
        let words: Vec<_> = words.map(Into::into).collect();
        if words.len() > 1 && self.later.iter().any(|at| at.effects().writes.is_some()) {
            done.push(FragmentOp::Anchor.with(&[], words, 0));
        }
        done.extend(self.later);
    }
}
