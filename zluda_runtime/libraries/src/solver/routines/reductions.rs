//! The reductions to bidiagonal and tridiagonal form, and their orthogonal factors.

use super::qr::{Application, Reflectors};
use crate::prelude::*;
use crate::solver::matrix::Matrix;
use crate::solver::step::Step;

pub fn to_bidiagonal(step: &mut Step, a: Matrix, [d, e, tau_q, tau_p]: [*mut c_void; 4]) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_sgebrd, rocsolver_dgebrd, rocsolver_cgebrd, rocsolver_zgebrd],
        a.rows, a.columns, a.pointer(), a.ld, d.cast(), e.cast(), tau_q.cast(), tau_p.cast(),
    }
}

/// Makes Q from columns, or the adjoint of P from rows. `other_side` is that of the matrix which was reduced.
pub fn generate_bidiagonal(
    step: &mut Step,
    storage: rocblas_storev,
    a: Matrix,
    other_side: i32,
    tau: *mut c_void,
) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_sorgbr, rocsolver_dorgbr, rocsolver_cungbr, rocsolver_zungbr],
        storage, a.rows, a.columns, other_side, a.pointer(), a.ld, tau.cast(),
    }
}

pub fn to_tridiagonal(step: &mut Step, fill: rocblas_fill, a: Matrix, [d, e, tau]: [*mut c_void; 3]) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_ssytrd, rocsolver_dsytrd, rocsolver_chetrd, rocsolver_zhetrd],
        fill, a.rows, a.pointer(), a.ld, d.cast(), e.cast(), tau.cast(),
    }
}

pub fn generate_tridiagonal(step: &mut Step, fill: rocblas_fill, a: Matrix, tau: *mut c_void) -> Result {
    call! {
        step, a.within_32_bits()?, [rocsolver_sorgtr, rocsolver_dorgtr, rocsolver_cungtr, rocsolver_zungtr],
        fill, a.rows, a.pointer(), a.ld, tau.cast(),
    }
}

pub fn apply_tridiagonal(step: &mut Step, fill: rocblas_fill, reflectors: Reflectors, how: Application) -> Result {
    let (Reflectors { vectors: a, tau }, c) = (reflectors.duplicate(step)?, how.to.within_32_bits()?);
    call! {
        step, c, [rocsolver_sormtr, rocsolver_dormtr, rocsolver_cunmtr, rocsolver_zunmtr],
        how.side, fill, how.operation, c.rows, c.columns, a.pointer(), a.ld, tau.pointer(), c.pointer(), c.ld,
    }
}
