//! Declares the kernel and the device functions, and fills them block by block.

use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::basic_block::BasicBlock;
use inkwell::module::Linkage;
use inkwell::types::{AnyType, FunctionType};
use inkwell::values::FunctionValue;
use ptx_ir::{FunctionId, Program, Terminator};

use super::{control, residency, stack};
use crate::emit::{Carried, Emitter, Result, Space, Type, Value, built};
use crate::llvm;
use crate::stack::FIRST_ADDRESS;

const KERNEL_CONVENTION: u32 = 91;

pub fn program(e: &Emitter) -> Result<()> {
    for id in e.program.functions.ids() {
        let function = declare(e, id);
        e.define(id, function, || body(e, id))?;
    }
    Ok(())
}

/// The LLVM function for one of the program's, declared on first use.
pub fn declare<'c>(e: &Emitter<'c>, id: FunctionId) -> FunctionValue<'c> {
    let source = &e.program.functions[id];
    // The suffix parts the private names of different units, and keeps LLVM from knowing a `memcpy` by its name.
    let name = if id == Program::KERNEL { source.name.clone() } else { format!("{}.{id:?}", source.name) };
    if let Some(function) = e.module.get_function(&name) {
        return function;
    }
    let carried = e.carried.iter().filter(|_| id != Program::KERNEL).map(|value| value.ty());
    let hidden = [Type::pointer(Space::Constant)].into_iter().chain(carried);
    let parameters = hidden.chain(control::types(e, source, &source.parameters));
    let function =
        e.module.add_function(&name, e.function_type(&control::types(e, source, &source.results), parameters), None);
    describe_function(e, function);
    e.platform.describe(e, function, id == Program::KERNEL);
    function
}

/// Defines a function that no PTX names. `body` turns its parameters into its results, without branches or cells.
pub fn subroutine<'c>(
    e: &Emitter<'c>,
    name: &str,
    ty: FunctionType<'c>,
    inline: bool,
    body: impl FnOnce(Vec<Value<'c>>) -> Vec<Value<'c>>,
) -> FunctionValue<'c> {
    let function = e.module.add_function(name, ty, Some(Linkage::Internal));
    describe_function(e, function);
    function.add_attribute(AttributeLoc::Function, e.attribute(if inline { "alwaysinline" } else { "noinline" }, 0));
    let caller = e.builder.get_insert_block().expect("a function is being emitted");
    e.enter(e.context.append_basic_block(function, ""));
    let results: Vec<_> = body(function.get_param_iter().map(Value).collect()).iter().map(|value| value.0).collect();
    built(match results.as_slice() {
        [only] => e.builder.build_return(Some(only)),
        several => e.builder.build_aggregate_return(several),
    });
    e.enter(caller);
    function
}

fn describe_function(e: &Emitter, function: FunctionValue) {
    for attribute in ["convergent", "nounwind", "null_pointer_is_valid"] {
        function.add_attribute(AttributeLoc::Function, e.attribute(attribute, 0));
    }
    set_attribute(e, function, "uniform-work-group-size", "true");
    set_attribute(e, function, "amdgpu-flat-work-group-size", &format!("1,{}", e.program.most_threads()));
    if e.flushes_subnormals {
        set_attribute(e, function, "denormal-fp-math-f32", "preserve-sign,preserve-sign");
    }
}

pub fn describe_kernel(e: &Emitter, kernel: FunctionValue) {
    kernel.set_call_conventions(KERNEL_CONVENTION);
    let buffer = e.context.i8_type().array_type(e.argument_bytes());
    let by_reference = Attribute::get_named_enum_kind_id("byref");
    kernel.add_attribute(
        AttributeLoc::Param(0),
        e.context.create_type_attribute(by_reference, buffer.as_any_type_enum()),
    );
    kernel.add_attribute(AttributeLoc::Param(0), e.attribute("align", 16));
    set_attribute(e, kernel, "amdgpu-lds-size", &e.shared.lds_bytes.to_string());
}

fn set_attribute(e: &Emitter, function: FunctionValue, key: &str, value: &str) {
    function.add_attribute(AttributeLoc::Function, e.context.create_string_attribute(key, value));
}

fn body(e: &Emitter, id: FunctionId) -> Result<()> {
    let frame = e.frame();
    let source = frame.source;
    let mut parameters = frame.function.get_param_iter().skip(1).map(Value);
    // In the prologue, where variables take their places on the second stack.
    e.in_prologue(|| {
        e.carried.iter().zip(&mut parameters).for_each(|(&carried, value)| e.set(e.carried_cell(carried), value));
        if id == Program::KERNEL && e.stack.is_in_memory() {
            e.set(e.carried_cell(Carried::StackTop), FIRST_ADDRESS);
        }
    });
    let release = (id == Program::KERNEL).then(|| residency::start(e)).flatten().map(|claims| (claims, e.block()));
    stack::check_frames(e, id);
    control::receive(e, source, &source.parameters, &source.parameters, &parameters.collect::<Vec<_>>());

    let order = source.reverse_postorder();
    let mut blocks: Vec<Option<BasicBlock>> = vec![None; source.blocks.len()];
    order.iter().for_each(|id| blocks[id.index()] = Some(e.block()));
    let target = |id: ptx_ir::BlockId| blocks[id.index()].expect("a successor can be reached");
    let mut emitted = vec![false; source.blocks.len()];
    e.jump(target(ptx_ir::Function::ENTRY));

    for id in order {
        let block = &source.blocks[id];
        emitted[id.index()] = true;
        e.enter(target(id));
        block.instructions.iter().try_for_each(|instruction| super::instruction(e, instruction))?;
        match &block.terminator {
            Terminator::Jump(next) => e.jump(target(*next)),
            Terminator::Branch { condition, then, otherwise } => {
                e.branch(e.register(*condition), target(*then), target(*otherwise));
            }
            Terminator::Switch { value, cases, default } => {
                let value = e.to_bits(e.register(*value)).0.into_int_value();
                let case = |&(number, next)| (value.get_type().const_int(number, false), target(next));
                built(e.builder.build_switch(value, target(*default), &cases.iter().map(case).collect::<Vec<_>>()));
            }
            Terminator::Trap(fault) => {
                e.platform.trap(e, *fault);
                control::return_results(e);
            }
            Terminator::Return | Terminator::Exit => match release {
                Some((_, block)) => e.jump(block),
                None => control::return_results(e),
            },
        }
        let heads = block.terminator.successors().into_iter().filter(|next| emitted[next.index()]);
        if let Some(head) = heads.map(|head| &source.blocks[head]).find(|head| head.no_unroll) {
            llvm::forbid_unrolling(e.last_instruction(), head.no_hoisting);
        }
    }
    if let Some((claims, block)) = release {
        e.enter(block);
        residency::end(e, claims);
        control::return_results(e);
    }
    Ok(())
}
