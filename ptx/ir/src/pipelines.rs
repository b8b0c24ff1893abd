//! The passes for a kernel that multiplies matrices or copies asynchronously, in order. docs/matrix.md describes them.

use ptx_abi::{Resources, Target};

use crate::ssa::{Divergences, Ssa, ThreadValues};
use crate::{Function, Program, copies, fences, matrix, selects};

pub fn applies(kernel: &Function) -> bool {
    kernel.instructions().any(|instruction| instruction.is_matrix_product() || copies::is_copy(instruction))
}

pub fn run(program: &mut Program, target: Target) {
    let is_scheduled = program.is_scheduled();
    let mut kernel = std::mem::take(&mut program.functions[Program::KERNEL]);
    if !is_scheduled {
        selects::replace_branches(&mut kernel);
        kernel = matrix::drop_needless_clamps(kernel);
    }
    let mut ssa = Ssa::new(kernel);
    // Before the analyses, which know only the values that are there when they run.
    let strips = matrix::strips(&mut ssa);
    let tables = ThreadValues::new(&ssa, program.tuning.required_threads);
    let divergences = Divergences::new(&ssa, &program.variables, &tables, is_scheduled);
    let has_barriers_in_step = fences::are_in_step(&ssa, &divergences);
    // Before layouts, which may have to give a fetch its operands back in PTX's.
    copies::split(&mut ssa, &program.variables, &tables, &divergences);
    matrix::assign_layouts(&mut ssa, strips, &program.variables, &tables, &divergences, target);
    let mut kernel = ssa.finish();
    if has_barriers_in_step {
        fences::narrow(&mut kernel);
    }
    let registers = Resources::most_vector_registers(target, program.most_threads());
    copies::batch_loads(&mut kernel, registers);
    // After layouts, because it takes the registers that they leave free, and after narrowing, to pass barriers.
    copies::overlap(&mut kernel, registers);
    if has_barriers_in_step {
        fences::prune(&mut kernel);
    }
    kernel.sweep();
    copies::anchor_sums(&mut kernel);
    program.functions[Program::KERNEL] = kernel;
}
