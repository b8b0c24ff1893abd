//! A matrix's pattern in sorted CSR, for the routines in which rocSPARSE needs that and NVIDIA does not.

use rocm_libraries::sparse::Memory;

use super::element::Address;
use super::job::Job;
use super::matrix::{Format, Matrix};
use crate::prelude::*;

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    /// A triangle has a place for each element of the diagonal, whether or not the matrix has.
    Lower,
    Upper,
}

#[repr(C)]
struct Listing(Matrix, Matrix, Part, bool);

/// A single matrix or its transpose in COO, with the same values in the same order, for the length of the call.
/// Those that are outside the part are in a row after the last. The places of a triangle's diagonal come after all.
pub fn listed(job: &mut Job, matrix: &Matrix, part: Part, transposes: bool) -> Result<Matrix> {
    let [rows, columns] = if transposes { [matrix.columns, matrix.rows] } else { matrix.shape() };
    let count = matrix.stored + if part == Part::Whole { 0 } else { rows };
    if count.max(rows).max(columns) >= i32::MAX.into() {
        return Err(Error::unsupported("a matrix whose sizes need more than 31 bits"));
    }
    let arrays = [job.temporary(count, CUDA_R_32I)?, job.temporary(count, CUDA_R_32I)?, matrix.values];
    let list = Matrix::new(Format::Coo, [rows, columns, count], arrays, matrix.ty);
    // SAFETY: that is its parameter.
    unsafe { job.launch("list", count, &Listing(*matrix, list, part, transposes)) }.map(|()| list)
}

pub struct Sorted {
    /// It has no values. Its last offset may be less than the number of its indices.
    pattern: Matrix,
    /// For each of those, the position of its value in the original.
    origins: Memory,
    _arrays: [Memory; 2],
}

impl Sorted {
    /// This waits for the stream.
    pub fn new(job: &mut Job, matrix: &Matrix, part: Part, transposes: bool) -> Result<Self> {
        let list = listed(job, matrix, part, transposes)?;
        let (origins, indices) = (job.memory(list.stored, CUDA_R_32I)?, job.memory(list.stored, CUDA_R_32I)?);
        let offsets = job.memory(list.rows + 2, CUDA_R_32I)?;
        let arrays = [offsets.raw(), indices.raw(), 0].map(Address);
        let pattern = Matrix::new(Format::Csr, [list.rows, list.columns, list.stored], arrays, matrix.ty);
        job.copy(&pattern.pattern()[1], &list.pattern()[1])?;

        let (handle, [m, n, nnz]) = (job.handle()?, [list.rows + 1, list.columns, list.stored].map(|it| it as i32));
        let (rows, columns, order) = (list.offsets.pointer(), pattern.indices.pointer(), origins.raw() as *mut i32);
        // SAFETY: the arrays are ours, and have these sizes.
        unsafe {
            rocsparse_create_identity_permutation(handle, nnz, order)?;
            let buffer = job.workspace(|size| rocsparse_coosort_buffer_size(handle, m, n, nnz, rows, columns, size))?;
            rocsparse_coosort_by_row(handle, m, n, nnz, rows, columns, order, buffer)?;
            rocsparse_coo2csr(handle, rows, nnz, m, pattern.offsets.pointer(), rocsparse_index_base_zero)?;
        }
        Ok(Self { pattern, origins, _arrays: [offsets, indices] })
    }

    pub fn count(&self) -> i64 {
        self.pattern.stored
    }

    pub fn with_values(&self, values: Address) -> Matrix {
        Matrix { values, ..self.pattern }
    }

    /// Puts the values that the original has now in order. A triangle's diagonal gets zeros.
    pub fn fill(&self, job: &Job, original: &Matrix, values: Address) -> Result<Matrix> {
        let all = original.all_values();
        job.gather(&Matrix::picking(&all, Address(self.origins.raw()), self.count(), values), &all)?;
        Ok(Matrix { ty: original.ty, ..self.with_values(values) })
    }
}
