//! Linear memory: allocating, filling, sharing, advising, and pools.

use super::prelude::*;

forward! { Call:
    cudaFree(address) => cuMemFree_v2(address);
    cudaFreeAsync(address, stream) => cuMemFreeAsync(address, stream);
    cudaMallocAsync(address, size, stream) => cuMemAllocAsync(address, size, stream);
    cudaMallocFromPoolAsync(address, size, pool, stream) => cuMemAllocFromPoolAsync(address, size, pool, stream);
    cudaMemGetInfo(free, total) => cuMemGetInfo_v2(free, total);
    cudaHostGetDevicePointer(device, host, flags) => cuMemHostGetDevicePointer_v2(device, host, flags);
    cudaHostGetFlags(flags, host) => cuMemHostGetFlags(flags, host);
    cudaHostRegister(host, size, flags) => cuMemHostRegister_v2(host, size, flags);
    cudaHostUnregister(host) => cuMemHostUnregister(host);
    cudaIpcCloseMemHandle(address) => cuIpcCloseMemHandle(address);
    cudaIpcGetMemHandle(handle, address) => cuIpcGetMemHandle(handle, address);
    cudaIpcOpenMemHandle(address, handle, flags) => cuIpcOpenMemHandle_v2(address, handle, flags);

    cudaStreamAttachMemAsync(stream, address, size, flags) => cuStreamAttachMemAsync(stream, address, size, flags);
    cudaMemRangeGetAttribute(value, value_size, attribute, address, size)
        => cuMemRangeGetAttribute(value, value_size, attribute, address, size);
    cudaMemRangeGetAttributes(values, value_sizes, attributes, count, address, size)
        => cuMemRangeGetAttributes(values, value_sizes, attributes, count, address, size);
    #[cfg(not(cuda = "13"))]
    cudaMemAdvise(address, size, advice, device) => cuMemAdvise(address, size, advice, device);
    #[cfg(not(cuda = "11"))]
    cudaMemAdvise_v2(address, size, advice, location) => cuMemAdvise_v2(address, size, advice, location);
    #[cfg(not(cuda = "13"))]
    cudaMemPrefetchAsync(address, size, device, stream) => cuMemPrefetchAsync(address, size, device, stream);
    #[cfg(not(cuda = "11"))]
    cudaMemPrefetchAsync_v2(address, size, location, flags, stream)
        => cuMemPrefetchAsync_v2(address, size, location, flags, stream);

    cudaDeviceGetDefaultMemPool(pool, device) => cuDeviceGetDefaultMemPool(pool, device);
    cudaDeviceGetMemPool(pool, device) => cuDeviceGetMemPool(pool, device);
    cudaDeviceSetMemPool(device, pool) => cuDeviceSetMemPool(device, pool);
    cudaMemPoolCreate(pool, properties) => cuMemPoolCreate(pool, properties);
    cudaMemPoolDestroy(pool) => cuMemPoolDestroy(pool);
    cudaMemPoolExportPointer(data, address) => cuMemPoolExportPointer(data, address);
    cudaMemPoolGetAccess(flags, pool, location) => cuMemPoolGetAccess(flags, pool, location);
    cudaMemPoolGetAttribute(pool, attribute, value) => cuMemPoolGetAttribute(pool, attribute, value);
    cudaMemPoolImportPointer(address, pool, data) => cuMemPoolImportPointer(address, pool, data);
    cudaMemPoolSetAccess(pool, accesses, count) => cuMemPoolSetAccess(pool, accesses, count);
    cudaMemPoolSetAttribute(pool, attribute, value) => cuMemPoolSetAttribute(pool, attribute, value);
    cudaMemPoolTrimTo(pool, size) => cuMemPoolTrimTo(pool, size);
}

