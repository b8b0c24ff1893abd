//! The combinations of types that a product may have.

use crate::blas::is_complex;
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Types {
    /// Of A and B.
    pub inputs: cudaDataType,
    /// Of C and D.
    pub result: cudaDataType,
    /// Of alpha and beta.
    pub scalars: cudaDataType,
    pub compute: cublasComputeType_t,
    /// rocBLAS has kernels for this combination.
    pub is_native: bool,
}

/// Of the inputs, of the result, and of the scalars and sums.
const NATIVE: [[cudaDataType; 3]; 10] = [
    [CUDA_R_16F, CUDA_R_16F, CUDA_R_16F],
    [CUDA_R_16F, CUDA_R_16F, CUDA_R_32F],
    [CUDA_R_16F, CUDA_R_32F, CUDA_R_32F],
    [CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F],
    [CUDA_R_16BF, CUDA_R_32F, CUDA_R_32F],
    [CUDA_R_32F, CUDA_R_32F, CUDA_R_32F],
    [CUDA_R_64F, CUDA_R_64F, CUDA_R_64F],
    [CUDA_C_32F, CUDA_C_32F, CUDA_C_32F],
    [CUDA_C_64F, CUDA_C_64F, CUDA_C_64F],
    [CUDA_R_8I, CUDA_R_32I, CUDA_R_32I],
];

impl Types {
    pub fn of([a, b, c, d]: [cudaDataType; 4], compute: cublasComputeType_t) -> Result<Self> {
        let sums = sum_type(compute, is_complex(d))?;
        let is_native = NATIVE.contains(&[a, d, sums]);
        let scalars = match [a, d, sums] {
            _ if a != b || c != d => None,
            [CUDA_R_8I, CUDA_R_8I, CUDA_R_32I] => Some(CUDA_R_32F),
            [CUDA_R_8I, CUDA_R_32F, CUDA_R_32F] | [CUDA_C_8I, CUDA_C_32F, CUDA_C_32F] => Some(sums),
            _ => is_native.then_some(sums),
        };
        let refuse =
            || Error::unsupported(format!("a product of {a:?} and {b:?}, plus {c:?}, into {d:?} with {compute:?}"));
        Ok(Self { inputs: a, result: d, scalars: scalars.ok_or_else(refuse)?, compute, is_native })
    }

    pub fn has_halves(&self) -> bool {
        matches!(self.inputs, CUDA_R_16F | CUDA_R_16BF)
    }
}

fn sum_type(compute: cublasComputeType_t, is_complex: bool) -> Result<cudaDataType> {
    let real = match compute {
        CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC => CUDA_R_16F,
        CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC => CUDA_R_32I,
        CUBLAS_COMPUTE_64F | CUBLAS_COMPUTE_64F_PEDANTIC | CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => CUDA_R_64F,
        _ if compute.name().is_some() => CUDA_R_32F,
        // Before CUDA 11 the compute type was a data type, and C programs and bindings still pass those.
        _ => match cudaDataType(compute.0) {
            ty @ (CUDA_R_16F | CUDA_R_32I | CUDA_R_32F | CUDA_R_64F | CUDA_C_32F | CUDA_C_64F) => ty,
            _ => return Err(Error::InvalidValue),
        },
    };
    Ok(match real {
        CUDA_R_32F if is_complex => CUDA_C_32F,
        CUDA_R_64F if is_complex => CUDA_C_64F,
        ty => ty,
    })
}
