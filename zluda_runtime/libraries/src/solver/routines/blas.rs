//! The little of rocBLAS that the routines are put together with.

use crate::prelude::*;
use crate::solver::matrix::Matrix;
use crate::solver::step::Step;

pub const PLAIN: rocblas_operation = rocblas_operation_none;
pub const TRANSPOSE: rocblas_operation = rocblas_operation_transpose;
pub const ADJOINT: rocblas_operation = rocblas_operation_conjugate_transpose;

/// Sets each member of `c` to the product of those of `a` and `b`.
pub fn multiply(step: &mut Step, c: Matrix, (operation, a): (rocblas_operation, Matrix), b: Matrix) -> Result {
    call! {
        step, c,
        [rocblas_sgemm_strided_batched, rocblas_dgemm_strided_batched, rocblas_cgemm_strided_batched,
            rocblas_zgemm_strided_batched],
        operation, PLAIN, c.rows, c.columns, b.rows, c.precision.one(), a.pointer(), a.ld, a.stride, b.pointer(), b.ld,
        b.stride, c.precision.zero(), c.pointer(), c.ld, c.stride, c.count,
    }
}

#[derive(Clone, Copy)]
pub struct Triangle(pub Matrix, pub rocblas_fill, pub rocblas_diagonal);

impl Triangle {
    /// Multiplies `b` from the left by the inverse.
    pub fn solve(self, step: &mut Step, operation: rocblas_operation, b: Matrix) -> Result {
        let Self(a, fill, diagonal) = self;
        call! {
            step, a, [rocblas_strsm_64, rocblas_dtrsm_64, rocblas_ctrsm_64, rocblas_ztrsm_64],
            rocblas_side_left, fill, operation, diagonal, b.rows.into(), b.columns.into(), a.precision.one(),
            a.pointer(), a.ld.into(), b.pointer(), b.ld.into(),
        }
    }

    /// Multiplies `b` from the left.
    pub fn apply(self, step: &mut Step, operation: rocblas_operation, b: Matrix) -> Result {
        let Self(a, fill, diagonal) = self;
        call! {
            step, a, [rocblas_strmm, rocblas_dtrmm, rocblas_ctrmm, rocblas_ztrmm],
            rocblas_side_left, fill, operation, diagonal, b.rows, b.columns, a.precision.one(), a.pointer(), a.ld,
            b.pointer(), b.ld, b.pointer(), b.ld,
        }
    }
}
