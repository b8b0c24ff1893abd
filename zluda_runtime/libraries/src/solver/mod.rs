//! libcusolver. See docs/libraries/cusolver.md.
//!
//! A function of [`entry`] checks its arguments and describes them as matrices, whose precision is a value. So the
//! typed and the 64-bit interface lead to the same function of [`routines`], which runs in the stream's order.

#[macro_use]
mod arguments;
#[macro_use]
mod step;

mod csr;
pub mod entry;
mod exports;
mod handle;
mod matrix;
mod routines;
mod temporaries;
mod view;

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

impl Status for cusolverStatus_t {
    const SUCCESS: Self = CUSOLVER_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match error.kind() {
            _ if matches!(error, Error::InvalidHandle) => CUSOLVER_STATUS_NOT_INITIALIZED,
            _ if matches!(error, Error::InvalidType) => CUSOLVER_STATUS_MATRIX_TYPE_NOT_SUPPORTED,
            Kind::Invalid => CUSOLVER_STATUS_INVALID_VALUE,
            Kind::NotSupported => CUSOLVER_STATUS_NOT_SUPPORTED,
            Kind::NotStarted => CUSOLVER_STATUS_NOT_INITIALIZED,
            Kind::OutOfMemory => CUSOLVER_STATUS_ALLOC_FAILED,
            Kind::Failed => CUSOLVER_STATUS_EXECUTION_FAILED,
        }
    }
}
