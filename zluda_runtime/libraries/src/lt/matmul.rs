//! From descriptors to a product.

use super::attributes::Descriptor;
use super::descriptors::{Layout, Matmul};
use super::epilogue;
use super::operand::Operand;
use crate::blas::pass::{Epilogue, Factor};
use crate::blas::product::{Factors, Product, Types};
use crate::blas::view::View;
use crate::blas::{Blas, Scalar, element_size};
use crate::prelude::*;

/// They go with types of 8 bits and fewer that capability 8.6 lacks. With any other, NVIDIA's calls them invalid too.
const SCALES: [cublasLtMatmulDescAttributes_t; 8] = [
    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
    CUBLASLT_MATMUL_DESC_C_SCALE_POINTER,
    CUBLASLT_MATMUL_DESC_D_SCALE_POINTER,
    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER,
    CUBLASLT_MATMUL_DESC_AMAX_D_POINTER,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER,
];

const UNSUPPORTED: [cublasLtMatmulDescAttributes_t; 3] =
    [CUBLASLT_MATMUL_DESC_TRANSC, CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE, CUBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE];

/// Fails unless the matmul is valid and supported. The product lacks its factors and the addresses of its matrices.
pub fn describe(matmul: &Matmul, [a, b, c, d]: [&Layout; 4]) -> Result<Product> {
    let a = Operand::read(a)?.after(matmul.word(CUBLASLT_MATMUL_DESC_TRANSA)?)?;
    let b = Operand::read(b)?.after(matmul.word(CUBLASLT_MATMUL_DESC_TRANSB)?)?;
    let (c, d) = (Operand::read(c)?, Operand::read(d)?);
    let ([m, k], [inner, n], views) = (a.sizes, b.sizes, [a, b, c, d].map(|operand| operand.view));
    ensure(k == inner && c.sizes == [m, n] && d.sizes == [m, n] && [a, b, c].iter().all(|input| input.serves(&d)))?;
    ensure((c.view.order, c.view.is_transposed) == (d.view.order, d.view.is_transposed))?;
    // With a leading dimension of 0, C's one column or row stands for all.
    ensure(a.has_room && b.has_room && d.has_room && (c.has_room || c.view.matrix.leading == 0))?;

    let compute = cublasComputeType_t(matmul.word(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)?);
    let types = Types::of(views.map(|view| view.matrix.ty), compute)?;
    let scalars = cudaDataType(matmul.word(CUBLASLT_MATMUL_DESC_SCALE_TYPE)?);
    ensure(scalars == types.scalars && matmul.first_set(&SCALES).is_none() && pointer_mode(matmul)?.name().is_some())?;
    matmul.refuse(&UNSUPPORTED)?;
    if cublasFillMode_t(matmul.word(CUBLASLT_MATMUL_DESC_FILL_MODE)?) != CUBLAS_FILL_MODE_FULL {
        return Err(Error::unsupported("a triangular result"));
    }
    let (factors, epilogue) = (Factors::General([Factor::ONE; 2]), Epilogue::default());
    let mut product =
        Product { sizes: [m, n, k], count: d.count, views, types, factors, epilogue, bias_gradient: None };
    epilogue::add(matmul, &mut product).map(|()| product)
}

pub unsafe fn cublasLtMatmul(
    blas: Blas,
    matmul: Matmul,
    alpha: *const c_void,
    a: *const c_void,
    a_layout: Layout,
    b: *const c_void,
    b_layout: Layout,
    beta: *const c_void,
    c: *const c_void,
    c_layout: cublasLtMatrixLayout_t,
    d: *mut c_void,
    d_layout: Layout,
    _algorithm: *const cublasLtMatmulAlgo_t,
    _workspace: *mut c_void,
    _workspace_size: usize,
    stream: CUstream,
) -> Result {
    // SAFETY: the layout is the program's. It may be left out together with C.
    let c_layout: Option<Layout> = unsafe { Descriptor::optional(c_layout) };
    let mut product = describe(&matmul, [&a_layout, &b_layout, c_layout.as_ref().unwrap_or(&d_layout), &d_layout])?;
    product.views.iter_mut().zip([a, b, c, d]).for_each(|(view, address)| view.matrix.address = address);
    let blas = blas.lent(stream, pointer_mode(&matmul)? == CUBLASLT_POINTER_MODE_DEVICE);
    // SAFETY: the arguments are the program's, and have been found to go together.
    unsafe {
        product.factors = factors(&blas, &matmul, product.types.scalars, [alpha, beta])?;
        product.submit(blas)
    }
}

fn pointer_mode(matmul: &Matmul) -> Result<cublasLtPointerMode_t> {
    matmul.word(CUBLASLT_MATMUL_DESC_POINTER_MODE).map(cublasLtPointerMode_t)
}

/// # Safety
/// Alpha and beta must be of this type, and what the pointer mode says.
unsafe fn factors(
    blas: &Blas,
    matmul: &Matmul,
    ty: cudaDataType,
    [alpha, beta]: [*const c_void; 2],
) -> Result<Factors> {
    // SAFETY: the caller's promise.
    let scalar = |pointer| unsafe { blas.scalar(pointer, element_size(ty)?) };
    let vector = |pointer: *const c_void, stride| {
        ensure(!pointer.is_null()).map(|()| Factor::Device(View::strided(pointer, ty, 0, stride)))
    };
    let beta = match pointer_mode(matmul)? {
        CUBLASLT_POINTER_MODE_DEVICE_VECTOR => vector(beta, 0)?,
        CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO => Factor::of(Scalar::from_bits(0u8), ty),
        CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST => Factor::of(scalar(beta)?, ty),
        _ => return Ok(Factors::Scalars([scalar(alpha)?, scalar(beta)?])),
    };
    Ok(Factors::General([vector(alpha, matmul.number(CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE)?)?, beta]))
}
