//! The symmetric and Hermitian eigenproblems, standard and generalised.

use std::ops::Range;

use super::blas::{ADJOINT, PLAIN, Triangle};
use super::cholesky;
use super::scaling::{Scaling, Verdicts};
use crate::prelude::*;
use crate::solver::matrix::{Matrix, batch_parts};
use crate::solver::step::Step;
use crate::solver::view::View;

/// Up to this order one of rocSOLVER's kernels does all of Jacobi's method, where the other method launches dozens.
const SMALL_ORDER: i32 = 32;

/// Those of NVIDIA's `syevd`.
const USUAL_VERDICTS: Verdicts = Verdicts { unconverged: 0, not_a_number: 1, infinite: 0 };

#[derive(Clone, Copy)]
pub struct Problem {
    pub fill: rocblas_fill,
    /// The vectors take its place.
    pub a: Matrix,
    pub values: Matrix,
    pub with_vectors: bool,
    /// The second matrix of a generalised problem, whose place its factor takes.
    pub b: Option<(rocblas_eform, Matrix)>,
    pub info: *mut i32,
}

/// A number that is not positive stands for the default.
#[derive(Clone, Copy, Default)]
pub struct Jacobi {
    pub tolerance: f64,
    pub most_sweeps: i32,
    pub is_unsorted: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Convergence {
    pub residual: f64,
    pub sweeps: i32,
}

#[derive(Clone)]
pub enum Selection {
    Indices(Range<i32>),
    /// Above the first, and up to the second.
    Values(f64, f64),
}

#[repr(C)]
struct Sweeps {
    values: View,
    residuals: View,
    counts: *mut i32,
    info: *mut i32,
    tolerance: f64,
    limit: i32,
}

#[repr(C)]
struct Precedence {
    info: *mut i32,
    first: *mut i32,
    offset: i32,
}

impl Problem {
    pub fn new<T>(with_vectors: bool, fill: rocblas_fill, a: Matrix, values: *mut T, info: *mut i32) -> Self {
        Self { fill, a, values: a.reals(a.rows).at(values), with_vectors, b: None, info }
    }

    pub fn generalised(self, form: rocblas_eform, b: Matrix) -> Self {
        Self { b: Some((form, b)), ..self }
    }

    pub fn solve(self, step: &mut Step) -> Result {
        self.in_standard_form(step, self.a.rows, |step| self.divide(step))
    }

    /// Waits for the stream.
    pub fn solve_by_jacobi(self, step: &mut Step, jacobi: Jacobi) -> Result<Convergence> {
        let jacobi = Jacobi { is_unsorted: false, ..jacobi };
        let verdicts = Verdicts::always(self.a.rows + 1);
        let (scaling, residual, sweeps) = self.in_standard_form(step, 0, |step| self.rotate(step, jacobi, verdicts))?;
        scaling.undo(step, residual, [None; 2], None)?;
        Ok(Convergence { residual: step.download(residual)?[0].re, sweeps: step.read_word(sweeps)? })
    }

    /// Without settings, by whichever method suits the order.
    pub fn solve_batch(self, step: &mut Step, jacobi: Option<Jacobi>) -> Result {
        batch_parts(self.a.count).try_for_each(|(first, count)| {
            let (a, values) = (self.a.members(first, count), self.values.members(first, count));
            let part = Self { a, values, info: self.info.wrapping_add(first as usize), ..self };
            step.scope(|step| match jacobi {
                Some(jacobi) => part.rotate(step, jacobi, Verdicts::always(a.rows + 1)).map(drop),
                None if a.rows <= SMALL_ORDER => part.rotate(step, Jacobi::default(), USUAL_VERDICTS).map(drop),
                None => part.divide(step),
            })
        })
    }

    /// Finds all pairs, moves the chosen ones to the front, and counts those. It waits for the stream.
    pub fn solve_some(self, step: &mut Step, selection: Selection) -> Result<i32> {
        self.solve(step)?;
        if step.read_word(self.info)? > self.a.rows {
            return Ok(0);
        }
        let Range { start, end } = match selection {
            Selection::Indices(range) => range,
            Selection::Values(low, high) => {
                let values = step.download(self.values)?;
                let count_up_to = |bound| values.iter().filter(|value| value.re <= bound).count() as i32;
                count_up_to(low)..count_up_to(high)
            }
        };
        let mut move_forward = |all: Matrix, chosen: Matrix| {
            let kept = step.duplicate(chosen)?;
            step.copy(all.leading(chosen.rows, chosen.columns).view(), kept.view())
        };
        if start > 0 {
            move_forward(self.values, self.values.leading(end, 1).without(start, 0))?;
        }
        if start > 0 && self.with_vectors {
            move_forward(self.a, self.a.leading(self.a.rows, end).without(0, start))?;
        }
        Ok(end - start)
    }

