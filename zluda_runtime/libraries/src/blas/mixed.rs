//! The entry points for products of mixed or half precision, and for groups of products.

use cuda_api::argument::slice;

use super::gemm::{Batch, Gemm, Matrix};
use super::{Blas, element_size};
use crate::prelude::*;

type Operation = As<rocblas_operation>;
type Size = As<i64>;

fn matrix<T>(address: *const T, ty: cudaDataType, As(leading): Size, stride: i64) -> Matrix {
    Matrix { address: address.cast(), ty, leading, stride }
}

/// C = alpha op(A) op(B) + beta C.
///
/// # Safety
/// The arguments must be what cuBLAS documents.
unsafe fn product<T>(
    blas: Blas,
    (operations, sizes): ([Operation; 2], [Size; 3]),
    scalars: [*const T; 2],
    [a, b, c]: [Matrix; 3],
    batch: Batch,
    compute: cublasComputeType_t,
) -> Result {
    let (operations, sizes) = (operations.map(|As(operation)| operation), sizes.map(|As(size)| size));
    let gemm = Gemm { operations, sizes, matrices: [a, b, c, c], batch, compute };
    // SAFETY: the caller's promise.
    unsafe {
        let scalars = gemm.scalars(&blas, scalars.map(<*const T>::cast))?;
        gemm.submit(blas, scalars)
    }
}

/// Defines entry points that begin with a handle, two operations and three sizes, and their 64-bit twins.
macro_rules! products {
    ($(fn $name:ident $(and $twin:ident)+ ($($parameter:ident: $ty:ty),*) => ($($argument:expr),*);)*) => {$(
        pub unsafe fn $name(
            blas: Blas, op_a: Operation, op_b: Operation, m: Size, n: Size, k: Size, $($parameter: $ty),*
        ) -> Result {
            // SAFETY: the arguments are the program's.
            unsafe { product(blas, ([op_a, op_b], [m, n, k]), $($argument),*) }
        }

        $(pub use $name as $twin;)+
    )*};
}

type Type = cudaDataType;
type Input = *const c_void;
const ONE: Batch = Batch::Strided(1);
const HALF: Type = CUDA_R_16F;

// The algorithm has been a hint since sm_80.
products! {
    fn cublasGemmEx and cublasGemmEx_64(
        alpha: Input, a: Input, a_type: Type, lda: Size, b: Input, b_type: Type, ldb: Size,
        beta: Input, c: *mut c_void, c_type: Type, ldc: Size, compute: cublasComputeType_t, _algorithm: cublasGemmAlgo_t
    ) => (
        [alpha, beta], [matrix(a, a_type, lda, 0), matrix(b, b_type, ldb, 0), matrix(c, c_type, ldc, 0)],
        ONE, compute
    );
    fn cublasGemmBatchedEx and cublasGemmBatchedEx_64(
        alpha: Input, a: *const Input, a_type: Type, lda: Size, b: *const Input, b_type: Type, ldb: Size,
        beta: Input, c: *const *mut c_void, c_type: Type, ldc: Size,
        count: Size, compute: cublasComputeType_t, _algorithm: cublasGemmAlgo_t
    ) => (
        [alpha, beta], [matrix(a, a_type, lda, 0), matrix(b, b_type, ldb, 0), matrix(c, c_type, ldc, 0)],
        Batch::Pointers(count.0), compute
    );
    fn cublasGemmStridedBatchedEx and cublasGemmStridedBatchedEx_64(
        alpha: Input, a: Input, a_type: Type, lda: Size, a_stride: i64,
        b: Input, b_type: Type, ldb: Size, b_stride: i64,
        beta: Input, c: *mut c_void, c_type: Type, ldc: Size, c_stride: i64,
        count: Size, compute: cublasComputeType_t, _algorithm: cublasGemmAlgo_t
    ) => (
        [alpha, beta],
        [matrix(a, a_type, lda, a_stride), matrix(b, b_type, ldb, b_stride), matrix(c, c_type, ldc, c_stride)],
        Batch::Strided(count.0), compute
    );
    fn cublasSgemmEx and cublasSgemmEx_64(
        alpha: *const f32, a: Input, a_type: Type, lda: Size, b: Input, b_type: Type, ldb: Size,
        beta: *const f32, c: *mut c_void, c_type: Type, ldc: Size
    ) => (
        [alpha, beta], [matrix(a, a_type, lda, 0), matrix(b, b_type, ldb, 0), matrix(c, c_type, ldc, 0)],
        ONE, CUBLAS_COMPUTE_32F
    );
    fn cublasCgemmEx and cublasCgemmEx_64 and cublasCgemm3mEx and cublasCgemm3mEx_64(
        alpha: *const [f32; 2], a: Input, a_type: Type, lda: Size, b: Input, b_type: Type, ldb: Size,
        beta: *const [f32; 2], c: *mut c_void, c_type: Type, ldc: Size
    ) => (
        [alpha, beta], [matrix(a, a_type, lda, 0), matrix(b, b_type, ldb, 0), matrix(c, c_type, ldc, 0)],
        ONE, CUBLAS_COMPUTE_32F
    );
    fn cublasHgemm and cublasHgemm_64(
        alpha: *const u16, a: *const u16, lda: Size, b: *const u16, ldb: Size, beta: *const u16, c: *mut u16, ldc: Size
    ) => (
        [alpha, beta], [matrix(a, HALF, lda, 0), matrix(b, HALF, ldb, 0), matrix(c, HALF, ldc, 0)],
        ONE, CUBLAS_COMPUTE_16F
    );
    fn cublasHgemmBatched and cublasHgemmBatched_64(
        alpha: *const u16, a: *const *const u16, lda: Size, b: *const *const u16, ldb: Size,
        beta: *const u16, c: *const *mut u16, ldc: Size, count: Size
    ) => (
        [alpha, beta], [matrix(a, HALF, lda, 0), matrix(b, HALF, ldb, 0), matrix(c, HALF, ldc, 0)],
        Batch::Pointers(count.0), CUBLAS_COMPUTE_16F
    );
    fn cublasHgemmStridedBatched and cublasHgemmStridedBatched_64(
        alpha: *const u16, a: *const u16, lda: Size, a_stride: i64, b: *const u16, ldb: Size, b_stride: i64,
        beta: *const u16, c: *mut u16, ldc: Size, c_stride: i64, count: Size
    ) => (
        [alpha, beta], [matrix(a, HALF, lda, a_stride), matrix(b, HALF, ldb, b_stride), matrix(c, HALF, ldc, c_stride)],
        Batch::Strided(count.0), CUBLAS_COMPUTE_16F
    );
}

