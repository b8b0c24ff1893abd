//! One entry for each library.

use crate::Package::{Conda, Pip};
use crate::{Headers, Library, Rocm};

/// A library comes after those whose headers its own include.
pub const LIBRARIES: [&Library; 9] = [&CUBLAS, &CUBLASLT, &CUFFT, &CUSPARSE, &CUSOLVER, &CURAND, &CUDNN, &NCCL, &CUPTI];

/// Likewise.
pub const ROCM: [&Rocm; 6] = [&ROCBLAS, &ROCFFT, &ROCSOLVER, &ROCSPARSE, &MIOPEN, &RCCL];

pub const CUBLAS: Library = Library {
    title: "cuBLAS",
    sonames: &[
        "libcublas.so.13",
        "libcublas.so.12",
        "libcublas.so.11",
        "libcublas.so.10",
        "libcublas.so.10.0",
        "libcublas.so.9.2",
    ],
    prefix: "cublas",
    module: "blas",
    includes: &["cublas.h", "cublasXt.h"],
    headers: &[Headers { folder: "headers/cublas-13", package: Conda("libcublas-dev ==13.3.0.5") }],
    runs_on: &[&ROCBLAS],
    runs_through_ptx: false,
};

pub const CUBLASLT: Library = Library {
    title: "cuBLASLt",
    sonames: &["libcublasLt.so.13", "libcublasLt.so.12", "libcublasLt.so.11", "libcublasLt.so.10"],
    prefix: "cublasLt",
    module: "lt",
    includes: &["cublasLt.h"],
    headers: CUBLAS.headers,
    runs_on: &[&ROCBLAS],
    runs_through_ptx: false,
};

pub const CUFFT: Library = Library {
    title: "cuFFT",
    sonames: &["libcufft.so.12", "libcufft.so.11", "libcufft.so.10", "libcufft.so.10.0", "libcufft.so.9.2"],
    prefix: "cufft",
    module: "fft",
    includes: &["cufftXt.h"],
    headers: &[Headers { folder: "headers/cufft-12", package: Conda("libcufft-dev ==12.2.0.37") }],
    runs_on: &[&ROCFFT],
    runs_through_ptx: false,
};

pub const CUSPARSE: Library = Library {
    title: "cuSPARSE",
    sonames: &["libcusparse.so.12", "libcusparse.so.11"],
    prefix: "cusparse",
    module: "sparse",
    includes: &["cusparse.h"],
    headers: &[
        Headers { folder: "headers/cusparse-12", package: Conda("libcusparse-dev ==12.7.9.17") },
        Headers { folder: "headers/cusparse-11", package: Pip("nvidia-cusparse-cu11==11.7.5.86") },
    ],
    runs_on: &[&ROCSPARSE],
    runs_through_ptx: true,
};

pub const CUSOLVER: Library = Library {
    title: "cuSOLVER",
    sonames: &["libcusolver.so.12", "libcusolver.so.11", "libcusolver.so.10"],
    prefix: "cusolver",
    module: "solver",
    includes: &["cusolverDn.h", "cusolverSp.h"],
    headers: &[
        Headers { folder: "headers/cusolver-12", package: Conda("libcusolver-dev ==12.1.0.51") },
        Headers { folder: "headers/cusolver-11", package: Conda("libcusolver-dev ==11.7.5.82") },
    ],
    runs_on: &[&ROCSOLVER, &ROCBLAS],
    runs_through_ptx: true,
};

/// rocRAND's sequences are not NVIDIA's, so this one has kernels of its own.
pub const CURAND: Library = Library {
    title: "cuRAND",
    sonames: &["libcurand.so.10"],
    prefix: "curand",
    module: "rand",
    includes: &["curand.h"],
    headers: &[Headers { folder: "headers/curand-10", package: Conda("libcurand-dev ==10.4.2.51") }],
    runs_on: &[],
    runs_through_ptx: true,
};

pub const CUDNN: Library = Library {
    title: "cuDNN",
    sonames: &[
        "libcudnn.so.9",
        "libcudnn.so.8",
        "libcudnn_graph.so.9",
        "libcudnn_ops.so.9",
        "libcudnn_cnn.so.9",
        "libcudnn_adv.so.9",
        "libcudnn_heuristic.so.9",
        "libcudnn_engines_precompiled.so.9",
        "libcudnn_engines_runtime_compiled.so.9",
        "libcudnn_ops_infer.so.8",
        "libcudnn_ops_train.so.8",
        "libcudnn_cnn_infer.so.8",
        "libcudnn_cnn_train.so.8",
        "libcudnn_adv_infer.so.8",
        "libcudnn_adv_train.so.8",
    ],
    prefix: "cudnn",
    module: "dnn",
    includes: &["cudnn.h"],
    headers: &[
        Headers { folder: "headers/cudnn-9", package: Conda("libcudnn-dev ==9.20.0.48") },
        Headers { folder: "headers/cudnn-8", package: Conda("cudnn ==8.9.7.29") },
    ],
    runs_on: &[&MIOPEN, &ROCBLAS],
    runs_through_ptx: true,
};

pub const NCCL: Library = Library {
    title: "NCCL",
    sonames: &["libnccl.so.2"],
    prefix: "nccl",
    module: "nccl",
    includes: &["nccl.h"],
    headers: &[Headers { folder: "headers/nccl-2", package: Pip("nvidia-nccl-cu13==2.32.7") }],
    runs_on: &[&RCCL],
    runs_through_ptx: false,
};

pub const CUPTI: Library = Library {
    title: "CUPTI",
    sonames: &["libcupti.so.13", "libcupti.so.12"],
    prefix: "cupti",
    module: "cupti",
    includes: &["cupti_version.h"],
    headers: &[Headers { folder: "headers/cupti-13", package: Conda("cuda-cupti-dev ==13.2.23") }],
    runs_on: &[],
    runs_through_ptx: false,
};

pub const ROCBLAS: Rocm = Rocm {
    title: "rocBLAS",
    name: "rocblas",
    file: "rocblas",
    versions: [5, 4],
    serves_any_gpu: false,
    prefix: "rocblas",
    include: "rocblas/rocblas.h",
};

pub const ROCFFT: Rocm = Rocm {
    title: "rocFFT",
    name: "rocfft",
    file: "rocfft",
    versions: [0, 0],
    serves_any_gpu: true,
    prefix: "rocfft",
    include: "rocfft/rocfft.h",
};

pub const ROCSOLVER: Rocm = Rocm {
    title: "rocSOLVER",
    name: "rocsolver",
    file: "rocsolver",
    versions: [0, 0],
    serves_any_gpu: false,
    prefix: "rocsolver",
    include: "rocsolver/rocsolver.h",
};

pub const ROCSPARSE: Rocm = Rocm {
    title: "rocSPARSE",
    name: "rocsparse",
    file: "rocsparse",
    versions: [1, 1],
    serves_any_gpu: false,
    prefix: "rocsparse",
    include: "rocsparse/rocsparse.h",
};

pub const MIOPEN: Rocm = Rocm {
    title: "MIOpen",
    name: "miopen",
    file: "MIOpen",
    versions: [1, 1],
    serves_any_gpu: true,
    prefix: "miopen",
    include: "miopen/miopen.h",
};

pub const RCCL: Rocm = Rocm {
    title: "RCCL",
    name: "rccl",
    file: "rccl",
    versions: [1, 1],
    serves_any_gpu: false,
    prefix: "nccl",
    include: "rccl/rccl.h",
};
