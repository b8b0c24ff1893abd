//! libcusolver.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Every entry point, under its C name.
pub mod entry {}

impl Status for cusolverStatus_t {
    const SUCCESS: Self = CUSOLVER_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match error.kind() {
            Kind::Invalid => CUSOLVER_STATUS_INVALID_VALUE,
            Kind::NotSupported => CUSOLVER_STATUS_NOT_SUPPORTED,
            Kind::NotStarted => CUSOLVER_STATUS_NOT_INITIALIZED,
            Kind::OutOfMemory => CUSOLVER_STATUS_ALLOC_FAILED,
            Kind::Failed => CUSOLVER_STATUS_EXECUTION_FAILED,
        }
    }
}
