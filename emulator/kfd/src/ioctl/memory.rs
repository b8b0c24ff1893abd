//! The ioctls that allocate, map and share memory, with the checks of `kfd_chardev.c` and `amdgpu_amdkfd_gpuvm.c`.

use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::Arc;

use super::{abi, array, refuse};
use crate::driver::Driver;
use crate::errno;
use crate::gpu::Gpu;
use crate::memory::{Allocation, Backing, Buffer, Origin, PAGE, flags, is_mapped};
use crate::settings::Feature;

fn invalid() -> io::Error {
    errno(libc::EINVAL)
}

fn pages(start: u64, size: u64) -> io::Result<Range<u64>> {
    let end = size.checked_next_multiple_of(PAGE).and_then(|size| start.checked_add(size));
    end.filter(|_| size > 0 && start.is_multiple_of(PAGE)).map(|end| start..end).ok_or_else(invalid)
}

/// # Safety
/// A user pointer must stay mapped while GPUs use it.
pub unsafe fn allocate(driver: &Driver, request: &mut abi::Allocate) -> io::Result<()> {
    let gpu = driver.acquired_gpu(request.gpu_id)?.model.index;
    let range = pages(request.address, request.size)?;
    let has = |wanted| request.flags & wanted == wanted;
    if has(flags::VRAM | flags::PUBLIC) && !driver.settings.has(Feature::LargeBar) {
        return Err(refuse(libc::EINVAL, "GPU memory for the CPU to reach, without a large BAR"));
    }
    let new_buffer = || driver.heap.allocate(range.end - range.start, Origin { gpu, flags: request.flags });
    let mut backing = if has(flags::VRAM) || has(flags::GTT) || (has(flags::REGISTERS) && request.size == PAGE) {
        Backing::of(new_buffer()?)
    } else if has(flags::USER_POINTER) && request.mmap_offset != 0 {
        let host = Some(pages(request.mmap_offset, request.size)?).filter(is_mapped);
        // SAFETY: as the caller promises.
        unsafe { Backing::user_memory(host.ok_or_else(|| errno(libc::EFAULT))?) }
    } else {
        let page = Some(driver.queues.doorbell_page(gpu));
        Backing::of(page.filter(|page| has(flags::DOORBELLS) && request.size == page.size()).ok_or_else(invalid)?)
    };
    backing.is_across_bus = has(flags::COHERENT) && !has(flags::VRAM);
    let writable = has(flags::WRITABLE);
    request.mmap_offset = backing.buffer().map_or(request.mmap_offset, |buffer| buffer.device_offset());
    request.handle = driver.allocations.add(request.gpu_id, Allocation { range, backing, writable, mapped_on: 0 });
    Ok(())
}

pub fn free(driver: &Driver, handle: u64) -> io::Result<()> {
    if driver.events.is_page(handle) {
        return Err(errno(libc::EPERM));
    }
    if driver.allocations.get(handle)?.mapped_on != 0 {
        return Err(refuse(libc::EBUSY, "to free memory that is still mapped"));
    }
    driver.allocations.remove(handle).map(drop)
}

/// # Safety
/// The request must describe its array.
pub unsafe fn map(driver: &Driver, request: &mut abi::Map) -> io::Result<()> {
    let map = |gpu: &Gpu, allocation: &mut Allocation| {
        let bit = 1 << gpu.model.index;
        if allocation.mapped_on & bit == 0 {
            check_mapping(driver, gpu, allocation.range.clone(), &allocation.backing)?;
            gpu.space.map(allocation.range.start, allocation.backing.clone(), allocation.writable);
            allocation.mapped_on |= bit;
        }
        Ok(())
    };
    // SAFETY: as the caller promises.
    unsafe { on_each_gpu(driver, request, map) }
}

/// What holds for any new entry in a GPU's page table, through whichever device file.
pub fn check_mapping(driver: &Driver, gpu: &Gpu, range: Range<u64>, backing: &Backing) -> io::Result<()> {
    if range.start == 0 || !range.start.is_multiple_of(PAGE) {
        return Err(invalid());
    }
    if gpu.space.has_buffer_in(range.clone()) {
        return Err(refuse(libc::EINVAL, format_args!("to map {range:#x?} over another buffer")));
    }
    let is_peers = |origin: Origin| origin.flags & flags::VRAM != 0 && origin.gpu != gpu.model.index;
    if backing.buffer().is_some_and(|buffer| is_peers(buffer.origin())) && !driver.settings.has(Feature::LargeBar) {
        return Err(refuse(libc::EINVAL, "to map another GPU's memory without a large BAR"));
    }
    Ok(())
}

