//! The routines of `forwards`, with the increments of 0 that NVIDIA's take and rocBLAS's refuse or race on.
//!
//! A vector with that increment has one element, which BLAS's loops meet again and again.

pub use super::forwards::*;
use super::gemm::Matrix;
use super::pass::Epilogue;
use super::product::{Factors, Product, Types};
use super::view::View;
use super::{Blas, element_size, forwards};
use crate::prelude::*;

/// Defines routines that go their own way `if` a condition holds, and else to their namesakes in `forwards`. A row
/// gives a routine's names, the Rust types that its parameters are made of, and values for the body.
macro_rules! routines {
    ($(fn $generics:tt $parameters:tt with $constants:tt if $condition:tt $body:block {
        $($name:ident and $wide:ident: $types:tt $values:tt,)*
    })*) => {$($(
        routines!(@one $name $wide $generics $types $parameters $constants $values $condition $body);
    )*)*};
    (@one $name:ident $wide:ident [$($generic:ident),*] [$($type:ty),*] ($blas:ident, $($parameter:ident: $ty:ty),*)
     $constants:tt $values:tt $condition:tt $body:block) => {
        mod $name {
            use super::*;

            $(type $generic = $type;)*

            #[allow(unused_parens, unused_unsafe, reason = "depends on the row")]
            pub unsafe fn run($blas: Blas, $(As($parameter): As<$ty>),*) -> Result {
                let $constants = $values;
                // SAFETY: the arguments are the program's.
                unsafe { if $condition $body else { forwards::$name($blas, $(As($parameter)),*) } }
            }
        }

        pub use {$name::run as $name, $name::run as $wide};
    };
}

type Complex = [f32; 2];
type Double = [f64; 2];
const S: cudaDataType = CUDA_R_32F;
const D: cudaDataType = CUDA_R_64F;
const C: cudaDataType = CUDA_C_32F;
const Z: cudaDataType = CUDA_C_64F;

