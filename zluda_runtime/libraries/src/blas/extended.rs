//! The `Ex` forms of level 1 and of the rank-k updates, whose types are arguments.

use super::halves::{Halves, in_f32};
use super::pass::Pass;
use super::view::View;
use super::zero_increments::*;
use super::{Blas, datatype, element_size};
use crate::prelude::*;

type Type = cudaDataType;
type Size = As<i64>;
type Input = *const c_void;
type Output = *mut c_void;

pub use {
    cublasAsumEx as cublasAsumEx_64, cublasAxpyEx as cublasAxpyEx_64, cublasCherkEx as cublasCherk3mEx,
    cublasCherkEx as cublasCherk3mEx_64, cublasCherkEx as cublasCherkEx_64, cublasCopyEx as cublasCopyEx_64,
    cublasCsyrkEx as cublasCsyrk3mEx, cublasCsyrkEx as cublasCsyrk3mEx_64, cublasCsyrkEx as cublasCsyrkEx_64,
    cublasDotEx as cublasDotEx_64, cublasDotcEx as cublasDotcEx_64, cublasNrm2Ex as cublasNrm2Ex_64,
    cublasRotEx as cublasRotEx_64, cublasRotmEx as cublasRotmEx_64, cublasScalEx as cublasScalEx_64,
    cublasSwapEx as cublasSwapEx_64,
};

/// Entry points that rocBLAS has too. A row gives the types among the parameters, then each scalar with its type.
macro_rules! extended {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*), $method:ident $routine:ident,
       types($($data_type:ident),*) $(, $scalar:ident: $scalar_type:ident)*;)*) => {$(
        pub unsafe fn $name(blas: Blas, $(As($parameter): As<$ty>),*) -> Result {
            // SAFETY: cuBLAS asks the same of these arguments as rocBLAS does.
            unsafe {
                $(let $scalar = blas.scalar($scalar, element_size($scalar_type)?)?;)*
                $(let $data_type = datatype($data_type)?;)*
                blas.$method(move |handle| {
                    $(let $scalar = $scalar.pointer();)*
                    $routine(handle, $($parameter),*)
                })
            }
        }
    )*};
}

extended! {
    fn axpy(n: i64, alpha: Input, alpha_type: Type, x: Input, x_type: Type, incx: i64, y: Output, y_type: Type,
        incy: i64, sums: Type), submit rocblas_axpy_ex_64, types(alpha_type, x_type, y_type, sums), alpha: alpha_type;
    fn cublasScalEx(n: i64, alpha: Input, alpha_type: Type, x: Output, x_type: Type, incx: i64, sums: Type),
        submit rocblas_scal_ex_64, types(alpha_type, x_type, sums), alpha: alpha_type;
    fn rot(n: i64, x: Output, x_type: Type, incx: i64, y: Output, y_type: Type, incy: i64, c: Input, s: Input,
        cs_type: Type, sums: Type),
        submit rocblas_rot_ex_64, types(x_type, y_type, cs_type, sums), c: cs_type, s: cs_type;
    fn cublasDotEx(n: i64, x: Input, x_type: Type, incx: i64, y: Input, y_type: Type, incy: i64, result: Output,
        result_type: Type, sums: Type), answer rocblas_dot_ex_64, types(x_type, y_type, result_type, sums);
    fn cublasDotcEx(n: i64, x: Input, x_type: Type, incx: i64, y: Input, y_type: Type, incy: i64, result: Output,
        result_type: Type, sums: Type), answer rocblas_dotc_ex_64, types(x_type, y_type, result_type, sums);
    fn cublasNrm2Ex(n: i64, x: Input, x_type: Type, incx: i64, result: Output, result_type: Type, sums: Type),
        answer rocblas_nrm2_ex_64, types(x_type, result_type, sums);
}

