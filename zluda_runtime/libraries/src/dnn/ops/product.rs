//! Products of matrices, by rocBLAS. A tensor here has three axes: the batch, rows and columns.

use rocm_libraries::BlasModes;

use super::elementwise::{by_way_of, staged};
use crate::dnn::walk::Blend;
use crate::dnn::{Pass, Tensor, Type};
use crate::prelude::*;

/// Results repeat exactly, and f32 keeps all its bits.
const MODES: BlasModes =
    BlasModes { scalars: rocblas_pointer_mode_host, atomics: rocblas_atomics_not_allowed, math: rocblas_default_math };

pub fn transposed(matrices: Tensor) -> Tensor {
    matrices.permuted(&[0, 2, 1])
}

/// Whether it can be multiplied without a copy.
pub fn is_matrix(matrices: &Tensor) -> bool {
    Operand::of(*matrices).is_some()
}

/// As rocBLAS takes it.
struct Operand {
    address: *mut c_void,
    operation: rocblas_operation,
    leading: i64,
    stride: i64,
}

impl Operand {
    fn of(matrices: Tensor) -> Option<Self> {
        let in_column_order = |matrices: Tensor, operation| {
            let (&[batch, rows, columns], &[stride, down, across]) = (matrices.sizes(), matrices.strides()) else {
                return None;
            };
            let (leading, stride) = (if columns == 1 { rows } else { across }, if batch == 1 { 0 } else { stride });
            let (address, fits) = (matrices.address as *mut c_void, (rows == 1 || down == 1) && leading >= rows);
            fits.then_some(Self { address, operation, leading: leading as i64, stride: stride as i64 })
        };
        in_column_order(matrices, rocblas_operation_none)
            .or_else(|| in_column_order(transposed(matrices), rocblas_operation_transpose))
    }
}

fn datatype(ty: Type) -> rocblas_datatype {
    match ty {
        Type::F16 => rocblas_datatype_f16_r,
        Type::Bf16 => rocblas_datatype_bf16_r,
        Type::F32 => rocblas_datatype_f32_r,
        Type::F64 => rocblas_datatype_f64_r,
    }
}

/// Blends a b into c. A factor with a batch of 1 serves every member. What rocBLAS cannot take goes through a copy.
pub fn multiply(pass: &mut Pass, a: Tensor, b: Tensor, c: Tensor, blend: Blend) -> Result {
    let ty = if a.ty != b.ty || pass.must_widen(a.ty) { a.ty.wide() } else { a.ty };
    let Some(result) = Operand::of(c).filter(|_| c.ty == ty || c.ty == ty.wide()) else {
        let wide = Tensor::packed(ty.wide(), c.sizes());
        return by_way_of(pass, wide, (c, blend), |pass, wide| multiply(pass, a, b, wide, Blend::SET));
    };
    if result.operation == rocblas_operation_transpose {
        return multiply(pass, transposed(b), transposed(a), transposed(c), blend);
    }
    let [batch, m, n, k] = [c.sizes()[0], c.sizes()[1], c.sizes()[2], a.sizes()[2]].map(|size| size as i64);
    pass.scope(|pass| {
        let mut operand = |matrices: Tensor| match Operand::of(matrices) {
            Some(operand) if matrices.ty == ty => Ok(operand),
            Some(_) => Operand::of(staged(pass, matrices, matrices.compacted(ty))?).ok_or(Error::Panicked),
            None => Operand::of(staged(pass, matrices, Tensor::packed(ty, matrices.sizes()))?).ok_or(Error::Panicked),
        };
        let (a, b) = (operand(a)?, operand(b)?);
        let wide = [blend.alpha.get(), blend.beta.get()];
        let narrow = wide.map(|factor| factor as f32);
        let [alpha, beta]: [*const c_void; 2] = match ty {
            Type::F64 => wide.each_ref().map(|factor| std::ptr::from_ref(factor).cast()),
            _ => narrow.each_ref().map(|factor| std::ptr::from_ref(factor).cast()),
        };
        let (from, to, sums) = (datatype(ty), datatype(c.ty), datatype(ty.wide()));
        let Operand { address, leading, stride, .. } = result;
        #[rustfmt::skip]
        // SAFETY: the operands describe live tensors, and the factors have the type of the sums.
        let product = |handle| unsafe {
            rocblas_gemm_strided_batched_ex_64(
                handle, a.operation, b.operation, m, n, k,
                alpha, a.address, from, a.leading, a.stride, b.address, from, b.leading, b.stride,
                beta, address, to, leading, stride, address, to, leading, stride,
                batch, sums, rocblas_gemm_algo_standard, 0, 0,
            )
        };
        pass.call(|queue| product(queue.blas(MODES)?))
    })
}
