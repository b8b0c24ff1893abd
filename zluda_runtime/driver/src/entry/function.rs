//! Functions, kernels and occupancy. A call for either kind of handle takes the other too, as NVIDIA's runtime needs.

use std::ffi::c_char;

use cuda_api::*;

use super::launch::apply_attribute;
use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out, slice};
use crate::launch::Mode;

pub fn cuFuncGetAttribute(
    call: Call,
    value: Out<i32>,
    which: CUfunction_attribute,
    function: CUfunction,
) -> Result<()> {
    value.give(call.function(function)?.attribute(which)?)
}

pub fn cuFuncSetAttribute(call: Call, function: CUfunction, which: CUfunction_attribute, value: i32) -> Result<()> {
    call.function(function)?.set_attribute(which, value)
}

/// A hint. AMD GPUs do not divide their cache and shared memory.
pub fn cuFuncSetCacheConfig(call: Call, function: CUfunction, cache: CUfunc_cache) -> Result<()> {
    call.function(function).and(ensure(cache.name().is_some()))
}

/// The banks of shared memory have a fixed width.
pub fn cuFuncSetSharedMemConfig(call: Call, function: CUfunction, banks: CUsharedconfig) -> Result<()> {
    call.function(function).and(ensure(banks.name().is_some()))
}

pub fn cuFuncGetModule(call: Call, module: Out<CUmodule>, function: CUfunction) -> Result<()> {
    module.give(call.function(function)?.module.handle)
}

pub fn cuFuncGetName(call: Call, name: Out<*const c_char>, function: CUfunction) -> Result<()> {
    cuKernelGetName(call, name, CUkernel(function.0))
}

pub fn cuFuncGetParamCount(call: Call, function: CUfunction, count: Out<usize>) -> Result<()> {
    cuKernelGetParamCount(call, CUkernel(function.0), count)
}

pub fn cuFuncGetParamInfo(
    call: Call,
    function: CUfunction,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result<()> {
    cuKernelGetParamInfo(call, CUkernel(function.0), index, offset, size)
}

pub fn cuFuncIsLoaded(call: Call, state: Out<CUfunctionLoadingState>, function: CUfunction) -> Result<()> {
    let loaded = call.function(function)?.is_loaded();
    state.give(if loaded { CU_FUNCTION_LOADING_STATE_LOADED } else { CU_FUNCTION_LOADING_STATE_UNLOADED })
}

pub fn cuFuncLoad(call: Call, function: CUfunction) -> Result<()> {
    call.function(function)?.preload()
}

pub fn cuKernelGetFunction(call: Call, function: Out<CUfunction>, kernel: CUkernel) -> Result<()> {
    function.give(call.function_handle(CUfunction(kernel.0))?)
}

pub fn cuKernelGetLibrary(call: Call, library: Out<CUlibrary>, kernel: CUkernel) -> Result<()> {
    library.give(call.kernels.get(kernel)?.library.handle)
}

pub fn cuKernelGetName(call: Call, name: Out<*const c_char>, kernel: CUkernel) -> Result<()> {
    name.give(call.kernel(kernel)?.name.as_ptr())
}

pub fn cuKernelGetParamCount(call: Call, kernel: CUkernel, count: Out<usize>) -> Result<()> {
    count.give(call.kernel(kernel)?.info.parameters.len())
}

pub fn cuKernelGetParamInfo(
    call: Call,
    kernel: CUkernel,
    index: usize,
    offset: Out<usize>,
    size: Option<Out<usize>>,
) -> Result<()> {
    let parameter = call.kernel(kernel)?.parameter(index)?;
    size.inspect(|size| size.set(parameter.size as usize));
    offset.give(parameter.offset as usize)
}

pub fn cuKernelGetAttribute(
    call: Call,
    value: Out<i32>,
    which: CUfunction_attribute,
    kernel: CUkernel,
    device: CUdevice,
) -> Result<()> {
    value.give(call.kernel(kernel)?.attribute(call.device(device)?, which)?)
}

pub fn cuKernelSetAttribute(
    call: Call,
    which: CUfunction_attribute,
    value: i32,
    kernel: CUkernel,
    device: CUdevice,
) -> Result<()> {
    let (kernel, device) = (call.kernel(kernel)?, call.device(device)?);
    kernel.choose(device, kernel.choices(device), which, value)
}

/// A hint, like [`cuFuncSetCacheConfig`].
pub fn cuKernelSetCacheConfig(call: Call, kernel: CUkernel, cache: CUfunc_cache, device: CUdevice) -> Result<()> {
    call.kernel(kernel).and(call.device(device)).and(ensure(cache.name().is_some()))
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    call: Call,
    blocks: Out<i32>,
    function: CUfunction,
    threads: i32,
    dynamic_shared: usize,
) -> Result<()> {
    blocks.give(call.function(function)?.resident_blocks(count(threads)?, dynamic_shared)? as i32)
}

/// The one flag is about a mode of NVIDIA's caches that lowers occupancy, and that AMD's lack.
pub fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    call: Call,
    blocks: Out<i32>,
    function: CUfunction,
    threads: i32,
    dynamic_shared: usize,
    flags: u32,
) -> Result<()> {
    ensure(CUoccupancy_flags(flags).name().is_some())?;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(call, blocks, function, threads, dynamic_shared)
}

