//! Allocation on the stack, and the checks that turn an overflow into a fault. The GPU makes none of its own.

use ptx_abi::Slot;
use ptx_abi::services::Fault;
use ptx_ir::{FunctionId, Operand, Program};
use ptx_parser::ScalarType;

use crate::emit::{Carried, Emitter, I8, I32, I64, Space, Type, Value, literal};

/// At the start of a function, once it has its frames.
pub fn check_frames(e: &Emitter, id: FunctionId) {
    if e.stack.is_in_memory() {
        check_second_stack(e);
    }
    if e.stack.is_dynamic() && id != Program::KERNEL && e.program.recurses(id) {
        // The stack pointer itself is not set in a kernel that this has been inlined into.
        let in_frame = e.hide(e.address_of(e.in_prologue(|| e.allocate(I8, 1, 1))));
        check_scratch(e, e.zext(in_frame, I64));
    }
}

pub fn allocate(e: &Emitter, ty: ScalarType, operands: &[Operand]) {
    let (d, size, alignment) = (&operands[0], &operands[1], operands.get(2).map_or(8, literal) as u32);
    let size = e.read(size, ty);
    let size = e.trunc(e.apply("llvm.umin", &[size, e.constant(ty, i32::MAX)]), I32);
    let start = if e.stack.is_in_memory() {
        let start = e.push(size, alignment);
        check_second_stack(e);
        start
    } else {
        // For a size that it does not know, LLVM 22 returns the stack pointer without scaling it to a lane's address.
        // So it must never know the size.
        let start = e.udiv(e.address_of(e.allocate(I8, e.hide(size), alignment)), e.gpu.stack_scale());
        if e.stack.is_dynamic() {
            check_scratch(e, e.add(e.zext(start, I64), e.zext(size, I64)));
        }
        start
    };
    e.write(d, e.zext(start, ty))
}

pub fn top<'c>(e: &Emitter<'c>) -> Value<'c> {
    match e.stack.is_in_memory() {
        true => e.carried(Carried::StackTop),
        false => e.address_of(e.intrinsic("llvm.stacksave", Type::pointer(Space::Private), &[])),
    }
}

pub fn restore<'c>(e: &Emitter<'c>, top: Value<'c>) {
    match e.stack.is_in_memory() {
        true => e.set(e.carried_cell(Carried::StackTop), e.trunc(top, I32)),
        false => e.perform("llvm.stackrestore", &[e.pointer(top, Space::Private)]),
    }
}

fn check_second_stack(e: &Emitter) {
    overflow_if(e, e.uge(e.carried(Carried::StackTop), e.stack.memory_bytes + 1));
}

fn check_scratch<'c>(e: &Emitter<'c>, address: Value<'c>) {
    overflow_if(e, e.ult(e.slot(Slot::StackEnd), address));
}

fn overflow_if<'c>(e: &Emitter<'c>, condition: Value<'c>) {
    e.when(condition, || e.platform.trap(e, Fault::StackOverflow));
}
