//! Compiles PTX kernels to AMDGPU code objects through LLVM, or back to PTX as a check.
//!
//! LLVM ends the process when it fails, so this crate only ever runs in the worker, `carmine-compiler`.

mod aside;
mod code_object;
mod emit;
mod generate;
mod gpu;
mod llvm;
mod lower;
mod optimize;
mod quick;
mod shared;
mod stack;
mod subnormals;
mod thrift;
mod waits;

pub use aside::use_second_core;
use inkwell::context::Context;
use inkwell::targets::FileType;
pub use llvm::on_fatal_error;
use ptx_abi::{CompileError, Emit, Options, Output, Request};

use crate::emit::{Emitter, Platform};
use crate::generate::generate;
use crate::llvm::{Backend, Machine};

/// The whole pipeline.
///
/// An outline goes to `outlined`, since the next request is mostly for its code. If so, that returns the request's
/// options, and the work goes on from where it is. Otherwise there is no further output.
pub fn compile(
    request: &Request,
    outlined: impl FnOnce(Output) -> Option<Options>,
) -> Result<Option<Output>, CompileError> {
    let program = ptx_ir::translate(request)?;
    if request.emit == Emit::Ir {
        return Ok(Some(Output::Text(program.to_string())));
    }

    let (machine, platform): (_, &dyn Platform) = match request.emit {
        Emit::Nvidia => (Machine::Nvidia, &lower::Nvidia::accepting(request, &program)?),
        _ => (Machine::Amd(request.target), &lower::Amd),
    };
    let backend = Backend::get(machine, !request.options.unoptimized)?;
    let context = Context::create();
    let mut emitter = Emitter::new(backend.new_module(&context), &context, &program, request, platform)?;
    lower::program(&emitter)?;
    let outline = code_object::outline(emitter.finish()?, &emitter);
    if request.emit == Emit::Outline {
        let Some(options) = outlined(Output::Kernel(Box::new(outline.clone()))) else { return Ok(None) };
        emitter.options = options;
    }
    let module = &emitter.module;
    // Before optimisation, which would turn a mistake of ours into a crash or into wrong code.
    llvm::verify(module)?;
    if request.emit == Emit::Verify {
        return Ok(Some(Output::Verified { scheduled: program.is_scheduled() }));
    }

    let is_worthwhile = request.emit == Emit::Nvidia || lower::is_worth_optimizing(&program);
    optimize::module(&emitter, &backend, is_worthwhile && !request.options.unoptimized)?;
    Ok(Some(match request.emit {
        Emit::Llvm => Output::Text(module.to_string()),
        Emit::Assembly | Emit::Nvidia => {
            Output::Text(String::from_utf8_lossy(&generate(&emitter, &backend, FileType::Assembly)?.bytes).into())
        }
        _ => {
            let object = generate(&emitter, &backend, FileType::Object)?;
            let code = llvm::link(&object.bytes).map_err(CompileError::internal)?;
            Output::Kernel(Box::new(code_object::describe(code, outline, object.frame_bytes, &emitter)?))
        }
    }))
}
