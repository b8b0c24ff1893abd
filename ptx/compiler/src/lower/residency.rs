//! The start and end of a kernel whose blocks claim a slot: see `device/residency.cpp`.

use ptx_abi::Residency;
use ptx_abi::services::Service;
use ptx_parser::Axis;

use super::lanes::WARP_SIZE;
use super::{barrier, special, system};
use crate::emit::{Among, Carried, Emitter, I32, I64, Ordering, Space, Value};

/// What the block holds, as `Claims` in the device library.
#[derive(Clone, Copy)]
pub struct Claims<'c> {
    slot: Value<'c>,
    place: Value<'c>,
    warps: Value<'c>,
}

/// Waits until the block has its claims, and sets the values that follow from them.
pub fn start<'c>(e: &Emitter<'c>) -> Claims<'c> {
    let (thread, [x, y, z]) = (special::linear_thread_index(e), Axis::ALL.map(|axis| special::block_size(e, axis)));
    let threads = e.mul(e.mul(x, y), z);
    let [residency, multiprocessors, warp_table] = tables(e);
    let message = e.pointer(e.zero(I32), Space::Shared);
    e.when(e.eq(thread, 0), || {
        let fault = e.pointer(e.service(Service::Fault), Space::Global);
        let [x, y, z] = Axis::ALL.map(|axis| special::dispatched_block_index(e, axis));
        let arguments = [residency, multiprocessors, warp_table, fault, threads, x, y, z, message];
        e.call_library("carmine_block_start", &[], &arguments);
    });
    barrier::wait_for_block(e);
    let word = |at: u32| e.apply("llvm.amdgcn.readfirstlane", &[e.load(e.offset(message, at), I32)]);
    let claims = Claims { slot: word(0), place: word(4), warps: e.to_bits(e.pack(&[word(8), word(12)])) };
    // The program's own shared memory starts at the same address.
    barrier::wait_for_block(e);
    e.when(e.eq(claims.slot, u32::MAX), || system::end_wave(e));
    // This wave's caches may hold what an earlier owner of the slot wrote.
    e.fence(Ordering::Acquire, Among::Device);

    let bytes_for = |threads| e.add(e.mul(e.zext(threads, I64), e.stack.memory_bytes), e.block_memory_bytes());
    let memory = || e.call_library("carmine_slot_memory", &[I64], &[residency, claims.slot, bytes_for(threads)])[0];
    for &carried in &e.carried {
        let value = match carried {
            Carried::BlockMemory => memory(),
            Carried::ThreadMemory => e.add(memory(), bytes_for(thread)),
            Carried::Multiprocessor => e.urem(claims.place, multiprocessors),
            Carried::Warp => e.call_library("carmine_warp_slot", &[I32], &[claims.warps, e.udiv(thread, WARP_SIZE)])[0],
            // The prologue has set it, to place the variables.
            Carried::StackTop => continue,
        };
        e.set(e.carried_cell(carried), value);
    }
    claims
}

/// The block's last thread to come here gives the claims back.
pub fn end<'c>(e: &Emitter<'c>, Claims { slot, place, warps }: Claims<'c>) {
    e.fence(Ordering::Release, Among::Device);
    e.call_library("carmine_thread_end", &[], &[tables(e), [slot, place, warps]].concat());
}

/// The [`Residency`], the number of multiprocessors, and the table of their warps. What the kernel does not claim is 0.
fn tables<'c>(e: &Emitter<'c>) -> [Value<'c>; 3] {
    let service = |service, needed_for| if e.carried.contains(&needed_for) { e.service(service) } else { e.zero(I64) };
    [
        e.offset(e.arguments(), e.argument_bytes() - Residency::BYTES),
        e.trunc(service(Service::Multiprocessors, Carried::Multiprocessor), I32),
        e.pointer(service(Service::Warps, Carried::Warp), Space::Global),
    ]
}
