//! A context's limits, and its hints about caches.

use cuda_api::*;
use ptx_abi::residency::{DEFAULT_STACK_BYTES, MAX_LOCAL_BYTES};

use crate::device::Device;
use crate::error::{Error, Result, ensure};

pub struct Settings {
    pub stack_bytes: u32,
    pub output: BufferSize,
    pub heap: BufferSize,
    /// Hints, which AMD GPUs have no use for: a program only reads them back.
    pub cache: CUfunc_cache,
    fetch_granularity: usize,
    pending_launches: usize,
    nested_waits: usize,
}

/// The size of a buffer that is made on first use. Kernels then hold its address, so the size is final.
pub struct BufferSize {
    bytes: usize,
    claimed: bool,
}

impl BufferSize {
    pub fn claim(&mut self) -> usize {
        self.claimed = true;
        self.bytes
    }

    fn set(&mut self, bytes: usize, device: &Device) -> Result<()> {
        if self.claimed && bytes != self.bytes {
            return Err(Error::invalid("the size cannot change once a kernel uses the buffer"));
        }
        if bytes > device.total_memory {
            return Err(Error::OutOfMemory);
        }
        self.bytes = bytes;
        Ok(())
    }
}

impl Settings {
    pub fn new() -> Self {
        Self {
            stack_bytes: DEFAULT_STACK_BYTES,
            output: BufferSize { bytes: 8 << 20, claimed: false },
            heap: BufferSize { bytes: 8 << 20, claimed: false },
            cache: CU_FUNC_CACHE_PREFER_NONE,
            fetch_granularity: 64,
            pending_launches: 2048,
            nested_waits: 2,
        }
    }

    pub fn limit(&self, limit: CUlimit) -> Result<usize> {
        match limit {
            CU_LIMIT_STACK_SIZE => Ok(self.stack_bytes as usize),
            CU_LIMIT_PRINTF_FIFO_SIZE => Ok(self.output.bytes),
            CU_LIMIT_MALLOC_HEAP_SIZE => Ok(self.heap.bytes),
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => Ok(self.fetch_granularity),
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => Ok(self.pending_launches),
            CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH => Ok(self.nested_waits),
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE | CU_LIMIT_CIG_ENABLED => Ok(0),
            _ => Err(unknown(limit)),
        }
    }

    pub fn set_limit(&mut self, device: &Device, limit: CUlimit, value: usize) -> Result<()> {
        match limit {
            CU_LIMIT_STACK_SIZE => {
                ensure(value <= MAX_LOCAL_BYTES as usize)?;
                self.stack_bytes = value.next_multiple_of(16) as u32;
            }
            CU_LIMIT_PRINTF_FIFO_SIZE => self.output.set(value, device)?,
            CU_LIMIT_MALLOC_HEAP_SIZE => self.heap.set(value, device)?,
            CU_LIMIT_MAX_L2_FETCH_GRANULARITY => {
                ensure(value <= 128)?;
                self.fetch_granularity = value;
            }
            CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT => self.pending_launches = value,
            CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH => self.nested_waits = value,
            // The device reports that it can set none of its cache aside.
            CU_LIMIT_PERSISTING_L2_CACHE_SIZE if value == 0 => {}
            _ => return Err(unknown(limit)),
        }
        Ok(())
    }
}

fn unknown(limit: CUlimit) -> Error {
    if limit.0 < CU_LIMIT_MAX.0 {
        Error::refused(CUDA_ERROR_UNSUPPORTED_LIMIT, format!("the device has no {limit:?}"))
    } else {
        Error::InvalidValue
    }
}
