//! Runs the code generator, a second time if a matrix kernel spills much.
//!
//! Such a kernel needs nearly all registers. Either of LLVM's ways to count them now and then lets its scheduler
//! overshoot, and the other mostly does not then. If a program waits for a long kernel, both run at once.

use inkwell::targets::FileType;
use ptx_abi::CompileError;
use ptx_ir::Result;

use crate::aside::Aside;
use crate::emit::Emitter;
use crate::llvm::{Backend, Counting, Generated};
use crate::{code_object, quick, thrift};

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
    let omissions = &thrift::omissions(e);
    // The code generator changes the module that it is given. A copy may order the uses of a value differently, so all
    // ways of generating a matrix kernel start from one.
    let from_copy = |form, counting| backend.generate(&e.module.clone(), form, counting, omissions);
    if quick::is_chosen(e) {
        // This error ends the worker, whose schedulers are still off, and has the next one make the tuned code.
        return from_copy(form, Counting::Skipped).map_err(CompileError::internal);
    }
    if !e.program.has_fragments() {
        return backend.generate(&e.module, form, Counting::Exact, omissions);
    }
    let products = e.program.instructions().filter(|at| at.core_product().is_some());
    if e.gpu.matrix_cores.is_none() && products.count() > MANY_SCALAR_PRODUCTS {
        return from_copy(form, Counting::Generic);
    }
    let object = |counting| from_copy(FileType::Object, counting);
    let aside = quick::is_long(e).then(|| Aside::start(|| object(Counting::Generic).ok())).flatten();
    let judge =
        |counting, object: Generated| Result::Ok((code_object::spilled_registers(&object.bytes)?, counting, object));
    let mut best = judge(Counting::Exact, object(Counting::Exact)?)?;
    if (MANY_SPILLS + 1..HOPELESS_SPILLS).contains(&best.0) {
        let second = aside.and_then(Aside::finish).map_or_else(|| object(Counting::Generic), Ok)?;
        best = std::cmp::min_by_key(best, judge(Counting::Generic, second)?, |&(spills, ..)| spills);
    }
    let (_, counting, object) = best;
    if form == FileType::Object { Ok(object) } else { backend.generate(&e.module, form, counting, omissions) }
}
