//! `trap`, and the functions that CUDA's driver provides to kernels.

use ptx_abi::SharedForm;
use ptx_abi::services::{FAULT_ANSWER_OFFSET, Fault, Service};
use ptx_ir::{Operand, SystemCall};
use ptx_parser::{Axis, SpecialRegister};

use super::{control, special};
use crate::emit::{Among, Carried, Effect, Emitter, I32, I64, Ordering, Space, Value};

/// Records the fault and ends the wave.
pub fn trap(e: &Emitter, fault: Fault) {
    let word = e.pointer(e.service(Service::Fault), Space::Global);
    e.store_atomic(word, e.constant(I32, fault as u32), Ordering::Release, Among::System);
    end_wave(e);
}

/// Ends the wave if any has trapped.
pub fn end_if_faulted(e: &Emitter) {
    let word = e.pointer(e.service(Service::Fault), Space::Global);
    e.when(e.ne(e.load_atomic(word, I32, Ordering::Monotonic, Among::System), 0), || end_wave(e));
}

/// The kernel must not finish before the host has stopped its queue. The loop is assembly, so that it changes nothing
/// in the control flow that LLVM sees.
pub fn end_wave(e: &Emitter) {
    let load = e.gpu.load_uncached(&format!("$0, $1, {FAULT_ANSWER_OFFSET}"));
    let text = format!("1: s_sleep 127\n{load}\ns_cmp_eq_u32 $0, 0\ns_cbranch_scc1 1b\ns_endpgm");
    e.assembly(&text, "=&s,s,~{memory}", Effect::Ordered, [I32], &[e.service(Service::Fault)]);
}

pub fn call(e: &Emitter, call: SystemCall, results: &[Operand], arguments: &[Operand]) {
    let memory = |service| e.pointer(e.service(service), Space::Global);
    let text = |address| e.pointer(address, Space::Flat);
    let output = || [memory(Service::Output), e.service(Service::OutputBytes), memory(Service::OutputCursor)];
    let heap = || [memory(Service::Heap), e.service(Service::HeapBytes)];
    let returned = match call {
        SystemCall::Printf => {
            let [format, values] = read(e, call, arguments);
            let overflow = match e.shared.form {
                SharedForm::Split => [e.constant(I32, e.shared.lds_bytes), e.carried(Carried::BlockMemory)],
                _ => [e.zero(I32), e.zero(I64)],
            };
            e.call_library(
                "carmine_printf",
                &[I32],
                &[&output()[..], &[text(format), text(values)], &overflow].concat(),
            )
        }
        // The last argument is the size of a character, which PTX requires to be 1.
        SystemCall::AssertFail => {
            let [condition, file, line, function, _] = read(e, call, arguments);
            let mut values = [&output()[..], &[text(condition), text(file), line, text(function)]].concat();
            for register in [SpecialRegister::BlockIndex, SpecialRegister::ThreadIndex] {
                for axis in Axis::ALL {
                    values.push(special::read(e, register(axis)));
                }
            }
            e.call_library("carmine_assert", &[], &values)
        }
        SystemCall::Malloc => {
            let [size] = read(e, call, arguments);
            e.call_library("carmine_malloc", &[I64], &[heap(), [size, e.zero(I64)]].concat())
        }
        SystemCall::AlignedMalloc => {
            let [size, alignment] = read(e, call, arguments);
            e.call_library("carmine_malloc", &[I64], &[heap(), [size, alignment]].concat())
        }
        SystemCall::SetConditional => {
            let [handle, value] = read(e, call, arguments);
            // The handle is the address of a word in host memory.
            e.store_atomic(e.pointer(handle, Space::Global), value, Ordering::Release, Among::System);
            Vec::new()
        }
        SystemCall::Free => {
            let [block] = read(e, call, arguments);
            // What this thread wrote must not reach the block after its next owner has.
            e.fence(Ordering::Release, Among::Device);
            e.call_library("carmine_free", &[], &[&heap()[..], &[block]].concat())
        }
    };
    results.iter().for_each(|result| control::write(e, result, &returned));
}

fn read<'c, const N: usize>(e: &Emitter<'c>, call: SystemCall, arguments: &[Operand]) -> [Value<'c>; N] {
    let (_, types) = call.prototype();
    std::array::from_fn(|index| control::read(e, &arguments[index], &[types[index].into()])[0])
}
