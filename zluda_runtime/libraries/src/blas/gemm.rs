//! A matrix product of mixed types, in which all of cuBLAS's `Ex` forms and cuBLASLt's matmul end.

use cuda_api::library_call::Target;
use half::f16;
use rocm_libraries::Queue;

use super::{Blas, Scalar, datatype, element_size, widened};
use crate::prelude::*;

/// A matrix in column order.
#[derive(Clone, Copy)]
pub struct Matrix {
    /// Of its elements, or of an array of pointers to each member of a [`Batch::Pointers`].
    pub address: *const c_void,
    pub ty: cudaDataType,
    pub leading: i64,
    /// From one member of a [`Batch::Strided`] to the next.
    pub stride: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Batch {
    Strided(i64),
    Pointers(i64),
}

impl Batch {
    pub fn count(self) -> i64 {
        let (Self::Strided(count) | Self::Pointers(count)) = self;
        count
    }
}

/// D = alpha op(A) op(B) + beta C, where op(A) is m by k and op(B) is k by n.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub operations: [rocblas_operation; 2],
    /// m, n and k.
    pub sizes: [i64; 3],
    /// A, B, C and D.
    pub matrices: [Matrix; 4],
    pub batch: Batch,
    pub compute: cublasComputeType_t,
}

/// The types that rocBLAS has kernels for: of A and B, of C and D, and of the scalars and sums.
const COMBINATIONS: [[cudaDataType; 3]; 10] = [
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

/// The type of alpha and beta, if a product of matrices of these types is supported.
pub fn scalar_type([a, b, c, d]: [cudaDataType; 4], compute: cublasComputeType_t) -> Result<cudaDataType> {
    let is_complex = matches!(d, CUDA_C_32F | CUDA_C_64F);
    let sums = match compute {
        CUBLAS_COMPUTE_16F | CUBLAS_COMPUTE_16F_PEDANTIC => CUDA_R_16F,
        CUBLAS_COMPUTE_32I | CUBLAS_COMPUTE_32I_PEDANTIC => CUDA_R_32I,
        CUBLAS_COMPUTE_64F | CUBLAS_COMPUTE_64F_PEDANTIC | CUBLAS_COMPUTE_64F_EMULATED_FIXEDPOINT => {
            if is_complex {
                CUDA_C_64F
            } else {
                CUDA_R_64F
            }
        }
        _ if compute.name().is_none() => return Err(Error::InvalidValue),
        _ if is_complex => CUDA_C_32F,
        _ => CUDA_R_32F,
    };
    if a == b && c == d && COMBINATIONS.contains(&[a, d, sums]) {
        Ok(sums)
    } else {
        Err(Error::unsupported(format!("a product of {a:?} and {b:?}, plus {c:?}, into {d:?} with {compute:?}")))
    }
}

impl Gemm {
    pub fn scalar_type(&self) -> Result<cudaDataType> {
        scalar_type(self.matrices.map(|matrix| matrix.ty), self.compute)
    }

    /// rocBLAS checks the same, but in a graph that would be too late.
    pub fn check(&self) -> Result {
        let ([m, n, k], count) = (self.sizes, self.batch.count());
        let [plain_a, plain_b] = self.operations.map(|operation| operation == rocblas_operation_none);
        let rows = [if plain_a { m } else { k }, if plain_b { k } else { n }, m, m];
        ensure(m.min(n).min(k).min(count) >= 0)?;
        ensure(self.matrices.iter().zip(rows).all(|(matrix, rows)| matrix.leading >= rows))
    }

    /// # Safety
    /// As for [`Blas::scalar`], with alpha and beta of the type that the product calls for.
    pub unsafe fn scalars(&self, blas: &Blas, [alpha, beta]: [*const c_void; 2]) -> Result<[Scalar; 2]> {
        let size = element_size(self.scalar_type()?)?;
        // SAFETY: the caller's promise.
        Ok(unsafe { [blas.scalar(alpha, size)?, blas.scalar(beta, size)?] })
    }

    /// # Safety
    /// The matrices must be in device memory as described.
    pub unsafe fn submit(&self, mut blas: Blas, mut scalars: [Scalar; 2]) -> Result {
        self.check()?;
        let mut scalar_type = self.scalar_type()?;
        // AMD's matrix instructions sum in f32, so f16 sums would be several times slower, and less exact as well.
        if let (CUDA_R_16F, [Some(alpha), Some(beta)]) = (scalar_type, scalars.map(|scalar| scalar.bits())) {
            scalar_type = CUDA_R_32F;
            scalars = [alpha, beta].map(|bits| Scalar::from_bits(f16::from_bits(bits as u16).to_f32().to_bits()));
        }
        match self.compute {
            CUBLAS_COMPUTE_32F_FAST_TF32 => blas.settings.math_mode = CUBLAS_TF32_TENSOR_OP_MATH,
            CUBLAS_COMPUTE_32F_PEDANTIC => blas.settings.math_mode = CUBLAS_PEDANTIC_MATH,
            _ => {}
        }
        let Self { operations: [op_a, op_b], sizes: [m, n, k], matrices: [a, b, c, d], batch, .. } = *self;
        let (from, to, sums, algorithm) =
            (datatype(a.ty)?, datatype(d.ty)?, datatype(scalar_type)?, rocblas_gemm_algo_standard);
        #[rustfmt::skip]
        let routine = move |handle| {
            let (alpha, beta) = (scalars[0].pointer(), scalars[1].pointer());
            // SAFETY: the caller's promise, and the scalars have the type of the sums.
            unsafe {
                match batch {
                    Batch::Strided(count) => rocblas_gemm_strided_batched_ex_64(
                        handle, op_a, op_b, m, n, k,
                        alpha, a.address, from, a.leading, a.stride, b.address, from, b.leading, b.stride,
                        beta, c.address, to, c.leading, c.stride, d.address.cast_mut(), to, d.leading, d.stride,
                        count, sums, algorithm, 0, 0,
                    ),
                    Batch::Pointers(count) => rocblas_gemm_batched_ex_64(
                        handle, op_a, op_b, m, n, k,
                        alpha, a.address, from, a.leading, b.address, from, b.leading,
                        beta, c.address, to, c.leading, d.address.cast_mut(), to, d.leading,
                        count, sums, algorithm, 0, 0,
                    ),
                }
            }
        };
        let gemm = *self;
        let work = move |handle, queue: &mut Queue, target: &Target| match widened::is_needed(&gemm, target) {
            // SAFETY: as above.
            true => unsafe { widened::multiply(&gemm, scalars, scalar_type, handle, queue, target) },
            false => Ok(routine(handle)?),
        };
        blas.enqueue(false, Box::new(work))
    }
}
