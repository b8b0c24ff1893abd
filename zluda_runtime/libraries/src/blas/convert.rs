//! cuBLAS's enums as rocBLAS's, and our errors as cuBLAS's.

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

impl Status for cublasStatus_t {
    const SUCCESS: Self = CUBLAS_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        match error.kind() {
            _ if matches!(error, Error::InvalidHandle) => CUBLAS_STATUS_NOT_INITIALIZED,
            Kind::Invalid => CUBLAS_STATUS_INVALID_VALUE,
            Kind::NotSupported => CUBLAS_STATUS_NOT_SUPPORTED,
            Kind::NotStarted => CUBLAS_STATUS_NOT_INITIALIZED,
            Kind::OutOfMemory => CUBLAS_STATUS_ALLOC_FAILED,
            Kind::Failed => CUBLAS_STATUS_EXECUTION_FAILED,
        }
    }
}

enums! {
    cublasOperation_t => rocblas_operation {
        CUBLAS_OP_N => rocblas_operation_none,
        CUBLAS_OP_T => rocblas_operation_transpose,
        CUBLAS_OP_C => rocblas_operation_conjugate_transpose,
    }
    cublasFillMode_t => rocblas_fill {
        CUBLAS_FILL_MODE_LOWER => rocblas_fill_lower,
        CUBLAS_FILL_MODE_UPPER => rocblas_fill_upper,
    }
    cublasDiagType_t => rocblas_diagonal {
        CUBLAS_DIAG_NON_UNIT => rocblas_diagonal_non_unit,
        CUBLAS_DIAG_UNIT => rocblas_diagonal_unit,
    }
    cublasSideMode_t => rocblas_side {
        CUBLAS_SIDE_LEFT => rocblas_side_left,
        CUBLAS_SIDE_RIGHT => rocblas_side_right,
    }
}

/// Each type that rocBLAS computes with, and its size.
const TYPES: [(cudaDataType, rocblas_datatype, usize); 8] = [
    (CUDA_R_8I, rocblas_datatype_i8_r, 1),
    (CUDA_R_16F, rocblas_datatype_f16_r, 2),
    (CUDA_R_16BF, rocblas_datatype_bf16_r, 2),
    (CUDA_R_32I, rocblas_datatype_i32_r, 4),
    (CUDA_R_32F, rocblas_datatype_f32_r, 4),
    (CUDA_R_64F, rocblas_datatype_f64_r, 8),
    (CUDA_C_32F, rocblas_datatype_f32_c, 8),
    (CUDA_C_64F, rocblas_datatype_f64_c, 16),
];

fn find(ty: cudaDataType) -> Result<(cudaDataType, rocblas_datatype, usize)> {
    TYPES.into_iter().find(|&(theirs, ..)| theirs == ty).ok_or_else(|| Error::unsupported(format!("the type {ty:?}")))
}

pub fn datatype(ty: cudaDataType) -> Result<rocblas_datatype> {
    find(ty).map(|(_, ours, _)| ours)
}

pub fn element_size(ty: cudaDataType) -> Result<usize> {
    find(ty).map(|(.., size)| size)
}

pub fn is_complex(ty: cudaDataType) -> bool {
    matches!(ty, CUDA_C_8I | CUDA_C_32F | CUDA_C_64F)
}

/// The type of an element in one of BLAS's four precisions.
pub trait Element {
    const TYPE: cudaDataType;
}

macro_rules! elements {
    ($($element:ty: $ty:ident,)*) => {$(
        impl Element for $element {
            const TYPE: cudaDataType = $ty;
        }
    )*};
}

elements! {
    f32: CUDA_R_32F,
    f64: CUDA_R_64F,
    [f32; 2]: CUDA_C_32F,
    [f64; 2]: CUDA_C_64F,
}
