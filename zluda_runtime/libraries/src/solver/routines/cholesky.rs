//! Cholesky's factorisation, and the operations on triangles that an inverse is made of.

use crate::prelude::*;
use crate::solver::matrix::{Matrix, batch_parts};
use crate::solver::step::Step;

pub fn factor(step: &mut Step, fill: rocblas_fill, a: Matrix, info: *mut i32) -> Result {
    call! {
        step, a, [rocsolver_spotrf_info32, rocsolver_dpotrf_info32, rocsolver_cpotrf_info32, rocsolver_zpotrf_info32],
        fill, a.rows.into(), a.pointer(), a.ld.into(), info,
    }
}

pub fn solve(step: &mut Step, fill: rocblas_fill, a: Matrix, b: Matrix) -> Result {
    call! {
        step, a, [rocsolver_spotrs_64, rocsolver_dpotrs_64, rocsolver_cpotrs_64, rocsolver_zpotrs_64],
        fill, a.rows.into(), b.columns.into(), a.pointer(), a.ld.into(), b.pointer(), b.ld.into(),
    }
}

/// A batch whose members are scattered: a shape, and the list of their addresses on the device.
#[derive(Clone, Copy)]
pub struct Scattered(pub Matrix, pub *mut *mut c_void);

impl Scattered {
    fn starting_at<T>(self, first: i32) -> *const *mut T {
        self.1.wrapping_add(first as usize).cast()
    }
}

pub fn factor_each(step: &mut Step, fill: rocblas_fill, a: Scattered, info: *mut i32) -> Result {
    batch_parts(a.0.within_32_bits()?.count).try_for_each(|(first, count)| {
        call! {
            step, a.0,
            [rocsolver_spotrf_batched, rocsolver_dpotrf_batched, rocsolver_cpotrf_batched, rocsolver_zpotrf_batched],
            fill, a.0.rows, a.starting_at(first), a.0.ld, info.wrapping_add(first as usize), count,
        }
    })
}

pub fn solve_each(step: &mut Step, fill: rocblas_fill, a: Scattered, b: Scattered) -> Result {
    for (first, count) in batch_parts(a.0.within_32_bits()?.count) {
        call! {
            step, a.0,
            [rocsolver_spotrs_batched, rocsolver_dpotrs_batched, rocsolver_cpotrs_batched, rocsolver_zpotrs_batched],
            fill, a.0.rows, b.0.columns, a.starting_at(first), a.0.ld, b.starting_at(first), b.0.ld, count,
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
