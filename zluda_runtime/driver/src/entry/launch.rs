//! Launches, in all their forms.

use std::ffi::c_void;

use cuda_api::*;
use hip_backend::Shape;
use hip_backend::loan::Loan;
use ptx_abi::Arguments;
use ptx_abi::launch::is_valid_block;

use crate::code::Function;
use crate::error::{Error, Result, ensure};
use crate::export::{Call, slice};
use crate::launch::{Launch, Mode};
use crate::stream::Operation;

pub unsafe fn cuLaunchKernel(
    call: Call,
    function: CUfunction,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared: u32,
    stream: CUstream,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<()> {
    let stream = call.stream(stream)?;
    let function = call.function_in(&stream.context, function)?;
    let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared };
    // SAFETY: the arguments are passed on as they came.
    stream.enqueue(Operation::Launch(unsafe { prepare_launch(function, shape, Mode::default(), parameters, extra) }?))
}

pub unsafe fn cuLaunchCooperativeKernel(
    call: Call,
    function: CUfunction,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    dynamic_shared: u32,
    stream: CUstream,
    parameters: *mut *mut c_void,
) -> Result<()> {
    let stream = call.stream(stream)?;
    let function = call.function_in(&stream.context, function)?;
    let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], dynamic_shared };
    let mode = Mode { cooperative: true, ..Mode::default() };
    // SAFETY: the arguments are passed on as they came.
    let launch = unsafe { prepare_launch(function, shape, mode, parameters, std::ptr::null_mut()) }?;
    stream.enqueue(Operation::Launch(launch))
}

pub unsafe fn cuLaunchKernelEx(
    call: Call,
    config: &CUlaunchConfig,
    function: CUfunction,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<()> {
    let stream = call.stream(config.hStream)?;
    let function = call.function_in(&stream.context, function)?;
    let shape = Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        dynamic_shared: config.sharedMemBytes,
    };
    let (mut mode, mut events) = (Mode::default(), Vec::new());
    // SAFETY: the program gave the array's length.
    for attribute in unsafe { slice(config.attrs, config.numAttrs as usize) }? {
        if let Some(event) = apply_attribute(&mut mode, attribute.id, &attribute.value)? {
            let event = call.events.lend(event)?;
            event.check_owner(&stream.context)?;
            events.push(event);
        }
    }
    // SAFETY: the arguments are passed on as they came.
    stream.enqueue(Operation::Launch(unsafe { prepare_launch(function, shape, mode, parameters, extra) }?))?;
    events.into_iter().try_for_each(|event| stream.enqueue(Operation::Record(event)))
}

/// Takes in one attribute of a launch. An event that it names may fire early, so recording it afterwards serves.
pub fn apply_attribute(
    mode: &mut Mode,
    id: CUlaunchAttributeID,
    value: &CUlaunchAttributeValue,
) -> Result<Option<CUevent>> {
    // SAFETY: every member is plain numbers, and the id says which one the program has filled.
    unsafe {
        match id {
            CU_LAUNCH_ATTRIBUTE_COOPERATIVE => mode.cooperative = value.cooperative != 0,
            CU_LAUNCH_ATTRIBUTE_SHARED_MEMORY_MODE => {
                ensure(value.sharedMemoryMode.name().is_some())?;
                mode.shared_memory = value.sharedMemoryMode;
            }
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT => return Ok(Some(value.programmaticEvent.event)),
            CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT => return Ok(Some(value.launchCompletionEvent.event)),
            CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                if value.clusterDim.x.max(value.clusterDim.y).max(value.clusterDim.z) > 1 {
                    return Err(Error::unsupported("a cluster of several blocks"));
                }
            }
            CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => {
                if value.deviceUpdatableKernelNode.deviceUpdatable != 0 {
                    return Err(Error::unsupported("updating a kernel node from the device"));
                }
            }
            // Hints, and permissions that need not be used.
            CU_LAUNCH_ATTRIBUTE_IGNORE
            | CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
            | CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE
            | CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
            | CU_LAUNCH_ATTRIBUTE_PRIORITY
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP
            | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN
            | CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION
            | CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
            | CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING
            | CU_LAUNCH_ATTRIBUTE_PORTABLE_CLUSTER_SIZE_MODE => {}
            _ => return Err(Error::InvalidValue),
        }
    }
    Ok(None)
}