routines! {
    fn [T](blas, n: i64, alpha: *const T, x: *const T, incx: i64, y: *mut T, incy: i64) with (axpy) if (incy == 0) {
        one_by_one(n, [incx, incy], |[i, j]| axpy(blas.clone(), As(1), As(alpha), at(x, i), As(1), at_mut(y, j), As(1)))
    } {
        cublasSaxpy_v2 and cublasSaxpy_v2_64: [f32] (forwards::cublasSaxpy_v2),
        cublasDaxpy_v2 and cublasDaxpy_v2_64: [f64] (forwards::cublasDaxpy_v2),
        cublasCaxpy_v2 and cublasCaxpy_v2_64: [Complex] (forwards::cublasCaxpy_v2),
        cublasZaxpy_v2 and cublasZaxpy_v2_64: [Double] (forwards::cublasZaxpy_v2),
    }

    fn [T](blas, n: i64, x: *const T, incx: i64, y: *mut T, incy: i64) with (copy) if (incy == 0 && n > 1) {
        copy(blas, As(1), at(x, (n - 1) * incx.max(0)), As(1), As(y), As(1))
    } {
        cublasScopy_v2 and cublasScopy_v2_64: [f32] (forwards::cublasScopy_v2),
        cublasDcopy_v2 and cublasDcopy_v2_64: [f64] (forwards::cublasDcopy_v2),
        cublasCcopy_v2 and cublasCcopy_v2_64: [Complex] (forwards::cublasCcopy_v2),
        cublasZcopy_v2 and cublasZcopy_v2_64: [Double] (forwards::cublasZcopy_v2),
    }

    fn [T](blas, n: i64, x: *mut T, incx: i64, y: *mut T, incy: i64) with (swap) if (incx == 0 || incy == 0) {
        one_by_one(n, [incx, incy], |[i, j]| swap(blas.clone(), As(1), at_mut(x, i), As(1), at_mut(y, j), As(1)))
    } {
        cublasSswap_v2 and cublasSswap_v2_64: [f32] (forwards::cublasSswap_v2),
        cublasDswap_v2 and cublasDswap_v2_64: [f64] (forwards::cublasDswap_v2),
        cublasCswap_v2 and cublasCswap_v2_64: [Complex] (forwards::cublasCswap_v2),
        cublasZswap_v2 and cublasZswap_v2_64: [Double] (forwards::cublasZswap_v2),
    }

    fn [T, Cosine, Sine](blas, n: i64, x: *mut T, incx: i64, y: *mut T, incy: i64, c: *const Cosine, s: *const Sine)
    with (rot) if (incx == 0 || incy == 0) {
        one_by_one(n, [incx, incy], |[i, j]| {
            rot(blas.clone(), As(1), at_mut(x, i), As(1), at_mut(y, j), As(1), As(c), As(s))
        })
    } {
        cublasSrot_v2 and cublasSrot_v2_64: [f32, f32, f32] (forwards::cublasSrot_v2),
        cublasDrot_v2 and cublasDrot_v2_64: [f64, f64, f64] (forwards::cublasDrot_v2),
        cublasCrot_v2 and cublasCrot_v2_64: [Complex, f32, Complex] (forwards::cublasCrot_v2),
        cublasZrot_v2 and cublasZrot_v2_64: [Double, f64, Double] (forwards::cublasZrot_v2),
        cublasCsrot_v2 and cublasCsrot_v2_64: [Complex, f32, f32] (forwards::cublasCsrot_v2),
        cublasZdrot_v2 and cublasZdrot_v2_64: [Double, f64, f64] (forwards::cublasZdrot_v2),
    }

    fn [T](blas, n: i64, x: *mut T, incx: i64, y: *mut T, incy: i64, h: *const T) with (rotm)
    if (incx == 0 || incy == 0) {
        one_by_one(n, [incx, incy], |[i, j]| rotm(blas.clone(), As(1), at_mut(x, i), As(1), at_mut(y, j), As(1), As(h)))
    } {
        cublasSrotm_v2 and cublasSrotm_v2_64: [f32] (forwards::cublasSrotm_v2),
        cublasDrotm_v2 and cublasDrotm_v2_64: [f64] (forwards::cublasDrotm_v2),
    }

    fn [T](blas, op: rocblas_operation, m: i64, n: i64, alpha: *const T, a: *const T, lda: i64, x: *const T, incx: i64,
        beta: *const T, y: *mut T, incy: i64) with (ty) if (incx == 0 || incy == 0) {
        let operands = [operand(a, ty, lda, 0), operand(x, ty, incx, 0), operand(y, ty, incy, 0)];
        gemv(blas, op, [m, n, 1], [alpha.cast(), beta.cast()], operands, false)
    } {
        cublasSgemv_v2 and cublasSgemv_v2_64: [f32] (S),
        cublasDgemv_v2 and cublasDgemv_v2_64: [f64] (D),
        cublasCgemv_v2 and cublasCgemv_v2_64: [Complex] (C),
        cublasZgemv_v2 and cublasZgemv_v2_64: [Double] (Z),
    }

    fn [T, F, Y](blas, op: rocblas_operation, m: i64, n: i64, alpha: *const F, a: *const *const T, lda: i64,
        x: *const *const T, incx: i64, beta: *const F, y: *const *mut Y, incy: i64, count: i64) with (from, to)
    if (incx == 0 || incy == 0) {
        let operands = [operand(a, from, lda, 0), operand(x, from, incx, 0), operand(y, to, incy, 0)];
        gemv(blas, op, [m, n, count], [alpha.cast(), beta.cast()], operands, true)
    } {
        cublasSgemvBatched and cublasSgemvBatched_64: [f32, f32, f32] (S, S),
        cublasDgemvBatched and cublasDgemvBatched_64: [f64, f64, f64] (D, D),
        cublasCgemvBatched and cublasCgemvBatched_64: [Complex, Complex, Complex] (C, C),
        cublasZgemvBatched and cublasZgemvBatched_64: [Double, Double, Double] (Z, Z),
        cublasHSHgemvBatched and cublasHSHgemvBatched_64: [u16, f32, u16] (CUDA_R_16F, CUDA_R_16F),
        cublasHSSgemvBatched and cublasHSSgemvBatched_64: [u16, f32, f32] (CUDA_R_16F, S),
        cublasTSTgemvBatched and cublasTSTgemvBatched_64: [u16, f32, u16] (CUDA_R_16BF, CUDA_R_16BF),
        cublasTSSgemvBatched and cublasTSSgemvBatched_64: [u16, f32, f32] (CUDA_R_16BF, S),
    }

    fn [T, F, Y](blas, op: rocblas_operation, m: i64, n: i64, alpha: *const F, a: *const T, lda: i64, a_stride: i64,
        x: *const T, incx: i64, x_stride: i64, beta: *const F, y: *mut Y, incy: i64, y_stride: i64, count: i64)
    with (from, to) if (incx == 0 || incy == 0) {
        let vectors = [operand(x, from, incx, x_stride), operand(y, to, incy, y_stride)];
        let operands = [operand(a, from, lda, a_stride), vectors[0], vectors[1]];
        gemv(blas, op, [m, n, count], [alpha.cast(), beta.cast()], operands, false)
    } {
        cublasSgemvStridedBatched and cublasSgemvStridedBatched_64: [f32, f32, f32] (S, S),
        cublasDgemvStridedBatched and cublasDgemvStridedBatched_64: [f64, f64, f64] (D, D),
        cublasCgemvStridedBatched and cublasCgemvStridedBatched_64: [Complex, Complex, Complex] (C, C),
        cublasZgemvStridedBatched and cublasZgemvStridedBatched_64: [Double, Double, Double] (Z, Z),
        cublasHSHgemvStridedBatched and cublasHSHgemvStridedBatched_64: [u16, f32, u16] (CUDA_R_16F, CUDA_R_16F),
        cublasHSSgemvStridedBatched and cublasHSSgemvStridedBatched_64: [u16, f32, f32] (CUDA_R_16F, S),
        cublasTSTgemvStridedBatched and cublasTSTgemvStridedBatched_64: [u16, f32, u16] (CUDA_R_16BF, CUDA_R_16BF),
        cublasTSSgemvStridedBatched and cublasTSSgemvStridedBatched_64: [u16, f32, f32] (CUDA_R_16BF, S),
    }
}

