//! Sparse QR. It is put together from faer's parts, because the whole does not show its pivots.

use faer::dyn_stack::MemStack;
use faer::sparse::SparseColMatRef;
use faer::sparse::linalg::qr::simplicial::*;
use faer::sparse::linalg::qr::*;
use faer::{Conj, MatMut, Par};

use crate::sparse::Solver;
use crate::{Result, Scalar, workspace, zeros};

/// Lends a solver, and gives the sizes of the elements on R's diagonal.
pub fn factor<T: Scalar>(matrix: SparseColMatRef<usize, T>, user: &mut dyn FnMut(Solver<T>)) -> Result<Vec<f64>> {
    let (rows, columns) = matrix.shape();
    let symbolic = analyse(matrix)?;
    let mut memory = workspace(&[
        factorize_simplicial_numeric_qr_scratch::<usize, T>(&symbolic),
        symbolic.solve_in_place_scratch::<T>(1, Par::Seq),
    ])?;
    let stack = MemStack::new(&mut memory);
    let room = |length| Result::Ok((zeros(columns + 1)?, zeros(length)?, zeros(length)?));
    let (mut r, mut q, mut tau) = (room(symbolic.len_r())?, room(symbolic.len_householder())?, zeros(columns)?);
    let factors = factorize_simplicial_numeric_qr_unsorted(
        &mut r.0, &mut r.1, &mut r.2, &mut q.0, &mut q.1, &mut q.2, &mut tau, matrix, None, &symbolic, stack,
    );
    user(&mut |x| {
        factors.solve_in_place_with_conj(Conj::No, MatMut::from_column_major_slice_mut(x, rows, 1), Par::Seq, stack)
    });
    // Each column ends with its diagonal element.
    Ok(r.0[1..].iter().map(|&end| r.2[end - 1].widen().norm()).collect())
}

fn analyse<T>(matrix: SparseColMatRef<usize, T>) -> Result<SymbolicSimplicialQr<usize>> {
    let (pattern, (rows, columns)) = (matrix.symbolic(), matrix.shape());
    let mut memory = workspace(&[
        col_etree_scratch::<usize>(rows, columns),
        postorder_scratch::<usize>(columns),
        column_counts_aat_scratch::<usize>(columns, rows),
        factorize_simplicial_symbolic_qr_scratch::<usize>(rows, columns),
    ])?;
    let stack = MemStack::new(&mut memory);
    let [mut parents, mut order, mut counts, mut leftmost] = [columns, columns, columns, rows].map(|n| vec![0; n]);
    let tree = col_etree(pattern, None, &mut parents, stack);
    postorder(&mut order, tree, stack);
    let transpose = pattern.transpose().to_col_major()?;
    column_counts_ata(&mut counts, &mut leftmost, transpose.as_ref(), None, tree, &order, stack);
    Ok(factorize_simplicial_symbolic_qr(&leftmost, tree, &counts, stack)?)
}
