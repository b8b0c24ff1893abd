//! The libraries' declarations under their C names, as `cargo xtask generate libraries` reads them from the headers.
//!
//! A function is looked up when first called, which also loads its library. It returns a status in C and a `Result`
//! here. A complex number is a pair, and a half-precision one is its bits.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "the names are ROCm's")]

use std::ffi::c_void;
use std::mem::transmute;
use std::sync::Once;

use hip_backend::hip_api;
use hip_backend::raw::hipStream_t;

use crate::load::{ROCBLAS, ROCFFT, ROCSOLVER, Symbol};
use crate::{Error, Result, life};

macro_rules! functions {
    ($library:ident -> $status:ident; $(fn $function:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        /// # Safety
        /// The arguments must be what ROCm documents for this function.
        #[allow(clippy::too_many_arguments, reason = "the signature is ROCm's")]
        pub unsafe fn $function($($parameter: $ty),*) -> Result {
            static SYMBOL: Symbol = Symbol::new(&$library, stringify!($function));
            static FIRST: Once = Once::new();
            // SAFETY: the type is the header's, and the caller vouches for the arguments.
            let status = life::call(&FIRST, || unsafe {
                Ok(transmute::<usize, unsafe extern "C" fn($($ty),*) -> $status>(SYMBOL.address()?)($($parameter),*))
            })?;
            status.check(stringify!($function))
        }
    )*};
}

include!("generated/raw.rs");

impl rocblas_status {
    fn check(self, function: &'static str) -> Result {
        match self {
            // The work was done, though by a slower method than more memory would allow.
            rocblas_status_success | rocblas_status_perf_degraded => Ok(()),
            status => Err(Error::Blas { function, status }),
        }
    }
}

impl rocfft_status {
    fn check(self, function: &'static str) -> Result {
        if self == rocfft_status_success { Ok(()) } else { Err(Error::Fft { function, status: self }) }
    }
}
