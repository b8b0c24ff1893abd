//! Making a handle, and changing its settings.

use super::Blas;
use crate::prelude::*;

pub fn cublasCreate_v2(handle: Out<cublasHandle_t>) -> Result {
    handle.give(cublasHandle_t(Blas::create()?))
}

pub fn cublasDestroy_v2(handle: cublasHandle_t) -> Result {
    Blas::destroy(handle.0)
}

macro_rules! settings {
    ($($get:ident, $set:ident: |$field:ident: $ty:ty| $is_valid:expr;)*) => {$(
        pub fn $get(blas: Blas, value: Out<$ty>) -> Result {
            value.give(blas.settings.$field)
        }

        pub fn $set(blas: Blas, $field: $ty) -> Result {
            ensure($is_valid)?;
            blas.change(|settings| settings.$field = $field)
        }
    )*};
}

settings! {
    cublasGetStream_v2, cublasSetStream_v2: |stream: CUstream| true;
    cublasGetPointerMode_v2, cublasSetPointerMode_v2: |pointer_mode: cublasPointerMode_t| pointer_mode.name().is_some();
    cublasGetAtomicsMode, cublasSetAtomicsMode: |atomics_mode: cublasAtomicsMode_t| atomics_mode.name().is_some();
    cublasGetMathMode, cublasSetMathMode: |math_mode: cublasMath_t|
        math_mode.0 < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION.0;
    // The rest steer the choice among NVIDIA's kernels. Nothing is emulated here: results have their type's precision.
    cublasGetEnvironmentMode, cublasSetEnvironmentMode: |environment_mode: i32| matches!(environment_mode, 0 | 1);
    cublasGetSmCountTarget, cublasSetSmCountTarget: |sm_count_target: i32| sm_count_target >= 0;
    cublasGetEmulationStrategy, cublasSetEmulationStrategy: |emulation_strategy: cublasEmulationStrategy_t|
        emulation_strategy.name().is_some();
    cublasGetEmulationSpecialValuesSupport, cublasSetEmulationSpecialValuesSupport:
        |special_values: cudaEmulationSpecialValuesSupport|
        special_values.0 <= CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT.0;
    cublasGetFixedPointEmulationMantissaControl, cublasSetFixedPointEmulationMantissaControl:
        |mantissa_control: cudaEmulationMantissaControl| mantissa_control.name().is_some();
    cublasGetFixedPointEmulationMaxMantissaBitCount, cublasSetFixedPointEmulationMaxMantissaBitCount:
        |most_mantissa_bits: i32| most_mantissa_bits >= 0;
    cublasGetFixedPointEmulationMantissaBitOffset, cublasSetFixedPointEmulationMantissaBitOffset:
        |mantissa_bit_offset: i32| true;
}

pub fn cublasGetFixedPointEmulationMantissaBitCountPointer(blas: Blas, pointer: Out<*mut i32>) -> Result {
    pointer.give(blas.settings.mantissa_bit_count as *mut i32)
}

pub fn cublasSetFixedPointEmulationMantissaBitCountPointer(blas: Blas, pointer: *mut i32) -> Result {
    blas.change(|settings| settings.mantissa_bit_count = pointer as usize)
}

/// The memory is left unused. It is sized for NVIDIA's kernels, and rocBLAS fails a routine that needs more than it was
/// given. What a program wants of a workspace holds anyway: streams do not share one, and a capture allocates nothing.
pub fn cublasSetWorkspace_v2(_: Blas, _workspace: *mut c_void, _size: usize) -> Result {
    Ok(())
}
