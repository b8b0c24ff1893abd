//! A product that rocBLAS writes into D, with a pass before or after it for the epilogue.

use cuda_api::library_call::Target;
use half::f16;

use super::Product;
use crate::blas::pass::Pass;
use crate::blas::view::{Order, View};
use crate::blas::{Scalar, datatype};
use crate::prelude::*;

pub fn is_possible(product: &Product) -> bool {
    let (_, [a, b, c, d]) = in_column_order(product.sizes, product.views);
    product.types.is_native
        && [a, b, d].iter().all(|view| view.operation().is_some())
        && c.order == Order::Columns(1)
        && [a, b, c].iter().all(|view| view.is_list == d.is_list)
}

/// # Safety
/// As for [`Product::submit`], and the handle must have the scalars' pointer mode.
pub unsafe fn multiply(product: &Product, mut scalars: [Scalar; 2], handle: rocblas_handle, target: &Target) -> Result {
    let Product { sizes, count, views: [a, b, mut c, d], mut epilogue, .. } = *product;
    let (mut sums, whole) = (product.types.scalars, || [0..sizes[0], 0..sizes[1], 0..count]);
    // AMD's matrix instructions sum in f32, so f16 sums would be several times slower, and less exact as well.
    if let (CUDA_R_16F, [Some(alpha), Some(beta)]) = (sums, scalars.map(|scalar| scalar.bits())) {
        sums = CUDA_R_32F;
        scalars = [alpha, beta].map(|bits| Scalar::from_bits(f16::from_bits(bits as u16).to_f32().to_bits()));
    }
    // SAFETY: the caller's promise.
    unsafe {
        if scalars[1].is_zero() || c.is_null() {
            c = d;
            // With the bias as its C, the product adds it before it rounds, as NVIDIA's kernels do.
            if let Some(bias) = epilogue.bias.take_if(|bias| scalars[1].is_zero() && bias.matrix.ty == d.matrix.ty) {
                Pass::copy(bias, d).run(target, whole())?;
                scalars[1] = Scalar::one(sums).ok_or(Error::InvalidType)?;
            }
        } else if c.matrix.leading == 0 {
            Pass::copy(c, d).run(target, whole())?;
            c = d;
        }
        call(handle, sizes, count, [a, b, c, d], scalars, sums)?;
        if epilogue.is_empty() { Ok(()) } else { Pass { epilogue, ..Pass::copy(d, d) }.run(target, whole()) }
    }
}

/// rocBLAS's results are in column order. One in row order is the product of the transposes, which change places.
fn in_column_order([m, n, k]: [i64; 3], [a, b, c, d]: [View; 4]) -> ([i64; 3], [View; 4]) {
    if d.is_transposed { ([n, m, k], [b, a, c, d].map(View::transposed)) } else { ([m, n, k], [a, b, c, d]) }
}

/// # Safety
/// The matrices must be in device memory as described, and the scalars have the type of the sums.
#[rustfmt::skip]
pub unsafe fn call(
    handle: rocblas_handle, sizes: [i64; 3], count: i64, views: [View; 4], scalars: [Scalar; 2], sums: cudaDataType,
) -> Result {
    let ([m, n, k], views) = in_column_order(sizes, views);
    let (op_a, op_b) = views[0].operation().zip(views[1].operation()).ok_or(Error::InvalidValue)?;
    let [a, b, c, d] = views.map(|view| view.matrix);
    let (from, to, sums, algorithm) = (datatype(a.ty)?, datatype(d.ty)?, datatype(sums)?, rocblas_gemm_algo_standard);
    let (alpha, beta) = (scalars[0].pointer(), scalars[1].pointer());
    // SAFETY: the caller's promise.
    Ok(unsafe {
        if views[3].is_list {
            rocblas_gemm_batched_ex_64(
                handle, op_a, op_b, m, n, k,
                alpha, a.address, from, a.leading, b.address, from, b.leading,
                beta, c.address, to, c.leading, d.address.cast_mut(), to, d.leading,
                count, sums, algorithm, 0, 0,
            )
        } else {
            rocblas_gemm_strided_batched_ex_64(
                handle, op_a, op_b, m, n, k,
                alpha, a.address, from, a.leading, a.stride, b.address, from, b.leading, b.stride,
                beta, c.address, to, c.leading, c.stride, d.address.cast_mut(), to, d.leading, d.stride,
                count, sums, algorithm, 0, 0,
            )
        }
    }?)
}