/// Checks a launch and copies its arguments, from whichever of CUDA's two forms the program gave.
///
/// # Safety
/// `parameters` and `extra` must be as `cuLaunchKernel` documents them.
#[inline(always)]
pub unsafe fn prepare_launch(
    function: Loan<Function>,
    shape: Shape,
    mode: Mode,
    parameters: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> Result<Launch> {
    // SAFETY: the caller's promise.
    let buffer = unsafe { packed(extra) }?;
    ensure(buffer.is_none() || parameters.is_null())?;
    let count = if buffer.is_some() { 0 } else { function.kernel.info.parameters.len() };
    // SAFETY: there is a pointer for each of the kernel's parameters.
    let pointers = unsafe { slice(parameters, count) }?;
    ensure(pointers.iter().all(|pointer| !pointer.is_null()))?;
    let mut copy = |index: usize, to: &mut [u8]| {
        // SAFETY: each pointer leads to a value of its parameter's size.
        unsafe { to.as_mut_ptr().copy_from_nonoverlapping(pointers[index].cast(), to.len()) }
    };
    Launch::new(function, shape, mode, buffer.map_or(Arguments::Each(&mut copy), Arguments::Packed))
}

/// The buffer that `extra` describes, if any.
unsafe fn packed<'a>(mut extra: *mut *mut c_void) -> Result<Option<&'a [u8]>> {
    let (mut start, mut size) = (None, None);
    // SAFETY: it is a list of keys, each followed by its value, up to the key that ends it.
    unsafe {
        while !extra.is_null() && *extra != CU_LAUNCH_PARAM_END {
            match (*extra, *extra.add(1)) {
                (key, value) if key == CU_LAUNCH_PARAM_BUFFER_POINTER => start = Some(value.cast::<u8>()),
                (key, value) if key == CU_LAUNCH_PARAM_BUFFER_SIZE => size = value.cast::<usize>().as_ref().copied(),
                _ => return Err(Error::InvalidValue),
            }
            extra = extra.add(2);
        }
        Ok(start.map(|start| slice(start, size.unwrap_or(0))).transpose()?)
    }
}

pub fn cuFuncSetBlockShape(call: Call, function: CUfunction, x: i32, y: i32, z: i32) -> Result<()> {
    let (function, block) = (call.function(function)?, [x, y, z].map(|size| size as u32));
    ensure(is_valid_block(block))?;
    function.pending.lock().block = block;
    Ok(())
}

pub fn cuFuncSetSharedSize(call: Call, function: CUfunction, bytes: u32) -> Result<()> {
    call.function(function)?.pending.lock().dynamic_shared = bytes;
    Ok(())
}

pub fn cuParamSetSize(call: Call, function: CUfunction, bytes: u32) -> Result<()> {
    call.function(function)?.pending.lock().set_size(bytes as usize)
}

pub fn cuParamSeti(call: Call, function: CUfunction, offset: i32, value: u32) -> Result<()> {
    set_parameter(call, function, offset, &value.to_le_bytes())
}

pub fn cuParamSetf(call: Call, function: CUfunction, offset: i32, value: f32) -> Result<()> {
    set_parameter(call, function, offset, &value.to_le_bytes())
}

pub unsafe fn cuParamSetv(call: Call, function: CUfunction, offset: i32, data: *mut c_void, size: u32) -> Result<()> {
    // SAFETY: the program gave the data's size.
    set_parameter(call, function, offset, unsafe { slice(data.cast(), size as usize) }?)
}

fn set_parameter(call: Call, function: CUfunction, offset: i32, bytes: &[u8]) -> Result<()> {
    call.function(function)?.pending.lock().set_parameter(offset as u32 as usize, bytes)
}

pub fn cuLaunch(call: Call, function: CUfunction) -> Result<()> {
    cuLaunchGrid(call, function, 1, 1)
}

pub fn cuLaunchGrid(call: Call, function: CUfunction, width: i32, height: i32) -> Result<()> {
    cuLaunchGridAsync(call, function, width, height, CUstream::NULL)
}

pub fn cuLaunchGridAsync(call: Call, function: CUfunction, width: i32, height: i32, stream: CUstream) -> Result<()> {
    let stream = call.stream(stream)?;
    let function = call.function_in(&stream.context, function)?;
    let launch = function.pending.lock().launch(function.clone(), [width as u32, height as u32, 1])?;
    stream.enqueue(Operation::Launch(launch))
}