#[cfg(cuda = "13")]
forward! { Call:
    cudaMemGetDefaultMemPool(pool, location, kind) => cuMemGetDefaultMemPool(pool, location, kind);
    cudaMemGetMemPool(pool, location, kind) => cuMemGetMemPool(pool, location, kind);
    cudaMemSetMemPool(location, kind, pool) => cuMemSetMemPool(location, kind, pool);
    cudaMemDiscardBatchAsync(addresses, sizes, count, flags, stream)
        => cuMemDiscardBatchAsync(addresses, sizes, count, flags, stream);
    cudaMemPrefetchBatchAsync(addresses, sizes, count, places, starts, place_count, flags, stream)
        => cuMemPrefetchBatchAsync(addresses, sizes, count, places, starts, place_count, flags, stream);
    cudaMemDiscardAndPrefetchBatchAsync(addresses, sizes, count, places, starts, place_count, flags, stream)
        => cuMemDiscardAndPrefetchBatchAsync(addresses, sizes, count, places, starts, place_count, flags, stream);
}

#[cfg(cuda = "13")]
pub use self::{cudaMemAdvise_v2 as cudaMemAdvise, cudaMemPrefetchAsync_v2 as cudaMemPrefetchAsync};

/// The driver refuses an empty allocation; the runtime gives a null pointer.
fn allocate(address: Out<*mut c_void>, size: usize, action: impl FnOnce(*mut CUdeviceptr) -> Result) -> Result {
    address.set(if size == 0 { null_mut() } else { same(ask(action)?) });
    Ok(())
}

pub fn cudaMalloc(call: Call, address: Out<*mut c_void>, size: usize) -> Result {
    allocate(address, size, |address| call.cuMemAlloc_v2(address, size))
}

pub fn cudaMallocManaged(call: Call, address: Out<*mut c_void>, size: usize, flags: u32) -> Result {
    allocate(address, size, |address| call.cuMemAllocManaged(address, size, flags))
}

pub fn cudaHostAlloc(call: Call, address: Out<*mut c_void>, size: usize, flags: u32) -> Result {
    allocate(address, size, |address| call.cuMemHostAlloc(address.cast(), size, flags))
}

pub fn cudaMallocHost(call: Call, address: Out<*mut c_void>, size: usize) -> Result {
    cudaHostAlloc(call, address, size, 0)
}

pub fn cudaFreeHost(call: Call, address: *mut c_void) -> Result {
    if address.is_null() { Ok(()) } else { call.cuMemFreeHost(address) }
}

fn allocate_rows(call: Call, width: usize, height: usize) -> Result<cudaPitchedPtr> {
    /// The driver pads rows for accesses of this size; the runtime promises nothing narrower.
    const ACCESS_BYTES: u32 = 4;
    let mut memory = cudaPitchedPtr { xsize: width, ysize: height, ..Default::default() };
    if width != 0 && height != 0 {
        call.cuMemAllocPitch_v2((&raw mut memory.ptr).cast(), &mut memory.pitch, width, height, ACCESS_BYTES)?;
    }
    Ok(memory)
}

pub fn cudaMallocPitch(
    call: Call,
    address: Out<*mut c_void>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
) -> Result {
    let memory = allocate_rows(call, width, height)?;
    address.set(memory.ptr);
    pitch.set(memory.pitch);
    Ok(())
}

pub fn cudaMalloc3D(call: Call, memory: Out<cudaPitchedPtr>, extent: cudaExtent) -> Result {
    let rows = extent.height.checked_mul(extent.depth).ok_or(Error(cudaErrorMemoryAllocation))?;
    memory.set(cudaPitchedPtr { ysize: extent.height, ..allocate_rows(call, extent.width, rows)? });
    Ok(())
}

pub fn cudaMemPoolExportToShareableHandle(
    call: Call,
    handle: *mut c_void,
    pool: cudaMemPool_t,
    kind: cudaMemAllocationHandleType,
    flags: u32,
) -> Result {
    call.cuMemPoolExportToShareableHandle(handle, pool, same(kind), flags.into())
}

pub fn cudaMemPoolImportFromShareableHandle(
    call: Call,
    pool: *mut cudaMemPool_t,
    handle: *mut c_void,
    kind: cudaMemAllocationHandleType,
    flags: u32,
) -> Result {
    call.cuMemPoolImportFromShareableHandle(pool, handle, same(kind), flags.into())
}

