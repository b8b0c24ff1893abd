//! The eigenproblem of a general dense matrix, with the conventions of LAPACK's `geev`.

use faer::diag::{Diag, DiagMut};
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::{Mat, MatMut, MatRef, Par};

use crate::{Result, Scalar, c64, norm, workspace};

pub struct Spectrum {
    /// Of a real matrix's conjugate pair, the one with the positive imaginary part comes first.
    pub values: Vec<c64>,
    /// The right vectors, one after the other, if they were asked for. Each has length 1 and a real largest element.
    pub vectors: Vec<c64>,
}

/// `elements` is a square matrix in column order. There is no spectrum if one of them is not finite.
pub fn solve(mut elements: Vec<c64>, is_real: bool, with_vectors: bool) -> Result<Option<Spectrum>> {
    if !elements.iter().all(|x| x.is_finite()) {
        return Ok(None);
    }
    let order = elements.len().isqrt();
    let scales = balance(&mut elements, order);
    // faer's reflections fail near the ends of the range. A power of two changes no digit.
    let largest = elements.iter().fold(0f64, |largest, x| largest.max(x.re.abs()).max(x.im.abs()));
    let unit = if largest.is_normal() { largest.log2().floor().exp2() } else { 1.0 };
    elements.iter_mut().for_each(|x| *x /= unit);

    let matrix = MatRef::from_column_major_slice(&elements, order, order);
    let found = if is_real { of_real(matrix, with_vectors) } else { of_complex(matrix, with_vectors) };
    let Some(mut spectrum) = found? else { return Ok(None) };
    spectrum.values.iter_mut().for_each(|value| *value *= unit);
    for vector in spectrum.vectors.chunks_mut(order.max(1)) {
        vector.iter_mut().zip(&scales).for_each(|(x, scale)| *x *= scale);
        normalise(vector, is_real);
    }
    Ok(Some(spectrum))
}

/// Makes each row about as large as its column by a diagonal similarity, and returns that diagonal. Without this, the
/// small eigenvalues of a badly scaled matrix, such as a polynomial's companion, drown in the rounding of the large.
fn balance(elements: &mut [c64], order: usize) -> Vec<f64> {
    let mut scales = vec![1.0; order];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (k, scale) in scales.iter_mut().enumerate() {
            // With the diagonal counted, a triangular matrix is not scaled until its vectors are useless.
            let sizes = |first, step| elements[first..].iter().step_by(step).take(order).map(c64::l1_norm).sum::<f64>();
            let (column, row) = (sizes(k * order, 1), sizes(k, order));
            let factor = ((row.log2() - column.log2()) / 2.0).round().exp2();
            if (*scale * factor).is_normal() && column * factor + row / factor < 0.95 * (column + row) {
                for other in (0..order).filter(|&other| other != k) {
                    elements[k * order + other] *= factor;
                    elements[other * order + k] /= factor;
                }
                *scale *= factor;
                has_changed = true;
            }
        }
    }
    scales
}

fn normalise(vector: &mut [c64], may_be_real: bool) {
    let length = norm(vector);
    vector.iter_mut().for_each(|x| *x /= length);
    if may_be_real && vector.iter().all(|x| x.im == 0.0) {
        return;
    }
    let largest = (0..vector.len()).max_by(|&i, &j| vector[i].norm_sqr().total_cmp(&vector[j].norm_sqr()));
    if let Some(largest) = largest {
        let turn = vector[largest].conj() / vector[largest].norm();
        vector.iter_mut().for_each(|x| *x *= turn);
        vector[largest].im = 0.0;
    }
}

fn of_complex(matrix: MatRef<c64>, with_vectors: bool) -> Result<Option<Spectrum>> {
    decompose(matrix.nrows(), with_vectors, |values, vectors, stack| {
        evd::evd_cplx(matrix, values, None, vectors, Par::Seq, stack, Default::default())
    })
}

