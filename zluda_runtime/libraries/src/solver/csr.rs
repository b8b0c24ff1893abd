//! The sparse interface's arrays, which are worked on in the host's memory wherever the program keeps them.

use cuda_api::CUdeviceptr;
use cuda_api::argument::{slice, write_all};
use host_solvers::{Sparse, c64};

use super::matrix::Element;
use crate::driver::{cuMemcpyAsync, cuStreamSynchronize};
use crate::prelude::*;
use crate::sparse::MatDescr;

#[derive(Clone, Copy)]
pub enum Memory {
    Host,
    /// A copy takes its turn in this stream, and is waited for.
    Device(CUstream),
}

impl Memory {
    /// # Safety
    /// `array` must be null or lead to `length` elements in this memory.
    pub unsafe fn read<T: Copy + Default>(self, array: *const T, length: usize) -> Result<Vec<T>> {
        let Self::Device(stream) = self else {
            // SAFETY: the caller's promise.
            return Ok(unsafe { slice(array, length) }?.to_vec());
        };
        let mut items = vec![T::default(); length];
        // SAFETY: the caller's promise.
        unsafe { copy(items.as_mut_ptr(), array, length, stream) }.map(|()| items)
    }

    /// # Safety
    /// As for [`Self::read`].
    pub unsafe fn read_numbers<T: Element>(self, array: *const T, length: usize) -> Result<Vec<c64>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.read(array, length) }?.into_iter().map(T::widen).collect())
    }

    /// # Safety
    /// `array` must be null or have room for `numbers` in this memory.
    pub unsafe fn write_numbers<T: Element>(self, array: *mut T, numbers: &[c64]) -> Result {
        let items: Vec<T> = numbers.iter().copied().map(T::narrow).collect();
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if items.is_empty() => Ok(()),
                Self::Host => Ok(write_all(array, &items)?),
                Self::Device(stream) => copy(array, items.as_ptr(), items.len(), stream),
            }
        }
    }
}

/// # Safety
/// Both must be null or lead to `count` elements.
unsafe fn copy<T>(to: *mut T, from: *const T, count: usize, stream: CUstream) -> Result {
    // SAFETY: the caller's promise. The first wait fails during a capture, before the host's address is recorded.
    unsafe {
        cuStreamSynchronize(stream)?;
        cuMemcpyAsync(to as CUdeviceptr, from as CUdeviceptr, count * size_of::<T>(), stream)?;
        cuStreamSynchronize(stream)
    }
}

/// Where a matrix has entries.
pub struct Pattern {
    pub rows: usize,
    pub columns: usize,
    pub base: i32,
    /// The row and the column of each, counted from 0, in the program's order.
    pub places: Vec<(usize, usize)>,
}

impl Pattern {
    /// `sizes` are the counts of rows, columns and entries.
    ///
    /// # Safety
    /// The arrays must be null or have those sizes in this memory.
    pub unsafe fn read(
        memory: Memory,
        sizes: [i32; 3],
        description: MatDescr,
        starts: *const i32,
        indices: *const i32,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::read_spans(memory, sizes, description, [starts, starts.wrapping_add(1)], indices) }
    }

    /// The same for a matrix that has the ends of its rows in an array of their own.
    ///
    /// # Safety
    /// As for [`Self::read`].
    pub unsafe fn read_spans(
        memory: Memory,
        sizes: [i32; 3],
        description: MatDescr,
        [starts, ends]: [*const i32; 2],
        indices: *const i32,
    ) -> Result<Self> {
        if description.kind != CUSPARSE_MATRIX_TYPE_GENERAL {
            return Err(Error::InvalidType);
        }
        ensure(sizes.iter().all(|&size| size >= 0))?;
        let ([rows, columns, count], base) = (sizes.map(|size| size as usize), description.base.0 as i32);
        // SAFETY: the caller's promise.
        let (starts, ends, indices) =
            unsafe { (memory.read(starts, rows)?, memory.read(ends, rows)?, memory.read(indices, count)?) };
        // An index below the base becomes one beyond every size.
        let from_zero = |index: i32| (i64::from(index) - i64::from(base)) as usize;
        let mut places = Vec::with_capacity(count);
        for (row, (start, end)) in starts.into_iter().zip(ends).enumerate() {
            let span = indices.get(from_zero(start)..from_zero(end)).ok_or(Error::InvalidValue)?;
            places.extend(span.iter().map(|&index| (row, from_zero(index))));
        }
        ensure(places.len() <= count && places.iter().all(|&(_, column)| column < columns))?;
        Ok(Self { rows, columns, base, places })
    }

    pub fn with(&self, values: impl IntoIterator<Item = c64>) -> Result<Sparse> {
        let entries = self.places.iter().zip(values).map(|(&(row, column), value)| (row, column, value));
        Ok(Sparse::new(self.rows, self.columns, entries.collect())?)
    }
}
