//! Allocating, registering, sharing and freeing memory that a context owns.

use std::ffi::c_void;

use cuda_api::*;

use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out};
use crate::memory::{Allocation, Found, Kind};

/// NVIDIA's, and a multiple of what HIP and textures need.
const PITCH_ALIGNMENT: usize = 512;

pub fn cuMemGetInfo_v2(call: Call, free: Option<Out<usize>>, total: Option<Out<usize>>) -> Result<()> {
    let (free_bytes, total_bytes) = call.current_context()?.device.hip.memory_info()?;
    free.inspect(|free| free.set(free_bytes));
    total.inspect(|total| total.set(total_bytes));
    Ok(())
}

pub fn cuMemAlloc_v2(call: Call, address: Out<CUdeviceptr>, size: usize) -> Result<()> {
    address.give(call.current_context()?.allocate(size)?)
}

pub fn cuMemAllocPitch_v2(
    call: Call,
    address: Out<CUdeviceptr>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Result<()> {
    let context = call.current_context()?;
    ensure(matches!(element_size, 4 | 8 | 16))?;
    let padded = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OutOfMemory)?;
    address.set(context.allocate(padded.saturating_mul(height))?);
    pitch.give(padded)
}

pub fn cuMemFree_v2(call: Call, address: CUdeviceptr) -> Result<()> {
    if call.memory.space.is_of_graph(address) {
        return call.graphs.allocations.free(address, None);
    }
    free(call, address, |found| {
        matches!(found.kind, Kind::Device(_) | Kind::Managed { .. } | Kind::Pooled(_) | Kind::PoolImport { .. })
    })
}

/// Freeing needs no context. But it waits for the one that owns the memory, and reports what has happened meanwhile.
fn free(call: Call, address: u64, is_right_kind: fn(&Allocation) -> bool) -> Result<()> {
    let current = call.active_context(CUcontext::NULL).ok();
    current.as_ref().map_or(Ok(()), |context| context.check())?;
    if address != 0 {
        call.graphs.captures.forbid_side_effect()?;
        let freed = call.memory.space.remove(address, |found| is_right_kind(found) && !found.is_held)?;
        if let Some(owner) = freed.owner.and_then(|(handle, _)| call.context(handle).ok()) {
            owner.await_streams(None)?;
        }
    }
    current.map_or(Ok(()), |context| context.settle(Ok(())))
}

pub fn cuMemGetAddressRange_v2(
    call: Call,
    start: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    address: CUdeviceptr,
) -> Result<()> {
    call.current_context()?;
    let found = call.memory.space.find(address).ok_or(Error::NotFound)?;
    let (first, bytes) = found.range();
    // Registered memory may have two addresses.
    start.inspect(|start| start.set(address - found.offset as u64 + (first - found.allocation.start)));
    size.inspect(|size| size.set(bytes));
    Ok(())
}

pub fn cuMemAllocHost_v2(call: Call, pointer: Out<*mut c_void>, size: usize) -> Result<()> {
    cuMemHostAlloc(call, pointer, size, 0)
}

pub fn cuMemHostAlloc(call: Call, pointer: Out<*mut c_void>, size: usize, flags: u32) -> Result<()> {
    let context = call.current_context()?;
    ensure(flags & !(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED) == 0)?;
    let address = if size == 0 { 0 } else { context.allocate_pinned(size, flags)? };
    pointer.give(address as *mut c_void)
}

pub fn cuMemFreeHost(call: Call, pointer: *mut c_void) -> Result<()> {
    free(call, pointer as u64, |found| matches!(found.kind, Kind::Pinned { .. }))
}

pub unsafe fn cuMemHostRegister_v2(call: Call, pointer: *mut c_void, size: usize, flags: u32) -> Result<()> {
    const KNOWN: u32 = CU_MEMHOSTREGISTER_PORTABLE
        | CU_MEMHOSTREGISTER_DEVICEMAP
        | CU_MEMHOSTREGISTER_IOMEMORY
        | CU_MEMHOSTREGISTER_READ_ONLY;
    let context = call.current_context()?;
    ensure(!pointer.is_null() && size != 0 && flags & !KNOWN == 0)?;
    // SAFETY: the program keeps registered memory allocated.
    unsafe { context.register(pointer as u64, size, flags) }
}

pub fn cuMemHostUnregister(call: Call, pointer: *mut c_void) -> Result<()> {
    ensure(!pointer.is_null())?;
    if call.memory.space.find(pointer as u64).is_none() {
        return Err(Error::refused(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "the memory is not registered"));
    }
    free(call, pointer as u64, |found| matches!(found.kind, Kind::Registered { .. }))
}

pub fn cuMemHostGetDevicePointer_v2(
    call: Call,
    address: Out<CUdeviceptr>,
    pointer: *mut c_void,
    flags: u32,
) -> Result<()> {
    call.current_context()?;
    let Found { allocation, offset } = call.memory.space.get(pointer as u64)?;
    ensure(flags == 0 && allocation.is_host())?;
    address.give(allocation.device_start() + offset as u64)
}

pub fn cuMemHostGetFlags(call: Call, answer: Out<u32>, pointer: *mut c_void) -> Result<()> {
    call.current_context()?;
    let flags = match call.memory.space.get(pointer as u64)?.allocation.kind {
        Kind::Pinned { flags, .. } => flags,
        Kind::Registered { flags, .. } => flags & CU_MEMHOSTREGISTER_PORTABLE,
        _ => return Err(Error::InvalidValue),
    };
    answer.give(flags | CU_MEMHOSTALLOC_DEVICEMAP)
}

pub fn cuIpcGetMemHandle(call: Call, handle: Out<CUipcMemHandle>, address: CUdeviceptr) -> Result<()> {
    call.current_context()?;
    handle.give(call.memory.space.share(address)?)
}

pub fn cuIpcOpenMemHandle(call: Call, address: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: u32) -> Result<()> {
    if call.current_context()?.has_opened(handle) {
        return Err(Error::refused(CUDA_ERROR_ALREADY_MAPPED, "the handle is open already"));
    }
    cuIpcOpenMemHandle_v2(call, address, handle, flags)
}

pub fn cuIpcOpenMemHandle_v2(call: Call, address: Out<CUdeviceptr>, handle: CUipcMemHandle, flags: u32) -> Result<()> {
    let context = call.current_context()?;
    ensure(flags & !CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS.0 == 0)?;
    address.give(context.open_shared(handle)?)
}

pub fn cuIpcCloseMemHandle(call: Call, address: CUdeviceptr) -> Result<()> {
    call.current_context()?.close_shared(address)
}

pub use cuMemHostRegister_v2 as cuMemHostRegister;
