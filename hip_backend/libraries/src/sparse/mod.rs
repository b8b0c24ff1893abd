//! rocSPARSE's handle, and what its calls are given: descriptors, analyses and memory.

mod matrix;
mod owned;

use std::collections::VecDeque;

use hip_backend::raw::hipStream_t;
pub use matrix::SparseMatrix;
pub use owned::{Memory, Owned, Resource, Temporary, collect};

use crate::raw::rocsparse::*;
use crate::{Handle, Queue, Result};

/// How many matrices' descriptors a stream keeps.
const KEPT_MATRICES: usize = 64;

pub struct SparseHandle {
    raw: rocsparse_handle,
    version: i32,
    /// The last used last. In some releases ending a descriptor waits for the GPU, so a call must not have its own.
    matrices: VecDeque<(SparseMatrix, Owned<rocsparse_spmat_descr>)>,
}

impl Handle for SparseHandle {
    fn create(device: i32) -> Result<Self> {
        ROCSPARSE.check(device)?;
        let (mut raw, mut version) = Default::default();
        // SAFETY: the pointers lead to a handle and a number.
        unsafe { rocsparse_create_handle(&mut raw).and_then(|()| rocsparse_get_version(raw, &mut version)) }?;
        Ok(Self { raw, version, matrices: VecDeque::new() })
    }

    unsafe fn set_stream(&mut self, stream: hipStream_t) -> Result {
        // SAFETY: the caller's promise.
        unsafe { rocsparse_set_stream(self.raw, stream) }
    }

    unsafe fn destroy(self: Box<Self>) -> Result {
        // SAFETY: the caller's promise.
        unsafe { rocsparse_destroy_handle(self.raw) }
    }
}

impl SparseHandle {
    /// Frees what the streams keep for rocSPARSE, and waits for the GPU to do so.
    pub fn give_back() -> Result {
        Queue::give_back::<Self>().and(collect())
    }
}

impl Queue {
    /// A handle that is set to this stream and this mode.
    pub fn sparse(&mut self, scalars: rocsparse_pointer_mode) -> Result<rocsparse_handle> {
        let raw = self.handle::<SparseHandle>()?.raw;
        // SAFETY: the handle is live.
        unsafe { rocsparse_set_pointer_mode(raw, scalars) }.map(|()| raw)
    }

    /// Whether products with f32 results take factors in f16 and bf16, as they do from ROCm 7.2 on.
    pub fn sparse_takes_halves(&mut self) -> Result<bool> {
        Ok(self.handle::<SparseHandle>()?.version >= 400_200)
    }

    /// A descriptor for the next call, which must leave no analysis in it.
    pub fn describe(&mut self, matrix: &SparseMatrix) -> Result<rocsparse_spmat_descr> {
        if owned::much_is_put_aside() {
            self.collect()?;
        }
        let device = self.device();
        let matrices = &mut self.handle::<SparseHandle>()?.matrices;
        let known = matrices.iter().rposition(|(known, _)| known == matrix).and_then(|index| matrices.remove(index));
        let entry = known.map_or_else(|| matrix.describe(device).map(|descriptor| (*matrix, descriptor)), Ok)?;
        if matrices.len() == KEPT_MATRICES {
            matrices.pop_front();
        }
        Ok(matrices.push_back_mut(entry).1.raw())
    }
}
