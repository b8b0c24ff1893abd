//! Bias and activation. rocBLAS has neither, so they take a pass over D, by a kernel that the driver compiles for us.

use std::ptr::{from_mut, null_mut};

use cuda_api::CUkernel;

use super::descriptors::{LIKE_THE_RESULT, Matmul};
use crate::blas::gemm::{Batch, Gemm};
use crate::driver::cuLaunchKernel;
use crate::kernel::Kernel;
use crate::prelude::*;

// The steps of a pass. epilogue.ptx tests for the same bits.
const READ: u32 = 1;
const BIAS: u32 = 2;
const RELU: u32 = 4;
const GELU: u32 = 8;

const BLOCK: [u32; 2] = [64, 4];

/// What epilogue.ptx leaves open, for each type of D.
const ELEMENTS: [(cudaDataType, [(&str, &str); 5]); 4] = {
    const fn words(
        ty: &'static str,
        bits: &'static str,
        wide: &'static str,
        round: &'static str,
        bytes: &'static str,
    ) -> [(&'static str, &'static str); 5] {
        [("$TYPE", ty), ("$BITS", bits), ("$WIDE", wide), ("$ROUND", round), ("$BYTES", bytes)]
    }
    [
        (CUDA_R_16F, words("f16", "b16", "f32", ".rn", "2")),
        (CUDA_R_16BF, words("bf16", "b16", "f32", ".rn", "2")),
        (CUDA_R_32F, words("f32", "f32", "f32", "", "4")),
        (CUDA_R_64F, words("f64", "f64", "f64", "", "8")),
    ]
};

#[derive(Default)]
pub struct Epilogue {
    steps: u32,
    bias: u64,
    bias_stride: u64,
    /// Its index in [`ELEMENTS`].
    element: usize,
}

impl Epilogue {
    pub fn read(matmul: &Matmul, gemm: &Gemm, is_by_rows: bool) -> Result<Self> {
        let kind = cublasLtEpilogue_t(matmul.word(CUBLASLT_MATMUL_DESC_EPILOGUE)?);
        let refuse = |circumstance: &str| Error::unsupported(format!("{kind:?}{circumstance}"));
        let steps = match kind {
            CUBLASLT_EPILOGUE_DEFAULT => return Ok(Self::default()),
            CUBLASLT_EPILOGUE_BIAS => BIAS,
            CUBLASLT_EPILOGUE_RELU => RELU,
            CUBLASLT_EPILOGUE_RELU_BIAS => RELU | BIAS,
            CUBLASLT_EPILOGUE_GELU => GELU,
            CUBLASLT_EPILOGUE_GELU_BIAS => GELU | BIAS,
            _ => return Err(refuse("")),
        };
        let (ty, bias_type) = (gemm.matrices[3].ty, matmul.word(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE)?);
        let element =
            ELEMENTS.iter().position(|&(each, _)| each == ty).filter(|_| ty != CUDA_R_64F || steps & GELU == 0);
        match (element, gemm.batch) {
            (None, _) => Err(refuse(&format!(" on {ty:?}"))),
            (_, Batch::Pointers(_)) => Err(refuse(" on an array of pointers")),
            _ if is_by_rows => Err(refuse(" on a result in row order")),
            _ if steps & BIAS != 0 && bias_type != LIKE_THE_RESULT && bias_type != ty.0 => {
                Err(refuse(" with a bias of another type than the result"))
            }
            (Some(element), _) => Ok(Self {
                steps,
                bias: matmul.get(CUBLASLT_MATMUL_DESC_BIAS_POINTER)?,
                bias_stride: matmul.get(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE)?,
                element,
            }),
        }
    }

    /// Fills D with the bias if there is one, for the product to add to, and says whether there is.
    ///
    /// # Safety
    /// D and the bias must be in device memory as described.
    pub unsafe fn start(&mut self, gemm: &Gemm, stream: CUstream) -> Result<bool> {
        let bias = self.steps & BIAS;
        self.steps &= !BIAS;
        // SAFETY: the caller's promise.
        unsafe { self.pass(bias, gemm, stream) }.map(|()| bias != 0)
    }

    /// Fills each column of D with the one that C has.
    ///
    /// # Safety
    /// C and D must be in device memory as described.
    pub unsafe fn repeat_c(gemm: &Gemm, stream: CUstream) -> Result {
        let [.., c, d] = gemm.matrices;
        let fits = c.ty == d.ty && matches!(gemm.batch, Batch::Strided(_));
        let element = ELEMENTS.iter().position(|&(ty, _)| ty == c.ty).filter(|_| fits);
        let element = element.ok_or_else(|| Error::unsupported("a leading dimension of 0 for this kind of C"))?;
        let fill = Self { steps: BIAS, bias: c.address as u64, bias_stride: c.stride.cast_unsigned(), element };
        // SAFETY: the caller's promise.
        unsafe { fill.pass(BIAS, gemm, stream) }
    }

    /// Takes the steps that are left.
    ///
    /// # Safety
    /// As for [`Self::start`].
    pub unsafe fn finish(&self, gemm: &Gemm, stream: CUstream) -> Result {
        // SAFETY: the caller's promise.
        unsafe { self.pass(self.steps | READ, gemm, stream) }
    }

    unsafe fn pass(&self, steps: u32, gemm: &Gemm, stream: CUstream) -> Result {
        let ([m, n, _], d) = (gemm.sizes, gemm.matrices[3]);
        let [rows, columns, count] = [m, n, gemm.batch.count()].map(i64::cast_unsigned);
        if steps & !READ == 0 || rows.min(columns).min(count) == 0 {
            return Ok(());
        }
        ensure(!d.address.is_null() && (steps & BIAS == 0 || self.bias != 0))?;
        let [leading, stride] = [d.leading, d.stride].map(i64::cast_unsigned);
        let mut arguments =
            [d.address as u64, leading, stride, self.bias, self.bias_stride, rows, columns, count, steps.into()];
        let mut pointers = arguments.each_mut().map(|argument| from_mut(argument).cast());
        let x = u32::try_from(rows.div_ceil(BLOCK[0].into())).map_err(|_| Error::InvalidValue)?;
        // The kernel loops over what is beyond a grid's limits.
        let [y, z] = [columns.div_ceil(BLOCK[1].into()), count].map(|blocks| blocks.min(u16::MAX.into()) as u32);
        let kernel = kernel(self.element)?;
        // SAFETY: the arguments are the kernel's, and the caller vouches for the memory.
        unsafe { cuLaunchKernel(kernel, x, y, z, BLOCK[0], BLOCK[1], 1, 0, stream, pointers.as_mut_ptr(), null_mut()) }
    }
}

fn kernel(element: usize) -> Result<CUkernel> {
    static KERNELS: [Kernel; ELEMENTS.len()] = [const { Kernel::new() }; _];
    let (ty, words) = ELEMENTS[element];
    let gelu = ("$GELU", if ty == CUDA_R_64F { "//" } else { "" });
    KERNELS[element].get(c"carmine_epilogue", include_str!("epilogue.ptx"), [gelu].into_iter().chain(words))
}
