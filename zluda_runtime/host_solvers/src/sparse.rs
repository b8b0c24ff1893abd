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
        shifted.entries.extend((0..self.rows).map(|i| (i, i, -shift)));
        let mut value = shift;
        factor(&shifted, Method::Qr, Ordering::MinimumDegree, &mut |solve| {
            for _ in 0..most_steps {
                let next = solve(x);
                let length = norm(&next);
                // The shift is then an eigenvalue itself.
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
