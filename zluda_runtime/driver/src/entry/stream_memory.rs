//! Stream memory operations: writing a word, and waiting for one.

use cuda_api::*;
use hip_backend::{Comparison, Word};

use crate::error::{Error, Result, ensure};
use crate::export::{Call, slice};
use crate::stream::{Operation, WordOperation};

/// CUDA's limit on a batch.
const MAX_BATCH: usize = 256;

pub fn cuStreamWriteValue32_v2(
    call: Call,
    stream: CUstream,
    address: CUdeviceptr,
    value: u32,
    flags: u32,
) -> Result<()> {
    call.stream(stream)?.enqueue(Operation::Words(vec![write(call, address, Word::U32(value), flags)?]))
}

pub fn cuStreamWriteValue64_v2(
    call: Call,
    stream: CUstream,
    address: CUdeviceptr,
    value: u64,
    flags: u32,
) -> Result<()> {
    call.stream(stream)?.enqueue(Operation::Words(vec![write(call, address, Word::U64(value), flags)?]))
}

pub fn cuStreamWaitValue32_v2(
    call: Call,
    stream: CUstream,
    address: CUdeviceptr,
    value: u32,
    flags: u32,
) -> Result<()> {
    call.stream(stream)?.enqueue(Operation::Words(vec![wait(call, address, Word::U32(value), flags)?]))
}

pub fn cuStreamWaitValue64_v2(
    call: Call,
    stream: CUstream,
    address: CUdeviceptr,
    value: u64,
    flags: u32,
) -> Result<()> {
    call.stream(stream)?.enqueue(Operation::Words(vec![wait(call, address, Word::U64(value), flags)?]))
}

pub unsafe fn cuStreamBatchMemOp_v2(
    call: Call,
    stream: CUstream,
    count: u32,
    batch: *mut CUstreamBatchMemOpParams,
    flags: u32,
) -> Result<()> {
    ensure(flags == 0)?;
    // SAFETY: the program gave the array's length.
    call.stream(stream)?.enqueue(Operation::Words(word_operations(call, unsafe { slice(batch, count as usize) }?)?))
}

pub use {
    cuStreamBatchMemOp_v2 as cuStreamBatchMemOp, cuStreamWaitValue32_v2 as cuStreamWaitValue32,
    cuStreamWaitValue64_v2 as cuStreamWaitValue64, cuStreamWriteValue32_v2 as cuStreamWriteValue32,
    cuStreamWriteValue64_v2 as cuStreamWriteValue64,
};

pub fn word_operations(call: Call, batch: &[CUstreamBatchMemOpParams]) -> Result<Vec<WordOperation>> {
    ensure(batch.len() <= MAX_BATCH)?;
    batch.iter().filter_map(|item| word_operation(call, item).transpose()).collect()
}

fn word_operation(call: Call, item: &CUstreamBatchMemOpParams) -> Result<Option<WordOperation>> {
    // SAFETY: every member is plain numbers, and starts with the operation, which says which one is filled.
    unsafe {
        let (waited, written) = (&item.waitValue, &item.writeValue);
        match item.operation {
            CU_STREAM_MEM_OP_WAIT_VALUE_32 => {
                wait(call, waited.address, Word::U32(waited.anonymous.value), waited.flags)
            }
            CU_STREAM_MEM_OP_WAIT_VALUE_64 => {
                wait(call, waited.address, Word::U64(waited.anonymous.value64), waited.flags)
            }
            CU_STREAM_MEM_OP_WRITE_VALUE_32 => {
                write(call, written.address, Word::U32(written.anonymous.value), written.flags)
            }
            CU_STREAM_MEM_OP_WRITE_VALUE_64 => {
                write(call, written.address, Word::U64(written.anonymous.value64), written.flags)
            }
            // HIP fences each write already.
            CU_STREAM_MEM_OP_BARRIER => {
                return ensure(CUstreamMemoryBarrier_flags(item.memoryBarrier.flags).name().is_some()).map(|()| None);
            }
            other => Err(other.name().map_or(Error::InvalidValue, Error::unsupported)),
        }
        .map(Some)
    }
}

/// The only flag permits leaving the fence out, which we need not.
fn write(call: Call, address: CUdeviceptr, word: Word, flags: u32) -> Result<WordOperation> {
    ensure(CUstreamWriteValue_flags(flags).name().is_some())?;
    Ok(WordOperation::Write { address: checked(call, address, word)?, word })
}

fn wait(call: Call, address: CUdeviceptr, word: Word, flags: u32) -> Result<WordOperation> {
    let comparison = match CUstreamWaitValue_flags(flags) {
        CU_STREAM_WAIT_VALUE_GEQ => Comparison::AtLeast,
        CU_STREAM_WAIT_VALUE_EQ => Comparison::Equal,
        CU_STREAM_WAIT_VALUE_AND => Comparison::And,
        CU_STREAM_WAIT_VALUE_NOR => Comparison::Nor,
        _ if flags & CU_STREAM_WAIT_VALUE_FLUSH.0 != 0 => return Err(Error::unsupported("flushing remote writes")),
        _ => return Err(Error::InvalidValue),
    };
    Ok(WordOperation::Wait { address: checked(call, address, word)?, comparison, word })
}

fn checked(call: Call, address: CUdeviceptr, word: Word) -> Result<u64> {
    let size = if matches!(word, Word::U32(_)) { 4 } else { 8 };
    ensure(address.is_multiple_of(size))?;
    call.memory.space.get(address).map(|_| address)
}
