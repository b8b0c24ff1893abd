//! What the library says about itself, which is what cuBLAS says.

use crate::blas::Release;
use crate::prelude::*;

macro_rules! releases {
    ($($module:ident: $release:expr $(, for $library:literal)?;)*) => {$(
        $(exports! {
            $library from crate::lt::release::$module:
            fn cublasLtGetVersion() -> usize;
            fn cublasLtGetProperty(property: libraryPropertyType, value: *mut i32) -> cublasStatus_t;
            fn cublasLtGetCudartVersion() -> usize;
        })?

        pub mod $module {
            use super::*;

            pub fn cublasLtGetVersion() -> Result<Plain<usize>> {
                Ok(Plain($release.number() as usize))
            }

            pub fn cublasLtGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
                value.give($release.property(property)?)
            }

            pub fn cublasLtGetCudartVersion() -> Result<Plain<usize>> {
                Ok(Plain($release.cuda))
            }
        }
    )*};
}

releases! {
    v10: Release::V10, for "libcublasLt_10";
    v11: Release::V11, for "libcublasLt_11";
    v12: Release::V12, for "libcublasLt_12";
    newest: Release::V13;
}

pub mod timeless {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    pub use crate::blas::{status_name as cublasLtGetStatusName, status_text as cublasLtGetStatusString};

    /// Nothing here uses the instructions that a mask can forbid.
    pub fn cublasLtDisableCpuInstructionsSetMask(mask: u32) -> Result<Plain<u32>> {
        static MASK: AtomicU32 = AtomicU32::new(0);
        Ok(Plain(MASK.swap(mask, Ordering::Relaxed)))
    }
}
