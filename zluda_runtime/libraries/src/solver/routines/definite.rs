//! Solves and inverses with Cholesky's factor, and the operations on triangles that an inverse is made of.

use crate::prelude::*;
use crate::solver::matrix::{Matrix, Scattered, batch_parts};
use crate::solver::step::Step;

pub fn solve(step: &mut Step, fill: rocblas_fill, a: Matrix, b: Matrix) -> Result {
    call! {
        step, a, [rocsolver_spotrs_64, rocsolver_dpotrs_64, rocsolver_cpotrs_64, rocsolver_zpotrs_64],
        fill, a.rows.into(), b.columns.into(), a.pointer(), a.ld.into(), b.pointer(), b.ld.into(),
    }
}

pub fn solve_each(step: &mut Step, fill: rocblas_fill, a: Scattered, b: Scattered) -> Result {
    for (first, count) in batch_parts(a.shape.within_32_bits()?.count) {
        call! {
            step, a.shape,
            [rocsolver_spotrs_batched, rocsolver_dpotrs_batched, rocsolver_cpotrs_batched, rocsolver_zpotrs_batched],
            fill, a.shape.rows, b.shape.columns, a.starting_at(first), a.shape.ld, b.starting_at(first),
            b.shape.ld, count,
        }?;
    }
    Ok(())
}

pub fn invert(step: &mut Step, fill: rocblas_fill, a: Matrix, info: *mut i32) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_spotri, rocsolver_dpotri, rocsolver_cpotri, rocsolver_zpotri],
        fill, a.rows, a.pointer(), a.ld, info,
    }
}

pub fn invert_triangle(
    step: &mut Step,
    fill: rocblas_fill,
    diagonal: rocblas_diagonal,
    a: Matrix,
    info: *mut i32,
) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_strtri, rocsolver_dtrtri, rocsolver_ctrtri, rocsolver_ztrtri],
        fill, diagonal, a.rows, a.pointer(), a.ld, info,
    }
}

/// Multiplies a triangle by its adjoint.
pub fn square_triangle(step: &mut Step, fill: rocblas_fill, a: Matrix) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_slauum, rocsolver_dlauum, rocsolver_clauum, rocsolver_zlauum],
        fill, a.rows, a.pointer(), a.ld,
    }
}