pub unsafe fn cublasAxpyEx(
    blas: Blas,
    As(n): Size,
    alpha: As<Input>,
    alpha_type: As<Type>,
    x: Input,
    x_type: Type,
    As(incx): Size,
    y: Output,
    y_type: Type,
    As(incy): Size,
    sums: As<Type>,
) -> Result {
    // An x with one element is only read, and needs no order.
    in_order(n, [(x, if incy == 0 { incx } else { 1 }, x_type), (y, incy, y_type)], |n, [x, y]| {
        let (x, x_type, y_type) = (As(x.cast_const()), As(x_type), As(y_type));
        // SAFETY: the arguments are the program's.
        unsafe { axpy(blas.clone(), As(n), alpha, alpha_type, x, x_type, As(incx), As(y), y_type, As(incy), sums) }
    })
}

pub unsafe fn cublasRotEx(
    blas: Blas,
    As(n): Size,
    x: Output,
    x_type: Type,
    incx: Size,
    y: Output,
    y_type: Type,
    incy: Size,
    c: As<Input>,
    s: As<Input>,
    cs_type: As<Type>,
    sums: As<Type>,
) -> Result {
    // SAFETY: the arguments are the program's.
    in_order(n, [(x, incx.0, x_type), (y, incy.0, y_type)], |n, [x, y]| unsafe {
        rot(blas.clone(), As(n), As(x), As(x_type), incx, As(y), As(y_type), incy, c, s, cs_type, sums)
    })
}

/// Entry points that rocBLAS has only with fixed types. A row gives the types that select a routine, its arguments, and
/// what to do for f16 and bf16.
macro_rules! by_type {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) match $types:tt {
        $($pattern:pat => $routine:ident,)*
    } $arguments:tt $(or $halves:pat => |$blas:ident| $otherwise:expr)?;)*) => {$(
        pub unsafe fn $name(blas: Blas, $($parameter: $ty),*) -> Result {
            match $types {
                // SAFETY: the arguments are the program's, and have the routine's types.
                $($pattern => unsafe { call!($routine, blas, $arguments) },)*
                // SAFETY: as above.
                $($halves => unsafe {
                    let $blas = blas;
                    $otherwise
                },)?
                types => Err(Error::unsupported(format!("the combination of types {types:?}"))),
            }
        }
    )*};
}

macro_rules! call {
    ($routine:ident, $blas:ident, ($($argument:expr),*)) => {
        $routine($blas, $($argument),*)
    };
}

const S: Type = CUDA_R_32F;
const D: Type = CUDA_R_64F;
const C: Type = CUDA_C_32F;
const Z: Type = CUDA_C_64F;
const H: Type = CUDA_R_16F;
const B: Type = CUDA_R_16BF;

