//! QR, the bidiagonal and tridiagonal reductions, and the generation and application of their orthogonal factors.

use super::prelude::*;
use crate::solver::routines::qr::{self, Application, Reflectors};
use crate::solver::routines::reductions;

entry_points! {
    #[names(cusolverDnSgeqrf, cusolverDnDgeqrf, cusolverDnCgeqrf, cusolverDnZgeqrf)]
    fn geqrf<T>(
        solver, m: i32, n: i32, a: *mut T, lda: i32, tau: *mut T, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let reflectors = Reflectors::new(matrix!(a, m, n, lda), tau, m.min(n));
        solver.submit_infallible(info, move |step| qr::factor(step, reflectors))
    }

    #[names(cusolverDnXgeqrf)]
    fn geqrf_64(
        solver, _params: Params, m: i64, n: i64, type_a: Type, a: Data, lda: i64, type_tau: Type, tau: Data,
        _compute: Type, _device: Data, _device_size: usize, _host: Data, _host_size: usize, info: Info,
    ) reports info counting "m n a lda" {
        let a = matrix!(a: type_a, m, n, lda);
        require!(type_tau: type_tau == type_a);
        solver.submit_infallible(info, move |step| qr::factor(step, Reflectors::new(a, tau, a.shorter_side())))
    }

    #[names(cusolverDnSorgqr, cusolverDnDorgqr, cusolverDnCungqr, cusolverDnZungqr)]
    fn orgqr<T>(
        solver, m: i32, n: i32, k: i32, a: *mut T, lda: i32, tau: *const T, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let reflectors = Reflectors::new(matrix!(a, m, n, lda), tau, k);
        require!(n: n <= m, k: (0..=n).contains(&k));
        solver.submit_infallible(info, move |step| qr::generate(step, reflectors))
    }

    #[names(cusolverDnSormqr, cusolverDnDormqr, cusolverDnCunmqr, cusolverDnZunmqr)]
    fn ormqr<T>(
        solver, side: Side, trans: Operation, m: i32, n: i32, k: i32, a: *const T, lda: i32, tau: *const T, c: *mut T,
        ldc: i32, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let how = Application { side: choice!(side), operation: choice!(trans), to: matrix!(c, m, n, ldc) };
        require!(trans: how.is_valid(), k: k <= how.order());
        let reflectors = Reflectors::new(matrix!(a, how.order(), k, lda), tau, k);
        solver.submit_infallible(info, move |step| qr::apply(step, reflectors, how))
    }

    #[names(cusolverDnXlarft)]
    fn larft_64(
        solver, _params: Params, direct: cusolverDirectMode_t, storev: cusolverStorevMode_t, n: i64, k: i64,
        type_v: Type, v: Input, ldv: i64, type_tau: Type, tau: Input, type_t: Type, t: Data, ldt: i64, _compute: Type,
        _device: Data, _device_size: usize, _host: Data, _host_size: usize,
    ) {
        let (layout, t) = ((choice!(direct), choice!(storev)), matrix!(t: type_t, k, k, ldt));
        let (rows, columns) = if layout.1 == rocblas_column_wise { (n, k) } else { (k, n) };
        let reflectors = Reflectors::new(matrix!(v: type_v, rows, columns, ldv), tau, t.rows);
        require!(k: k <= n, type_tau: type_tau == type_v, type_t: type_t == type_v);
        solver.submit(move |step| qr::gather(step, layout, n as i32, reflectors, t))
    }

    #[names(cusolverDnSgebrd, cusolverDnDgebrd, cusolverDnCgebrd, cusolverDnZgebrd)]
    fn gebrd<T>(
        solver, m: i32, n: i32, a: *mut T, lda: i32, d: *mut T::Real, e: *mut T::Real, tau_q: *mut T, tau_p: *mut T,
        _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let (a, results) = (matrix!(a, m, n, lda), [d.cast(), e.cast(), tau_q.cast(), tau_p.cast()]);
        solver.submit_infallible(info, move |step| reductions::to_bidiagonal(step, a, results))
    }

    #[names(cusolverDnSorgbr, cusolverDnDorgbr, cusolverDnCungbr, cusolverDnZungbr)]
    fn orgbr<T>(
        solver, side: Side, m: i32, n: i32, k: i32, a: *mut T, lda: i32, tau: *const T, _work: *mut T, _size: i32,
        info: Info,
    ) reports info {
        let (is_q, a, tau) = (choice!(side) == rocblas_side_left, matrix!(a, m, n, lda), tau as Data);
        let (storage, long, short) = if is_q { (rocblas_column_wise, m, n) } else { (rocblas_row_wise, n, m) };
        require!(n: (long.min(k)..=long).contains(&short), k: k >= 0);
        solver.submit_infallible(info, move |step| reductions::generate_bidiagonal(step, storage, a, k, tau))
    }

    #[names(cusolverDnSsytrd, cusolverDnDsytrd, cusolverDnChetrd, cusolverDnZhetrd)]
    fn sytrd<T>(
        solver, uplo: Fill, n: i32, a: *mut T, lda: i32, d: *mut T::Real, e: *mut T::Real, tau: *mut T, _work: *mut T,
        _size: i32, info: Info,
    ) reports info {
        let (fill, a, results) = (choice!(uplo), matrix!(a, n, n, lda), [d.cast(), e.cast(), tau.cast()]);
        solver.submit_infallible(info, move |step| reductions::to_tridiagonal(step, fill, a, results))
    }

    #[names(cusolverDnSorgtr, cusolverDnDorgtr, cusolverDnCungtr, cusolverDnZungtr)]
    fn orgtr<T>(
        solver, uplo: Fill, n: i32, a: *mut T, lda: i32, tau: *const T, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let (fill, a, tau) = (choice!(uplo), matrix!(a, n, n, lda), tau as Data);
        solver.submit_infallible(info, move |step| reductions::generate_tridiagonal(step, fill, a, tau))
    }

    #[names(cusolverDnSormtr, cusolverDnDormtr, cusolverDnCunmtr, cusolverDnZunmtr)]
    fn ormtr<T>(
        solver, side: Side, uplo: Fill, trans: Operation, m: i32, n: i32, a: *mut T, lda: i32, tau: *mut T, c: *mut T,
        ldc: i32, _work: *mut T, _size: i32, info: Info,
    ) reports info {
        let (side, fill) = (choice!(side), choice!(uplo));
        let how = Application { side, operation: choice!(trans), to: matrix!(c, m, n, ldc) };
        require!(trans: how.is_valid());
        let reflectors = Reflectors::new(matrix!(a, how.order(), how.order(), lda), tau, (how.order() - 1).max(0));
        solver.submit_infallible(info, move |step| reductions::apply_tridiagonal(step, fill, reflectors, how))
    }
}

