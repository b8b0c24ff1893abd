//! Batches of copies. A batch is checked whole before any of it is issued.

use cuda_api::*;
use hip_backend::loan::Loan;

use super::copy::{any, linear};
use crate::Driver;
use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out, slice};
use crate::memory::{Copy, Endpoint, Extent, Layout};
use crate::stream::{Kind, Operation, Stream};

pub unsafe fn cuMemcpyBatchAsync(
    call: Call,
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    starts: *mut usize,
    runs: usize,
    failed: Option<Out<usize>>,
    stream: CUstream,
) -> Result<()> {
    failed.as_ref().inspect(|failed| failed.set(usize::MAX));
    // SAFETY: the program gave the arrays' lengths, and vouches for pageable memory.
    unsafe {
        let (to, from, sizes) = (slice(to, count)?, slice(from, count)?, slice(sizes, count)?);
        let attributes = spread(slice(attributes, runs)?, slice(starts, runs)?, count)?;
        issue(call, stream, count, failed, |index| {
            let CUmemcpyAttributes { srcAccessOrder, flags, .. } = attributes[index];
            Ok((linear(call, any(to[index]), any(from[index]), sizes[index])?, reads_in_call(srcAccessOrder, flags)?))
        })
    }
}

pub unsafe fn cuMemcpyBatchAsync_v2(
    call: Call,
    to: *mut CUdeviceptr,
    from: *mut CUdeviceptr,
    sizes: *mut usize,
    count: usize,
    attributes: *mut CUmemcpyAttributes,
    starts: *mut usize,
    runs: usize,
    stream: CUstream,
) -> Result<()> {
    // SAFETY: the caller's promise is passed on.
    unsafe { cuMemcpyBatchAsync(call, to, from, sizes, count, attributes, starts, runs, None, stream) }
}

pub unsafe fn cuMemcpyWithAttributesAsync(
    call: Call,
    to: CUdeviceptr,
    from: CUdeviceptr,
    size: usize,
    attributes: &CUmemcpyAttributes,
    stream: CUstream,
) -> Result<()> {
    let reads_in_call = reads_in_call(attributes.srcAccessOrder, attributes.flags)?;
    // SAFETY: the program vouches for pageable memory.
    issue(call, stream, 1, None, |_| Ok((unsafe { linear(call, any(to), any(from), size) }?, reads_in_call)))
}

pub unsafe fn cuMemcpy3DBatchAsync(
    call: Call,
    count: usize,
    copies: *mut CUDA_MEMCPY3D_BATCH_OP,
    failed: Option<Out<usize>>,
    flags: u64,
    stream: CUstream,
) -> Result<()> {
    failed.as_ref().inspect(|failed| failed.set(usize::MAX));
    ensure(flags == 0)?;
    // SAFETY: the program gave the array's length.
    let copies = unsafe { slice(copies, count) }?;
    issue(call, stream, count, failed, |index| {
        let CUDA_MEMCPY3D_BATCH_OP { src, dst, extent, srcAccessOrder, flags } = &copies[index];
        let element = element_bytes(&call, [dst, src])?;
        let extent = Extent { width: extent.width.saturating_mul(element), height: extent.height, depth: extent.depth };
        ensure(!extent.is_empty())?;
        let (to, from) = (endpoint(&call, dst, extent, element)?, endpoint(&call, src, extent, element)?);
        // SAFETY: the program vouches for pageable memory.
        Ok((unsafe { Copy::new(&call.memory.space, to, from, extent) }?, reads_in_call(*srcAccessOrder, *flags)?))
    })
}

pub unsafe fn cuMemcpy3DBatchAsync_v2(
    call: Call,
    count: usize,
    copies: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: u64,
    stream: CUstream,
) -> Result<()> {
    // SAFETY: the caller's promise is passed on.
    unsafe { cuMemcpy3DBatchAsync(call, count, copies, None, flags, stream) }
}

pub unsafe fn cuMemcpy3DWithAttributesAsync(
    call: Call,
    copy: *mut CUDA_MEMCPY3D_BATCH_OP,
    flags: u64,
    stream: CUstream,
) -> Result<()> {
    // SAFETY: the caller's promise is passed on.
    unsafe { cuMemcpy3DBatchAsync(call, 1, copy, None, flags, stream) }
}

