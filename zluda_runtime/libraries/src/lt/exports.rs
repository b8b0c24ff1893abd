//! What NVIDIA's libcublasLt exports beside the generated list.

use crate::prelude::*;

// Newer than the headers that the list comes from. The stream is one more parameter at the end, and changes nothing.
exports! {
    "libcublasLt" from crate::lt::entry:
    fn cublasLtMatmulAlgoCheckForStream(handle: cublasLtHandle_t, matmul: cublasLtMatmulDesc_t,
        a: cublasLtMatrixLayout_t, b: cublasLtMatrixLayout_t, c: cublasLtMatrixLayout_t, d: cublasLtMatrixLayout_t,
        algorithm: *const cublasLtMatmulAlgo_t, result: *mut cublasLtMatmulHeuristicResult_t) -> cublasStatus_t;
    fn cublasLtMatmulAlgoGetHeuristicForStream(handle: cublasLtHandle_t, matmul: cublasLtMatmulDesc_t,
        a: cublasLtMatrixLayout_t, b: cublasLtMatrixLayout_t, c: cublasLtMatrixLayout_t, d: cublasLtMatrixLayout_t,
        preference: cublasLtMatmulPreference_t, wanted: i32, results: *mut cublasLtMatmulHeuristicResult_t,
        found: *mut i32) -> cublasStatus_t;
}

// No header declares these.
exports! {
    "libcublasLt" from crate::lt::entry:
    fn cublasLtGetEnvironmentMode(handle: cublasHandle_t, mode: *mut i32) -> cublasStatus_t;
    fn cublasLtSetEnvironmentMode(handle: cublasHandle_t, mode: i32) -> cublasStatus_t;
}

exports! {
    "libcublasLt_10" from crate::lt::descriptors::v10:
    fn cublasLtMatmulDescCreate(matmul: *mut cublasLtMatmulDesc_t, ty: cudaDataType) -> cublasStatus_t;
}

