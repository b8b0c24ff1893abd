//! The ioctls that allocate, map and share memory.

use std::io;
use std::ops::Range;
use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::Arc;

use super::{abi, array};
use crate::driver::Driver;
use crate::errno;
use crate::gpu::Gpu;
use crate::memory::{Allocation, Attribute, Backing, Buffer, Origin, PAGE, flags};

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
    let gpu = driver.gpu(request.gpu_id)?.model.index;
    let range = pages(request.address, request.size)?;
    let mut backing = if request.flags & flags::USER_POINTER != 0 {
        // SAFETY: as the caller promises.
        unsafe { Backing::user_memory(pages(request.mmap_offset, request.size)?) }
    } else {
        let buffer = match request.flags & flags::DOORBELLS {
            0 => driver.heap.allocate(range.end - range.start, Origin { gpu, flags: request.flags })?,
            _ => driver.queues.doorbell_page(gpu),
        };
        request.mmap_offset = buffer.device_offset();
        Backing::of(buffer)
    };
    backing.is_across_bus = request.flags & (flags::VRAM | flags::COHERENT) == flags::COHERENT;
    let writable = request.flags & flags::WRITABLE != 0;
    request.handle = driver.allocations.add(Allocation { range, backing, writable });
    Ok(())
}

pub fn free(driver: &Driver, handle: u64) -> io::Result<()> {
    let range = driver.allocations.remove(handle)?.range;
    if range.start != 0 {
        driver.gpus.iter().for_each(|gpu| gpu.space.unmap(range.clone()));
    }
    Ok(())
}

pub unsafe fn map(driver: &Driver, request: &mut abi::Map) -> io::Result<()> {
    // SAFETY: the caller vouches for the request.
    unsafe { on_each_gpu(driver, request, |gpu, it| gpu.space.map(it.range.start, it.backing.clone(), it.writable)) }
}

pub unsafe fn unmap(driver: &Driver, request: &mut abi::Map) -> io::Result<()> {
    // SAFETY: the caller vouches for the request.
    unsafe { on_each_gpu(driver, request, |gpu, allocation| gpu.space.unmap(allocation.range.clone())) }
}

unsafe fn on_each_gpu(driver: &Driver, request: &mut abi::Map, act: impl Fn(&Gpu, &Allocation)) -> io::Result<()> {
    let allocation = driver.allocations.get(request.handle)?;
    if allocation.range.start == 0 {
        return Err(invalid());
    }
    // SAFETY: the request describes its array.
    for &mut id in unsafe { array(request.gpu_ids, request.count) } {
        act(driver.gpu(id)?, &allocation);
    }
    request.done = request.count;
    Ok(())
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
    (request.size, request.flags, request.metadata_size) = (buffer.size(), origin.flags, 0);
    Ok(())
}

pub fn import(driver: &Driver, request: &mut abi::ImportDmabuf) -> io::Result<()> {
    request.handle = adopt(driver, buffer_behind(driver, request.descriptor)?, request.address)?;
    Ok(())
}

pub fn publish(driver: &Driver, request: &mut abi::ExportIpc) -> io::Result<()> {
    request.name = shareable(driver, request.handle)?.publish(request.flags)?;
    Ok(())
}

pub fn open_published(driver: &Driver, request: &mut abi::ImportIpc) -> io::Result<()> {
    let buffer = driver.heap.open_published(request.name).map_err(|_| invalid())?;
    (request.mmap_offset, request.flags) = (buffer.device_offset(), buffer.published_flags()?);
    request.handle = adopt(driver, buffer, request.address)?;
    Ok(())
}

/// The process's own memory cannot be shared.
fn shareable(driver: &Driver, handle: u64) -> io::Result<Arc<Buffer>> {
    driver.allocations.get(handle)?.backing.buffer().cloned().ok_or_else(|| errno(libc::EPERM))
}

fn adopt(driver: &Driver, buffer: Arc<Buffer>, address: u64) -> io::Result<u64> {
    let range = pages(address, buffer.size())?;
    Ok(driver.allocations.add(Allocation { range, backing: Backing::of(buffer), writable: true }))
}

pub fn buffer_behind(driver: &Driver, descriptor: i32) -> io::Result<Arc<Buffer>> {
    if descriptor < 0 {
        return Err(errno(libc::EBADF));
    }
    // SAFETY: it is only duplicated, which fails cleanly if it is not open.
    driver.heap.import(unsafe { BorrowedFd::borrow_raw(descriptor) })
}

/// # Safety
/// The request must be followed by its attributes.
pub unsafe fn share(driver: &Driver, request: *mut abi::Svm) -> io::Result<()> {
    // SAFETY: as the caller promises.
    let (request, records) = unsafe { (&*request, array(request.add(1).cast(), (*request).count)) };
    let range = pages(request.start, request.size)?;
    let attributes = records.iter().map(|record| decode(driver, record)).collect::<io::Result<Vec<_>>>()?;
    if request.is_query != 0 {
        for (record, question) in records.iter_mut().zip(attributes) {
            *record = encode(driver, driver.shared_memory.get(range.clone(), question));
        }
        return Ok(());
    }
    if !driver.shared_memory.set(range, &attributes) {
        return Err(errno(libc::EFAULT));
    }
    driver.gpus.iter().for_each(|gpu| gpu.space.invalidate());
    Ok(())
}

fn decode(driver: &Driver, &abi::SvmAttribute { kind, value }: &abi::SvmAttribute) -> io::Result<Attribute> {
    Ok(match kind {
        0 => Attribute::PreferredLocation(value),
        1 => Attribute::PrefetchLocation(value),
        2 | 3 => Attribute::Access { gpu: driver.gpu(value)?.model.index, in_place: kind == 3 },
        4 => Attribute::NoAccess { gpu: driver.gpu(value)?.model.index },
        5 => Attribute::SetFlags(value),
        6 => Attribute::ClearFlags(value),
        7 => Attribute::Granularity(value),
        _ => return Err(invalid()),
    })
}

fn encode(driver: &Driver, attribute: Attribute) -> abi::SvmAttribute {
    let (kind, value) = match attribute {
        Attribute::PreferredLocation(location) => (0, location),
        Attribute::PrefetchLocation(location) => (1, location),
        Attribute::Access { gpu, in_place } => (2 + u32::from(in_place), driver.gpus[gpu].model.id()),
        Attribute::NoAccess { gpu } => (4, driver.gpus[gpu].model.id()),
        Attribute::SetFlags(flags) => (5, flags),
        Attribute::ClearFlags(flags) => (6, flags),
        Attribute::Granularity(granularity) => (7, granularity),
    };
    abi::SvmAttribute { kind, value }
}