by_type! {
    fn cublasSwapEx(n: Size, x: Output, x_type: Type, incx: Size, y: Output, y_type: Type, incy: Size)
    match [x_type, y_type] {
        [S, S] => cublasSswap_v2, [D, D] => cublasDswap_v2, [C, C] => cublasCswap_v2, [Z, Z] => cublasZswap_v2,
    } (n, As(x.cast()), incx, As(y.cast()), incy)
    or [H, H] | [B, B] => |blas| in_order(n.0, [(x, incx.0, x_type), (y, incy.0, y_type)], |n, [x, y]| {
        let operands = [(x, incx), (y, incy)].map(|(vector, As(step))| Halves::vector(vector, n, step).written());
        in_f32(blas.clone(), x_type, operands, false, move |handle, [x, y]| rocblas_sswap_64(handle, n, x, 1, y, 1))
    });

    fn cublasAsumEx(n: Size, x: Input, x_type: Type, incx: Size, result: Output, result_type: Type, _sums: Type)
    match [x_type, result_type] {
        [S, S] => cublasSasum_v2, [D, D] => cublasDasum_v2, [C, S] => cublasScasum_v2, [Z, D] => cublasDzasum_v2,
    } (n, As(x.cast()), incx, As(result.cast()))
    or [H | B, S] => |blas| reduce(blas, n.0, x, x_type, incx.0, result.cast(), rocblas_sasum_64);

    fn cublasIamaxEx(n: As<i32>, x: Input, x_type: Type, incx: As<i32>, result: As<*mut i32>) match [x_type] {
        [S] => cublasIsamax_v2, [D] => cublasIdamax_v2, [C] => cublasIcamax_v2, [Z] => cublasIzamax_v2,
    } (n, As(x.cast()), incx, result)
    or [H | B] => |blas| reduce(blas, n.0, x, x_type, incx.0, result.0, rocblas_isamax);

    fn cublasIaminEx(n: As<i32>, x: Input, x_type: Type, incx: As<i32>, result: As<*mut i32>) match [x_type] {
        [S] => cublasIsamin_v2, [D] => cublasIdamin_v2, [C] => cublasIcamin_v2, [Z] => cublasIzamin_v2,
    } (n, As(x.cast()), incx, result)
    or [H | B] => |blas| reduce(blas, n.0, x, x_type, incx.0, result.0, rocblas_isamin);

    fn cublasIamaxEx_64(n: Size, x: Input, x_type: Type, incx: Size, result: As<*mut i64>) match [x_type] {
        [S] => cublasIsamax_v2_64, [D] => cublasIdamax_v2_64, [C] => cublasIcamax_v2_64, [Z] => cublasIzamax_v2_64,
    } (n, As(x.cast()), incx, result)
    or [H | B] => |blas| reduce(blas, n.0, x, x_type, incx.0, result.0, rocblas_isamax_64);

    fn cublasIaminEx_64(n: Size, x: Input, x_type: Type, incx: Size, result: As<*mut i64>) match [x_type] {
        [S] => cublasIsamin_v2_64, [D] => cublasIdamin_v2_64, [C] => cublasIcamin_v2_64, [Z] => cublasIzamin_v2_64,
    } (n, As(x.cast()), incx, result)
    or [H | B] => |blas| reduce(blas, n.0, x, x_type, incx.0, result.0, rocblas_isamin_64);

    fn cublasRotgEx(a: Output, b: Output, ab_type: Type, c: Output, s: Output, cs_type: Type, _sums: Type)
    match [ab_type, cs_type] {
        [S, S] => cublasSrotg_v2, [D, D] => cublasDrotg_v2,
    } (As(a.cast()), As(b.cast()), As(c.cast()), As(s.cast()))
    or [H, H] | [B, B] => |blas| {
        let operands = [a, b, c, s].map(|scalar| Halves::scalars(scalar, 1).written());
        in_f32(blas, ab_type, operands, true, |handle, [a, b, c, s]| rocblas_srotg(handle, a, b, c, s))
    };

    fn cublasRotmEx(n: Size, x: Output, x_type: Type, incx: Size, y: Output, y_type: Type, incy: Size,
        rotation: Input, rotation_type: Type, _sums: Type)
    match [x_type, y_type, rotation_type] {
        [S, S, S] => cublasSrotm_v2, [D, D, D] => cublasDrotm_v2,
    } (n, As(x.cast()), incx, As(y.cast()), incy, As(rotation.cast()))
    or [H, H, H] | [B, B, B] => |blas| in_order(n.0, [(x, incx.0, x_type), (y, incy.0, y_type)], |n, [x, y]| {
        let [x, y] = [(x, incx), (y, incy)].map(|(vector, As(step))| Halves::vector(vector, n, step).written());
        in_f32(blas.clone(), x_type, [x, y, Halves::scalars(rotation, 5)], false, move |handle, [x, y, rotation]| {
            rocblas_srotm_64(handle, n, x, 1, y, 1, rotation)
        })
    });

    fn cublasRotmgEx(d1: Output, d1_type: Type, d2: Output, d2_type: Type, x: Output, x_type: Type, y: Input,
        y_type: Type, rotation: Output, rotation_type: Type, _sums: Type)
    match [d1_type, d2_type, x_type, y_type, rotation_type] {
        [S, S, S, S, S] => cublasSrotmg_v2, [D, D, D, D, D] => cublasDrotmg_v2,
    } (As(d1.cast()), As(d2.cast()), As(x.cast()), As(y.cast()), As(rotation.cast()))
    or [H, H, H, H, H] | [B, B, B, B, B] => |blas| {
        let [d1, d2, x] = [d1, d2, x].map(|scalar| Halves::scalars(scalar, 1).written());
        let operands = [d1, d2, x, Halves::scalars(y, 1), Halves::scalars(rotation, 5).written()];
        in_f32(blas, x_type, operands, true, |handle, [d1, d2, x, y, h]| rocblas_srotmg(handle, d1, d2, x, y, h))
    };

    fn cublasCsyrkEx(fill: As<rocblas_fill>, op: As<rocblas_operation>, n: Size, k: Size, alpha: As<*const [f32; 2]>,
        a: Input, a_type: Type, lda: Size, beta: As<*const [f32; 2]>, c: Output, c_type: Type, ldc: Size)
    match [a_type, c_type] {
        [C, C] => cublasCsyrk_v2,
    } (fill, op, n, k, alpha, As(a.cast()), lda, beta, As(c.cast()), ldc);

    fn cublasCherkEx(fill: As<rocblas_fill>, op: As<rocblas_operation>, n: Size, k: Size, alpha: As<*const f32>,
        a: Input, a_type: Type, lda: Size, beta: As<*const f32>, c: Output, c_type: Type, ldc: Size)
    match [a_type, c_type] {
        [C, C] => cublasCherk_v2,
    } (fill, op, n, k, alpha, As(a.cast()), lda, beta, As(c.cast()), ldc);
}