// For NVIDIA's own cuBLAS. No header declares these either.
refused! {
    "libcublasLt" -> cublasStatus_t:
    cublasLtACCMatmul cublasLtACCMatmulAlgoCapGetAttribute cublasLtACCMatmulAlgoCheck
    cublasLtACCMatmulAlgoCheckForStream cublasLtACCMatmulAlgoGetHeuristic cublasLtACCMatmulAlgoGetHeuristicForStream
    cublasLtACCMatmulAlgoGetIds cublasLtACCMatmulAlgoInit cublasLtAlgoCharacteristicGetAttribute cublasLtBIIMatmul
    cublasLtBIIMatmulAlgoCapGetAttribute cublasLtBIIMatmulAlgoCheck cublasLtBIIMatmulAlgoCheckForStream
    cublasLtBIIMatmulAlgoGetHeuristic cublasLtBIIMatmulAlgoGetHeuristicForStream cublasLtBIIMatmulAlgoGetIds
    cublasLtBIIMatmulAlgoInit cublasLtBSBMatmul cublasLtBSBMatmulAlgoCapGetAttribute cublasLtBSBMatmulAlgoCheck
    cublasLtBSBMatmulAlgoCheckForStream cublasLtBSBMatmulAlgoGetHeuristic cublasLtBSBMatmulAlgoGetHeuristicForStream
    cublasLtBSBMatmulAlgoGetIds cublasLtBSBMatmulAlgoInit cublasLtBSSMatmul cublasLtBSSMatmulAlgoCapGetAttribute
    cublasLtBSSMatmulAlgoCheck cublasLtBSSMatmulAlgoCheckForStream cublasLtBSSMatmulAlgoGetHeuristic
    cublasLtBSSMatmulAlgoGetHeuristicForStream cublasLtBSSMatmulAlgoGetIds cublasLtBSSMatmulAlgoInit cublasLtCCCMatmul
    cublasLtCCCMatmulAlgoCapGetAttribute cublasLtCCCMatmulAlgoCheck cublasLtCCCMatmulAlgoCheckForStream
    cublasLtCCCMatmulAlgoGetHeuristic cublasLtCCCMatmulAlgoGetHeuristicForStream cublasLtCCCMatmulAlgoGetIds
    cublasLtCCCMatmulAlgoInit cublasLtClearNvjetCache cublasLtCtxInit cublasLtDDDMatmul
    cublasLtDDDMatmulAlgoCapGetAttribute cublasLtDDDMatmulAlgoCheck cublasLtDDDMatmulAlgoCheckForStream
    cublasLtDDDMatmulAlgoGetHeuristic cublasLtDDDMatmulAlgoGetHeuristicForStream cublasLtDDDMatmulAlgoGetIds
    cublasLtDDDMatmulAlgoInit cublasLtHHHMatmul cublasLtHHHMatmulAlgoCapGetAttribute
    cublasLtHHHMatmulAlgoCheck cublasLtHHHMatmulAlgoCheckForStream cublasLtHHHMatmulAlgoGetHeuristic
    cublasLtHHHMatmulAlgoGetHeuristicForStream cublasLtHHHMatmulAlgoGetIds cublasLtHHHMatmulAlgoInit cublasLtHSHMatmul
    cublasLtHSHMatmulAlgoCapGetAttribute cublasLtHSHMatmulAlgoCheck cublasLtHSHMatmulAlgoCheckForStream
    cublasLtHSHMatmulAlgoGetHeuristic cublasLtHSHMatmulAlgoGetHeuristicForStream cublasLtHSHMatmulAlgoGetIds
    cublasLtHSHMatmulAlgoInit cublasLtHSSMatmul cublasLtHSSMatmulAlgoCapGetAttribute cublasLtHSSMatmulAlgoCheck
    cublasLtHSSMatmulAlgoCheckForStream cublasLtHSSMatmulAlgoGetHeuristic cublasLtHSSMatmulAlgoGetHeuristicForStream
    cublasLtHSSMatmulAlgoGetIds cublasLtHSSMatmulAlgoInit cublasLtHeuristicLutSerializeEntry
    cublasLtHeuristicsCacheCreate cublasLtHeuristicsCacheDestroy cublasLtHeuristicsCacheGet cublasLtHeuristicsCachePut
    cublasLtKCCMatmul cublasLtKCCMatmulAlgoCapGetAttribute cublasLtKCCMatmulAlgoCheck
    cublasLtKCCMatmulAlgoCheckForStream cublasLtKCCMatmulAlgoGetHeuristic cublasLtKCCMatmulAlgoGetHeuristicForStream
    cublasLtKCCMatmulAlgoGetIds cublasLtKCCMatmulAlgoInit cublasLtKCKMatmul cublasLtKCKMatmulAlgoCapGetAttribute
    cublasLtKCKMatmulAlgoCheck cublasLtKCKMatmulAlgoCheckForStream cublasLtKCKMatmulAlgoGetHeuristic
    cublasLtKCKMatmulAlgoGetHeuristicForStream cublasLtKCKMatmulAlgoGetIds cublasLtKCKMatmulAlgoInit
    cublasLtLegacyGemmACC cublasLtLegacyGemmBII cublasLtLegacyGemmBSS cublasLtLegacyGemmCCC cublasLtLegacyGemmDDD
    cublasLtLegacyGemmHHH cublasLtLegacyGemmHSH cublasLtLegacyGemmHSS cublasLtLegacyGemmSSS cublasLtLegacyGemmTSS
    cublasLtLegacyGemmTST cublasLtLegacyGemmUtilizationCCC cublasLtLegacyGemmUtilizationDDD
    cublasLtLegacyGemmUtilizationZZZ cublasLtLegacyGemmZZZ cublasLtMatmulAlgoConfigGetAttributeRange cublasLtSSSMatmul
    cublasLtSSSMatmulAlgoCapGetAttribute cublasLtSSSMatmulAlgoCheck cublasLtSSSMatmulAlgoCheckForStream
    cublasLtSSSMatmulAlgoGetHeuristic cublasLtSSSMatmulAlgoGetHeuristicForStream cublasLtSSSMatmulAlgoGetIds
    cublasLtSSSMatmulAlgoInit cublasLtShutdownCtx cublasLtTSSMatmul
    cublasLtTSSMatmulAlgoCapGetAttribute cublasLtTSSMatmulAlgoCheck cublasLtTSSMatmulAlgoCheckForStream
    cublasLtTSSMatmulAlgoGetHeuristic cublasLtTSSMatmulAlgoGetHeuristicForStream cublasLtTSSMatmulAlgoGetIds
    cublasLtTSSMatmulAlgoInit cublasLtTSTMatmul cublasLtTSTMatmulAlgoCapGetAttribute cublasLtTSTMatmulAlgoCheck
    cublasLtTSTMatmulAlgoCheckForStream cublasLtTSTMatmulAlgoGetHeuristic cublasLtTSTMatmulAlgoGetHeuristicForStream
    cublasLtTSTMatmulAlgoGetIds cublasLtTSTMatmulAlgoInit cublasLtVCCMatmul cublasLtVCCMatmulAlgoCapGetAttribute
    cublasLtVCCMatmulAlgoCheck cublasLtVCCMatmulAlgoCheckForStream cublasLtVCCMatmulAlgoGetHeuristic
    cublasLtVCCMatmulAlgoGetHeuristicForStream cublasLtVCCMatmulAlgoGetIds cublasLtVCCMatmulAlgoInit cublasLtVCVMatmul
    cublasLtVCVMatmulAlgoCapGetAttribute cublasLtVCVMatmulAlgoCheck cublasLtVCVMatmulAlgoCheckForStream
    cublasLtVCVMatmulAlgoGetHeuristic cublasLtVCVMatmulAlgoGetHeuristicForStream cublasLtVCVMatmulAlgoGetIds
    cublasLtVCVMatmulAlgoInit cublasLtZZZMatmul cublasLtZZZMatmulAlgoCapGetAttribute cublasLtZZZMatmulAlgoCheck
    cublasLtZZZMatmulAlgoCheckForStream cublasLtZZZMatmulAlgoGetHeuristic cublasLtZZZMatmulAlgoGetHeuristicForStream
    cublasLtZZZMatmulAlgoGetIds cublasLtZZZMatmulAlgoInit cublasLt_for_cublas_BII cublasLt_for_cublas_BSS
    cublasLt_for_cublas_CCC cublasLt_for_cublas_DDD cublasLt_for_cublas_HHH cublasLt_for_cublas_HSH
    cublasLt_for_cublas_HSS cublasLt_for_cublas_SSS cublasLt_for_cublas_TSS cublasLt_for_cublas_TST
    cublasLt_for_cublas_ZZZ
}
