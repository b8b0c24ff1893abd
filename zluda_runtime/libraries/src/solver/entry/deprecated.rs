//! The forerunner of the 64-bit interface, which release 12 dropped. It lacks only the workspace on the host.

use std::ptr::null_mut;

use super::prelude::*;
use super::{geqrf_64, gesvd_64, getrf_64, potrf_64, syevd_64, syevdx_64};

macro_rules! forerunners {
    ($($name:ident => $successor:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        /// # Safety
        /// The arguments must be what NVIDIA documents.
        pub unsafe fn $name(
            solver: Solver, params: Params, $($parameter: $ty,)* compute: Type, work: Data, size: usize, info: Info,
        ) -> Result {
            // SAFETY: the caller's promise.
            unsafe { $successor(solver, params, $($parameter,)* compute, work, size, null_mut(), 0, info) }
        }
    )*};
}

forerunners! {
    cusolverDnPotrf => potrf_64(uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64);
    cusolverDnGetrf => getrf_64(m: i64, n: i64, type_a: Type, a: Data, lda: i64, pivots: *mut i64);
    cusolverDnGeqrf => geqrf_64(m: i64, n: i64, type_a: Type, a: Data, lda: i64, type_tau: Type, tau: Data);
    cusolverDnSyevd => syevd_64(jobz: Job, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64, type_w: Type, w: Data);
    cusolverDnSyevdx => syevdx_64(
        jobz: Job, range: cusolverEigRange_t, uplo: Fill, n: i64, type_a: Type, a: Data, lda: i64, vl: Data, vu: Data,
        il: i64, iu: i64, found: Out<i64>, type_w: Type, w: Data
    );
    cusolverDnGesvd => gesvd_64(
        jobu: i8, jobvt: i8, m: i64, n: i64, type_a: Type, a: Data, lda: i64, type_s: Type, s: Data, type_u: Type,
        u: Data, ldu: i64, type_vt: Type, vt: Data, ldvt: i64
    );
}

size_queries! {
    #[names(cusolverDnPotrf_bufferSize)]
    fn old_potrf_size(Params, Fill, i64, Type, Input, i64, Type => on_device);

    #[names(cusolverDnGetrf_bufferSize)]
    fn old_getrf_size(Params, i64, i64, Type, Input, i64, Type => on_device);

    #[names(cusolverDnGeqrf_bufferSize)]
    fn old_geqrf_size(Params, i64, i64, Type, Input, i64, Type, Input, Type => on_device);

    #[names(cusolverDnSyevd_bufferSize)]
    fn old_syevd_size(Params, Job, Fill, i64, Type, Input, i64, Type, Input, Type => on_device);

    #[names(cusolverDnSyevdx_bufferSize)]
    fn old_syevdx_size(
        Params, Job, cusolverEigRange_t, Fill, i64, Type, Input, i64, Data, Data, i64, i64, *mut i64, Type, Input, Type
        => on_device
    );

    #[names(cusolverDnGesvd_bufferSize)]
    fn old_gesvd_size(
        Params, i8, i8, i64, i64, Type, Input, i64, Type, Input, Type, Input, i64, Type, Input, i64, Type => on_device
    );
}
