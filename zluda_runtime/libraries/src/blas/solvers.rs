//! The batched factorisations and solves, which ROCm has in rocSOLVER.

use super::Blas;
use crate::prelude::*;

/// Says in `info` which parameter after the handle is the first to be wrong, as LAPACK does.
fn check_parameters(info: &Out<i32>, conditions: &[(i32, bool)]) -> Result {
    let wrong = conditions.iter().find(|(_, holds)| !holds).map_or(0, |(position, _)| -position);
    info.set(wrong);
    ensure(wrong == 0)
}

/// rocSOLVER's scalars are on the host. Loading it here tells of its absence at the call, also during a capture.
fn solver(blas: Blas) -> Result<Blas> {
    ROCSOLVER.load()?;
    Ok(blas.with_host_scalars())
}

macro_rules! solvers {
    ($($T:ty, one $one:expr, zero $zero:expr, using $trsm:ident and $geam:ident {
        $getrf:ident: $factor:ident or $factor_unpivoted:ident,
        $getrs:ident: $solve:ident,
        $getri:ident: $invert:ident or $invert_unpivoted:ident,
        $matinv:ident: $invert_in_place:ident,
        $geqrf:ident: $qr:ident,
        $gels:ident: $least_squares:ident,
    })*) => {$(
        pub unsafe fn $getrf(
            blas: Blas, n: i32, a: *const *mut $T, lda: i32, pivots: *mut i32, info: *mut i32, count: i32,
        ) -> Result {
            ensure(n.min(count) >= 0 && lda >= n)?;
            // SAFETY: the arguments are the program's.
            solver(blas)?.submit(move |handle| unsafe {
                match pivots.is_null() {
                    true => $factor_unpivoted(handle, n, n, a, lda, info, count),
                    false => $factor(handle, n, n, a, lda, pivots, n.into(), info, count),
                }
            })
        }

        pub unsafe fn $getrs(
            blas: Blas, As(operation): As<rocblas_operation>, n: i32, columns: i32, a: *const *const $T, lda: i32,
            pivots: *const i32, b: *const *mut $T, ldb: i32, info: Out<i32>, count: i32,
        ) -> Result {
            check_parameters(&info, &[(2, n >= 0), (3, columns >= 0), (5, lda >= n), (8, ldb >= n), (10, count >= 0)])?;
            // SAFETY: the arguments are the program's, and the factors are only read.
            solver(blas)?.submit(move |handle| unsafe {
                if !pivots.is_null() {
                    return $solve(handle, operation, n, columns, a.cast(), lda, pivots, n.into(), b, ldb, count);
                }
                let mut triangles =
                    [(rocblas_fill_lower, rocblas_diagonal_unit), (rocblas_fill_upper, rocblas_diagonal_non_unit)];
                if operation != rocblas_operation_none {
                    triangles.reverse();
                }
                let left = rocblas_side_left;
                triangles.into_iter().try_for_each(|(fill, diagonal)| {
                    $trsm(handle, left, fill, operation, diagonal, n, columns, &$one, a, lda, b, ldb, count)
                })
            })
        }

        pub unsafe fn $getri(
            blas: Blas, n: i32, a: *const *const $T, lda: i32, pivots: *const i32, inverse: *const *mut $T, ldi: i32,
            info: *mut i32, count: i32,
        ) -> Result {
            ensure(n.min(count) >= 0 && lda.min(ldi) >= n)?;
            // SAFETY: the arguments are the program's, and the factors and pivots are only read.
            solver(blas)?.submit(move |handle| unsafe {
                match pivots.is_null() {
                    true => $invert_unpivoted(handle, n, a.cast(), lda, inverse, ldi, info, count),
                    false => $invert(handle, n, a.cast(), lda, pivots.cast_mut(), n.into(), inverse, ldi, info, count),
                }
            })
        }

        pub unsafe fn $matinv(
            blas: Blas, n: i32, a: *const *const $T, lda: i32, inverse: *const *mut $T, ldi: i32, info: *mut i32,
            count: i32,
        ) -> Result {
            ensure((0..=32).contains(&n) && count >= 0 && lda.min(ldi) >= n)?;
            let (plain, size) = (rocblas_operation_none, n as usize * count as usize * size_of::<i32>());
            // SAFETY: the arguments are the program's, and the scratch has room for all the pivots.
            solver(blas)?.submit_with_scratch(size, move |handle, pivots| unsafe {
                $geam(handle, plain, plain, n, n, &$one, a, lda, &$zero, a, lda, inverse, ldi, count)?;
                $factor(handle, n, n, inverse, ldi, pivots.cast(), n.into(), info, count)?;
                $invert_in_place(handle, n, inverse, ldi, pivots.cast(), n.into(), info, count)
            })
        }

        pub unsafe fn $geqrf(
            blas: Blas, m: i32, n: i32, a: *const *mut $T, lda: i32, tau: *const *mut $T, info: Out<i32>, count: i32,
        ) -> Result {
            check_parameters(&info, &[(1, m >= 0), (2, n >= 0), (4, lda >= m.max(1)), (7, count >= 0)])?;
            // SAFETY: the arguments are the program's.
            solver(blas)?.submit(move |handle| unsafe { $qr(handle, m, n, a, lda, tau, count) })
        }

        pub unsafe fn $gels(
            blas: Blas, As(operation): As<rocblas_operation>, m: i32, n: i32, columns: i32, a: *const *mut $T, lda: i32,
            c: *const *mut $T, ldc: i32, info: Out<i32>, ranks: *mut i32, count: i32,
        ) -> Result {
            let sizes = [(2, m >= 0), (3, n >= 0), (4, columns >= 0), (6, lda >= m), (8, ldc >= m), (11, count >= 0)];
            check_parameters(&info, &sizes)?;
            // SAFETY: the arguments are the program's, and the scratch has room for what it does not want to know.
            solver(blas)?.submit_with_scratch(count as usize * size_of::<i32>(), move |handle, scratch| unsafe {
                let ranks = if ranks.is_null() { scratch.cast() } else { ranks };
                $least_squares(handle, operation, m, n, columns, a, lda, c, ldc, ranks, count)
            })
        }
    )*};
}

