//! What the library says about itself.

use std::ffi::CStr;

use crate::prelude::*;

/// The release that a soname claims to be: the one whose functions it has.
#[derive(Clone, Copy)]
pub struct Release {
    major: i32,
    minor: i32,
    /// Of the toolkit that it came with, as the runtime writes it.
    pub cuda: usize,
}

impl Release {
    pub const V9_2: Self = Self { major: 9, minor: 2, cuda: 9020 };
    pub const V10_0: Self = Self { major: 10, minor: 0, cuda: 10000 };
    pub const V10: Self = Self { major: 10, minor: 2, cuda: 10020 };
    pub const V11: Self = Self { major: 11, minor: 11, cuda: 11080 };
    pub const V12: Self = Self { major: 12, minor: 9, cuda: 12090 };
    pub const V13: Self = Self { major: 13, minor: 3, cuda: 13020 };

    /// Until 10.0 it was the toolkit's, and it gained a digit when the minor version passed 9.
    pub fn number(self) -> i32 {
        match (self.major, self.minor) {
            (..10, _) | (10, 0) => self.cuda as i32,
            (10, minor) => 10000 + minor * 100,
            (major, minor) => major * 10000 + minor * 100,
        }
    }

    pub fn property(self, property: libraryPropertyType) -> Result<i32> {
        crate::version::part(property, [self.major, self.minor, 0])
    }
}

macro_rules! releases {
    ($($module:ident: $release:expr $(, for $library:literal)?;)*) => {$(
        $(exports! {
            $library from crate::blas::release::$module:
            fn cublasGetVersion(version: *mut i32) -> cublasStatus_t;
            fn cublasGetVersion_v2(handle: cublasHandle_t, version: *mut i32) -> cublasStatus_t;
            fn cublasGetProperty(property: libraryPropertyType, value: *mut i32) -> cublasStatus_t;
            fn cublasGetCudartVersion() -> usize;
        })?

        pub mod $module {
            use super::*;

            pub fn cublasGetVersion(version: Out<i32>) -> Result {
                version.give($release.number())
            }

            /// Programs call it before they have a handle.
            pub fn cublasGetVersion_v2(_: cublasHandle_t, version: Out<i32>) -> Result {
                version.give($release.number())
            }

            pub fn cublasGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
                value.give($release.property(property)?)
            }

            pub fn cublasGetCudartVersion() -> Result<Plain<usize>> {
                Ok(Plain($release.cuda))
            }
        }
    )*};
}

releases! {
    v9_2: Release::V9_2, for "libcublas_9_2";
    v10_0: Release::V10_0, for "libcublas_10_0";
    v10: Release::V10, for "libcublas_10";
    v11: Release::V11, for "libcublas_11";
    v12: Release::V12, for "libcublas_12";
    newest: Release::V13;
}

pub mod timeless {
    use super::*;
    pub use super::{status_name as cublasGetStatusName, status_text as cublasGetStatusString};

    /// LAPACK's way to report a wrong parameter, which libraries on top of cuBLAS call.
    pub fn cublasXerbla(routine: &CStr, position: i32) -> Result<Plain<()>> {
        Error::InvalidValue.tell(&format!("{}, parameter {position}", routine.to_string_lossy().trim()));
        Ok(Plain(()))
    }
}

pub fn status_name(status: cublasStatus_t) -> Result<Plain<*const c_char>> {
    Ok(Plain(status.c_name().unwrap_or(c"<unknown>").as_ptr()))
}

pub fn status_text(status: cublasStatus_t) -> Result<Plain<*const c_char>> {
    let text = match status {
        CUBLAS_STATUS_SUCCESS => c"success",
        CUBLAS_STATUS_NOT_INITIALIZED => c"the library could not start, or the handle is unknown",
        CUBLAS_STATUS_ALLOC_FAILED => c"out of memory",
        CUBLAS_STATUS_INVALID_VALUE => c"an argument is out of range or null",
        CUBLAS_STATUS_ARCH_MISMATCH => c"the device lacks a feature that this needs",
        CUBLAS_STATUS_MAPPING_ERROR => c"the device's memory could not be reached",
        CUBLAS_STATUS_EXECUTION_FAILED => c"the work could not be run on the device",
        CUBLAS_STATUS_INTERNAL_ERROR => c"the library failed within",
        CUBLAS_STATUS_NOT_SUPPORTED => c"not supported",
        CUBLAS_STATUS_LICENSE_ERROR => c"a licence is missing",
        _ => c"<unknown>",
    };
    Ok(Plain(text.as_ptr()))
}
