//! MIOpen.

use crate::Cause;

include!("../generated/miopen.rs");

impl super::Status for miopenStatus_t {
    fn cause(self) -> Option<Cause> {
        match self {
            miopenStatusSuccess => None,
            miopenStatusInvalidValue | miopenStatusBadParm => Some(Cause::Invalid),
            miopenStatusNotImplemented | miopenStatusUnsupportedOp => Some(Cause::NotSupported),
            miopenStatusAllocFailed => Some(Cause::OutOfMemory),
            _ => Some(Cause::Other),
        }
    }
}
