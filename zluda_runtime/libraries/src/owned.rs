//! Memory and streams that belong to one of a library's objects, and end with it.

use cuda_api::{CU_STREAM_NON_BLOCKING, CUdeviceptr};

use crate::driver;
use crate::prelude::*;

/// Device memory of the thread's context. Dropping it waits for the GPU, so no [`driver::Work`] may own one.
pub struct Buffer {
    address: CUdeviceptr,
    size: usize,
}

impl Buffer {
    pub fn new(size: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the pointer leads to an address.
        unsafe { driver::cuMemAlloc_v2(&mut address, size) }.map(|()| Self { address, size })
    }

    /// Any stream may use it at once.
    pub fn holding<T>(items: &[T]) -> Result<Self> {
        let (buffer, stream) = (Self::new(size_of_val(items))?, Stream::new()?);
        // SAFETY: both ends have this size, and the copy is over before either goes.
        unsafe {
            driver::cuMemcpyAsync(buffer.address, items.as_ptr() as CUdeviceptr, buffer.size, stream.0)?;
            driver::cuStreamSynchronize(stream.0).map(|()| buffer)
        }
    }

    pub fn address(&self) -> *mut c_void {
        self.address as *mut c_void
    }

    pub fn size(&self) -> usize {
        self.size
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the driver looks the address up. It fails only if the memory has gone with its context.
        _ = unsafe { driver::cuMemFree_v2(self.address) };
    }
}

/// One that waits for no other.
pub struct Stream(CUstream);

impl Stream {
    pub fn new() -> Result<Self> {
        let mut stream = CUstream::NULL;
        // SAFETY: the pointer leads to a handle.
        unsafe { driver::cuStreamCreate(&mut stream, CU_STREAM_NON_BLOCKING.0) }.map(|()| Self(stream))
    }

    pub fn handle(&self) -> CUstream {
        self.0
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: the driver looks the handle up. It fails only if the stream has gone with its context.
        _ = unsafe { driver::cuStreamDestroy_v2(self.0) };
    }
}
