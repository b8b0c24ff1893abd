//! LU, with pivots of either width or without.

use super::blas::{PLAIN, Triangle};
use crate::prelude::*;
use crate::solver::matrix::{Matrix, Pivots};
use crate::solver::step::Step;

pub fn factor(step: &mut Step, a: Matrix, pivots: Pivots, info: *mut i32) -> Result {
    match pivots {
        Pivots::Narrow(pivots) => call! {
            step, a.within_32_bits()?, [rocsolver_sgetrf, rocsolver_dgetrf, rocsolver_cgetrf, rocsolver_zgetrf],
            a.rows, a.columns, a.pointer(), a.ld, pivots, info,
        },
        Pivots::Wide(pivots) => call! {
            step, a,
            [rocsolver_sgetrf_info32, rocsolver_dgetrf_info32, rocsolver_cgetrf_info32, rocsolver_zgetrf_info32],
            a.rows.into(), a.columns.into(), a.pointer(), a.ld.into(), pivots, info,
        },
        Pivots::None => call! {
            step, a,
            [rocsolver_sgetrf_npvt_info32, rocsolver_dgetrf_npvt_info32, rocsolver_cgetrf_npvt_info32,
                rocsolver_zgetrf_npvt_info32],
            a.rows.into(), a.columns.into(), a.pointer(), a.ld.into(), info,
        },
    }
}

pub fn solve(step: &mut Step, operation: rocblas_operation, a: Matrix, pivots: Pivots, b: Matrix) -> Result {
    match pivots {
        Pivots::Narrow(pivots) => call! {
            step, a.within_32_bits().and(b.within_32_bits())?,
            [rocsolver_sgetrs, rocsolver_dgetrs, rocsolver_cgetrs, rocsolver_zgetrs],
            operation, a.rows, b.columns, a.pointer(), a.ld, pivots, b.pointer(), b.ld,
        },
        Pivots::Wide(pivots) => call! {
            step, a, [rocsolver_sgetrs_64, rocsolver_dgetrs_64, rocsolver_cgetrs_64, rocsolver_zgetrs_64],
            operation, a.rows.into(), b.columns.into(), a.pointer(), a.ld.into(), pivots, b.pointer(), b.ld.into(),
        },
        Pivots::None => {
            let lower = Triangle(a, rocblas_fill_lower, rocblas_diagonal_unit);
            let upper = Triangle(a, rocblas_fill_upper, rocblas_diagonal_non_unit);
            let triangles = if operation == PLAIN { [lower, upper] } else { [upper, lower] };
            triangles.into_iter().try_for_each(|triangle| triangle.solve(step, operation, b))
        }
    }
}

/// Applies the interchanges from `first` to `last`, which count from one, or backwards if `increment` is negative.
pub fn interchange(step: &mut Step, a: Matrix, [first, last]: [i32; 2], pivots: *const i32, increment: i32) -> Result {
    if last < first || increment == 0 {
        return Ok(());
    }
    call! {
        step, a.within_32_bits()?, [rocsolver_slaswp, rocsolver_dlaswp, rocsolver_claswp, rocsolver_zlaswp],
        a.columns, a.pointer(), a.ld, first, last, pivots, increment,
    }
}

/// Solves for `x`, and leaves `a` and `b` as they are.
pub fn solve_anew(step: &mut Step, [a, b, x]: [Matrix; 3], pivots: *mut i32, info: *mut i32) -> Result {
    let factors = step.duplicate(a)?;
    let pivots = Pivots::Narrow(if pivots.is_null() { step.array(a.rows)? } else { pivots });
    factor(step, factors, pivots, info)?;
    step.copy(x.view(), b.view())?;
    solve(step, PLAIN, factors, pivots, x)
}