solvers! {
    f32, one 1.0, zero 0.0, using rocblas_strsm_batched and rocblas_sgeam_batched {
        cublasSgetrfBatched: rocsolver_sgetrf_batched or rocsolver_sgetrf_npvt_batched,
        cublasSgetrsBatched: rocsolver_sgetrs_batched,
        cublasSgetriBatched: rocsolver_sgetri_outofplace_batched or rocsolver_sgetri_npvt_outofplace_batched,
        cublasSmatinvBatched: rocsolver_sgetri_batched,
        cublasSgeqrfBatched: rocsolver_sgeqrf_ptr_batched,
        cublasSgelsBatched: rocsolver_sgels_batched,
    }
    f64, one 1.0, zero 0.0, using rocblas_dtrsm_batched and rocblas_dgeam_batched {
        cublasDgetrfBatched: rocsolver_dgetrf_batched or rocsolver_dgetrf_npvt_batched,
        cublasDgetrsBatched: rocsolver_dgetrs_batched,
        cublasDgetriBatched: rocsolver_dgetri_outofplace_batched or rocsolver_dgetri_npvt_outofplace_batched,
        cublasDmatinvBatched: rocsolver_dgetri_batched,
        cublasDgeqrfBatched: rocsolver_dgeqrf_ptr_batched,
        cublasDgelsBatched: rocsolver_dgels_batched,
    }
    [f32; 2], one [1.0, 0.0], zero [0.0; 2], using rocblas_ctrsm_batched and rocblas_cgeam_batched {
        cublasCgetrfBatched: rocsolver_cgetrf_batched or rocsolver_cgetrf_npvt_batched,
        cublasCgetrsBatched: rocsolver_cgetrs_batched,
        cublasCgetriBatched: rocsolver_cgetri_outofplace_batched or rocsolver_cgetri_npvt_outofplace_batched,
        cublasCmatinvBatched: rocsolver_cgetri_batched,
        cublasCgeqrfBatched: rocsolver_cgeqrf_ptr_batched,
        cublasCgelsBatched: rocsolver_cgels_batched,
    }
    [f64; 2], one [1.0, 0.0], zero [0.0; 2], using rocblas_ztrsm_batched and rocblas_zgeam_batched {
        cublasZgetrfBatched: rocsolver_zgetrf_batched or rocsolver_zgetrf_npvt_batched,
        cublasZgetrsBatched: rocsolver_zgetrs_batched,
        cublasZgetriBatched: rocsolver_zgetri_outofplace_batched or rocsolver_zgetri_npvt_outofplace_batched,
        cublasZmatinvBatched: rocsolver_zgetri_batched,
        cublasZgeqrfBatched: rocsolver_zgeqrf_ptr_batched,
        cublasZgelsBatched: rocsolver_zgels_batched,
    }
}
