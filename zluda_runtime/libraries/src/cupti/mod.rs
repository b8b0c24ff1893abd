//! libcupti, which frameworks ask for its version before they start. NVIDIA's cannot answer on another driver.
//!
//! Nothing is traced. Profilers try that whether or not the GPU's work was asked for, and report a failure themselves.

mod exports;

use std::ffi::CStr;

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Every entry point, under its C name.
pub mod entry {
    use crate::prelude::*;

    pub fn cuptiGetVersion(version: Out<u32>) -> Result {
        version.give(130_200)
    }

    pub fn cuptiGetResultString(result: CUptiResult, name: Out<*const c_char>) -> Result {
        name.give(super::describe(result)?.0.as_ptr())
    }

    pub fn cuptiGetErrorMessage(result: CUptiResult, message: Out<*const c_char>) -> Result {
        message.give(super::describe(result)?.1.as_ptr())
    }

    pub mod v12 {
        use crate::prelude::*;

        /// Until CUDA 13 the versions were counted, and this is that of 12.9.
        pub fn cuptiGetVersion(version: Out<u32>) -> Result {
            version.give(28)
        }
    }
}

/// The name and the meaning of each result that this library gives.
fn describe(result: CUptiResult) -> Result<(&'static CStr, &'static CStr)> {
    match result {
        CUPTI_SUCCESS => Ok((c"CUPTI_SUCCESS", c"no error")),
        CUPTI_ERROR_INVALID_PARAMETER => Ok((c"CUPTI_ERROR_INVALID_PARAMETER", c"an argument is out of range or null")),
        CUPTI_ERROR_NOT_SUPPORTED => Ok((c"CUPTI_ERROR_NOT_SUPPORTED", c"Carmine does not trace or profile the GPU")),
        CUPTI_ERROR_UNKNOWN => Ok((c"CUPTI_ERROR_UNKNOWN", c"an unknown error")),
        _ => Err(Error::InvalidValue),
    }
}

impl Status for CUptiResult {
    const SUCCESS: Self = CUPTI_SUCCESS;
    const REFUSES_SILENTLY: bool = true;

    fn of(error: &Error) -> Self {
        match error.kind() {
            Kind::Invalid => CUPTI_ERROR_INVALID_PARAMETER,
            Kind::NotSupported => CUPTI_ERROR_NOT_SUPPORTED,
            Kind::NotStarted | Kind::OutOfMemory | Kind::Failed => CUPTI_ERROR_UNKNOWN,
        }
    }
}