/// # Safety
/// The request must describe its array.
pub unsafe fn unmap(driver: &Driver, request: &mut abi::Map) -> io::Result<()> {
    let unmap = |gpu: &Gpu, allocation: &mut Allocation| {
        let bit = 1 << gpu.model.index;
        if allocation.mapped_on & bit == 0 {
            return Err(refuse(libc::EINVAL, "to unmap memory that is not mapped"));
        }
        if driver.queues.any_lies_in(gpu, &allocation.range) {
            return Err(refuse(libc::EBUSY, "to unmap a buffer of a live queue"));
        }
        gpu.space.unmap(allocation.range.clone());
        allocation.mapped_on &= !bit;
        Ok(())
    };
    // SAFETY: as the caller promises.
    unsafe { on_each_gpu(driver, request, unmap) }
}

/// Goes on from where an interrupted call stopped.
unsafe fn on_each_gpu(
    driver: &Driver,
    request: &mut abi::Map,
    act: impl Fn(&Gpu, &mut Allocation) -> io::Result<()>,
) -> io::Result<()> {
    // SAFETY: the request describes its array.
    let ids = unsafe { array(request.gpu_ids, request.count) };
    let left = ids.get(request.done as usize..).filter(|_| !ids.is_empty()).ok_or_else(invalid)?;
    let outcome = driver.allocations.change(request.handle, |allocation| {
        left.iter().try_for_each(|&id| act(driver.acquired_gpu(id)?, allocation).map(|()| request.done += 1))
    });
    outcome.ok_or_else(|| errno(libc::ENOMEM))?
}

pub fn available(driver: &Driver, request: &mut abi::AvailableMemory) -> io::Result<()> {
    request.bytes = driver.heap.free_vram(driver.gpu(request.gpu_id)?.model.index);
    Ok(())
}

pub fn export(driver: &Driver, request: &mut abi::ExportDmabuf) -> io::Result<()> {
    request.descriptor = shareable(driver, request.handle)?.export()?.into_raw_fd();
    Ok(())
}

pub fn describe(driver: &Driver, request: &mut abi::DmabufInfo) -> io::Result<()> {
    let buffer = buffer_behind(driver, request.descriptor)?;
    let origin = buffer.origin();
    request.gpu_id = driver.gpus.get(origin.gpu).ok_or_else(invalid)?.model.id();
    // The driver works these out from where the buffer lies, and knows no others.
    let flags = origin.flags & (flags::VRAM | flags::GTT | flags::PUBLIC);
    (request.size, request.flags, request.metadata_size) = (buffer.size(), flags, 0);
    Ok(())
}

pub fn import(driver: &Driver, request: &mut abi::ImportDmabuf) -> io::Result<()> {
    request.handle = adopt(driver, request.gpu_id, buffer_behind(driver, request.descriptor)?, request.address)?;
    Ok(())
}

pub fn publish(driver: &Driver, request: &mut abi::ExportIpc) -> io::Result<()> {
    driver.gpu(request.gpu_id)?;
    request.name = shareable(driver, request.handle)?.publish(request.flags)?;
    Ok(())
}

pub fn open_published(driver: &Driver, request: &mut abi::ImportIpc) -> io::Result<()> {
    let buffer = driver.heap.open_published(request.name).map_err(|_| invalid())?;
    (request.mmap_offset, request.flags) = (buffer.device_offset(), buffer.published_flags()?);
    request.handle = adopt(driver, request.gpu_id, buffer, request.address)?;
    Ok(())
}

/// The process's own memory cannot be shared.
fn shareable(driver: &Driver, handle: u64) -> io::Result<Arc<Buffer>> {
    driver.allocations.get(handle)?.backing.buffer().cloned().ok_or_else(|| errno(libc::EPERM))
}

fn adopt(driver: &Driver, gpu_id: u32, buffer: Arc<Buffer>, address: u64) -> io::Result<u64> {
    driver.acquired_gpu(gpu_id)?;
    let range = pages(address, buffer.size())?;
    Ok(driver.allocations.add(gpu_id, Allocation { range, backing: Backing::of(buffer), writable: true, mapped_on: 0 }))
}

pub fn buffer_behind(driver: &Driver, descriptor: i32) -> io::Result<Arc<Buffer>> {
    if descriptor < 0 {
        return Err(errno(libc::EBADF));
    }
    // SAFETY: it is only duplicated, which fails cleanly if it is not open.
    driver.heap.import(unsafe { BorrowedFd::borrow_raw(descriptor) })
}