/// `prepare` gives each copy, and whether its source must have been read when the call returns.
fn issue(
    call: Call,
    stream: CUstream,
    count: usize,
    failed: Option<Out<usize>>,
    prepare: impl Fn(usize) -> Result<(Copy, bool)>,
) -> Result<()> {
    let stream = batch_stream(call, stream)?;
    ensure(count != 0)?;
    let blamed = |index| prepare(index).inspect_err(|_| failed.iter().for_each(|failed| failed.set(index)));
    let copies = (0..count).map(blamed).collect::<Result<Vec<_>>>()?;
    let waits = copies.iter().any(|&(_, reads_in_call)| reads_in_call);
    copies.into_iter().try_for_each(|(copy, _)| stream.enqueue(Operation::Copy(copy)))?;
    if waits { stream.synchronize() } else { Ok(()) }
}

/// No batch goes to the legacy stream.
pub(super) fn batch_stream(call: Call, handle: CUstream) -> Result<Loan<Stream>> {
    let stream = call.stream(handle)?;
    ensure(stream.kind != Kind::Legacy).map(|()| stream)
}

/// The value for each of `count` items, where `values[i]` holds from item `starts[i]` up to the next start.
pub(super) fn spread<T: Clone>(values: &[T], starts: &[usize], count: usize) -> Result<Vec<T>> {
    ensure(starts.first() == Some(&0) && starts.is_sorted_by(|a, b| a < b) && starts.last() < Some(&count))?;
    Ok((0..count).map(|item| values[starts.partition_point(|&start| start <= item) - 1].clone()).collect())
}

/// The only flag is a hint.
fn reads_in_call(order: CUmemcpySrcAccessOrder, flags: u32) -> Result<bool> {
    ensure(flags & !CU_MEMCPY_FLAG_PREFER_OVERLAP_WITH_COMPUTE.0 == 0)?;
    match order {
        CU_MEMCPY_SRC_ACCESS_ORDER_STREAM | CU_MEMCPY_SRC_ACCESS_ORDER_ANY => Ok(false),
        CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL => Ok(true),
        _ => Err(Error::InvalidValue),
    }
}

/// Widths count the texels of whichever ends are arrays, or else bytes.
fn element_bytes(driver: &Driver, operands: [&CUmemcpy3DOperand; 2]) -> Result<usize> {
    let mut size = None;
    for operand in operands.into_iter().filter(|operand| operand.type_ == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
        // SAFETY: the type says which member is filled.
        let bytes = driver.textures.array_operand(unsafe { operand.op.array.array })?.format.bytes();
        ensure(*size.get_or_insert(bytes) == bytes)?;
    }
    Ok(size.unwrap_or(1))
}

fn endpoint(driver: &Driver, operand: &CUmemcpy3DOperand, extent: Extent, element: usize) -> Result<Endpoint> {
    match operand.type_ {
        CU_MEMCPY_OPERAND_TYPE_POINTER => {
            // SAFETY: the type says which member is filled.
            let pointer = unsafe { operand.op.ptr };
            let fitted = |given, needed| if given == 0 { Ok(needed) } else { ensure(given >= needed).map(|()| given) };
            let pitch: usize = fitted(pointer.rowLength.saturating_mul(element), extent.width)?;
            let slice_pitch = pitch.checked_mul(fitted(pointer.layerHeight, extent.height)?);
            Ok(Endpoint::Any(Layout {
                address: pointer.ptr,
                pitch,
                slice_pitch: slice_pitch.ok_or(Error::InvalidValue)?,
            }))
        }
        CU_MEMCPY_OPERAND_TYPE_ARRAY => {
            // SAFETY: the type says which member is filled.
            let CUmemcpy3DOperand_v1_op_array { array, offset } = unsafe { operand.op.array };
            driver
                .textures
                .array_operand(array)?
                .endpoint([offset.x.saturating_mul(element), offset.y, offset.z], extent)
        }
        _ => Err(Error::InvalidValue),
    }
}
