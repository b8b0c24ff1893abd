//! The ioctls that make and change queues, with the checks of `kfd_queue.c` and `kfd_process_queue_manager.c`.

use std::io;

use super::{abi, array, refuse};
use crate::driver::Driver;
use crate::gpu::Gpu;
use crate::memory::PAGE;
use crate::queue::{Kind, Ring};
use crate::topology::{COPY_ENGINES, Topology};
use crate::{errno, report};

const SMALLEST_RING: u32 = 1024;
const END_OF_PIPE_BYTES: u64 = 4096;
const HIGHEST_PRIORITY: u32 = 15;
/// The driver passes over the rest of a mask.
const MOST_MASK_BITS: u32 = 1024;

/// # Safety
/// A request that names its copy engine must be followed by the engine's number.
pub unsafe fn create(driver: &'static Driver, request: *mut abi::CreateQueue) -> io::Result<()> {
    // SAFETY: as the caller promises.
    let (request, engine) = unsafe { (&mut *request, request.add(1).cast::<u32>()) };
    let ring_bytes = checked_settings(request.percentage, request.priority, request.ring_bytes)?;
    let kind = match request.kind {
        2 => Kind::Compute,
        1 => Kind::Copy,
        // SAFETY: this is the kind that names its engine.
        4 if unsafe { *engine } < COPY_ENGINES => Kind::Copy,
        0 => {
            report("queues of PM4 packets are not emulated");
            return Err(errno(libc::EOPNOTSUPP));
        }
        _ => return Err(refuse(libc::EINVAL, "a queue on an engine that the GPU lacks")),
    };
    let gpu = driver.acquired_gpu(request.gpu_id)?;
    whole_mapping(gpu, "write pointer", request.write_pointer, PAGE)?;
    whole_mapping(gpu, "read pointer", request.read_pointer, PAGE)?;
    whole_mapping(gpu, "ring", request.ring, ring_bytes)?;
    if kind == Kind::Compute {
        check_end_of_pipe(gpu, request)?;
        check_save_area(driver, gpu, request)?;
    }
    let ring = Ring {
        start: request.ring,
        bytes: ring_bytes,
        read_pointer: request.read_pointer,
        write_pointer: request.write_pointer,
        end_of_pipe: request.end_of_pipe,
        context_save_area: request.context_save_area,
    };
    let created = driver.queues.create(driver, gpu, kind, ring)?;
    (request.queue_id, request.doorbell_offset) = (created.id, created.doorbell_offset);
    driver.queues.set_suspended(created.id, request.percentage as u8 == 0)
}

pub fn update(driver: &Driver, request: &abi::UpdateQueue) -> io::Result<()> {
    let ring_bytes = checked_settings(request.percentage, request.priority, request.ring_bytes)?;
    let gpu = driver.queues.gpu_of(request.queue_id).ok_or_else(|| errno(libc::EFAULT))?;
    // A queue without a ring is off the GPU.
    if request.ring != 0 {
        whole_mapping(gpu, "ring", request.ring, ring_bytes).map_err(|_| errno(libc::EFAULT))?;
    }
    driver.queues.set_suspended(request.queue_id, request.ring == 0 || request.percentage as u8 == 0)
}

/// # Safety
/// The request must describe its array.
pub unsafe fn set_mask(driver: &Driver, request: &abi::UnitMask) -> io::Result<()> {
    if request.bits == 0 || !request.bits.is_multiple_of(32) {
        return Err(refuse(libc::EINVAL, "a mask of compute units that is not whole words"));
    }
    let gpu = driver.queues.gpu_of(request.queue_id).ok_or_else(|| errno(libc::EFAULT))?;
    // SAFETY: as the caller promises.
    let words = unsafe { array(request.words, request.bits.min(MOST_MASK_BITS) / 32) };
    if gpu.model.arch.major() >= 10 && words.iter().any(|word| (word ^ word >> 1) & 0x5555_5555 != 0) {
        return Err(refuse(libc::EINVAL, "a mask that splits a work-group processor"));
    }
    driver.queues.set_unit_mask(request.queue_id, words)
}

pub fn set_wave_sync(driver: &Driver, request: &mut abi::WaveSync) -> io::Result<()> {
    if driver.queues.gpu_of(request.queue_id).is_some_and(|gpu| gpu.model.global_barriers() == 0) {
        return Err(errno(libc::ENODEV));
    }
    request.first = 0;
    driver.queues.set_wave_sync(request.queue_id, request.count != 0)
}

/// Returns the ring's size. The second byte of the percentage names one of the GPU's dies.
fn checked_settings(percentage: u32, priority: u32, ring_bytes: u32) -> io::Result<u64> {
    if percentage as u8 > 100 || priority > HIGHEST_PRIORITY {
        return Err(refuse(libc::EINVAL, "a queue's share or priority that is out of range"));
    }
    if ring_bytes != 0 && !ring_bytes.is_power_of_two() {
        return Err(refuse(libc::EINVAL, "a ring whose size is not a power of two"));
    }
    Ok(ring_bytes.max(SMALLEST_RING).into())
}

/// Whether the address lies in the first page of a buffer of this size. Less than a page stands for any size.
fn is_whole_mapping(gpu: &Gpu, address: u64, bytes: u64) -> bool {
    gpu.space.buffer_at(address).is_some_and(|found| {
        found.start == address / PAGE * PAGE && (bytes < PAGE || found.end - found.start == bytes / PAGE * PAGE)
    })
}

fn whole_mapping(gpu: &Gpu, part: &str, address: u64, bytes: u64) -> io::Result<()> {
    if is_whole_mapping(gpu, address, bytes) {
        return Ok(());
    }
    Err(refuse(libc::EINVAL, format_args!("a queue whose {part} is not a mapped buffer of {bytes:#x} bytes")))
}

fn check_end_of_pipe(gpu: &Gpu, request: &abi::CreateQueue) -> io::Result<()> {
    match (request.end_of_pipe, request.end_of_pipe_bytes) {
        (0, _) => Ok(()),
        (address, END_OF_PIPE_BYTES) => whole_mapping(gpu, "end-of-pipe buffer", address, END_OF_PIPE_BYTES),
        _ => Err(refuse(libc::EINVAL, "an end-of-pipe buffer that is not one page")),
    }
}

fn check_save_area(driver: &Driver, gpu: &Gpu, request: &abi::CreateQueue) -> io::Result<()> {
    let area = Topology::of(driver.settings).save_area(gpu.model);
    for (part, given, needed) in [
        ("control stack", request.control_stack_bytes, area.control_stack),
        ("context-save area", request.context_save_bytes, area.bytes),
    ] {
        if u64::from(given) != needed {
            let name = &gpu.model.processor;
            return Err(refuse(
                libc::EINVAL,
                format_args!("a {part} of {given:#x} bytes, where {name} has {needed:#x}"),
            ));
        }
    }
    let start = request.context_save_area;
    if driver.shared_memory.is_always_mapped(gpu.model.index, start..start.saturating_add(area.total())) {
        return Ok(());
    }
    whole_mapping(gpu, "context-save area", start, area.total())
}
