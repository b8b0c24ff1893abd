//! The search for an algorithm. There is one, which needs no workspace: letting rocBLAS choose.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::attributes::{Descriptor, give_bytes, kind};
pub use super::attributes::{
    get_attribute as cublasLtMatmulAlgoConfigGetAttribute, set_attribute as cublasLtMatmulAlgoConfigSetAttribute,
};
use super::descriptors::{Layout, Matmul, Preference};
use super::matmul::describe;
use crate::blas::Blas;
use crate::blas::gemm::scalar_type;
use crate::prelude::*;

type Algorithm = Descriptor<cublasLtMatmulAlgo_t>;
type Heuristic = cublasLtMatmulHeuristicResult_t;
type Type = cudaDataType;

// Its configuration is all zeros, and whatever a program makes of that gives the same product.
kind!(cublasLtMatmulAlgo_t, cublasLtMatmulAlgoConfigAttributes_t {
    CUBLASLT_ALGO_CONFIG_ID => i32,
    CUBLASLT_ALGO_CONFIG_TILE_ID => u32,
    CUBLASLT_ALGO_CONFIG_SPLITK_NUM => i32,
    CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME => u32,
    CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING => u32,
    CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION => u32,
    CUBLASLT_ALGO_CONFIG_STAGES_ID => u32,
    CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID => u16,
    CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID => u16,
});

pub use {
    cublasLtMatmulAlgoCheck as cublasLtMatmulAlgoCheckForStream,
    cublasLtMatmulAlgoGetHeuristic as cublasLtMatmulAlgoGetHeuristicForStream,
};

pub fn cublasLtMatmulAlgoCheck(
    _: Blas,
    matmul: Matmul,
    a: Layout,
    b: Layout,
    c: Layout,
    d: Layout,
    algorithm: &cublasLtMatmulAlgo_t,
    result: Out<Heuristic>,
) -> Result {
    describe(&matmul, [&a, &b, &c, &d])?;
    result.give(Heuristic { algo: *algorithm, wavesCount: 1.0, ..Heuristic::default() })
}

pub fn cublasLtMatmulAlgoGetHeuristic(
    blas: Blas,
    matmul: Matmul,
    a: Layout,
    b: Layout,
    c: Layout,
    d: Layout,
    _: Preference,
    wanted: i32,
    results: Out<Heuristic>,
    found: Out<i32>,
) -> Result {
    found.set(0);
    ensure(wanted > 0)?;
    cublasLtMatmulAlgoCheck(blas, matmul, a, b, c, d, &cublasLtMatmulAlgo_t::default(), results)?;
    found.give(1)
}

pub fn cublasLtMatmulAlgoGetIds(
    _: Blas,
    compute: cublasComputeType_t,
    scalars: Type,
    a: Type,
    b: Type,
    c: Type,
    d: Type,
    wanted: i32,
    ids: Out<i32>,
    found: Out<i32>,
) -> Result {
    ensure(wanted > 0)?;
    ids.set(0);
    found.give(scalar_type([a, b, c, d], compute).is_ok_and(|ty| ty == scalars).into())
}

pub fn cublasLtMatmulAlgoInit(
    _: Blas,
    compute: cublasComputeType_t,
    _scalars: Type,
    a: Type,
    b: Type,
    c: Type,
    d: Type,
    id: i32,
    algorithm: Algorithm,
) -> Result {
    scalar_type([a, b, c, d], compute)?;
    algorithm.reset(size_of::<cublasLtMatmulAlgo_t>())?;
    algorithm.set(CUBLASLT_ALGO_CONFIG_ID, id.cast_unsigned())
}

pub unsafe fn cublasLtMatmulAlgoCapGetAttribute(
    _: Algorithm,
    capability: cublasLtMatmulAlgoCapAttributes_t,
    value: *mut c_void,
    room: usize,
    written: Option<Out<usize>>,
) -> Result {
    let (answer, size) = match capability {
        CUBLASLT_ALGO_CAP_TILE_IDS | CUBLASLT_ALGO_CAP_STAGES_IDS => (0, 0),
        CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS => (0, 8),
        CUBLASLT_ALGO_CAP_STRIDED_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_POINTER_ARRAY_BATCH_SUPPORT
        | CUBLASLT_ALGO_CAP_OUT_OF_PLACE_RESULT_SUPPORT
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES
        | CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES => (1, 4),
        CUBLASLT_ALGO_CAP_POINTER_MODE_MASK => {
            (cublasLtPointerModeMask_t::ALL.iter().fold(0, |all, it| all | it.0.0), 4)
        }
        CUBLASLT_ALGO_CAP_EPILOGUE_MASK => (cublasLtEpilogue_t::ALL.iter().fold(0, |all, it| all | it.0.0), 4),
        // The numbers without a name are those of older releases.
        _ if capability.0 <= CUBLASLT_ALGO_CAP_POINTER_ARRAY_GROUPED_SUPPORT.0 => (0, 4),
        _ => return Err(Error::InvalidValue),
    };
    // SAFETY: the arguments are the program's.
    unsafe { give_bytes(&u64::from(answer).to_le_bytes()[..size], value, room, written) }
}

/// There is no search, and so no cache of its results. This is kept only to be read back.
static CACHE_CAPACITY: AtomicUsize = AtomicUsize::new(8192);

pub fn cublasLtHeuristicsCacheGetCapacity(capacity: Out<usize>) -> Result {
    capacity.give(CACHE_CAPACITY.load(Ordering::Relaxed))
}

pub fn cublasLtHeuristicsCacheSetCapacity(capacity: usize) -> Result {
    CACHE_CAPACITY.store(capacity, Ordering::Relaxed);
    Ok(())
}