size_queries! {
    #[names(cusolverDnXgeqrf_bufferSize)]
    fn geqrf_64_size(Params, i64, i64, Type, Input, i64, Type, Input, Type => on_device, on_host);

    #[names(cusolverDnSorgqr_bufferSize, cusolverDnDorgqr_bufferSize, cusolverDnCungqr_bufferSize,
        cusolverDnZungqr_bufferSize)]
    fn orgqr_size<T>(i32, i32, i32, *const T, i32, *const T => elements);

    #[names(cusolverDnSormqr_bufferSize, cusolverDnDormqr_bufferSize, cusolverDnCunmqr_bufferSize,
        cusolverDnZunmqr_bufferSize)]
    fn ormqr_size<T>(Side, Operation, i32, i32, i32, *const T, i32, *const T, *const T, i32 => elements);

    #[names(cusolverDnXlarft_bufferSize)]
    fn larft_64_size(
        Params, cusolverDirectMode_t, cusolverStorevMode_t, i64, i64, Type, Input, i64, Type, Input, Type, Data, i64,
        Type => on_device, on_host
    );

    #[names(cusolverDnSgebrd_bufferSize, cusolverDnDgebrd_bufferSize, cusolverDnCgebrd_bufferSize,
        cusolverDnZgebrd_bufferSize, cusolverDnSgesvd_bufferSize, cusolverDnDgesvd_bufferSize,
        cusolverDnCgesvd_bufferSize, cusolverDnZgesvd_bufferSize)]
    fn shape_size(i32, i32 => elements);

    #[names(cusolverDnSorgbr_bufferSize, cusolverDnDorgbr_bufferSize, cusolverDnCungbr_bufferSize,
        cusolverDnZungbr_bufferSize)]
    fn orgbr_size<T>(Side, i32, i32, i32, *const T, i32, *const T => elements);

    #[names(cusolverDnSsytrd_bufferSize, cusolverDnDsytrd_bufferSize, cusolverDnChetrd_bufferSize,
        cusolverDnZhetrd_bufferSize)]
    fn sytrd_size<T>(Fill, i32, *const T, i32, *const T::Real, *const T::Real, *const T => elements);

    #[names(cusolverDnSorgtr_bufferSize, cusolverDnDorgtr_bufferSize, cusolverDnCungtr_bufferSize,
        cusolverDnZungtr_bufferSize)]
    fn orgtr_size<T>(Fill, i32, *const T, i32, *const T => elements);

    #[names(cusolverDnSormtr_bufferSize, cusolverDnDormtr_bufferSize, cusolverDnCunmtr_bufferSize,
        cusolverDnZunmtr_bufferSize)]
    fn ormtr_size<T>(Side, Fill, Operation, i32, i32, *const T, i32, *const T, *const T, i32 => elements);
}
