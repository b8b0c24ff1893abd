//! libcurand.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Every entry point, under its C name.
pub mod entry {}

impl Status for curandStatus_t {
    const SUCCESS: Self = CURAND_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match error.kind() {
            Kind::Invalid => CURAND_STATUS_OUT_OF_RANGE,
            Kind::NotSupported => CURAND_STATUS_TYPE_ERROR,
            Kind::NotStarted => CURAND_STATUS_INITIALIZATION_FAILED,
            Kind::OutOfMemory => CURAND_STATUS_ALLOCATION_FAILED,
            Kind::Failed => CURAND_STATUS_LAUNCH_FAILURE,
        }
    }
}
