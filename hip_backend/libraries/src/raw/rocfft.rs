//! rocFFT.

use crate::Cause;

include!("../generated/rocfft.rs");

impl super::Status for rocfft_status {
    fn cause(self) -> Option<Cause> {
        match self {
            rocfft_status_success => None,
            rocfft_status_failure => Some(Cause::Other),
            // It has no status of its own for a transform that it cannot do.
            _ => Some(Cause::NotSupported),
        }
    }
}
