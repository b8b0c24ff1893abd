//! Lets `cp.async` overlap with the work that follows it.
//!
//! AMD GPUs copy through registers. So a copy loads where it stands, and stores as late as PTX allows: at the wait that
//! needs it, or when its registers are wanted for the next round of the loop. A flag tells whether a store is owed.

mod batch;
mod deadlines;

use std::collections::BTreeMap;

use ptx_abi::{Resources, Target};
use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;

use self::batch::Batch;
use self::deadlines::{Deadlines, Point};
use crate::flow::Flow;
use crate::liveness::Liveness;
use crate::{Function, Id, Instruction, Program, Storage, Variable};

/// For the addresses that LLVM hoists out of loops, and for its freedom to schedule.
const SPARE_REGISTERS: u32 = 24;

pub(crate) fn is_copy(instruction: &Instruction) -> bool {
    matches!(instruction.op(), Some(Op::Memory(MemoryOp::CopyAsync { .. })))
}

enum Edit {
    Store(usize),
    Load(usize),
}

/// The kernel must have just left SSA form. Copies of part of their size stay as they are, and are complete at once.
pub(crate) fn overlap(program: &mut Program, target: Target) {
    if !program.kernel().instructions().any(is_copy) {
        return;
    }
    let zeros =
        Variable { name: "zeros".into(), storage: Storage::Zeros, size: 16, element_size: 1, alignment: 16, line: 0 };
    let zeros = program.variables.push(zeros);
    let room = Resources::most_vector_registers(target, program.most_threads()).saturating_sub(SPARE_REGISTERS);
    let kernel = &mut program.functions[Program::KERNEL];
    let flow = Flow::of(kernel);
    let mut pressure = pressure(kernel, &flow);
    let mut batches = Batch::find(kernel, &flow);
    // Registers do most good in the innermost loops.
    batches.sort_by_key(|batch| std::cmp::Reverse(flow.enclosing(batch.last().block).count()));

    let mut edits = BTreeMap::<Point, Vec<Edit>>::new();
    for (number, batch) in batches.iter().enumerate() {
        let late = Deadlines::latest(kernel, &flow, batch);
        let fits = late.spanned.iter().all(|&block| pressure[block] + batch.registers() <= room);
        let Deadlines { points, spanned } = if fits { late } else { Deadlines::soon(kernel, batch) };
        spanned.into_iter().for_each(|block| pressure[block] += batch.registers());
        points.into_iter().for_each(|point| edits.entry(point).or_default().insert(0, Edit::Store(number)));
        edits.entry(batch.last()).or_default().push(Edit::Load(number));
    }
    for (Point { block, index }, edits) in edits.into_iter().rev() {
        let (mut block, rest) = (Id::new(block), kernel.split_block(Id::new(block), index));
        for edit in edits {
            block = match edit {
                Edit::Store(number) => batches[number].store(kernel, block),
                Edit::Load(number) => batches[number].load(kernel, block, zeros),
            };
        }
        kernel.blocks[block].terminator = crate::Terminator::Jump(rest);
    }
    batch::remove_copies(kernel, &batches);
}

/// For each block, the most 32-bit registers that are live at once.
fn pressure(kernel: &Function, flow: &Flow) -> Vec<u32> {
    let liveness = Liveness::of(kernel, flow);
    let width = |register: usize| {
        Some(kernel.registers[Id::new(register)].ty.bits()).filter(|&bits| bits > 1).map_or(0, |bits| bits.div_ceil(32))
    };
    let of_block = |block: usize| {
        let mut live = fixedbitset::FixedBitSet::with_capacity(kernel.registers.len());
        live.extend(flow.successors(block).iter().flat_map(|&next| liveness.at_start(next)));
        let mut count: u32 = live.ones().map(width).sum();
        let mut most = count;
        for instruction in kernel.blocks[Id::new(block)].instructions.iter().rev() {
            instruction.for_each_written(|at| {
                count -= u32::from(live.contains(at.index())) * width(at.index());
                live.remove(at.index());
            });
            instruction.for_each_read(|at| count += u32::from(!live.put(at.index())) * width(at.index()));
            most = most.max(count);
        }
        most
    };
    (0..flow.len()).map(of_block).collect()
}
