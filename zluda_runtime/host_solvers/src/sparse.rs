//! Sparse matrices, and the problems that one factorisation solves.

use faer::sparse::{SparseColMat, Triplet};

use crate::{Error, Ordering, Result, Scalar, c64, cholesky, norm, qr};

#[derive(Clone)]
pub struct Sparse {
    pub(crate) rows: usize,
    pub(crate) columns: usize,
    /// Each with its row and its column. Those in one place add up.
    pub(crate) entries: Vec<(usize, usize, c64)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Reads only the lower triangle.
    Cholesky,
    /// Gives the least-squares solution if there are more rows than columns.
    Qr,
}

pub struct Solution {
    /// There is none if Cholesky's method met a pivot that is not positive.
    pub x: Option<Vec<c64>>,
    /// The step at which the triangular factor's diagonal was first within the tolerance of zero, or did not exist.
    pub first_small_pivot: Option<usize>,
}

/// Solves for each right side that it is given, in place. The solution may be the shorter.
pub(crate) type Solver<'a, T> = &'a mut dyn FnMut(&mut [T]);

impl Sparse {
    pub fn new(rows: usize, columns: usize, entries: Vec<(usize, usize, c64)>) -> Result<Self> {
        let fits = entries.iter().all(|&(row, column, _)| row < rows && column < columns);
        fits.then_some(Self { rows, columns, entries }).ok_or(Error::BadIndex)
    }

    /// `b` has an element for each row, and there are at least as many rows as columns.
    pub fn solve(&self, method: Method, ordering: Ordering, tolerance: f64, b: &[c64]) -> Result<Solution> {
        let routine = if self.is_real_with(b) { Self::solve_as::<f64> } else { Self::solve_as::<c64> };
        routine(self, method, ordering, tolerance, b)
    }

    fn solve_as<T: Scalar>(&self, method: Method, ordering: Ordering, tolerance: f64, b: &[c64]) -> Result<Solution> {
        let mut x = None;
        let pivots = self.factor::<T>(method, ordering, &mut |solve| x = Some(solve(b)))?;
        let first_small_pivot =
            (0..self.columns).find(|&step| !pivots.get(step).is_some_and(|&pivot| pivot > tolerance));
        Ok(Solution { x, first_small_pivot })
    }

    /// Finds the eigenvalue nearest to `shift` and its vector by inverse iteration, which starts from `x`.
    pub fn nearest_eigenpair(&self, shift: c64, x: &mut Vec<c64>, most_steps: usize, tolerance: f64) -> Result<c64> {
        let is_real = self.is_real_with(x) && shift.im == 0.0;
        let factor = if is_real { Self::factor::<f64> } else { Self::factor::<c64> };
        let mut shifted = self.clone();
        // A shift that is an eigenvalue itself would leave nothing to solve with.
        let nudge = 1e-13 * self.entries.iter().fold(shift.norm(), |largest, (.., x)| largest.max(x.norm()));
        shifted.entries.extend((0..self.rows).map(|i| (i, i, -shift - nudge)));
        let mut value = shift;
        factor(&shifted, Method::Qr, Ordering::MinimumDegree, &mut |solve| {
            for _ in 0..most_steps {
                let next = solve(x);
                let length = norm(&next);
                if !length.is_normal() {
                    break;
                }
                *x = next.iter().map(|each| each / length).collect();
                let mut residual = self.times(x);
                value = x.iter().zip(&residual).map(|(x, ax)| x.conj() * ax).sum();
                residual.iter_mut().zip(&*x).for_each(|(ax, x)| *ax -= value * x);
                if norm(&residual) < tolerance {
                    break;
                }
            }
        })?;
        Ok(value)
    }

    /// Lends `user` a function that solves, unless the factorisation breaks down. Gives the sizes of the pivots that
    /// it got through.
    fn factor<T: Scalar>(&self, method: Method, ordering: Ordering, user: User) -> Result<Vec<f64>> {
        let is_symmetric = method == Method::Cholesky;
        let order = if is_symmetric { self.lower().symmetric_order(ordering) } else { self.column_order(ordering) }?;
        let mut place = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| place[old] = new);

