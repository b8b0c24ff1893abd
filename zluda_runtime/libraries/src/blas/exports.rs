//! What NVIDIA's libcublas exports beside the generated list.

use crate::prelude::*;

// NVIDIA's cuSOLVER calls the second, which no header declares.
exports! {
    "libcublas" from crate::blas::entry:
    fn cublasGetEnvironmentMode(handle: cublasHandle_t, mode: *mut i32) -> cublasStatus_t;
    fn cublasSetEnvironmentMode(handle: cublasHandle_t, mode: i32) -> cublasStatus_t;
}

// No header declares these either.
refused! {
    "libcublas" -> cublasStatus_t:
    cublasCbdmm cublasDbdmm cublasGetBackdoor cublasSbdmm cublasSetBackdoor cublasSetBackdoorEx cublasZbdmm
}
