//! QR, and what is done with its reflectors.

use super::blas::{ADJOINT, TRANSPOSE};
use crate::prelude::*;
use crate::solver::matrix::Matrix;
use crate::solver::step::Step;

/// Householder's vectors, and a column with the factor of each.
#[derive(Clone, Copy)]
pub struct Reflectors {
    pub vectors: Matrix,
    pub tau: Matrix,
}

impl Reflectors {
    pub fn new<T>(vectors: Matrix, tau: *const T, count: i32) -> Self {
        Self { vectors, tau: vectors.reshaped(count, 1).at(tau) }
    }

    /// rocSOLVER changes both while it works and then puts them back, which another stream that reads them would see.
    pub(super) fn duplicate(self, step: &mut Step) -> Result<Self> {
        Ok(Self { vectors: step.duplicate(self.vectors.within_32_bits()?)?, tau: step.duplicate(self.tau)? })
    }
}

/// Which product with Q is wanted.
#[derive(Clone, Copy)]
pub struct Application {
    pub side: rocblas_side,
    pub operation: rocblas_operation,
    pub to: Matrix,
}

impl Application {
    /// A real routine has only the transpose, and a complex one only the adjoint.
    pub fn is_valid(self) -> bool {
        self.operation != if self.to.precision.is_complex() { TRANSPOSE } else { ADJOINT }
    }

    /// The order of Q.
    pub fn order(self) -> i32 {
        if self.side == rocblas_side_left { self.to.rows } else { self.to.columns }
    }
}

pub fn factor(step: &mut Step, Reflectors { vectors: a, tau }: Reflectors) -> Result {
    call! {
        step, a, [rocsolver_sgeqrf_64, rocsolver_dgeqrf_64, rocsolver_cgeqrf_64, rocsolver_zgeqrf_64],
        a.rows.into(), a.columns.into(), a.pointer(), a.ld.into(), tau.pointer(),
    }
}

/// Overwrites the vectors with Q's leading columns.
pub fn generate(step: &mut Step, Reflectors { vectors: a, tau }: Reflectors) -> Result {
    let tau = step.duplicate(tau)?;
    call! {
        step, a.within_32_bits()?, [rocsolver_sorgqr, rocsolver_dorgqr, rocsolver_cungqr, rocsolver_zungqr],
        a.rows, a.columns, tau.rows, a.pointer(), a.ld, tau.pointer(),
    }
}

pub fn apply(step: &mut Step, reflectors: Reflectors, Application { side, operation, to: c }: Application) -> Result {
    let Reflectors { vectors: a, tau } = reflectors.duplicate(step)?;
    call! {
        step, c.within_32_bits()?, [rocsolver_sormqr, rocsolver_dormqr, rocsolver_cunmqr, rocsolver_zunmqr],
        side, operation, c.rows, c.columns, tau.rows, a.pointer(), a.ld, tau.pointer(), c.pointer(), c.ld,
    }
}

/// Makes the triangle `t` with which the reflectors, of this length, become one block.
pub fn gather(
    step: &mut Step,
    (direction, storage): (rocblas_direct, rocblas_storev),
    length: i32,
    reflectors: Reflectors,
    t: Matrix,
) -> Result {
    if t.is_empty() {
        return Ok(());
    }
    let Reflectors { vectors: v, tau } = reflectors.duplicate(step)?;
    call! {
        step, t.within_32_bits()?, [rocsolver_slarft, rocsolver_dlarft, rocsolver_clarft, rocsolver_zlarft],
        direction, storage, length, tau.rows, v.pointer(), v.ld, tau.pointer(), t.pointer(), t.ld,
    }
}

/// Replaces the columns of a tall matrix with an orthonormal basis of their span.
pub fn orthonormalise(step: &mut Step, a: Matrix) -> Result {
    step.scope(|step| {
        let reflectors = Reflectors { vectors: a, tau: step.temporary(a.reshaped(a.columns, 1))? };
        factor(step, reflectors)?;
        generate(step, reflectors)
    })
}

/// Finds the least-squares solution `x` of a tall system, and leaves `a` and `b` as they are.
pub fn fit(step: &mut Step, [a, b, x]: [Matrix; 3], info: *mut i32) -> Result {
    let (a, b) = (step.duplicate(a.within_32_bits()?)?, step.duplicate(b.within_32_bits()?)?);
    call! {
        step, a, [rocsolver_sgels, rocsolver_dgels, rocsolver_cgels, rocsolver_zgels],
        rocblas_operation_none, a.rows, a.columns, b.columns, a.pointer(), a.ld, b.pointer(), b.ld, info,
    }?;
    step.copy(x.view(), b.view())
}
