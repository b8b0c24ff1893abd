//! The handle that rocBLAS and rocSOLVER take, which manages its own workspace.

use hip_backend::raw::hipStream_t;

use crate::raw::rocblas::*;
use crate::{Handle, Queue, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct BlasModes {
    pub scalars: rocblas_pointer_mode,
    pub atomics: rocblas_atomics_mode,
    pub math: rocblas_math_mode,
}

pub struct BlasHandle {
    raw: rocblas_handle,
    /// What it was last set to.
    modes: Option<BlasModes>,
}

impl Handle for BlasHandle {
    fn create(device: i32) -> Result<Self> {
        ROCBLAS.check(device)?;
        let mut raw = rocblas_handle::default();
        // SAFETY: the pointer leads to a handle.
        unsafe { rocblas_create_handle(&mut raw) }.map(|()| Self { raw, modes: None })
    }

    unsafe fn set_stream(&mut self, stream: hipStream_t) -> Result {
        // SAFETY: the caller's promise.
        unsafe { rocblas_set_stream(self.raw, stream) }
    }

    unsafe fn destroy(self: Box<Self>) -> Result {
        // SAFETY: the caller's promise.
        unsafe { rocblas_destroy_handle(self.raw) }
    }
}

impl Queue {
    /// A handle that is set to this stream and these modes.
    pub fn blas(&mut self, modes: BlasModes) -> Result<rocblas_handle> {
        let handle = self.handle::<BlasHandle>()?;
        // SAFETY: the handle is live.
        unsafe {
            if handle.modes.take() != Some(modes) {
                rocblas_set_atomics_mode(handle.raw, modes.atomics)?;
                rocblas_set_math_mode(handle.raw, modes.math)?;
            }
            handle.modes = Some(modes);
            // Routines change this one while they run, and one that fails may leave it so.
            rocblas_set_pointer_mode(handle.raw, modes.scalars)?;
        }
        Ok(handle.raw)
    }
}
