//! The routines that rocBLAS has with the same parameters: nearly all of levels 1 to 3.

use super::Blas;
use crate::prelude::*;

/// A row names the entry point and its 64-bit twin, gives rocBLAS's parameters, says which method of [`Blas`] runs
/// which routine, and ends with the scalars that it reads.
macro_rules! forwards {
    ($(fn $name:ident $(and $wide:ident)? ($($parameter:ident: $ty:ty),*), $method:ident $routine:ident
       $(, $scalar:ident: $scalar_type:ty)*;)*) => {$(
        pub unsafe fn $name(blas: Blas, $(As($parameter): As<$ty>),*) -> Result {
            // SAFETY: cuBLAS asks the same of these arguments as rocBLAS does.
            unsafe {
                $(let $scalar = blas.scalar($scalar.cast(), size_of::<$scalar_type>())?;)*
                blas.$method(move |handle| {
                    $(let $scalar = $scalar.pointer();)*
                    $routine(handle, $($parameter),*)
                })
            }
        }

        $(#[allow(unused_imports, reason = "`zero_increments` replaces some")] pub use $name as $wide;)?
    )*};
}

include!("../generated/forwards.rs");

// Gauss's three multiplications are a means to the same product.
pub use {
    cublasCgemm_v2 as cublasCgemm3m, cublasCgemm_v2 as cublasCgemm3m_64, cublasCgemmBatched as cublasCgemm3mBatched,
    cublasCgemmBatched as cublasCgemm3mBatched_64, cublasCgemmStridedBatched as cublasCgemm3mStridedBatched,
    cublasCgemmStridedBatched as cublasCgemm3mStridedBatched_64, cublasZgemm_v2 as cublasZgemm3m,
    cublasZgemm_v2 as cublasZgemm3m_64,
};
