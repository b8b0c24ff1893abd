//! The handle, and the descriptors.

use super::attributes::{Descriptor, kind};
pub use super::attributes::{
    destroy as cublasLtMatmulDescDestroy, destroy as cublasLtMatmulPreferenceDestroy,
    destroy as cublasLtMatrixLayoutDestroy, destroy as cublasLtMatrixTransformDescDestroy,
    destroy as cublasLtEmulationDescDestroy, get_attribute as cublasLtMatmulDescGetAttribute,
    get_attribute as cublasLtMatmulPreferenceGetAttribute, get_attribute as cublasLtMatrixLayoutGetAttribute,
    get_attribute as cublasLtMatrixTransformDescGetAttribute, get_attribute as cublasLtEmulationDescGetAttribute,
    set_attribute as cublasLtMatmulDescSetAttribute, set_attribute as cublasLtMatmulPreferenceSetAttribute,
    set_attribute as cublasLtMatrixLayoutSetAttribute, set_attribute as cublasLtMatrixTransformDescSetAttribute,
    set_attribute as cublasLtEmulationDescSetAttribute,
};
use crate::blas::Blas;
pub use crate::blas::entry::{
    cublasGetEnvironmentMode as cublasLtGetEnvironmentMode, cublasSetEnvironmentMode as cublasLtSetEnvironmentMode,
};
use crate::prelude::*;

pub type Layout = Descriptor<cublasLtMatrixLayoutOpaque_t>;
pub type Matmul = Descriptor<cublasLtMatmulDescOpaque_t>;
pub type Preference = Descriptor<cublasLtMatmulPreferenceOpaque_t>;
pub type Transform = Descriptor<cublasLtMatrixTransformDescOpaque_t>;
type Emulation = Descriptor<cublasLtEmulationDescOpaque_t>;

/// In place of a data type: the usual one, which is mostly that of D.
pub const USUAL_TYPE: u32 = u32::MAX;
/// In place of the bias's type: that of alpha and beta, which was the rule in CUDA 10.
pub const SCALE_TYPE: u32 = u32::MAX - 1;

kind!(cublasLtMatrixLayoutOpaque_t, cublasLtMatrixLayoutAttribute_t {
    CUBLASLT_MATRIX_LAYOUT_TYPE => u32,
    CUBLASLT_MATRIX_LAYOUT_ORDER => i32,
    CUBLASLT_MATRIX_LAYOUT_ROWS => u64,
    CUBLASLT_MATRIX_LAYOUT_COLS => u64,
    CUBLASLT_MATRIX_LAYOUT_LD => i64,
    CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT => i32 = 1,
    CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET => i64,
    CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET => i64,
    CUBLASLT_MATRIX_LAYOUT_BATCH_MODE => u32,
});

kind!(cublasLtMatmulDescOpaque_t, cublasLtMatmulDescAttributes_t {
    CUBLASLT_MATMUL_DESC_COMPUTE_TYPE => i32,
    CUBLASLT_MATMUL_DESC_SCALE_TYPE => i32,
    CUBLASLT_MATMUL_DESC_POINTER_MODE => i32,
    CUBLASLT_MATMUL_DESC_TRANSA => i32,
    CUBLASLT_MATMUL_DESC_TRANSB => i32,
    CUBLASLT_MATMUL_DESC_TRANSC => i32,
    CUBLASLT_MATMUL_DESC_FILL_MODE => i32 = CUBLAS_FILL_MODE_FULL.0,
    CUBLASLT_MATMUL_DESC_EPILOGUE => u32 = CUBLASLT_EPILOGUE_DEFAULT.0,
    CUBLASLT_MATMUL_DESC_BIAS_POINTER => u64,
    CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE => i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER => u64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD => i64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE => i64,
    CUBLASLT_MATMUL_DESC_ALPHA_VECTOR_BATCH_STRIDE => i64,
    CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET => i32,
    CUBLASLT_MATMUL_DESC_A_SCALE_POINTER => u64,
    CUBLASLT_MATMUL_DESC_B_SCALE_POINTER => u64,
    CUBLASLT_MATMUL_DESC_C_SCALE_POINTER => u64,
    CUBLASLT_MATMUL_DESC_D_SCALE_POINTER => u64,
    CUBLASLT_MATMUL_DESC_AMAX_D_POINTER => u64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE => i32 = USUAL_TYPE,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER => u64,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER => u64,
    CUBLASLT_MATMUL_DESC_FAST_ACCUM => i8,
    CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE => i32 = USUAL_TYPE,
    CUBLASLT_MATMUL_DESC_A_SCALE_MODE => i32,
    CUBLASLT_MATMUL_DESC_B_SCALE_MODE => i32,
    CUBLASLT_MATMUL_DESC_C_SCALE_MODE => i32,
    CUBLASLT_MATMUL_DESC_D_SCALE_MODE => i32,
    CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_MODE => i32,
    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER => u64,
    CUBLASLT_MATMUL_DESC_D_OUT_SCALE_MODE => i32,
    CUBLASLT_MATMUL_DESC_EMULATION_DESCRIPTOR => u64,
    CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE => i64,
    CUBLASLT_MATMUL_DESC_BETA_BATCH_STRIDE => i64,
});