        let mut lend = |solver: Solver<T>| {
            user(&mut |b| {
                let row = |i: usize| if is_symmetric { order[i] } else { i };
                let mut x: Vec<T> = (0..self.rows).map(|i| T::narrow(b[row(i)])).collect();
                solver(&mut x);
                place.iter().map(|&i| x[i].widen()).collect()
            })
        };
        if is_symmetric {
            let upper = self.lower().map(|(i, j, x)| match (place[i], place[j]) {
                (i, j) if i <= j => (i, j, x),
                (i, j) => (j, i, x.conj()),
            });
            cholesky::factor(upper.compressed()?.as_ref(), &mut lend)
        } else {
            qr::factor(self.clone().map(|(i, j, x)| (i, place[j], x)).compressed()?.as_ref(), &mut lend)
        }
    }

    fn is_real_with(&self, vector: &[c64]) -> bool {
        self.entries.iter().map(|(.., x)| x).chain(vector).all(|x| x.im == 0.0)
    }

    fn times(&self, x: &[c64]) -> Vec<c64> {
        let mut product = vec![c64::ZERO; self.rows];
        self.entries.iter().for_each(|&(i, j, value)| product[i] += value * x[j]);
        product
    }

    fn lower(&self) -> Self {
        Self { entries: self.entries.iter().copied().filter(|(i, j, _)| i >= j).collect(), ..*self }
    }

    fn map(self, change: impl Fn((usize, usize, c64)) -> (usize, usize, c64)) -> Self {
        Self { entries: self.entries.into_iter().map(change).collect(), ..self }
    }

    pub(crate) fn compressed<T: Scalar>(&self) -> Result<SparseColMat<usize, T>> {
        let triplets: Vec<_> = self.entries.iter().map(|&(i, j, x)| Triplet::new(i, j, T::narrow(x))).collect();
        SparseColMat::try_new_from_triplets(self.rows, self.columns, &triplets).map_err(|_| Error::OutOfMemory)
    }
}

type User<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&[c64]) -> Vec<c64>);

#[cfg(test)]
mod tests {
    use super::*;

    const ORDERINGS: [Ordering; 3] = [Ordering::Natural, Ordering::Banded, Ordering::MinimumDegree];

    fn square(order: usize, element: impl Fn(usize, usize) -> c64) -> Sparse {
        let entries = (0..order * order).map(|at| (at / order, at % order)).map(|(i, j)| (i, j, element(i, j)));
        Sparse::new(order, order, entries.filter(|(.., x)| *x != c64::ZERO).collect()).unwrap()
    }

    #[test]
    fn a_grid_fills_in_and_is_solved() {
        let grid = square(144, |i, j| match i.abs_diff(j) {
            0 => 6.0.into(),
            1 | 12 => c64::new(-1.0, if i < j { 0.5 } else { -0.5 }),
            _ => c64::ZERO,
        });
        let expected: Vec<c64> = (0..144).map(|i| c64::new(f64::from(i).sin(), 1.0)).collect();
        for (method, ordering) in [Method::Cholesky, Method::Qr].into_iter().flat_map(|it| ORDERINGS.map(|by| (it, by)))
        {
            let solution = grid.solve(method, ordering, 1e-9, &grid.times(&expected)).unwrap();
            assert_eq!(solution.first_small_pivot, None);
            assert!(solution.x.unwrap().iter().zip(&expected).all(|(x, y)| (x - y).norm() < 1e-12));
        }
    }

    #[test]
    fn a_matrix_with_an_empty_row_or_column_is_singular() {
        let patterns: [fn(usize, usize) -> bool; 3] = [|i, _| i != 1, |_, j| j != 1, |_, _| false];
        for (pattern, ordering) in patterns.into_iter().flat_map(|it| ORDERINGS.map(|by| (it, by))) {
            let matrix = square(4, |i, j| (f64::from(pattern(i, j)) * if i == j { 9.0 } else { 1.0 }).into());
            for method in [Method::Cholesky, Method::Qr] {
                assert!(matrix.solve(method, ordering, 1e-9, &[c64::ONE; 4]).unwrap().first_small_pivot.is_some());
            }
        }
    }

    #[test]
    fn a_shift_may_be_an_eigenvalue() {
        let (matrix, mut x) = (square(3, |i, j| if i == j { (i as f64).into() } else { c64::ZERO }), vec![c64::ONE; 3]);
        let value = matrix.nearest_eigenpair(c64::ONE, &mut x, 10, 1e-12).unwrap();
        assert!((value - 1.0).norm() < 1e-12 && (x[1].norm() - 1.0).abs() < 1e-12, "{value} {x:?}");
    }
}
