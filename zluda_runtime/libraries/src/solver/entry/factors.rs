//! Cholesky, LU and the symmetric indefinite factorisation, with their solves and inverses.

use super::prelude::*;
use crate::solver::matrix::Scattered;
use crate::solver::routines::indefinite::{self, Factors};
use crate::solver::routines::{cholesky, definite, lu};

entry_points! {
    #[names(cusolverDnSpotrf, cusolverDnDpotrf, cusolverDnCpotrf, cusolverDnZpotrf)]
    fn potrf<T>(solver, uplo: Fill, n: i32, a: *mut T, lda: i32, _work: *mut T, _size: i32, info: Info) reports info {
        let (fill, a) = (choice!(uplo), matrix!(a, n, n, lda));
        solver.submit(move |step| cholesky::factor(step, fill, a, info))
    }

    #[names(cusolverDnXpotrf)]
    fn potrf_64(
        solver, _params: Params, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64, _compute: Type, _device: Data,
        _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info counting "uplo n a lda" {
        let (fill, a) = (choice!(uplo), matrix!(a: type_a, n, n, lda));
        solver.submit(move |step| cholesky::factor(step, fill, a, info))
    }

    #[names(cusolverDnSpotrfBatched, cusolverDnDpotrfBatched, cusolverDnCpotrfBatched, cusolverDnZpotrfBatched)]
    fn potrf_batched<T>(solver, uplo: Fill, n: i32, list: *mut *mut T, lda: i32, info: Info, count: i32) reports info {
        let (fill, a) = (choice!(uplo), std::ptr::null::<T>());
        let a = Scattered { shape: Matrix { count, ..matrix!(a, n, n, lda) }, list: list.cast() };
        require!(count: count >= 0);
        solver.submit(move |step| cholesky::factor_each(step, fill, a, info))
    }

    #[names(cusolverDnSpotrs, cusolverDnDpotrs, cusolverDnCpotrs, cusolverDnZpotrs)]
    fn potrs<T>(
        solver, uplo: Fill, n: i32, nrhs: i32, a: *const T, lda: i32, b: *mut T, ldb: i32, info: Info,
    ) reports info {
        let (fill, a, b) = (choice!(uplo), matrix!(a, n, n, lda), matrix!(b, n, nrhs, ldb));
        solver.submit_infallible(info, move |step| definite::solve(step, fill, a, b))
    }

    #[names(cusolverDnXpotrs, cusolverDnPotrs)]
    fn potrs_64(
        solver, _params: Params, uplo: Fill, n: i64, nrhs: i64, type_a: Type, a: Input, lda: i64, type_b: Type, b: Data,
        ldb: i64, info: Info,
    ) reports info counting "uplo n nrhs a lda b ldb" {
        let (fill, a, b) = (choice!(uplo), matrix!(a: type_a, n, n, lda), matrix!(b: type_b, n, nrhs, ldb));
        require!(type_b: type_b == type_a);
        solver.submit_infallible(info, move |step| definite::solve(step, fill, a, b))
    }

    #[names(cusolverDnSpotrsBatched, cusolverDnDpotrsBatched, cusolverDnCpotrsBatched, cusolverDnZpotrsBatched)]
    fn potrs_batched<T>(
        solver, uplo: Fill, n: i32, nrhs: i32, list_a: *mut *mut T, lda: i32, list_b: *mut *mut T, ldb: i32, info: Info,
        count: i32,
    ) reports info {
        let (fill, none) = (choice!(uplo), std::ptr::null::<T>());
        let a = Scattered { shape: Matrix { count, ..matrix!(none, n, n, lda) }, list: list_a.cast() };
        let b = Scattered { shape: matrix!(none, n, nrhs, ldb), list: list_b.cast() };
        require!(count: count >= 0);
        solver.submit_infallible(info, move |step| definite::solve_each(step, fill, a, b))
    }

    #[names(cusolverDnSpotri, cusolverDnDpotri, cusolverDnCpotri, cusolverDnZpotri)]
    fn potri<T>(solver, uplo: Fill, n: i32, a: *mut T, lda: i32, _work: *mut T, _size: i32, info: Info) reports info {
        let (fill, a) = (choice!(uplo), matrix!(a, n, n, lda));
        solver.submit(move |step| definite::invert(step, fill, a, info))
    }

    #[names(cusolverDnSlauum, cusolverDnDlauum, cusolverDnClauum, cusolverDnZlauum)]
    fn lauum<T>(solver, uplo: Fill, n: i32, a: *mut T, lda: i32, _work: *mut T, _size: i32, info: Info) reports info {
        let (fill, a) = (choice!(uplo), matrix!(a, n, n, lda));
        solver.submit_infallible(info, move |step| definite::square_triangle(step, fill, a))
    }

    #[names(cusolverDnXtrtri)]
    fn trtri_64(
        solver, uplo: Fill, diag: cublasDiagType_t, n: i64, type_a: Type, a: Data, lda: i64, _device: Data,
        _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let (fill, diagonal, a) = (choice!(uplo), choice!(diag), matrix!(a: type_a, n, n, lda));
        solver.submit(move |step| definite::invert_triangle(step, fill, diagonal, a, info))
    }

    #[names(cusolverDnSgetrf, cusolverDnDgetrf, cusolverDnCgetrf, cusolverDnZgetrf)]
    fn getrf<T>(solver, m: i32, n: i32, a: *mut T, lda: i32, _work: *mut T, pivots: *mut i32, info: Info) reports info {
        let a = matrix!(a, m, n, lda);
        solver.submit(move |step| lu::factor(step, a, Pivots::narrow(pivots), info))
    }

    #[names(cusolverDnXgetrf)]
    fn getrf_64(
        solver, _params: Params, m: i64, n: i64, type_a: Type, a: Data, lda: i64, pivots: *mut i64, _compute: Type,
        _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info counting "m n a lda" {
        let a = matrix!(a: type_a, m, n, lda);
        solver.submit(move |step| lu::factor(step, a, Pivots::wide(pivots), info))
    }

    #[names(cusolverDnSgetrs, cusolverDnDgetrs, cusolverDnCgetrs, cusolverDnZgetrs)]
    fn getrs<T>(
        solver, trans: Operation, n: i32, nrhs: i32, a: *const T, lda: i32, pivots: *const i32, b: *mut T, ldb: i32,
        info: Info,
    ) reports info {
        let (operation, a, b) = (choice!(trans), matrix!(a, n, n, lda), matrix!(b, n, nrhs, ldb));
        solver.submit_infallible(info, move |step| lu::solve(step, operation, a, Pivots::narrow(pivots), b))
    }

    #[names(cusolverDnXgetrs, cusolverDnGetrs)]
    fn getrs_64(
        solver, _params: Params, trans: Operation, n: i64, nrhs: i64, type_a: Type, a: Input, lda: i64,
        pivots: *const i64, type_b: Type, b: Data, ldb: i64, info: Info,
    ) reports info counting "trans n nrhs a lda pivots b ldb" {
        let (operation, a, b) = (choice!(trans), matrix!(a: type_a, n, n, lda), matrix!(b: type_b, n, nrhs, ldb));
        require!(type_b: type_b == type_a);
        solver.submit_infallible(info, move |step| lu::solve(step, operation, a, Pivots::wide(pivots), b))
    }

    #[names(cusolverDnSlaswp, cusolverDnDlaswp, cusolverDnClaswp, cusolverDnZlaswp)]
    fn laswp<T>(solver, n: i32, a: *mut T, lda: i32, first: i32, last: i32, pivots: *const i32, increment: i32) {
        let a = matrix!(a, lda, n, lda);
        solver.submit(move |step| lu::interchange(step, a, [first, last], pivots, increment))
    }

    #[names(cusolverDnSsytrf, cusolverDnDsytrf, cusolverDnCsytrf, cusolverDnZsytrf)]
    fn sytrf<T>(
        solver, uplo: Fill, n: i32, a: *mut T, lda: i32, pivots: *mut i32, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let (fill, a) = (choice!(uplo), matrix!(a, n, n, lda));
        solver.submit(move |step| indefinite::factor(step, fill, a, pivots, info))
    }

    #[names(cusolverDnXsytrs)]
    fn sytrs_64(
        solver, uplo: Fill, n: i64, nrhs: i64, type_a: Type, a: Input, lda: i64, pivots: *const i64, type_b: Type,
        b: Data, ldb: i64, _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info {
        let factors = Factors { fill: choice!(uplo), a: matrix!(a: type_a, n, n, lda), pivots: Pivots::wide(pivots) };
        let b = matrix!(b: type_b, n, nrhs, ldb);
        require!(type_b: type_b == type_a);
        solver.submit_infallible(info, move |step| factors.solve(step, b))
    }

    #[names(cusolverDnSsytri, cusolverDnDsytri, cusolverDnCsytri, cusolverDnZsytri)]
    fn sytri<T>(
        solver, uplo: Fill, n: i32, a: *mut T, lda: i32, pivots: *const i32, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let factors = Factors { fill: choice!(uplo), a: matrix!(a, n, n, lda), pivots: Pivots::narrow(pivots) };
        solver.submit(move |step| factors.invert(step, info))
    }
}

size_queries! {
    #[names(cusolverDnSpotrf_bufferSize, cusolverDnDpotrf_bufferSize, cusolverDnCpotrf_bufferSize,
        cusolverDnZpotrf_bufferSize, cusolverDnSpotri_bufferSize, cusolverDnDpotri_bufferSize,
        cusolverDnCpotri_bufferSize, cusolverDnZpotri_bufferSize, cusolverDnSlauum_bufferSize,
        cusolverDnDlauum_bufferSize, cusolverDnClauum_bufferSize, cusolverDnZlauum_bufferSize)]
    fn triangle_size<T>(Fill, i32, *mut T, i32 => elements);

    #[names(cusolverDnSgetrf_bufferSize, cusolverDnDgetrf_bufferSize, cusolverDnCgetrf_bufferSize,
        cusolverDnZgetrf_bufferSize, cusolverDnSgeqrf_bufferSize, cusolverDnDgeqrf_bufferSize,
        cusolverDnCgeqrf_bufferSize, cusolverDnZgeqrf_bufferSize)]
    fn rectangle_size<T>(i32, i32, *mut T, i32 => elements);

    #[names(cusolverDnSsytrf_bufferSize, cusolverDnDsytrf_bufferSize, cusolverDnCsytrf_bufferSize,
        cusolverDnZsytrf_bufferSize)]
    fn sytrf_size<T>(i32, *mut T, i32 => elements);

    #[names(cusolverDnSsytri_bufferSize, cusolverDnDsytri_bufferSize, cusolverDnCsytri_bufferSize,
        cusolverDnZsytri_bufferSize)]
    fn sytri_size<T>(Fill, i32, *mut T, i32, *const i32 => elements);

    #[names(cusolverDnXpotrf_bufferSize)]
    fn potrf_64_size(Params, Fill, i64, Type, Input, i64, Type => on_device, on_host);

    #[names(cusolverDnXgetrf_bufferSize)]
    fn getrf_64_size(Params, i64, i64, Type, Input, i64, Type => on_device, on_host);

    #[names(cusolverDnXtrtri_bufferSize)]
    fn trtri_64_size(Fill, cublasDiagType_t, i64, Type, Data, i64 => on_device, on_host);

    #[names(cusolverDnXsytrs_bufferSize)]
    fn sytrs_64_size(Fill, i64, i64, Type, Input, i64, *const i64, Type, Data, i64 => on_device, on_host);
}
