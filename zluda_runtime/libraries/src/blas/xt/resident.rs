//! The GPU's copy of a matrix, without gaps.

use cuda_api::CUdeviceptr;

use crate::blas::transfer::copy_matrix_now;
use crate::driver::{cuMemAlloc_v2, cuMemFree_v2};
use crate::prelude::*;

pub struct Resident<T> {
    address: CUdeviceptr,
    original: *const T,
    /// The rows and columns, and the original's leading dimension.
    sizes: [usize; 3],
}

impl<T> Resident<T> {
    /// # Safety
    /// The matrix must be as described for as long as this lasts.
    pub unsafe fn of(original: *const T, [rows, columns]: [usize; 2], leading: usize) -> Result<Self> {
        ensure(leading >= rows)?;
        let mut resident = Self::blank([rows, columns])?;
        (resident.original, resident.sizes[2]) = (original, leading);
        // SAFETY: the caller's promise.
        unsafe { resident.copy((original, leading), (resident.address as _, rows)) }.map(|()| resident)
    }

    pub fn blank([rows, columns]: [usize; 2]) -> Result<Self> {
        let size =
            rows.checked_mul(columns).and_then(|it| it.checked_mul(size_of::<T>())).ok_or(Error::InvalidValue)?;
        let mut address = 0;
        // SAFETY: the pointer leads to an address.
        unsafe { cuMemAlloc_v2(&mut address, size.max(1)) }?;
        Ok(Self { address, original: std::ptr::null(), sizes: [rows, columns, rows] })
    }

    /// # Safety
    /// The original must be writable.
    pub unsafe fn write_back(&self) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.copy((self.address as _, self.sizes[0]), (self.original.cast_mut(), self.sizes[2])) }
    }

    unsafe fn copy(&self, from: (*const T, usize), to: (*mut T, usize)) -> Result {
        let ([rows, columns, _], element) = (self.sizes.map(size), size(size_of::<T>()));
        // SAFETY: both are matrices of these sizes.
        unsafe {
            copy_matrix_now(rows, columns, element, from.0.cast(), size(from.1.max(1)), to.0.cast(), size(to.1.max(1)))
        }
    }

    pub fn input(&self) -> As<*const T> {
        As(self.address as _)
    }

    pub fn output(&self) -> As<*mut T> {
        As(self.address as _)
    }

    pub fn leading(&self) -> As<i64> {
        size(self.sizes[0].max(1))
    }
}

impl<T> Drop for Resident<T> {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and the driver waits for its users. After a failure of the GPU it is gone anyway.
        _ = unsafe { cuMemFree_v2(self.address) };
    }
}

pub fn size(value: usize) -> As<i64> {
    As(value as i64)
}
