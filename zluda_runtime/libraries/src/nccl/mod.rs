//! libnccl.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Every entry point, under its C name.
pub mod entry {
    use crate::prelude::*;

    pub fn ncclGetErrorString(_: ncclResult_t) -> Result<Plain<*const c_char>> {
        Err(Error::Unimplemented)
    }

    pub fn ncclGetLastError(_: ncclComm_t) -> Result<Plain<*const c_char>> {
        Err(Error::Unimplemented)
    }

    pub fn ncclParamDumpAll() -> Result<Plain<()>> {
        Err(Error::Unimplemented)
    }
}

impl Status for ncclResult_t {
    const SUCCESS: Self = ncclSuccess;

    fn of(error: &Error) -> Self {
        match error.kind() {
            Kind::Invalid => ncclInvalidArgument,
            Kind::NotSupported => ncclInvalidUsage,
            Kind::NotStarted => ncclSystemError,
            Kind::OutOfMemory => ncclUnhandledCudaError,
            Kind::Failed => ncclUnhandledCudaError,
        }
    }
}
