//! The libraries' declarations under their C names, as `cargo xtask generate libraries` reads them from the headers.
//!
//! A function is looked up when first called, which also loads its library. It returns a status in C and a `Result`
//! here. A complex number is a pair, and a half-precision one is its bits.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "the names are ROCm's")]

use std::fmt::Debug;

use crate::{Cause, Error, Result};

/// Declares the library that the manifest has under this name, and its functions.
macro_rules! functions {
    ($library:ident; $(fn $function:ident($($parameter:ident: $ty:ty),*) -> $status:ty;)*) => {
        #[allow(unused_imports, reason = "depends on the functions")]
        use {
            super::ByValue,
            hip_backend::{hip_api, raw::hipStream_t},
            std::ffi::{c_char, c_void},
        };

        pub static $library: crate::Library = crate::Library::new(&library_manifest::$library);

        $(
            /// # Safety
            /// The arguments must be what ROCm documents for this function.
            #[allow(clippy::too_many_arguments, reason = "the signature is ROCm's")]
            pub unsafe fn $function($($parameter: $ty),*) -> crate::Result {
                type Pointer = unsafe extern "C" fn($($ty),*) -> $status;
                static SYMBOL: crate::load::Symbol = crate::load::Symbol::new(&$library, stringify!($function));
                // SAFETY: the type is the header's, and the caller vouches for the arguments.
                let status = SYMBOL.call(|address| unsafe {
                    std::mem::transmute::<usize, Pointer>(address)($($parameter),*)
                })?;
                super::check(stringify!($function), status)
            }
        )*
    };
}

pub mod miopen;
pub mod rccl;
pub mod rocblas;
pub mod rocfft;
pub mod rocsolver;
pub mod rocsparse;

/// A complex number as a parameter or a result, which C passes as the struct that it is.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ByValue<T>(pub T);

pub trait Status: Copy + Debug {
    /// `None` if the call succeeded.
    fn cause(self) -> Option<Cause>;
}

pub fn check(function: &'static str, status: impl Status) -> Result {
    status.cause().map_or(Ok(()), |cause| Err(Error::Call { function, status: format!("{status:?}"), cause }))
}