    /// Runs `solve` on the standard problem that is equivalent. If the second matrix is not positive definite, `info`
    /// is `offset` more than the order of the first minor that shows it.
    fn in_standard_form<R>(self, step: &mut Step, offset: i32, solve: impl Fn(&mut Step) -> Result<R>) -> Result<R> {
        let Self { fill, a, info, .. } = self;
        let Some((form, b)) = self.b else { return solve(step) };
        let first = step.array(1)?;
        cholesky::factor(step, fill, b.within_32_bits()?, first)?;
        call! {
            step, a.within_32_bits()?, [rocsolver_ssygst, rocsolver_dsygst, rocsolver_chegst, rocsolver_zhegst],
            form, fill, a.rows, a.pointer(), a.ld, b.pointer(), b.ld,
        }?;
        let found = solve(step)?;
        let factor = Triangle(b, fill, rocblas_diagonal_non_unit);
        let (as_upper, as_lower) = if fill == rocblas_fill_upper { (PLAIN, ADJOINT) } else { (ADJOINT, PLAIN) };
        match form {
            _ if !self.with_vectors => {}
            rocblas_eform_bax => factor.apply(step, as_lower, a)?,
            _ => factor.solve(step, as_upper, a)?,
        }
        // SAFETY: the kernel takes this, and rocSOLVER has accepted `info`.
        unsafe { step.launch("carmine_solver_first_failure", 1, &Precedence { info, first, offset }) }.map(|()| found)
    }

    /// Divide and conquer.
    fn divide(self, step: &mut Step) -> Result {
        let Self { fill, a, values, info, .. } = self;
        let rest = step.temporary(values)?;
        let solve = |step: &mut Step| {
            call! {
                step, a,
                [rocsolver_ssyevd_strided_batched, rocsolver_dsyevd_strided_batched, rocsolver_cheevd_strided_batched,
                    rocsolver_zheevd_strided_batched],
                self.job(), fill, a.rows, a.pointer(), a.ld, a.stride, values.pointer(), values.stride, rest.pointer(),
                rest.stride, info, a.count,
            }
        };
        let solve_one = |step: &mut Step| {
            call! {
                step, a, [rocsolver_ssyevd, rocsolver_dsyevd, rocsolver_cheevd, rocsolver_zheevd],
                self.job(), fill, a.rows, a.pointer(), a.ld, values.pointer(), rest.pointer(), info,
            }
        };
        // The form for one matrix has faster paths.
        self.scaled(step, USUAL_VERDICTS, if a.count == 1 { &solve_one } else { &solve }).map(drop)
    }

    /// Jacobi's method. It gives the residuals, which are still scaled, and the counts of sweeps.
    fn rotate(self, step: &mut Step, jacobi: Jacobi, verdicts: Verdicts) -> Result<(Scaling, Matrix, *mut i32)> {
        let Self { fill, a, values, info, .. } = self;
        let (residuals, sweeps) = (step.temporary(a.reals(1))?, step.array(a.count)?);
        let order = if jacobi.is_unsorted { rocblas_esort_none } else { rocblas_esort_ascending };
        let tolerance = jacobi.tolerance.max(a.precision.epsilon());
        let limit = if jacobi.most_sweeps > 0 { jacobi.most_sweeps } else { 100 };
        let scaling = self.scaled(step, verdicts, &|step| {
            call! {
                step, a,
                [rocsolver_ssyevj_strided_batched, rocsolver_dsyevj_strided_batched, rocsolver_cheevj_strided_batched,
                    rocsolver_zheevj_strided_batched],
                order, self.job(), fill, a.rows, a.pointer(), a.ld, a.stride, tolerance as _, residuals.pointer(),
                limit, sweeps, values.pointer(), values.stride, info, a.count,
            }?;
            let (values, residuals) = (values.view(), residuals.view());
            let check = Sweeps { values, residuals, counts: sweeps, info, tolerance, limit };
            // SAFETY: the kernel takes this, and rocSOLVER has accepted `info`.
            unsafe { step.launch("carmine_solver_check_sweeps", a.count as usize, &check) }
        });
        Ok((scaling?, residuals, sweeps))
    }

    fn scaled(self, step: &mut Step, verdicts: Verdicts, solve: &dyn Fn(&mut Step) -> Result) -> Result<Scaling> {
        let scaling = Scaling::apply(step, self.a.within_32_bits()?.view().triangle(self.fill), self.a.count)?;
        solve(step)?;
        let vectors = [self.with_vectors.then_some(self.a), None];
        scaling.undo(step, self.values, vectors, Some((self.info, verdicts))).map(|()| scaling)
    }

    fn job(self) -> rocblas_evect {
        if self.with_vectors { rocblas_evect_original } else { rocblas_evect_none }
    }
}