/// # Safety
/// The arguments must be what cuBLAS documents, with x in f16 or bf16.
unsafe fn reduce<I: Copy + From<i32> + Into<i64> + 'static, R: 'static>(
    blas: Blas,
    n: I,
    x: Input,
    ty: Type,
    increment: I,
    result: *mut R,
    routine: unsafe fn(rocblas_handle, I, *const f32, I, *mut R) -> rocm_libraries::Result,
) -> Result {
    // BLAS takes a vector with any other increment for an empty one.
    let n = if increment.into() > 0 { n } else { 0.into() };
    let operands = [Halves::vector(x, n.into(), increment.into())];
    // SAFETY: the caller's promise.
    unsafe { in_f32(blas, ty, operands, true, move |handle, [x]| routine(handle, n, x, 1.into(), result)) }
}

/// A copy moves bits, so any routine for elements of the right size serves.
pub unsafe fn cublasCopyEx(
    blas: Blas,
    n: Size,
    x: Input,
    x_type: Type,
    incx: Size,
    y: Output,
    y_type: Type,
    incy: Size,
) -> Result {
    if x_type != y_type {
        return Err(Error::unsupported("a copy between types"));
    }
    // SAFETY: the arguments are the program's.
    unsafe {
        match element_size(x_type)? {
            4 => cublasScopy_v2(blas, n, As(x.cast()), incx, As(y.cast()), incy),
            8 => cublasDcopy_v2(blas, n, As(x.cast()), incx, As(y.cast()), incy),
            16 => cublasZcopy_v2(blas, n, As(x.cast()), incx, As(y.cast()), incy),
            2 => {
                ensure(n.0 <= 0 || !x.is_null() && !y.is_null())?;
                // Of all that is written to one element, the last stays.
                let rows = if incy.0 == 0 { (n.0 - 1).max(0) } else { 0 }..n.0;
                let copy =
                    Pass::copy(View::vector(x, CUDA_R_16U, n.0, incx.0), View::vector(y, CUDA_R_16U, n.0, incy.0));
                blas.pass(move |_, target| copy.run(target, [rows.clone(), 0..1, 0..1]))
            }
            _ => Err(Error::unsupported(format!("a copy of {x_type:?}"))),
        }
    }
}
