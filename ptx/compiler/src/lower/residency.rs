//! The start and end of a kernel whose blocks draw a ticket or claim a slot: see `device/residency.cpp`.

use ptx_abi::Residency;
use ptx_abi::launch::MAX_GRID;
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

/// Sets the kernel's carried values. Returns what the block must give back, if anything.
pub fn start<'c>(e: &Emitter<'c>) -> Option<Claims<'c>> {
    if e.carried.is_empty() {
        return None;
    }
    let block = match may_wait(e) && e.gpu.has_dies {
        true => draw_ticket(e),
        false => Axis::ALL.map(|axis| special::dispatched_block_index(e, axis)),
    };
    for &carried in &e.carried {
        if let Carried::Block(axis) = carried {
            e.set(e.carried_cell(carried), block[axis as usize]);
        }
    }
    e.carried.iter().any(|value| value.needs_slot()).then(|| claim(e, block))
}

fn may_wait(e: &Emitter) -> bool {
    e.uses.borrow().waits
}

/// The place in the dispatch that goes to the next block to start.
fn draw_ticket<'c>(e: &Emitter<'c>) -> [Value<'c>; 3] {
    e.when(e.eq(special::linear_thread_index(e), 0), || {
        e.call_library("carmine_draw_ticket", &[], &[tables(e)[0], message(e)]);
    });
    barrier::wait_for_shared(e);
    // The mask tells LLVM the range.
    let block = [0, 1, 2].map(|axis| e.and(message_word(e, 4 * axis), MAX_GRID[axis as usize]));
    barrier::wait_for_shared(e);
    block
}

/// Where the block's first thread tells the others. The program's own shared memory starts at the same address, so a
/// second barrier must follow their reads.
fn message<'c>(e: &Emitter<'c>) -> Value<'c> {
    e.pointer(e.zero(I32), Space::Shared)
}

fn message_word<'c>(e: &Emitter<'c>, at: u32) -> Value<'c> {
    e.apply("llvm.amdgcn.readfirstlane", &[e.load(e.offset(message(e), at), I32)])
}

/// Waits until the block has its claims, and sets the values that follow from them.
fn claim<'c>(e: &Emitter<'c>, block: [Value<'c>; 3]) -> Claims<'c> {
    let (thread, [x, y, z]) = (special::linear_thread_index(e), Axis::ALL.map(|axis| special::block_size(e, axis)));
    let threads = e.mul(e.mul(x, y), z);
    let [residency, multiprocessors, warp_table] = tables(e);
    e.when(e.eq(thread, 0), || {
        let fault = e.pointer(e.service(Service::Fault), Space::Global);
        let ([x, y, z], in_order) = (block, e.constant(I32, may_wait(e)));
        let arguments = [residency, multiprocessors, warp_table, fault, threads, x, y, z, in_order, message(e)];
        e.call_library("carmine_block_start", &[], &arguments);
    });
    barrier::wait_for_block(e);
    let word = |at| message_word(e, at);
    let claims = Claims { slot: word(0), place: word(4), warps: e.to_bits(e.pack(&[word(8), word(12)])) };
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
            // The prologue has set the first, to place the variables.
            Carried::StackTop | Carried::Block(_) => continue,
        };
        e.set(e.carried_cell(carried), value);
    }
    claims
}

/// The block's last thread to come here gives the claims back.
pub fn end<'c>(e: &Emitter<'c>, Claims { slot, place, warps }: Claims<'c>) {
    e.fence(Ordering::Release, Among::Device);
    let in_order = e.constant(I32, may_wait(e));
    e.call_library("carmine_thread_end", &[], &[&tables(e)[..], &[slot, place, warps, in_order]].concat());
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
