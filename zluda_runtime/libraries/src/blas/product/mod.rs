//! A matrix product in any types and layouts, with its epilogue. `Gemm` and cuBLASLt's matmul end here.
//!
//! One that rocBLAS has a kernel for goes `direct`ly into D. Any other is `staged` through scratch memory.

mod direct;
mod staged;
mod types;

use std::env;
use std::sync::LazyLock;

use cuda_api::library_call::Target;
use rocm_libraries::Queue;
pub use types::Types;

use super::pass::{Epilogue, Factor, RowSums};
use super::view::View;
use super::{Blas, Scalar};
use crate::prelude::*;

/// D = epilogue(alpha A B + beta C), where A is m by k and B is k by n.
#[derive(Clone, Copy)]
pub struct Product {
    /// m, n and k.
    pub sizes: [i64; 3],
    pub count: i64,
    /// A, B, C and D.
    pub views: [View; 4],
    pub types: Types,
    pub factors: Factors,
    pub epilogue: Epilogue,
    pub bias_gradient: Option<BiasGradient>,
}

#[derive(Clone, Copy)]
pub struct BiasGradient {
    pub summed: Summed,
    pub vector: View,
}

#[derive(Clone, Copy)]
pub enum Summed {
    RowsOfA,
    ColumnsOfB,
    RowsOfD,
}

/// Alpha and beta.
#[derive(Clone, Copy)]
pub enum Factors {
    /// Both are where the handle's pointer mode says.
    Scalars([Scalar; 2]),
    /// One at least is a vector.
    General([Factor; 2]),
}

impl Factors {
    pub fn general(self, ty: cudaDataType) -> [Factor; 2] {
        match self {
            Self::Scalars(scalars) => scalars.map(|scalar| Factor::of(scalar, ty)),
            Self::General(factors) => factors,
        }
    }
}

impl Product {
    /// # Safety
    /// The matrices must be in device memory as described, and the sizes not be negative.
    pub unsafe fn submit(self, mut blas: Blas) -> Result {
        let ([m, n, k], [a, b, c, d]) = (self.sizes, self.views);
        if m.min(n).min(self.count) == 0 {
            return Ok(());
        }
        let extras = [self.epilogue.bias, self.epilogue.auxiliary, self.bias_gradient.map(|it| it.vector)];
        ensure(!extras.iter().flatten().any(View::is_null))?;
        let factors = self.factors.general(self.types.scalars);
        let [scales_sums, needs_c] = factors.map(|it| matches!(it, Factor::Constant(value) if value != [0.0; 2]));
        let needs_inputs = scales_sums || self.bias_gradient.is_some();
        ensure(!(d.is_null() || needs_c && c.is_null() || needs_inputs && k > 0 && (a.is_null() || b.is_null())))?;
        match self.types.compute {
            CUBLAS_COMPUTE_32F_FAST_TF32 => blas.settings.math_mode = CUBLAS_TF32_TENSOR_OP_MATH,
            CUBLAS_COMPUTE_32F_PEDANTIC => blas.settings.math_mode = CUBLAS_PEDANTIC_MATH,
            _ => {}
        }
        // SAFETY: the caller's promise.
        blas.enqueue(false, Box::new(move |handle, queue, target| unsafe { self.run(handle, queue, target) }))
    }

    /// # Safety
    /// As for [`Self::submit`], and the handle must be the queue's.
    unsafe fn run(&self, handle: rocblas_handle, queue: &mut Queue, target: &Target) -> Result {
        // SAFETY: the caller's promise.
        unsafe {
            match self.factors {
                Factors::Scalars(scalars) if direct::is_possible(self) && !self.would_flush(target) => {
                    direct::multiply(self, scalars, handle, target)?;
                }
                _ => staged::multiply(self, handle, queue, target)?,
            }
            self.bias_gradient.map_or(Ok(()), |gradient| self.sums_for(gradient).run(target))
        }
    }

    fn sums_for(&self, BiasGradient { summed, vector }: BiasGradient) -> RowSums {
        let ([m, n, k], [a, b, _, d]) = (self.sizes, self.views);
        let (from, rows, columns) = match summed {
            Summed::RowsOfA => (a, m, k),
            Summed::ColumnsOfB => (b.transposed(), n, k),
            Summed::RowsOfD => (d, m, n),
        };
        RowSums { from, to: vector, sizes: [rows, columns, self.count] }
    }

    /// Whether the GPU's matrix instructions would take subnormal inputs for zero, against the user's wish.
    fn would_flush(&self, target: &Target) -> bool {
        self.types.has_halves() && must_widen_halves(target)
    }
}

/// Whether the GPU's matrix instructions take subnormal halves for zero, and the user has not allowed that.
pub fn must_widen_halves(target: &Target) -> bool {
    static MAY_FLUSH: LazyLock<bool> =
        LazyLock::new(|| env::var_os("CARMINE_FLUSH_HALVES").is_some_and(|it| it == "1"));
    target.flushes_halves && !*MAY_FLUSH
}
