//! Sparse Cholesky. It is put together from faer's parts, because the whole does not show its pivots.

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::LltError;
use faer::sparse::SparseColMatRef;
use faer::sparse::linalg::cholesky::simplicial::*;
use faer::{Conj, MatMut, Par};

use crate::sparse::Solver;
use crate::{Result, Scalar, workspace, zeros};

/// Lends a solver if the matrix is positive definite, and gives the factor's diagonal as far as it exists.
pub fn factor<T: Scalar>(upper: SparseColMatRef<usize, T>, user: &mut dyn FnMut(Solver<T>)) -> Result<Vec<f64>> {
    let order = upper.nrows();
    let mut memory = workspace(&[
        prefactorize_symbolic_cholesky_scratch::<usize>(order, upper.compute_nnz()),
        factorize_simplicial_symbolic_cholesky_scratch::<usize>(order),
        factorize_simplicial_numeric_llt_scratch::<usize, T>(order),
    ])?;
    let stack = MemStack::new(&mut memory);
    let (mut parents, mut counts) = (vec![0; order], vec![0; order]);
    let tree = prefactorize_symbolic_cholesky(&mut parents, &mut counts, upper.symbolic(), stack);
    let symbolic = factorize_simplicial_symbolic_cholesky(upper.symbolic(), tree, &counts, stack)?;

    let mut values = zeros(symbolic.len_val())?;
    let steps = match factorize_simplicial_numeric_llt(&mut values, upper, Default::default(), &symbolic, stack) {
        // This routine counts from one.
        Err(LltError::NonPositivePivot { index }) => index - 1,
        Ok(_) => {
            let factor = SimplicialLltRef::new(&symbolic, &values);
            user(&mut |x| {
                factor.solve_in_place_with_conj(
                    Conj::No,
                    MatMut::from_column_major_slice_mut(x, order, 1),
                    Par::Seq,
                    stack,
                )
            });
            order
        }
    };
    Ok(symbolic.col_ptr()[..steps].iter().map(|&start| values[start].widen().re).collect())
}
