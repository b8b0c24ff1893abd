//! libcusparse.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

/// Every entry point, under its C name.
pub mod entry {
    use crate::prelude::*;

    pub fn cusparseGetErrorName(_: cusparseStatus_t) -> Result<Plain<*const c_char>> {
        Err(Error::Unimplemented)
    }

    pub fn cusparseGetErrorString(_: cusparseStatus_t) -> Result<Plain<*const c_char>> {
        Err(Error::Unimplemented)
    }

    pub fn cusparseGetMatDiagType(_: cusparseMatDescr_t) -> Result<Plain<cusparseDiagType_t>> {
        Err(Error::Unimplemented)
    }

    pub fn cusparseGetMatFillMode(_: cusparseMatDescr_t) -> Result<Plain<cusparseFillMode_t>> {
        Err(Error::Unimplemented)
    }

    pub fn cusparseGetMatIndexBase(_: cusparseMatDescr_t) -> Result<Plain<cusparseIndexBase_t>> {
        Err(Error::Unimplemented)
    }

    pub fn cusparseGetMatType(_: cusparseMatDescr_t) -> Result<Plain<cusparseMatrixType_t>> {
        Err(Error::Unimplemented)
    }
}

impl Status for cusparseStatus_t {
    const SUCCESS: Self = CUSPARSE_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match error.kind() {
            Kind::Invalid => CUSPARSE_STATUS_INVALID_VALUE,
            Kind::NotSupported => CUSPARSE_STATUS_NOT_SUPPORTED,
            Kind::NotStarted => CUSPARSE_STATUS_NOT_INITIALIZED,
            Kind::OutOfMemory => CUSPARSE_STATUS_ALLOC_FAILED,
            Kind::Failed => CUSPARSE_STATUS_EXECUTION_FAILED,
        }
    }
}
