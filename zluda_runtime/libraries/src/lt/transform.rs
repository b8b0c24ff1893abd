//! C = alpha op(A) + beta op(B), with which programs change a matrix's layout or type.

use super::attributes::Descriptor;
use super::descriptors::{Layout, Transform};
use super::operand::Operand;
use crate::blas::pass::{Epilogue, Factor, Pass};
use crate::blas::{Blas, element_size};
use crate::prelude::*;

pub unsafe fn cublasLtMatrixTransform(
    blas: Blas,
    transform: Transform,
    alpha: *const c_void,
    a: *const c_void,
    a_layout: cublasLtMatrixLayout_t,
    beta: *const c_void,
    b: *const c_void,
    b_layout: cublasLtMatrixLayout_t,
    c: *mut c_void,
    c_layout: Layout,
    stream: CUstream,
) -> Result {
    let blas = match cublasLtPointerMode_t(transform.word(CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE)?) {
        CUBLASLT_POINTER_MODE_HOST => blas.lent(stream, false),
        CUBLASLT_POINTER_MODE_DEVICE => blas.lent(stream, true),
        vector => return Err(Error::unsupported(format!("{vector:?}"))),
    };
    let scalars = cudaDataType(transform.word(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE)?);
    let read = |layout: &Layout, address| {
        let mut operand = Operand::read(layout)?;
        operand.view.matrix.address = address;
        // One column or row has no use for a leading dimension.
        ensure(operand.has_room || operand.sizes[usize::from(!operand.view.runs_along_rows())] <= 1).map(|()| operand)
    };
    let result = read(&c_layout, c.cast_const())?;
    let term = |factor, address: *const c_void, layout, operation| {
        if address.is_null() {
            return Ok(None);
        }
        // SAFETY: the arguments are the program's.
        let (layout, factor) = unsafe { (Descriptor::optional(layout), blas.scalar(factor, element_size(scalars)?)?) };
        let input = read(&layout.ok_or(Error::InvalidValue)?, address)?.after(transform.word(operation)?)?;
        ensure(input.sizes == result.sizes && input.serves(&result))
            .map(|()| Some((Factor::of(factor, scalars), input.view)))
    };
    let terms = [
        term(alpha, a, a_layout, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA)?,
        term(beta, b, b_layout, CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB)?,
    ];
    let ([rows, columns], count) = (result.sizes, result.count);
    ensure(!c.is_null() || rows.min(columns).min(count) == 0)?;

    let matrices = terms.iter().flatten().map(|(_, view)| view).chain([&result.view]);
    let types: Vec<_> = matrices.map(|view| view.matrix.ty).chain([scalars]).collect();
    let pass = Pass { math: holding_all(&types)?, terms, epilogue: Epilogue::default(), d: result.view };
    // SAFETY: the matrices are the program's, and have been found to go together.
    blas.pass(move |_, target| unsafe { pass.run(target, [0..rows, 0..columns, 0..count]) })
}

/// The narrowest type to compute in that holds every value of these.
fn holding_all(types: &[cudaDataType]) -> Result<cudaDataType> {
    const WIDENINGS: [(cudaDataType, &[cudaDataType]); 5] = [
        (CUDA_R_32I, &[CUDA_R_8I]),
        (CUDA_R_32F, &[CUDA_R_8I, CUDA_R_16F, CUDA_R_16BF]),
        (CUDA_R_64F, &[CUDA_R_8I, CUDA_R_16F, CUDA_R_16BF, CUDA_R_32I, CUDA_R_32F]),
        (CUDA_C_32F, &[CUDA_C_8I]),
        (CUDA_C_64F, &[CUDA_C_8I, CUDA_C_32F]),
    ];
    let found = WIDENINGS.iter().find(|(wide, narrower)| types.iter().all(|ty| ty == wide || narrower.contains(ty)));
    found.map(|&(wide, _)| wide).ok_or_else(|| Error::unsupported(format!("a transform with the types {types:?}")))
}
