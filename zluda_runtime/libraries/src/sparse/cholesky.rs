//! The incomplete Cholesky factor of a complex matrix.
//!
//! rocSPARSE 4.2 conjugates the wrong factor of the products that it subtracts, so only its analysis is used.

use super::dense::Dense;
use super::element::{Address, Number};
use super::handle::Sparse;
use super::infos::Info;
use super::matrix::{Format, Matrix};
use super::properties::MatDescr;
use crate::prelude::*;

#[repr(C)]
struct Cholesky(Matrix, Address);

/// Each is a single thread that takes rows until none is left.
const MOST_BLOCKS: i64 = 8192;

pub mod entry {
    use super::*;

    pub fn bsric02<T: Number>(
        handle: cusparseHandle_t,
        As(direction): As<rocsparse_direction>,
        block_rows: i32,
        blocks: i32,
        properties: MatDescr,
        values: *mut T,
        offsets: Address,
        indices: Address,
        side: i32,
        info: Info,
        _: cusparseSolvePolicy_t,
        _: Address,
    ) -> Result {
        properties.check_general().and(ensure(side > 0))?;
        let (side, is_by_row) = (i64::from(side), direction == rocsparse_direction_row);
        let (rows, stored) = (side * i64::from(block_rows), (side * side).saturating_mul(blocks.into()));
        let matrix =
            Matrix::new(Format::Bsr, [rows, rows, stored], [offsets, indices, Address(values as usize)], T::TYPE);
        let matrix = Matrix { side, is_by_row, base: properties.base, ..matrix }.checked()?;
        matrix.check_arrays().and(ensure(rows == 0 || !offsets.is_null()))?;
        Sparse::find(handle)?.submit(move |job| {
            let state = Dense::vector(job.temporary(2 + rows, CUDA_R_32I)?, 2 + rows, CUDA_R_32I);
            job.clear(&state)?;
            let shape = [[rows.clamp(1, MOST_BLOCKS) as u32, 1, 1], [1; 3]];
            // SAFETY: that is its parameter.
            unsafe { job.launch_as("cholesky", shape, &Cholesky(matrix, state.values)) }?;
            info.keep_pivot(job, state.values.skip(1, CUDA_R_32I))
        })
    }

    pub fn csric02<T: Number>(
        handle: cusparseHandle_t,
        rows: i32,
        nnz: i32,
        properties: MatDescr,
        values: *mut T,
        offsets: Address,
        indices: Address,
        info: Info,
        policy: cusparseSolvePolicy_t,
        buffer: Address,
    ) -> Result {
        let direction = As(rocsparse_direction_row);
        bsric02(handle, direction, rows, nnz, properties, values, offsets, indices, 1, info, policy, buffer)
    }

    also! {
        csric02: cusparseCcsric02 cusparseZcsric02;
        bsric02: cusparseCbsric02 cusparseZbsric02;
    }
}