/// Each group is a batch with sizes and scalars of its own. The matrices of all groups follow one another in `a`, `b`
/// and `c`, which are on the device; every other array is on the host.
pub unsafe fn cublasGemmGroupedBatchedEx<I: Copy + Into<i64>>(
    blas: Blas,
    op_a: *const cublasOperation_t,
    op_b: *const cublasOperation_t,
    m: *const I,
    n: *const I,
    k: *const I,
    alpha: Input,
    a: *const Input,
    a_type: Type,
    lda: *const I,
    b: *const Input,
    b_type: Type,
    ldb: *const I,
    beta: Input,
    c: *const *mut c_void,
    c_type: Type,
    ldc: *const I,
    As(groups): Size,
    counts: *const I,
    compute: cublasComputeType_t,
) -> Result {
    if !blas.scalars_are_on_host() {
        return Err(Error::unsupported("a group of products with scalars on the device"));
    }
    let groups = usize::try_from(groups).map_err(|_| Error::InvalidValue)?;
    let scalar_size = element_size(super::gemm::scalar_type([a_type, b_type, c_type, c_type], compute)?)?;
    let mut first = 0;
    for group in 0..groups {
        // SAFETY: the arguments are the program's, and each array on the host has an element for every group.
        unsafe {
            let number = |array| slice(array, groups).map(|array: &[I]| As(array[group].into()));
            let operation =
                |array| slice(array, groups).and_then(|array: &[cublasOperation_t]| array[group].try_into());
            let shape = ([operation(op_a)?, operation(op_b)?], [number(m)?, number(n)?, number(k)?]);
            let scalars = [alpha, beta].map(|array| array.wrapping_byte_add(group * scalar_size));
            let matrices = [
                matrix(a.wrapping_add(first), a_type, number(lda)?, 0),
                matrix(b.wrapping_add(first), b_type, number(ldb)?, 0),
                matrix(c.wrapping_add(first), c_type, number(ldc)?, 0),
            ];
            let As(count) = number(counts)?;
            product(blas.clone(), shape, scalars, matrices, Batch::Pointers(count), compute)?;
            first += count as usize;
        }
    }
    Ok(())
}

pub use cublasGemmGroupedBatchedEx as cublasGemmGroupedBatchedEx_64;

macro_rules! groups {
    ($($name:ident and $wide:ident: $element:ty, $ty:ident, $compute:ident;)*) => {$(
        pub unsafe fn $name<I: Copy + Into<i64>>(
            blas: Blas, op_a: *const cublasOperation_t, op_b: *const cublasOperation_t,
            m: *const I, n: *const I, k: *const I,
            alpha: *const $element, a: *const *const $element, lda: *const I, b: *const *const $element, ldb: *const I,
            beta: *const $element, c: *const *mut $element, ldc: *const I, groups: Size, counts: *const I,
        ) -> Result {
            // SAFETY: the arguments are the program's.
            unsafe {
                cublasGemmGroupedBatchedEx(
                    blas, op_a, op_b, m, n, k, alpha.cast(), a.cast(), $ty, lda, b.cast(), $ty, ldb,
                    beta.cast(), c.cast(), $ty, ldc, groups, counts, $compute,
                )
            }
        }

        pub use $name as $wide;
    )*};
}

groups! {
    cublasSgemmGroupedBatched and cublasSgemmGroupedBatched_64: f32, CUDA_R_32F, CUBLAS_COMPUTE_32F;
    cublasDgemmGroupedBatched and cublasDgemmGroupedBatched_64: f64, CUDA_R_64F, CUBLAS_COMPUTE_64F;
}
