//! Runs the code generator, a second time if a matrix kernel spills much.
//!
//! Such a kernel needs nearly all registers. Either of LLVM's ways to count them now and then lets its scheduler
//! overshoot, and the other mostly does not then.

use inkwell::targets::FileType;
use ptx_abi::CompileError;
use ptx_ir::Result;

use crate::code_object;
use crate::emit::Emitter;
use crate::llvm::{Backend, Counting, Generated};

/// Fewer spilled registers are not worth the time.
const MANY_SPILLS: u32 = 8;
/// With more, the kernel is too large for the registers under any schedule.
const HOPELESS_SPILLS: u32 = 512;

/// More make thousands of instructions that are ready together. The exact count is taken afresh for each, which doubles
/// the time, and such a kernel spills either way.
const MANY_SCALAR_PRODUCTS: usize = 128;

pub fn generate(e: &Emitter, backend: &Backend, form: FileType) -> Result<Generated> {
    if e.stack.is_dynamic() {
        Backend::measure_frames(&e.module);
    }
    if crate::quick::is_chosen(e) {
        // This error ends the worker, whose schedulers are still off, and has the next one make the tuned code.
        return backend.generate(&e.module, form, Counting::Skipped).map_err(CompileError::internal);
    }
    if !e.program.has_fragments() {
        return backend.generate(&e.module, form, Counting::Exact);
    }
    let products = e.program.instructions().filter(|at| at.core_product().is_some());
    if e.gpu.matrix_cores.is_none() && products.count() > MANY_SCALAR_PRODUCTS {
        return backend.generate(&e.module, form, Counting::Generic);
    }
    // The code generator changes the module that it is given.
    let attempt = |counting| {
        let object = backend.generate(&e.module.clone(), FileType::Object, counting)?;
        Result::Ok((code_object::spilled_registers(&object.bytes)?, counting, object))
    };
    let mut best = attempt(Counting::Exact)?;
    if (MANY_SPILLS + 1..HOPELESS_SPILLS).contains(&best.0) {
        best = std::cmp::min_by_key(best, attempt(Counting::Generic)?, |&(spills, ..)| spills);
    }
    let (_, counting, object) = best;
    if form == FileType::Object { Ok(object) } else { backend.generate(&e.module, form, counting) }
}
