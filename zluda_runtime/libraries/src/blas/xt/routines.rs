//! Each routine copies its matrices, and calls the one of cuBLAS.

use std::ops::Range;

use super::Xt;
use super::resident::{Resident, size};
use crate::blas::transfer::unpack;
use crate::blas::{Element, Scalar, forwards};
use crate::prelude::*;

/// The rows and columns of X, or where a part of it starts, given those of op(X).
fn stored(As(operation): As<rocblas_operation>, [rows, columns]: [usize; 2]) -> [usize; 2] {
    if operation == rocblas_operation_none { [rows, columns] } else { [columns, rows] }
}

/// The order of the square matrix that multiplies one of m by n from this side.
fn order(As(side): As<rocblas_side>, m: usize, n: usize) -> usize {
    if side == rocblas_side_left { m } else { n }
}

/// There is one even of nothing, since beta applies without a sum.
fn pieces(size: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    (0..size.max(1)).step_by(most).map(move |start| start..size.min(start + most))
}

/// A row gives a routine's parameters and body, and then for each precision its name, the routine of cuBLAS's that the
/// body calls `routine`, and the types of its elements, of alpha and of beta.
macro_rules! routines {
    ($(fn $parameters:tt |$blas:ident, $routine:ident| $body:block { $($name:ident: $target:ident $types:tt,)* })*) => {
        $($(routines!(@one $name $target $types $parameters $blas $routine $body);)*)*
    };
    (@one $name:ident $target:ident [$element:ty, $alpha:ty, $beta:ty] ($xt:ident, $($parameter:ident: $ty:ty),*)
     $blas:ident $routine:ident $body:block) => {
        #[allow(dead_code, reason = "not every routine has both scalars")]
        mod $name {
            use super::*;

            type T = $element;
            type Alpha = As<*const $alpha>;
            type Beta = As<*const $beta>;

            pub unsafe fn run($xt: Xt, $($parameter: $ty),*) -> Result {
                let $routine = forwards::$target;
                // SAFETY: the arguments are the program's, and the copies have their sizes.
                $xt.run(|$blas| unsafe { $body })
            }
        }

        pub use $name::run as $name;
    };
}

type C = [f32; 2];
type Z = [f64; 2];
type Operation = As<rocblas_operation>;
type Fill = As<rocblas_fill>;
type Side = As<rocblas_side>;
type Diagonal = As<rocblas_diagonal>;

