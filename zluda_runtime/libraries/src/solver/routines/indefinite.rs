//! Symmetric indefinite systems. rocSOLVER has only the factorisation with pivots.

use std::ptr::null_mut;

use super::blas::{PLAIN, TRANSPOSE, Triangle};
use super::lu;
use crate::prelude::*;
use crate::solver::matrix::{Matrix, Pivots};
use crate::solver::step::Step;
use crate::solver::view::View;

pub fn factor(step: &mut Step, fill: rocblas_fill, a: Matrix, pivots: *mut i32, info: *mut i32) -> Result {
    if !pivots.is_null() {
        return call! {
            step, a.within_32_bits()?, [rocsolver_ssytrf, rocsolver_dsytrf, rocsolver_csytrf, rocsolver_zsytrf],
            fill, a.rows, a.pointer(), a.ld, pivots, info,
        };
    }
    // Without interchanges, L and D are the lower triangle of LU. NVIDIA's upper form is then their transpose.
    let (stored, whole) = (Factors { fill, a, pivots: Pivots::None }.as_lower(), step.temporary(a)?);
    step.copy(whole.view().triangle(rocblas_fill_lower), stored)?;
    step.copy(whole.view().triangle(rocblas_fill_upper), stored.transposed())?;
    lu::factor(step, whole, Pivots::None, info)?;
    step.copy(stored.triangle(rocblas_fill_lower), whole.view())
}

#[derive(Clone, Copy)]
pub struct Factors {
    pub fill: rocblas_fill,
    pub a: Matrix,
    pub pivots: Pivots,
}

#[repr(C)]
struct Ldl {
    factors: View,
    other: View,
    pivots: *const c_void,
    info: *mut i32,
    is_wide: bool,
    is_reversed: bool,
}

impl Factors {
    pub fn solve(self, step: &mut Step, b: Matrix) -> Result {
        self.solve_and_report(step, b, null_mut())
    }

    /// Overwrites the factors with the same triangle of the inverse.
    pub fn invert(self, step: &mut Step, info: *mut i32) -> Result {
        step.set(info, 0, 1)?;
        let inverse = step.temporary(self.a)?;
        // SAFETY: the kernel takes a view.
        unsafe { step.launch("carmine_solver_identity", inverse.view().elements()?, &inverse.view()) }?;
        self.solve_and_report(step, inverse, info)?;
        step.copy(self.a.view().triangle(self.fill), inverse.view())
    }

    fn solve_and_report(self, step: &mut Step, b: Matrix, info: *mut i32) -> Result {
        if b.view().elements()? == 0 {
            return Ok(());
        }
        let (unit, is_reversed) = (step.temporary(self.a)?, self.is_reversed());
        let (lower, right_sides, fill) = match is_reversed {
            true => (unit.reversed(), b.upside_down(), rocblas_fill_upper),
            false => (unit.view(), b.view(), rocblas_fill_lower),
        };
        let (factors, triangle) = (self.as_lower(), Triangle(unit, fill, rocblas_diagonal_unit));
        let (pivots, is_wide) = match self.pivots {
            Pivots::None => (null_mut(), false),
            Pivots::Narrow(rows) => (rows.cast(), false),
            Pivots::Wide(rows) => (rows.cast(), true),
        };
        let launch = |step: &mut Step, name, other, columns: i32| {
            let argument = Ldl { factors, other, pivots, info, is_wide, is_reversed };
            // SAFETY: each of these kernels takes this, and has a thread for each column of `other`.
            unsafe { step.launch(name, columns as usize, &argument) }
        };
        // A null matrix would no longer look so when reversed.
        self.a.view().elements()?;
        step.copy(lower.triangle(rocblas_fill_lower), factors)?;
        launch(step, "carmine_solver_ldl_triangle", lower, unit.columns)?;
        launch(step, "carmine_solver_ldl_permute", right_sides, b.columns)?;
        triangle.solve(step, PLAIN, b)?;
        launch(step, "carmine_solver_ldl_divide", right_sides, b.columns)?;
        triangle.solve(step, TRANSPOSE, b)?;
        launch(step, "carmine_solver_ldl_permute_back", right_sides, b.columns)
    }

    fn is_reversed(self) -> bool {
        self.fill == rocblas_fill_upper && !matches!(self.pivots, Pivots::None)
    }

    fn as_lower(self) -> View {
        match self.fill {
            _ if self.is_reversed() => self.a.reversed(),
            rocblas_fill_upper => self.a.view().transposed(),
            _ => self.a.view(),
        }
    }
}
