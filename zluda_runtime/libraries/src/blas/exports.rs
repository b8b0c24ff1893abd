//! What NVIDIA's libcublas exports beside the generated list.

use crate::prelude::*;

exports! {
    "libcublas_12" from crate::blas::release::v12:
    fn cublasGetVersion_v2(handle: cublasHandle_t, version: *mut i32) -> cublasStatus_t;
    fn cublasGetProperty(property: libraryPropertyType, value: *mut i32) -> cublasStatus_t;
    fn cublasGetCudartVersion() -> usize;
}

// The interface from before CUDA 4, which has no handles.
refused! {
    "libcublas" -> cublasStatus_t:
    cublasAlloc cublasCaxpy cublasCcopy cublasCdotc cublasCdotu cublasCgbmv cublasCgemm cublasCgemv cublasCgerc
    cublasCgeru cublasChbmv cublasChemm cublasChemv cublasCher cublasCher2 cublasCher2k cublasCherk cublasChpmv
    cublasChpr cublasChpr2 cublasCrot cublasCrotg cublasCscal cublasCsrot cublasCsscal cublasCswap cublasCsymm
    cublasCsyr2k cublasCsyrk cublasCtbmv cublasCtbsv cublasCtpmv cublasCtpsv cublasCtrmm cublasCtrmv cublasCtrsm
    cublasCtrsv cublasDasum cublasDaxpy cublasDcopy cublasDdot cublasDgbmv cublasDgemm cublasDgemv cublasDger
    cublasDnrm2 cublasDrot cublasDrotg cublasDrotm cublasDrotmg cublasDsbmv cublasDscal cublasDspmv cublasDspr
    cublasDspr2 cublasDswap cublasDsymm cublasDsymv cublasDsyr cublasDsyr2 cublasDsyr2k cublasDsyrk cublasDtbmv
    cublasDtbsv cublasDtpmv cublasDtpsv cublasDtrmm cublasDtrmv cublasDtrsm cublasDtrsv cublasDzasum cublasDznrm2
    cublasFree cublasGetError cublasGetVersion cublasIcamax cublasIcamin cublasIdamax cublasIdamin cublasInit
    cublasIsamax cublasIsamin cublasIzamax cublasIzamin cublasSasum cublasSaxpy cublasScasum cublasScnrm2 cublasScopy
    cublasSdot cublasSetKernelStream cublasSgbmv cublasSgemm cublasSgemv cublasSger cublasShutdown cublasSnrm2
    cublasSrot cublasSrotg cublasSrotm cublasSrotmg cublasSsbmv cublasSscal cublasSspmv cublasSspr cublasSspr2
    cublasSswap cublasSsymm cublasSsymv cublasSsyr cublasSsyr2 cublasSsyr2k cublasSsyrk cublasStbmv cublasStbsv
    cublasStpmv cublasStpsv cublasStrmm cublasStrmv cublasStrsm cublasStrsv cublasZaxpy cublasZcopy cublasZdotc
    cublasZdotu cublasZdrot cublasZdscal cublasZgbmv cublasZgemm cublasZgemv cublasZgerc cublasZgeru cublasZhbmv
    cublasZhemm cublasZhemv cublasZher cublasZher2 cublasZher2k cublasZherk cublasZhpmv cublasZhpr cublasZhpr2
    cublasZrot cublasZrotg cublasZscal cublasZswap cublasZsymm cublasZsyr2k cublasZsyrk cublasZtbmv cublasZtbsv
    cublasZtpmv cublasZtpsv cublasZtrmm cublasZtrmv cublasZtrsm cublasZtrsv
}

// Products in host memory, spread over several GPUs.
refused! {
    "libcublas" -> cublasStatus_t:
    cublasXtCgemm cublasXtChemm cublasXtCher2k cublasXtCherk cublasXtCherkx cublasXtCreate cublasXtCspmm cublasXtCsymm
    cublasXtCsyr2k cublasXtCsyrk cublasXtCsyrkx cublasXtCtrmm cublasXtCtrsm cublasXtDestroy cublasXtDeviceSelect
    cublasXtDgemm cublasXtDspmm cublasXtDsymm cublasXtDsyr2k cublasXtDsyrk cublasXtDsyrkx cublasXtDtrmm cublasXtDtrsm
    cublasXtGetBlockDim cublasXtGetNumBoards cublasXtGetPinningMemMode cublasXtMaxBoards cublasXtSetBlockDim
    cublasXtSetCpuRatio cublasXtSetCpuRoutine cublasXtSetPinningMemMode cublasXtSgemm cublasXtSspmm cublasXtSsymm
    cublasXtSsyr2k cublasXtSsyrk cublasXtSsyrkx cublasXtStrmm cublasXtStrsm cublasXtZgemm cublasXtZhemm cublasXtZher2k
    cublasXtZherk cublasXtZherkx cublasXtZspmm cublasXtZsymm cublasXtZsyr2k cublasXtZsyrk cublasXtZsyrkx cublasXtZtrmm
    cublasXtZtrsm
}

// No header declares these.
refused! {
    "libcublas" -> cublasStatus_t:
    cublasCbdmm cublasDbdmm cublasGetBackdoor cublasGetEnvironmentMode cublasSbdmm cublasSetBackdoor cublasSetBackdoorEx
    cublasSetEnvironmentMode cublasZbdmm
}