routines! {
    fn(xt, op_a: Operation, op_b: Operation, m: usize, n: usize, k: usize, alpha: Alpha, a: *const T, lda: usize,
        b: *const T, ldb: usize, beta: Beta, c: *mut T, ldc: usize) |blas, routine| {
        ensure(lda >= stored(op_a, [m, k])[0] && ldb >= stored(op_b, [k, n])[0] && ldc >= m)?;
        let (side, one) = (xt.tile_side(), Scalar::one(T::TYPE).ok_or(Error::InvalidType)?);
        let tile = |matrix: *const T, leading, operation, [rows, columns]: [&Range<usize>; 2]| {
            let [row, column] = stored(operation, [rows.start, columns.start]);
            let sizes = stored(operation, [rows.len(), columns.len()]);
            Resident::of(matrix.wrapping_add(row + column * leading), sizes, leading)
        };
        for (rows, columns) in pieces(m, side).flat_map(|rows| pieces(n, side).map(move |it| (rows.clone(), it))) {
            let c = tile(c, ldc, As(rocblas_operation_none), [&rows, &columns])?;
            for inner in pieces(k, side) {
                let (a, b) = (tile(a, lda, op_a, [&rows, &inner])?, tile(b, ldb, op_b, [&inner, &columns])?);
                let [m, n, k] = [&rows, &columns, &inner].map(|range| size(range.len()));
                let beta = if inner.start == 0 { beta } else { As(one.pointer()) };
                routine(blas.clone(), op_a, op_b, m, n, k, alpha, a.input(), a.leading(), b.input(), b.leading(), beta,
                    c.output(), c.leading())?;
            }
            c.write_back()?;
        }
        Ok(())
    } {
        cublasXtSgemm: cublasSgemm_v2 [f32, f32, f32], cublasXtDgemm: cublasDgemm_v2 [f64, f64, f64],
        cublasXtCgemm: cublasCgemm_v2 [C, C, C], cublasXtZgemm: cublasZgemm_v2 [Z, Z, Z],
    }

    fn(xt, fill: Fill, op: Operation, n: usize, k: usize, alpha: Alpha, a: *const T, lda: usize, beta: Beta, c: *mut T,
        ldc: usize) |blas, routine| {
        let (a, c) = (Resident::of(a, stored(op, [n, k]), lda)?, Resident::of(c, [n, n], ldc)?);
        routine(blas, fill, op, size(n), size(k), alpha, a.input(), a.leading(), beta, c.output(), c.leading())?;
        c.write_back()
    } {
        cublasXtSsyrk: cublasSsyrk_v2 [f32, f32, f32], cublasXtDsyrk: cublasDsyrk_v2 [f64, f64, f64],
        cublasXtCsyrk: cublasCsyrk_v2 [C, C, C], cublasXtZsyrk: cublasZsyrk_v2 [Z, Z, Z],
        cublasXtCherk: cublasCherk_v2 [C, f32, f32], cublasXtZherk: cublasZherk_v2 [Z, f64, f64],
    }

    fn(xt, fill: Fill, op: Operation, n: usize, k: usize, alpha: Alpha, a: *const T, lda: usize, b: *const T,
        ldb: usize, beta: Beta, c: *mut T, ldc: usize) |blas, routine| {
        let (a, b) = (Resident::of(a, stored(op, [n, k]), lda)?, Resident::of(b, stored(op, [n, k]), ldb)?);
        let c = Resident::of(c, [n, n], ldc)?;
        routine(blas, fill, op, size(n), size(k), alpha, a.input(), a.leading(), b.input(), b.leading(), beta,
            c.output(), c.leading())?;
        c.write_back()
    } {
        cublasXtSsyr2k: cublasSsyr2k_v2 [f32, f32, f32], cublasXtDsyr2k: cublasDsyr2k_v2 [f64, f64, f64],
        cublasXtCsyr2k: cublasCsyr2k_v2 [C, C, C], cublasXtZsyr2k: cublasZsyr2k_v2 [Z, Z, Z],
        cublasXtCher2k: cublasCher2k_v2 [C, C, f32], cublasXtZher2k: cublasZher2k_v2 [Z, Z, f64],
        cublasXtSsyrkx: cublasSsyrkx [f32, f32, f32], cublasXtDsyrkx: cublasDsyrkx [f64, f64, f64],
        cublasXtCsyrkx: cublasCsyrkx [C, C, C], cublasXtZsyrkx: cublasZsyrkx [Z, Z, Z],
        cublasXtCherkx: cublasCherkx [C, C, f32], cublasXtZherkx: cublasZherkx [Z, Z, f64],
    }

    fn(xt, side: Side, fill: Fill, m: usize, n: usize, alpha: Alpha, a: *const T, lda: usize, b: *const T, ldb: usize,
        beta: Beta, c: *mut T, ldc: usize) |blas, routine| {
        let a = Resident::of(a, [order(side, m, n); 2], lda)?;
        let (b, c) = (Resident::of(b, [m, n], ldb)?, Resident::of(c, [m, n], ldc)?);
        routine(blas, side, fill, size(m), size(n), alpha, a.input(), a.leading(), b.input(), b.leading(), beta,
            c.output(), c.leading())?;
        c.write_back()
    } {
        cublasXtSsymm: cublasSsymm_v2 [f32, f32, f32], cublasXtDsymm: cublasDsymm_v2 [f64, f64, f64],
        cublasXtCsymm: cublasCsymm_v2 [C, C, C], cublasXtZsymm: cublasZsymm_v2 [Z, Z, Z],
        cublasXtChemm: cublasChemm_v2 [C, C, C], cublasXtZhemm: cublasZhemm_v2 [Z, Z, Z],
    }

    fn(xt, side: Side, fill: Fill, m: usize, n: usize, alpha: Alpha, packed: *const T, b: *const T, ldb: usize,
        beta: Beta, c: *mut T, ldc: usize) |blas, routine| {
        let (a, order) = (Resident::blank([order(side, m, n); 2])?, order(side, m, n));
        let order = i32::try_from(order).map_err(|_| Error::InvalidValue)?;
        unpack(blas.clone(), fill, order, packed, a.output().0, order)?;
        let (b, c) = (Resident::of(b, [m, n], ldb)?, Resident::of(c, [m, n], ldc)?);
        routine(blas, side, fill, size(m), size(n), alpha, a.input(), a.leading(), b.input(), b.leading(), beta,
            c.output(), c.leading())?;
        c.write_back()
    } {
        cublasXtSspmm: cublasSsymm_v2 [f32, f32, f32], cublasXtDspmm: cublasDsymm_v2 [f64, f64, f64],
        cublasXtCspmm: cublasCsymm_v2 [C, C, C], cublasXtZspmm: cublasZsymm_v2 [Z, Z, Z],
    }

    fn(xt, side: Side, fill: Fill, op: Operation, diagonal: Diagonal, m: usize, n: usize, alpha: Alpha, a: *const T,
        lda: usize, b: *mut T, ldb: usize) |blas, routine| {
        let (a, b) = (Resident::of(a, [order(side, m, n); 2], lda)?, Resident::of(b, [m, n], ldb)?);
        routine(blas, side, fill, op, diagonal, size(m), size(n), alpha, a.input(), a.leading(), b.output(),
            b.leading())?;
        b.write_back()
    } {
        cublasXtStrsm: cublasStrsm_v2 [f32, f32, f32], cublasXtDtrsm: cublasDtrsm_v2 [f64, f64, f64],
        cublasXtCtrsm: cublasCtrsm_v2 [C, C, C], cublasXtZtrsm: cublasZtrsm_v2 [Z, Z, Z],
    }

    fn(xt, side: Side, fill: Fill, op: Operation, diagonal: Diagonal, m: usize, n: usize, alpha: Alpha, a: *const T,
        lda: usize, b: *const T, ldb: usize, c: *mut T, ldc: usize) |blas, routine| {
        let a = Resident::of(a, [order(side, m, n); 2], lda)?;
        let (b, c) = (Resident::of(b, [m, n], ldb)?, Resident::of(c, [m, n], ldc)?);
        routine(blas, side, fill, op, diagonal, size(m), size(n), alpha, a.input(), a.leading(), b.input(),
            b.leading(), c.output(), c.leading())?;
        c.write_back()
    } {
        cublasXtStrmm: cublasStrmm_v2 [f32, f32, f32], cublasXtDtrmm: cublasDtrmm_v2 [f64, f64, f64],
        cublasXtCtrmm: cublasCtrmm_v2 [C, C, C], cublasXtZtrmm: cublasZtrmm_v2 [Z, Z, Z],
    }
}