fn of_real(matrix: MatRef<c64>, with_vectors: bool) -> Result<Option<Spectrum>> {
    let order = matrix.nrows();
    let (matrix, mut imaginary) = (Mat::from_fn(order, order, |i, j| matrix[(i, j)].re), Diag::<f64>::zeros(order));
    let found = decompose(order, with_vectors, |real, vectors, stack| {
        evd::evd_real(matrix.as_ref(), real, imaginary.as_mut(), None, vectors, Par::Seq, stack, Default::default())
    });
    let Some(mut spectrum) = found? else { return Ok(None) };
    let mut j = 0;
    while j < order {
        let part = imaginary[j];
        if part != 0.0 {
            spectrum.values[j].im = part.abs();
            spectrum.values[j + 1] = spectrum.values[j].conj();
            // The two columns hold the real and the imaginary part of the first value's vector.
            for i in (j * order..(j + 1) * order).filter(|_| with_vectors) {
                spectrum.vectors[i].im = spectrum.vectors[i + order].re * part.signum();
                spectrum.vectors[i + order] = spectrum.vectors[i].conj();
            }
        }
        j += if part == 0.0 { 1 } else { 2 };
    }
    Ok(Some(spectrum))
}

fn decompose<T: Scalar>(
    order: usize,
    with_vectors: bool,
    routine: impl FnOnce(DiagMut<T>, Option<MatMut<T>>, &mut MemStack) -> std::result::Result<(), evd::EvdError>,
) -> Result<Option<Spectrum>> {
    let right = if with_vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let need = evd::evd_scratch::<T>(order, ComputeEigenvectors::No, right, Par::Seq, Default::default());
    let mut values = vec![T::default(); order];
    let mut vectors = crate::zeros::<T>(if with_vectors { order * order } else { 0 })?;
    let matrix = with_vectors.then(|| MatMut::from_column_major_slice_mut(&mut vectors, order, order));
    let outcome = routine(DiagMut::from_slice_mut(&mut values), matrix, MemStack::new(&mut workspace(&[need])?));
    let widen = |numbers: Vec<T>| numbers.into_iter().map(T::widen).collect();
    Ok(outcome.ok().map(|()| Spectrum { values: widen(values), vectors: widen(vectors) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(order: usize, element: impl Fn(usize, usize) -> c64) -> Vec<c64> {
        (0..order * order).map(|at| element(at % order, at / order)).collect()
    }

    fn checked_values(elements: &[c64]) -> Vec<c64> {
        let is_real = elements.iter().all(|x| x.im == 0.0);
        let Spectrum { values, vectors } = solve(elements.to_vec(), is_real, true).unwrap().unwrap();
        let order = values.len();
        for (value, vector) in values.iter().zip(vectors.chunks(order)) {
            let row = |i| (0..order).map(|j| elements[i + j * order] * vector[j]).sum::<c64>() - value * vector[i];
            let residual = norm(&(0..order).map(row).collect::<Vec<_>>());
            assert!(residual <= 1e-12 * norm(elements), "{value} of order {order} leaves {residual}");
            assert!((norm(vector) - 1.0).abs() < 1e-14);
        }
        values
    }

    #[test]
    fn awkward_matrices_have_true_eigenpairs() {
        let patterns: [fn(usize, usize, usize) -> f64; 8] = [
            |_, _, _| 0.0,
            |_, _, _| 1.0,
            |i, j, _| f64::from(i == j),
            |i, j, _| f64::from(i + 1 == j),
            |i, j, _| f64::from(i <= j),
            |i, j, order| f64::from((i + 1) % order == j),
            |i, j, _| if i ^ 1 == j { i as f64 - j as f64 } else { f64::from(i + 2 == j) },
            |i, j, _| ((i * i * 7 + j * 13 + i * j) as f64).sin(),
        ];
        for pattern in patterns {
            for order in [1, 2, 3, 6, 20] {
                for factor in [c64::new(1.0, 0.0), c64::new(1e-200, 0.0), c64::new(1e200, 2e200)] {
                    checked_values(&matrix(order, |i, j| factor * pattern(i, j, order)));
                }
            }
        }
    }

    #[test]
    fn a_graded_matrix_keeps_its_eigenvalues() {
        let graded = matrix(3, |i, j| ([2.0, 1.0, 0.0][i.abs_diff(j)] * 1e12f64.powi(i as i32 - j as i32)).into());
        let mut values: Vec<f64> = checked_values(&graded).iter().map(|value| value.re).collect();
        values.sort_by(f64::total_cmp);
        for (found, expected) in values.into_iter().zip([2.0 - 2f64.sqrt(), 2.0, 2.0 + 2f64.sqrt()]) {
            assert!((found - expected).abs() < 1e-13, "{found} is not {expected}");
        }
    }
}
