//! Virtual memory. None of it needs a context.

use std::ffi::c_void;
use std::os::fd::{BorrowedFd, IntoRawFd, RawFd};

use cuda_api::*;

use super::pointer::Value;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out, slice};
use crate::memory::{GRANULARITY, Kind, Place, access_flags};

type Handle = CUmemGenericAllocationHandle;

pub fn cuMemGetAllocationGranularity(
    call: Call,
    granularity: Out<usize>,
    properties: &CUmemAllocationProp,
    option: CUmemAllocationGranularity_flags,
) -> Result<()> {
    physical_device(call, properties)?;
    ensure(option.name().is_some())?;
    granularity.give(GRANULARITY)
}

pub fn cuMemAddressReserve(
    call: Call,
    start: Out<CUdeviceptr>,
    size: usize,
    alignment: usize,
    hint: CUdeviceptr,
    flags: u64,
) -> Result<()> {
    ensure(flags == 0)?;
    start.give(call.memory.virtual_memory.reserve(size, alignment, hint)?)
}

pub fn cuMemAddressFree(call: Call, start: CUdeviceptr, size: usize) -> Result<()> {
    call.free_addresses(start, size)
}

/// Compression is a hint, and reads back as not granted.
pub fn cuMemCreate(
    call: Call,
    handle: Out<Handle>,
    size: usize,
    properties: &CUmemAllocationProp,
    flags: u64,
) -> Result<()> {
    let device = physical_device(call, properties)?;
    ensure(flags == 0 && properties.win32HandleMetaData.is_null())?;
    if properties.allocFlags.usage != 0 || properties.allocFlags.gpuDirectRDMACapable != 0 {
        return Err(Error::unsupported("memory for sparse arrays, decompression or RDMA"));
    }
    let shareable = properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
    if shareable {
        check_handle_type(properties.requestedHandleTypes)?;
    }
    let create = || call.memory.virtual_memory.create(device, size, shareable);
    handle.give(call.graphs.allocations.with_room(device, create)?)
}

pub fn cuMemRelease(call: Call, handle: Handle) -> Result<()> {
    call.memory.virtual_memory.release(handle)
}

pub fn cuMemRetainAllocationHandle(call: Call, handle: Out<Handle>, address: *mut c_void) -> Result<()> {
    match &call.memory.space.get(address as u64)?.allocation.kind {
        Kind::Mapped(mapping) => handle.give(call.memory.virtual_memory.retain(mapping.physical.clone())),
        _ => Err(Error::InvalidValue),
    }
}

pub fn cuMemGetAllocationPropertiesFromHandle(
    call: Call,
    properties: Out<CUmemAllocationProp>,
    handle: Handle,
) -> Result<()> {
    let physical = call.memory.virtual_memory.physical(handle)?;
    properties.give(CUmemAllocationProp {
        type_: CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: physical.handle_types(),
        location: Place::Device(physical.device.ordinal).location(),
        ..Default::default()
    })
}

pub fn cuMemMap(call: Call, start: CUdeviceptr, size: usize, offset: usize, handle: Handle, flags: u64) -> Result<()> {
    ensure(flags == 0)?;
    call.map(start, size, offset, handle)
}

pub fn cuMemUnmap(call: Call, start: CUdeviceptr, size: usize) -> Result<()> {
    call.unmap(start, size)
}

pub unsafe fn cuMemSetAccess(
    call: Call,
    start: CUdeviceptr,
    size: usize,
    list: *const CUmemAccessDesc,
    count: usize,
) -> Result<()> {
    ensure(count != 0)?;
    // SAFETY: the program gave the array's length.
    call.set_access(start, size, unsafe { slice(list, count) }?)
}

pub fn cuMemGetAccess(call: Call, flags: Out<u64>, location: &CUmemLocation, address: CUdeviceptr) -> Result<()> {
    match &call.memory.space.get(address)?.allocation.kind {
        Kind::Mapped(mapping) => flags.give(access_flags(mapping.access(call.device_at(*location)?)).0.into()),
        _ => Err(Error::InvalidValue),
    }
}

pub unsafe fn cuMemExportToShareableHandle(
    call: Call,
    descriptor: *mut c_void,
    handle: Handle,
    kind: CUmemAllocationHandleType,
    flags: u64,
) -> Result<()> {
    check_handle_type(kind)?;
    ensure(flags == 0 && !descriptor.is_null())?;
    let exported = call.memory.virtual_memory.physical(handle)?.export()?;
    // SAFETY: the program has room for a descriptor.
    unsafe { Value::Narrow(exported.into_raw_fd().cast_unsigned()).write(descriptor) }
}

pub unsafe fn cuMemImportFromShareableHandle(
    call: Call,
    handle: Out<Handle>,
    descriptor: *mut c_void,
    kind: CUmemAllocationHandleType,
) -> Result<()> {
    // SAFETY: the program keeps it open during the call.
    let descriptor = unsafe { borrow_descriptor(descriptor, kind) }?;
    let device = call.anchor(CUcontext::NULL).map(|anchor| anchor.device).or_else(|_| call.driver.device(0))?;
    handle.give(call.memory.virtual_memory.import(device, descriptor)?)
}

/// # Safety
/// The descriptor, which comes disguised as a pointer, must stay open for `'a`.
pub(super) unsafe fn borrow_descriptor<'a>(
    handle: *mut c_void,
    kind: CUmemAllocationHandleType,
) -> Result<BorrowedFd<'a>> {
    check_handle_type(kind)?;
    let descriptor = RawFd::try_from(handle.addr()).map_err(|_| Error::InvalidValue)?;
    // SAFETY: it is not negative, and the caller keeps it open.
    Ok(unsafe { BorrowedFd::borrow_raw(descriptor) })
}

fn physical_device(call: Call, properties: &CUmemAllocationProp) -> Result<&'static Device> {
    ensure(properties.type_ == CU_MEM_ALLOCATION_TYPE_PINNED)?;
    call.driver.device_at(properties.location)
}

pub(super) fn check_handle_type(kind: CUmemAllocationHandleType) -> Result<()> {
    match kind {
        CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR => Ok(()),
        CU_MEM_HANDLE_TYPE_NONE => Err(Error::InvalidValue),
        _ => Err(Error::unsupported("sharing memory by anything but a file descriptor")),
    }
}