pub fn cudaPointerGetAttributes(call: Call, attributes: Out<cudaPointerAttributes>, address: *const c_void) -> Result {
    let mut found = cudaPointerAttributes::default();
    let (mut kind, mut managed) = (CUmemorytype(0), 0u32);
    let wanted = [
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast::<c_void>()),
        (CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut managed).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut found.device).cast()),
        (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut found.devicePointer).cast()),
        (CU_POINTER_ATTRIBUTE_HOST_POINTER, (&raw mut found.hostPointer).cast()),
    ];
    let (mut names, mut places) = (wanted.map(|(name, _)| name), wanted.map(|(_, place)| place));
    call.cuPointerGetAttributes(names.len() as u32, names.as_mut_ptr(), places.as_mut_ptr(), same(address))?;
    found.type_ = match kind {
        _ if managed != 0 => cudaMemoryTypeManaged,
        CU_MEMORYTYPE_HOST => cudaMemoryTypeHost,
        CU_MEMORYTYPE_DEVICE => cudaMemoryTypeDevice,
        _ => cudaMemoryTypeUnregistered,
    };
    #[cfg(cuda = "13")]
    {
        found.anonymous.localityDomainOrdinal = -1;
    }
    attributes.set(found);
    Ok(())
}

pub fn cudaMemset(call: Call, address: *mut c_void, value: i32, size: usize) -> Result {
    if size == 0 { Ok(()) } else { call.cuMemsetD8_v2(same(address), value as u8, size) }
}

pub fn cudaMemsetAsync(call: Call, address: *mut c_void, value: i32, size: usize, stream: cudaStream_t) -> Result {
    if size == 0 { Ok(()) } else { call.cuMemsetD8Async(same(address), value as u8, size, stream) }
}

/// Fills a box, a slice at a time unless the slices adjoin. With no stream, it fills as the synchronous calls do.
fn fill(call: Call, memory: cudaPitchedPtr, value: i32, extent: cudaExtent, stream: Option<cudaStream_t>) -> Result {
    let cudaExtent { width, height, depth } = extent;
    if width == 0 || height == 0 || depth == 0 {
        return Ok(());
    }
    ensure(depth == 1 || height <= memory.ysize, cudaErrorInvalidValue)?;
    let (slices, rows) = if height == memory.ysize { (1, height.saturating_mul(depth)) } else { (depth, height) };
    (0..slices).try_for_each(|slice| {
        let offset = slice.wrapping_mul(memory.pitch).wrapping_mul(memory.ysize);
        let address = same(memory.ptr.wrapping_byte_add(offset));
        match stream {
            Some(stream) => call.cuMemsetD2D8Async(address, memory.pitch, value as u8, width, rows, stream),
            None => call.cuMemsetD2D8_v2(address, memory.pitch, value as u8, width, rows),
        }
    })
}

fn rectangle(ptr: *mut c_void, pitch: usize, width: usize, height: usize) -> (cudaPitchedPtr, cudaExtent) {
    (cudaPitchedPtr { ptr, pitch, xsize: width, ysize: height }, cudaExtent { width, height, depth: 1 })
}

pub fn cudaMemset2D(call: Call, address: *mut c_void, pitch: usize, value: i32, width: usize, height: usize) -> Result {
    let (memory, extent) = rectangle(address, pitch, width, height);
    fill(call, memory, value, extent, None)
}

pub fn cudaMemset2DAsync(
    call: Call,
    address: *mut c_void,
    pitch: usize,
    value: i32,
    width: usize,
    height: usize,
    stream: cudaStream_t,
) -> Result {
    let (memory, extent) = rectangle(address, pitch, width, height);
    fill(call, memory, value, extent, Some(stream))
}

pub fn cudaMemset3D(call: Call, memory: cudaPitchedPtr, value: i32, extent: cudaExtent) -> Result {
    fill(call, memory, value, extent, None)
}

pub fn cudaMemset3DAsync(
    call: Call,
    memory: cudaPitchedPtr,
    value: i32,
    extent: cudaExtent,
    stream: cudaStream_t,
) -> Result {
    fill(call, memory, value, extent, Some(stream))
}
