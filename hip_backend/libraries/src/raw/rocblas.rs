//! rocBLAS.

use crate::Cause;

include!("../generated/rocblas.rs");

impl super::Status for rocblas_status {
    fn cause(self) -> Option<Cause> {
        match self {
            // The work was done, though by a slower method than more memory would allow.
            rocblas_status_success | rocblas_status_perf_degraded => None,
            rocblas_status_invalid_pointer | rocblas_status_invalid_size | rocblas_status_invalid_value => {
                Some(Cause::Invalid)
            }
            rocblas_status_not_implemented | rocblas_status_excluded_from_build | rocblas_status_arch_mismatch => {
                Some(Cause::NotSupported)
            }
            rocblas_status_memory_error => Some(Cause::OutOfMemory),
            _ => Some(Cause::Other),
        }
    }
}
