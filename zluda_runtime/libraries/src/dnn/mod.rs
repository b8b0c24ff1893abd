//! libcudnn.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Every entry point, under its C name.
pub mod entry {
    use crate::prelude::*;

    pub fn cudnnGetCudartVersion() -> Result<Plain<usize>> {
        Err(Error::Unimplemented)
    }

    pub fn cudnnGetErrorString(_: cudnnStatus_t) -> Result<Plain<*const c_char>> {
        Err(Error::Unimplemented)
    }

    pub fn cudnnGetLastErrorString(_: *mut c_char, _: usize) -> Result<Plain<()>> {
        Err(Error::Unimplemented)
    }

    pub fn cudnnGetMaxDeviceVersion() -> Result<Plain<usize>> {
        Err(Error::Unimplemented)
    }

    pub fn cudnnGetVersion() -> Result<Plain<usize>> {
        Err(Error::Unimplemented)
    }
}

impl Status for cudnnStatus_t {
    const SUCCESS: Self = CUDNN_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match error.kind() {
            Kind::Invalid => CUDNN_STATUS_BAD_PARAM,
            Kind::NotSupported => CUDNN_STATUS_NOT_SUPPORTED,
            Kind::NotStarted => CUDNN_STATUS_NOT_INITIALIZED,
            Kind::OutOfMemory => CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
            Kind::Failed => CUDNN_STATUS_EXECUTION_FAILED,
        }
    }
}
