//! rocSPARSE.

use crate::Cause;

include!("../generated/rocsparse.rs");

impl super::Status for rocsparse_status {
    fn cause(self) -> Option<Cause> {
        match self {
            // The position that such a call has given says the same.
            rocsparse_status_success | rocsparse_status_zero_pivot => None,
            rocsparse_status_invalid_pointer | rocsparse_status_invalid_size | rocsparse_status_invalid_value => {
                Some(Cause::Invalid)
            }
            rocsparse_status_not_implemented | rocsparse_status_arch_mismatch => Some(Cause::NotSupported),
            rocsparse_status_memory_error => Some(Cause::OutOfMemory),
            _ => Some(Cause::Other),
        }
    }
}
