//! RCCL, whose names are NCCL's.

use crate::Cause;

include!("../generated/rccl.rs");

impl super::Status for ncclResult_t {
    fn cause(self) -> Option<Cause> {
        match self {
            ncclSuccess => None,
            ncclInvalidArgument => Some(Cause::Invalid),
            ncclInvalidUsage => Some(Cause::Misuse),
            ncclSystemError => Some(Cause::System),
            ncclRemoteError => Some(Cause::Remote),
            ncclInternalError => Some(Cause::Internal),
            _ => Some(Cause::Other),
        }
    }
}
