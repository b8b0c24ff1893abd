//! RCCL, whose names are NCCL's.

use crate::Cause;

include!("../generated/rccl.rs");

impl super::Status for ncclResult_t {
    fn cause(self) -> Option<Cause> {
        match self {
            ncclSuccess => None,
            ncclInvalidArgument => Some(Cause::Invalid),
            _ => Some(Cause::Other),
        }
    }
}
