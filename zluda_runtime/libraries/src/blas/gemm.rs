//! A matrix product of mixed types as BLAS describes it, in which all of cuBLAS's `Ex` forms end.

use super::pass::Epilogue;
use super::product::{Factors, Product, Types};
use super::view::View;
use super::{Blas, Scalar, element_size};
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

/// The type of alpha and beta, if a product of matrices of these types is supported.
pub fn scalar_type(matrices: [cudaDataType; 4], compute: cublasComputeType_t) -> Result<cudaDataType> {
    Types::of(matrices, compute).map(|types| types.scalars)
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
    pub unsafe fn submit(&self, blas: Blas, scalars: [Scalar; 2]) -> Result {
        self.check()?;
        let types = Types::of(self.matrices.map(|matrix| matrix.ty), self.compute)?;
        if types.result == CUDA_R_8I {
            return Err(Error::unsupported("a result in CUDA_R_8I outside cuBLASLt"));
        }
        let [a, b, c, d] = self.matrices.map(|matrix| View::of(matrix, matches!(self.batch, Batch::Pointers(_))));
        let product = Product {
            sizes: self.sizes,
            count: self.batch.count(),
            views: [a.after(self.operations[0]), b.after(self.operations[1]), c, d],
            types,
            factors: Factors::Scalars(scalars),
            epilogue: Epilogue::default(),
            bias_gradient: None,
        };
        // SAFETY: the caller's promise.
        unsafe { product.submit(blas) }
    }
}