/// Calls `step` with the indices of each pair of elements, in BLAS's order. Each step depends on the one before.
fn one_by_one(n: i64, increments: [i64; 2], step: impl Fn([i64; 2]) -> Result) -> Result {
    (0..n).try_for_each(|at| step(increments.map(|increment| increment * if increment < 0 { at + 1 - n } else { at })))
}

/// For the `Ex` forms, whose vectors are each an address, an increment and a type. Calls `routine` with a length and
/// two addresses: once, or for each pair of elements if an increment is 0.
pub(super) fn in_order(
    n: i64,
    vectors: [(*const c_void, i64, cudaDataType); 2],
    routine: impl Fn(i64, [*mut c_void; 2]) -> Result,
) -> Result {
    let [(x, incx, x_type), (y, incy, y_type)] = vectors;
    if incx != 0 && incy != 0 {
        return routine(n, [x.cast_mut(), y.cast_mut()]);
    }
    let place = |vector: *const c_void, index: i64, ty| {
        element_size(ty).map(|size| vector.cast_mut().wrapping_byte_offset(index as isize * size as isize))
    };
    one_by_one(n, [incx, incy], |[i, j]| routine(1, [place(x, i, x_type)?, place(y, j, y_type)?]))
}

fn at<T>(vector: *const T, index: i64) -> As<*const T> {
    As(vector.wrapping_offset(index as isize))
}

fn at_mut<T>(vector: *mut T, index: i64) -> As<*mut T> {
    As(vector.wrapping_offset(index as isize))
}

/// For a vector, `leading` is its increment.
fn operand<T>(address: *const T, ty: cudaDataType, leading: i64, stride: i64) -> Matrix {
    Matrix { address: address.cast(), ty, leading, stride }
}

/// Into one element of y, NVIDIA's lets the rows race. Here the first wins.
///
/// # Safety
/// The arguments must be what cuBLAS documents.
unsafe fn gemv(
    blas: Blas,
    operation: rocblas_operation,
    [m, n, count]: [i64; 3],
    [alpha, beta]: [*const c_void; 2],
    [a, x, y]: [Matrix; 3],
    is_list: bool,
) -> Result {
    ensure(m.min(n).min(count) >= 0 && a.leading >= m.max(1))?;
    let [rows, depth] = if operation == rocblas_operation_none { [m, n] } else { [n, m] };
    let rows = if depth == 0 {
        0
    } else if y.leading == 0 {
        rows.min(1)
    } else {
        rows
    };
    let vector = |Matrix { address, ty, leading, stride }, length| {
        let view = View::vector(address, ty, length, leading);
        View { matrix: Matrix { stride, ..view.matrix }, is_list, ..view }
    };
    let compute = if matches!(y.ty, D | Z) { CUBLAS_COMPUTE_64F } else { CUBLAS_COMPUTE_32F_PEDANTIC };
    let types = Types::of([a.ty, x.ty, y.ty, y.ty], compute)?;
    let (size, y) = (element_size(types.scalars)?, vector(y, rows));
    // SAFETY: the caller's promise.
    unsafe {
        let factors = Factors::Scalars([blas.scalar(alpha, size)?, blas.scalar(beta, size)?]);
        let views = [View::of(a, is_list).after(operation), vector(x, depth), y, y];
        let (sizes, epilogue) = ([rows, 1, depth], Epilogue::default());
        Product { sizes, count, views, types, factors, epilogue, bias_gradient: None }.submit(blas)
    }
}