// All of these steer the choice among NVIDIA's kernels, and rocBLAS makes its own.
kind!(cublasLtMatmulPreferenceOpaque_t, cublasLtMatmulPreferenceAttributes_t {
    CUBLASLT_MATMUL_PREF_SEARCH_MODE => u32,
    CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES => u64,
    CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK => u32 = CUBLASLT_REDUCTION_SCHEME_MASK.0,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES => u32 = 256,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES => u32 = 256,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES => u32 = 256,
    CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES => u32 = 256,
    CUBLASLT_MATMUL_PREF_MAX_WAVES_COUNT => f32,
    CUBLASLT_MATMUL_PREF_IMPL_MASK => u64 = u64::MAX,
    // CUDA 12 removed these masks: of math modes, Gauss's method, pointer modes and epilogues. Its struct is smaller
    // than that of 11, and has no room for the last.
    cublasLtMatmulPreferenceAttributes_t(2) => u32 = 1,
    cublasLtMatmulPreferenceAttributes_t(4) => u32 = 1,
    cublasLtMatmulPreferenceAttributes_t(10) => u32 = 3,
    // In CUDA 11 this number was the count of multiprocessors to aim at.
    CUBLASLT_MATMUL_PREF_GROUPED_AVERAGE_REDUCTION_DIM => u32,
    cublasLtMatmulPreferenceAttributes_t(11) => u32 = 1,
    CUBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_ROWS => u32,
    CUBLASLT_MATMUL_PREF_GROUPED_DESC_D_AVERAGE_COLS => u32,
});

kind!(cublasLtMatrixTransformDescOpaque_t, cublasLtMatrixTransformDescAttributes_t {
    CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE => i32,
    CUBLASLT_MATRIX_TRANSFORM_DESC_POINTER_MODE => i32,
    CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSA => i32,
    CUBLASLT_MATRIX_TRANSFORM_DESC_TRANSB => i32,
});

// Nothing is emulated, so these are only kept.
kind!(cublasLtEmulationDescOpaque_t, cublasLtEmulationDescAttributes_t {
    CUBLASLT_EMULATION_DESC_STRATEGY => i32,
    CUBLASLT_EMULATION_DESC_SPECIAL_VALUES_SUPPORT => i32 = CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT.0,
    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_CONTROL => i32,
    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MAX_MANTISSA_BIT_COUNT => i32,
    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_OFFSET => i32,
    CUBLASLT_EMULATION_DESC_FIXEDPOINT_MANTISSA_BIT_COUNT_POINTER => u64,
});

pub fn cublasLtCreate(handle: Out<cublasLtHandle_t>) -> Result {
    handle.give(cublasLtHandle_t(Blas::create()?))
}

pub fn cublasLtDestroy(handle: cublasLtHandle_t) -> Result {
    Blas::destroy(handle.0)
}

pub fn cublasLtMatrixLayoutInit_internal(
    layout: Layout,
    size: usize,
    ty: cudaDataType,
    rows: u64,
    columns: u64,
    leading: i64,
) -> Result {
    layout.reset(size)?;
    layout.set(CUBLASLT_MATRIX_LAYOUT_TYPE, ty.0)?;
    layout.set(CUBLASLT_MATRIX_LAYOUT_ROWS, rows)?;
    layout.set(CUBLASLT_MATRIX_LAYOUT_COLS, columns)?;
    layout.set(CUBLASLT_MATRIX_LAYOUT_LD, leading.cast_unsigned())
}

pub fn cublasLtMatrixLayoutCreate(
    result: Out<cublasLtMatrixLayout_t>,
    ty: cudaDataType,
    rows: u64,
    columns: u64,
    leading: i64,
) -> Result {
    Layout::create(result, |layout, size| cublasLtMatrixLayoutInit_internal(layout, size, ty, rows, columns, leading))
}

pub fn cublasLtMatmulDescInit_internal(
    matmul: Matmul,
    size: usize,
    compute: cublasComputeType_t,
    scalars: cudaDataType,
) -> Result {
    matmul.reset(size)?;
    matmul.set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute.0)?;
    matmul.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scalars.0)
}

pub fn cublasLtMatmulDescCreate(
    result: Out<cublasLtMatmulDesc_t>,
    compute: cublasComputeType_t,
    scalars: cudaDataType,
) -> Result {
    Matmul::create(result, |matmul, size| cublasLtMatmulDescInit_internal(matmul, size, compute, scalars))
}

pub fn cublasLtMatmulPreferenceInit_internal(preference: Preference, size: usize) -> Result {
    preference.reset(size)
}

pub fn cublasLtMatmulPreferenceCreate(result: Out<cublasLtMatmulPreference_t>) -> Result {
    Preference::create(result, cublasLtMatmulPreferenceInit_internal)
}

pub fn cublasLtMatrixTransformDescInit_internal(transform: Transform, size: usize, scalars: cudaDataType) -> Result {
    transform.reset(size)?;
    transform.set(CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, scalars.0)
}

pub fn cublasLtMatrixTransformDescCreate(result: Out<cublasLtMatrixTransformDesc_t>, scalars: cudaDataType) -> Result {
    Transform::create(result, |transform, size| cublasLtMatrixTransformDescInit_internal(transform, size, scalars))
}

pub fn cublasLtEmulationDescInit_internal(emulation: Emulation, size: usize) -> Result {
    emulation.reset(size)
}

pub fn cublasLtEmulationDescCreate(result: Out<cublasLtEmulationDesc_t>) -> Result {
    Emulation::create(result, cublasLtEmulationDescInit_internal)
}

pub mod v10 {
    use super::*;

    /// One data type served for the sums and the scalars.
    pub fn cublasLtMatmulDescCreate(result: Out<cublasLtMatmulDesc_t>, ty: cudaDataType) -> Result {
        Matmul::create(result, |matmul, size| {
            matmul.reset(size)?;
            matmul.set(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, ty.0)?;
            matmul.set(CUBLASLT_MATMUL_DESC_SCALE_TYPE, ty.0)?;
            matmul.set(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, SCALE_TYPE)
        })
    }
}