pub unsafe fn cuOccupancyMaxPotentialBlockSize(
    call: Call,
    grid: Out<i32>,
    block: Out<i32>,
    function: CUfunction,
    shared_for: CUoccupancyB2DSize,
    dynamic_shared: usize,
    limit: i32,
) -> Result<()> {
    // SAFETY: the program made the function to be called so.
    let shared = |threads| shared_for.map_or(dynamic_shared, |shared_for| unsafe { shared_for(threads as i32) });
    let (threads, blocks) = call.function(function)?.best_block(Some(count(limit)?).filter(|&n| n > 0), shared)?;
    grid.set(blocks as i32);
    block.give(threads as i32)
}

pub unsafe fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    call: Call,
    grid: Out<i32>,
    block: Out<i32>,
    function: CUfunction,
    shared_for: CUoccupancyB2DSize,
    dynamic_shared: usize,
    limit: i32,
    flags: u32,
) -> Result<()> {
    ensure(CUoccupancy_flags(flags).name().is_some())?;
    // SAFETY: the program's function is passed on as it came.
    unsafe { cuOccupancyMaxPotentialBlockSize(call, grid, block, function, shared_for, dynamic_shared, limit) }
}

pub fn cuOccupancyAvailableDynamicSMemPerBlock(
    call: Call,
    bytes: Out<usize>,
    function: CUfunction,
    blocks: i32,
    threads: i32,
) -> Result<()> {
    bytes.give(call.function(function)?.spare_shared(count(blocks)?, count(threads)?)?)
}

/// A cluster is never more than one block.
pub fn cuOccupancyMaxPotentialClusterSize(
    call: Call,
    size: Out<i32>,
    function: CUfunction,
    config: &CUlaunchConfig,
) -> Result<()> {
    size.give(resident_in_device(call, function, config)?.min(1))
}

pub unsafe fn cuOccupancyMaxActiveClusters(
    call: Call,
    clusters: Out<i32>,
    function: CUfunction,
    config: &CUlaunchConfig,
) -> Result<()> {
    // SAFETY: the program gave the array's length.
    for attribute in unsafe { slice(config.attrs, config.numAttrs as usize) }? {
        apply_attribute(&mut Mode::default(), attribute.id, &attribute.value)?;
    }
    clusters.give(resident_in_device(call, function, config)?)
}

fn resident_in_device(call: Call, function: CUfunction, config: &CUlaunchConfig) -> Result<i32> {
    let function = call.function_in(&call.stream(config.hStream)?.context, function)?;
    let threads = config.blockDimX.saturating_mul(config.blockDimY).saturating_mul(config.blockDimZ);
    let each = function.resident_blocks(threads, config.sharedMemBytes as usize)?;
    Ok((each * function.context().device.multiprocessors()?) as i32)
}

fn count(number: i32) -> Result<u32> {
    number.try_into().map_err(|_| Error::InvalidValue)
}
