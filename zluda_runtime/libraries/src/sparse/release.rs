//! What the library says about itself, and its statuses.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Each soname claims to be the release whose functions it has.
macro_rules! releases {
    ($($module:ident: $major:literal, $minor:literal, $patch:literal;)*) => {$(
        pub mod $module {
            use super::*;

            /// Programs call it before they have a handle.
            pub fn cusparseGetVersion(_: cusparseHandle_t, version: Out<i32>) -> Result {
                version.give($major * 1000 + $minor * 100 + $patch)
            }

            pub fn cusparseGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
                value.give(crate::version::part(property, [$major, $minor, $patch])?)
            }
        }
    )*};
}

releases! {
    v11: 11, 7, 5;
    newest: 12, 7, 9;
}

pub mod timeless {
    use super::*;

    pub fn cusparseLoggerSetLevel(level: i32) -> Result {
        if level == 0 { Ok(()) } else { Err(Error::unsupported("logging")) }
    }

    pub use cusparseLoggerSetLevel as cusparseLoggerSetMask;

    pub fn cusparseLoggerForceDisable() -> Result {
        cusparseLoggerSetLevel(0)
    }

    pub fn cusparseGetErrorName(status: cusparseStatus_t) -> Result<Plain<*const c_char>> {
        Ok(Plain(status.c_name().unwrap_or(c"<unknown>").as_ptr()))
    }

    pub fn cusparseGetErrorString(status: cusparseStatus_t) -> Result<Plain<*const c_char>> {
        let text = match status {
            CUSPARSE_STATUS_SUCCESS => c"success",
            CUSPARSE_STATUS_NOT_INITIALIZED => c"the library could not start, or the handle is unknown",
            CUSPARSE_STATUS_ALLOC_FAILED => c"out of memory",
            CUSPARSE_STATUS_INVALID_VALUE => c"an argument is out of range or null",
            CUSPARSE_STATUS_ARCH_MISMATCH => c"the device lacks a feature that this needs",
            CUSPARSE_STATUS_MAPPING_ERROR => c"the device's memory could not be reached",
            CUSPARSE_STATUS_EXECUTION_FAILED => c"the work could not be run on the device",
            CUSPARSE_STATUS_INTERNAL_ERROR => c"the library failed within",
            CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED => c"this routine does not take that type of matrix",
            CUSPARSE_STATUS_ZERO_PIVOT => c"a pivot is zero or missing",
            CUSPARSE_STATUS_NOT_SUPPORTED => c"not supported",
            CUSPARSE_STATUS_INSUFFICIENT_RESOURCES => c"the result is too large for its indices",
            _ => c"<unknown>",
        };
        Ok(Plain(text.as_ptr()))
    }
}

impl Status for cusparseStatus_t {
    const SUCCESS: Self = CUSPARSE_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match (error, error.kind()) {
            (Error::InvalidHandle, _) | (_, Kind::NotStarted) => CUSPARSE_STATUS_NOT_INITIALIZED,
            (Error::InvalidType, _) => CUSPARSE_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
            (Error::NoRoom, _) => CUSPARSE_STATUS_INSUFFICIENT_RESOURCES,
            (_, Kind::Invalid) => CUSPARSE_STATUS_INVALID_VALUE,
            (_, Kind::NotSupported) => CUSPARSE_STATUS_NOT_SUPPORTED,
            (_, Kind::OutOfMemory) => CUSPARSE_STATUS_ALLOC_FAILED,
            (_, Kind::Failed) => CUSPARSE_STATUS_EXECUTION_FAILED,
        }
    }
}
