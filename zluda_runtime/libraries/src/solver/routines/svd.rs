//! The singular value decomposition.
//!
//! Every form runs rocSOLVER's `gesvd`. Its `gesvdj` finds the eigenvectors of AᴴA instead, and so loses the values
//! below the square root of the precision, on which ranks and pseudo-inverses depend.

use super::blas::{ADJOINT, PLAIN, multiply};
use super::qr::orthonormalise;
use super::scaling::Scaling;
pub use super::scaling::Verdicts;
use crate::prelude::*;
use crate::solver::matrix::{Matrix, batch_parts};
use crate::solver::step::Step;

/// LAPACK's form, which gives the adjoint of V.
#[derive(Clone, Copy)]
pub struct Classic {
    pub a: Matrix,
    pub values: Matrix,
    pub left: (rocblas_svect, Matrix),
    pub right: (rocblas_svect, Matrix),
    pub info: *mut i32,
}

impl Classic {
    /// `rest` may be null, and otherwise gets what the iteration has left above the diagonal.
    pub fn solve_keeping(self, step: &mut Step, rest: *mut c_void) -> Result {
        let side = self.a.shorter_side();
        let (scaling, found) = self.solve(step, Verdicts { unconverged: 0, ..Verdicts::always(side) })?;
        if rest.is_null() || side < 2 {
            return Ok(());
        }
        let rest = found.leading(side - 1, 1).at(rest);
        step.copy(rest.view(), found.view())?;
        scaling.undo(step, rest, [None; 2], None)
    }

    fn solve(self, step: &mut Step, verdicts: Verdicts) -> Result<(Scaling, Matrix)> {
        let Self { a, values, left: (left, u), right: (right, vh), info } = self;
        let outputs = [self.left, self.right].map(|(job, matrix)| match job {
            rocblas_svect_none => None,
            rocblas_svect_overwrite => Some(a),
            _ => Some(matrix),
        });
        outputs.iter().flatten().try_for_each(|matrix| matrix.within_32_bits().map(drop))?;
        let scaling = Scaling::apply(step, a.within_32_bits()?.view(), a.count)?;
        let rest = step.temporary(values)?;
        if a.is_empty() {
            // rocSOLVER would leave it as it is.
            step.set(info, 0, a.count as usize)?;
        }
        call! {
            step, a,
            [rocsolver_sgesvd_strided_batched, rocsolver_dgesvd_strided_batched, rocsolver_cgesvd_strided_batched,
                rocsolver_zgesvd_strided_batched],
            left, right, a.rows, a.columns, a.pointer(), a.ld, a.stride, values.pointer(), values.stride, u.pointer(),
            u.ld, u.stride, vh.pointer(), vh.ld, vh.stride, rest.pointer(), rest.stride, rocblas_outofplace, info,
            a.count,
        }?;
        scaling.undo(step, values, outputs, Some((info, verdicts))).map(|()| (scaling, rest))
    }
}

/// The form of all the other routines, which gives V itself. The shapes say how many values and vectors are wanted.
#[derive(Clone, Copy)]
pub struct Problem {
    pub a: Matrix,
    pub values: Matrix,
    pub u: Option<Matrix>,
    pub v: Option<Matrix>,
    pub info: *mut i32,
}

impl Problem {
    /// It destroys the matrix, and gives at least all the values.
    pub fn solve(self, step: &mut Step, verdicts: Verdicts) -> Result {
        self.for_each_part(step, |step, Self { a, values, u, v, info }| {
            let job = |vectors: Option<Matrix>| match vectors {
                Some(matrix) if matrix.columns > a.shorter_side() => rocblas_svect_all,
                Some(_) => rocblas_svect_singular,
                None => rocblas_svect_none,
            };
            let nothing = a.reshaped(0, 0);
            let vh = v.map_or(Ok(nothing), |v| step.temporary(v.reshaped(v.columns, v.rows)))?;
            Classic { a, values, left: (job(u), u.unwrap_or(nothing)), right: (job(v), vh), info }
                .solve(step, verdicts)?;
            v.map_or(Ok(()), |v| step.copy(v.view(), vh.view().adjoint()))
        })
    }

    /// It keeps the matrix, and gives the leading triples.
    pub fn solve_leading(self, step: &mut Step) -> Result {
        self.for_each_part(step, |step, part| {
            let side = part.a.shorter_side();
            let mut thin = |wanted: Matrix| step.temporary(wanted.reshaped(wanted.rows, side));
            let (u, v) = (part.u.map(&mut thin).transpose()?, part.v.map(&mut thin).transpose()?);
            let all = Self { a: step.duplicate(part.a)?, values: step.temporary(part.a.reals(side))?, u, v, ..part };
            all.solve(step, Verdicts::always(side + 1))?;
            let pairs = [Some((part.values, all.values)), part.u.zip(u), part.v.zip(v)];
            pairs.into_iter().flatten().try_for_each(|(to, from)| step.copy(to.view(), from.view()))
        })
    }

    /// Approximates the leading triples from a random sketch of the range that has `width` columns, after so many steps
    /// of subspace iteration. This is the method of Halko, Martinsson and Tropp.
    pub fn solve_sketch(self, step: &mut Step, width: i32, iterations: i64) -> Result {
        let a = self.a;
        let (range, domain) =
            (step.temporary(a.reshaped(a.rows, width))?, step.temporary(a.reshaped(a.columns, width))?);
        // SAFETY: the kernel takes a view.
        unsafe { step.launch("carmine_solver_noise", domain.view().elements()?, &domain.view()) }?;
        for iteration in 0..=iterations {
            if iteration > 0 {
                orthonormalise(step, domain)?;
            }
            multiply(step, range, (PLAIN, a), domain)?;
            orthonormalise(step, range)?;
            multiply(step, domain, (ADJOINT, a), range)?;
        }
        // The matrix is now near `range` times the adjoint of `domain`.
        let turn = self.u.map(|u| step.temporary(a.reshaped(width, u.columns))).transpose()?;
        Self { a: domain, u: self.v, v: turn, ..self }.solve_leading(step)?;
        self.u.zip(turn).map_or(Ok(()), |(u, turn)| multiply(step, u, (PLAIN, range), turn))
    }

    /// For each member of a solved problem the norm of AV − US, or 0 without vectors. It waits for the stream.
    pub fn residuals(self, step: &mut Step) -> Result<Vec<f64>> {
        let Some((u, v)) = self.u.zip(self.v).filter(|(u, _)| !u.is_empty()) else {
            return Ok(vec![0.0; self.a.count as usize]);
        };
        let product = step.temporary(u)?;
        multiply(step, product, (PLAIN, self.a), v)?;
        let (product, left, values) = (step.download(product)?, step.download(u)?, step.download(self.values)?);
        let error = |at: usize| (product[at] - left[at] * values[at / u.rows as usize]).norm();
        let size = u.rows as usize * u.columns as usize;
        Ok((0..product.len()).step_by(size).map(|at| (at..at + size).map(error).fold(0.0, f64::hypot)).collect())
    }

    fn for_each_part(self, step: &mut Step, body: impl Fn(&mut Step, Self) -> Result) -> Result {
        batch_parts(self.a.count).try_for_each(|(first, count)| {
            let (cut, info) = (|all: Matrix| all.members(first, count), self.info.wrapping_add(first as usize));
            let part = Self { a: cut(self.a), values: cut(self.values), u: self.u.map(cut), v: self.v.map(cut), info };
            step.scope(|step| body(step, part))
        })
    }
}
