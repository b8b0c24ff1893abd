//! The programs and their jobs.
//!
//! A program's script is `tests/compatibility/NAME_job.py`. It runs whole under `carmine run`, in an empty folder, and
//! fails unless the GPU's answer is that of a reference which it computes itself.

use carmine_setup::Programs;

use crate::setup::{Component, Source};

pub struct Program {
    pub name: &'static str,
    /// With its version.
    pub title: &'static str,
    pub registry: &'static str,
    /// Become the `site-packages` of the script's Python.
    pub wheels: Option<Component>,
    /// Its `bin` goes on the script's `PATH`. A Python that is in there runs the script, and keeps its packages.
    pub prefix: Option<Component>,
    pub jobs: &'static [Job],
    /// Those that call a library that Carmine replaces, and so need ROCm's.
    pub library_jobs: &'static [Job],
}

impl Program {
    pub fn all_jobs(&self) -> impl Iterator<Item = &'static Job> {
        self.jobs.iter().chain(self.library_jobs)
    }
}

/// How the names of rocBLAS's product kernels start.
const GEMM: &str = "Cijk_";

pub struct Job {
    pub title: &'static str,
    /// For the script.
    pub args: &'static [&'static str],
    /// Each is part of the name of a kernel that must have run.
    pub kernels: &'static [&'static str],
}

impl Job {
    /// A job that names no kernel is of a program that Carmine must refuse. Its script checks the message.
    pub fn cannot_run(&self) -> bool {
        self.kernels.is_empty()
    }
}

const fn pip(name: &'static str, title: &'static str, requirements: &'static [&'static str]) -> Option<Component> {
    Some(Component { name, title, source: Source::Pip(requirements) })
}

const fn conda(name: &'static str, title: &'static str, specs: &'static [&'static str]) -> Option<Component> {
    Some(Component { name, title, source: Source::Conda(specs) })
}

const NVRTC: &str = "nvidia-cuda-nvrtc==13.5.79";

/// Triton builds its launcher against `cuda.h`.
const PYTORCH: Option<Component> =
    conda("programs/pytorch", "PyTorch", &["pytorch ==2.10.0 cuda129*", "python 3.13.*", "numpy", "cuda-cudart-dev"]);
/// Has pip choose wheels for the Python that comes with it.
const FOR_PYTORCH: &str = "--python-version=3.13";

/// llama.cpp's tools with ggml's CUDA back end. ggml loads the back ends that it finds beside the program.
pub const LLAMA_PACKAGES: Programs = Programs {
    whole: &["llama.cpp-tools", "libcudart12"],
    alone: &["libggml0-backend-cuda"],
    merged: &["llama", "ggml/backends0"],
    plugins: &["libggml-cpu-x64.so", "libggml-cpu-haswell.so", "libggml-cuda.so"],
};

pub const LLAMA: Program = Program {
    name: "llama",
    title: "llama.cpp 0.7.0",
    registry: "Debian sid",
    wheels: pip("programs/gguf", "tools for models", &["gguf==0.19.0", "huggingface-hub", "ml-dtypes", "safetensors"]),
    prefix: Some(Component {
        name: "programs/llama.cpp-debian",
        title: "llama.cpp",
        source: Source::DebianSid(LLAMA_PACKAGES),
    }),
    jobs: &[
        Job { title: "Q8_0, 5-token prompt", args: &["Q8_0", "short"], kernels: &["mul_mat_vec_q", "flash_attn"] },
        Job { title: "Q8_0, 101-token prompt", args: &["Q8_0", "long"], kernels: &["mul_mat_q", "flash_attn"] },
        Job { title: "Q4_K_M, 5-token prompt", args: &["Q4_K_M", "short"], kernels: &["mul_mat_vec_q", "flash_attn"] },
        Job { title: "Q4_K_M, 101-token prompt", args: &["Q4_K_M", "long"], kernels: &["mul_mat_q", "flash_attn"] },
    ],
    library_jobs: &[
        Job { title: "F16, 101-token prompt", args: &["F16", "long"], kernels: &[GEMM, "flash_attn"] },
        Job {
            title: "Q8_0, 101-token prompt, `-fa off`",
            args: &["Q8_0", "long", "off"],
            kernels: &[GEMM, "soft_max"],
        },
    ],
};

pub const PROGRAMS: &[Program] = &[
    LLAMA,
    Program {
        name: "xgboost",
        title: "XGBoost 3.2.0",
        registry: "PyPI",
        wheels: pip("programs/xgboost", "XGBoost", &["xgboost==3.2.0"]),
        prefix: None,
        jobs: &[Job {
            title: "train 10 trees on 2,000 rows, and predict",
            args: &[],
            kernels: &["HistKernel", "EvaluateSplits", "PredictKernel"],
        }],
        library_jobs: &[],
    },
    Program {
        name: "cupy",
        title: "CuPy 14.2.0",
        registry: "PyPI",
        // CuPy looks for nvJitLink before it opens cuSPARSE or cuSOLVER, since NVIDIA's need it.
        wheels: pip(
            "programs/cupy",
            "CuPy",
            &["cupy-cuda13x==14.2.0", NVRTC, "nvidia-cuda-runtime==13.5.76", "nvidia-nvjitlink==13.5.79"],
        ),
        prefix: None,
        jobs: &[
            Job {
                title: "elementwise, reductions, sort, indexing, a raw kernel",
                args: &["kernels"],
                kernels: &["cupy_sin", "DeviceReduce", "RadixSort", "cupy_take", "reverse_blocks"],
            },
            Job { title: "`cupy.random` gives NVIDIA's numbers", args: &["random"], kernels: &["carmine_rand_xorwow"] },
        ],
        library_jobs: &[
            Job { title: "matmul and FFT", args: &["libraries"], kernels: &[GEMM, "fft_rtc"] },
            Job {
                title: "sparse products, conversions, sums, a triangular solve, `cg`",
                args: &["sparse"],
                kernels: &["csrmvn", "csrmm", "csrgemm", "csrgeam", "csr2csc", "csrsm"],
            },
            Job {
                title: "`cupy.linalg` at order 40, and on a batch",
                args: &["linalg"],
                kernels: &["getf2", "carmine_cholesky", "bdsqr", "stedc"],
            },
        ],
    },
    Program {
        name: "numba",
        title: "numba-cuda 0.30.4",
        registry: "PyPI",
        wheels: pip("programs/numba", "Numba", &["numba-cuda[cu13]==0.30.4"]),
        prefix: None,
        jobs: &[Job { title: "shared memory and atomics", args: &[], kernels: &["histogram", "sum_of_squares"] }],
        library_jobs: &[],
    },
    Program {
        name: "warp",
        title: "Warp 1.20.1",
        registry: "PyPI",
        wheels: pip("programs/warp", "Warp", &["warp-lang==1.20.1"]),
        prefix: None,
        jobs: &[Job { title: "a step of 1,024 particles", args: &[], kernels: &["step_particles"] }],
        library_jobs: &[],
    },
    Program {
        name: "taichi",
        title: "Taichi 1.7.4",
        registry: "PyPI",
        wheels: pip("programs/taichi", "Taichi", &["taichi==1.7.4"]),
        prefix: None,
        jobs: &[Job { title: "fill and sum a field", args: &[], kernels: &["fill_with_sines", "sum_field"] }],
        library_jobs: &[],
    },
    Program {
        name: "openmm",
        title: "OpenMM 8.6.1",
        registry: "PyPI",
        wheels: pip("programs/openmm", "OpenMM", &["openmm==8.6.1", "openmm-cuda-13==8.6.1"]),
        prefix: None,
        jobs: &[Job {
            title: "10 steps of water, with a cutoff",
            args: &[],
            kernels: &["computeNonbonded", "integrateVerlet"],
        }],
        library_jobs: &[Job {
            title: "10 steps of water, with PME",
            args: &["PME"],
            kernels: &["gridSpreadCharge", "fft_rtc"],
        }],
    },
    Program {
        name: "gromacs",
        title: "GROMACS 2026.3",
        registry: "conda-forge",
        wheels: None,
        prefix: conda("programs/gromacs", "GROMACS", &["gromacs ==2026.3 nompi_cuda*"]),
        jobs: &[Job { title: "20 steps of water, `-nb gpu -pme cpu`", args: &[], kernels: &["nbnxn_kernel_Elec"] }],
        library_jobs: &[],
    },
    Program {
        name: "hashcat",
        title: "hashcat 6.2.6",
        registry: "Debian 12",
        wheels: pip("programs/nvrtc", "NVRTC", &[NVRTC]),
        prefix: Some(Component {
            name: "programs/hashcat",
            title: "hashcat",
            source: Source::Debian12Alone(&["hashcat", "hashcat-data", "libminizip1", "libxxhash0"]),
        }),
        jobs: &[Job { title: "find an MD5 among 1,000 words", args: &[], kernels: &["m00000_sxx"] }],
        library_jobs: &[],
    },
    Program {
        name: "faiss",
        title: "Faiss 1.15.1",
        registry: "PyPI",
        wheels: pip("programs/faiss", "Faiss", &["faiss-gpu==1.15.1"]),
        prefix: None,
        jobs: &[],
        library_jobs: &[Job { title: "search a flat index of 2,000 vectors", args: &[], kernels: &[GEMM, "l2Norm"] }],
    },
    Program {
        name: "pytorch",
        title: "PyTorch 2.10.0",
        registry: "conda-forge",
        wheels: None,
        prefix: PYTORCH,
        jobs: &[],
        library_jobs: &[
            Job {
                title: "reductions, sort, cumsum, attention, two Adam steps",
                args: &["operators"],
                kernels: &["reduce_kernel", "Sort", "Scan", "fmha_cutlassF", "flash_fwd", GEMM],
            },
            Job {
                title: "batched solves, FFT, a CUDA graph",
                args: &["linear-algebra"],
                kernels: &["getf2", "fft_rtc"],
            },
            Job {
                title: "sparse products, sums and triangular solves in CSR, COO and BSR",
                args: &["sparse"],
                kernels: &["csrmvn", "csrmm", "csrgemm", "csrgeam", "sddmm", "bsrxmv", "csrsm", "bsrsm"],
            },
            Job {
                title: "`torch.linalg` at order 150: solve, inv, det, cholesky, qr, lstsq",
                args: &["linalg", "systems"],
                kernels: &["getf2", "carmine_cholesky", "larf", "carmine_solver_ldl"],
            },
            Job {
                title: "`torch.linalg` at order 150: svd, eigh, eig",
                args: &["linalg", "spectra"],
                kernels: &["bdsqr", "stedc", "syevj"],
            },
            Job {
                title: "`torch.compile` of a product and attention in f16",
                args: &["compiled"],
                kernels: &["triton_tem_fused_addmm", "flex_attention"],
            },
            Job { title: "a caught `OutOfMemoryError`", args: &["out-of-memory"], kernels: &["reduce_kernel"] },
            Job { title: "two steps of an image classifier", args: &["classifier"], kernels: TRAINING },
            Job { title: "the same under autocast to f16", args: &["classifier", "float16"], kernels: TRAINING },
            Job { title: "the same under autocast to bf16", args: &["classifier", "bfloat16"], kernels: TRAINING },
            Job {
                title: "a training step of ResNet-18",
                args: &["resnet"],
                kernels: &["carmine_unfold", "carmine_fold", "carmine_batch_norm_backward", GEMM],
            },
            Job {
                title: "LSTM and GRU with their gradients",
                args: &["recurrent"],
                kernels: &["carmine_recurrent_forward", "carmine_recurrent_backward", GEMM],
            },
            Job {
                title: "the CTC loss and `grid_sample` with their gradients",
                args: &["ctc-and-sampling"],
                kernels: &["carmine_ctc_gradients", "carmine_sample_backward"],
            },
            Job {
                title: "convolutions' cycles against MIOpen's",
                args: &["convolution-cycles"],
                kernels: &["carmine_unfold", "carmine_direct", "Im2d2Col", GEMM],
            },
        ],
    },
    Program {
        name: "pytorch_ddp",
        title: "PyTorch 2.10.0",
        registry: "conda-forge",
        wheels: None,
        prefix: PYTORCH,
        jobs: &[],
        library_jobs: &[
            Job { title: "DDP over NCCL, in two processes", args: &["processes"], kernels: DDP },
            Job { title: "DDP over NCCL, across two network namespaces", args: &["machines"], kernels: DDP },
        ],
    },
    Program {
        name: "pytorch_wheel",
        title: "PyTorch 2.16.0",
        registry: "PyPI",
        wheels: pip("programs/pytorch-wheel", "PyPI's PyTorch", &["torch==2.16.0"]),
        prefix: None,
        jobs: &[Job { title: "a sum: this build has no PTX", args: &[], kernels: &[] }],
        library_jobs: &[],
    },
    Program {
        name: "transformers",
        title: "transformers 5.27.1",
        registry: "PyPI",
        wheels: pip("programs/transformers", "transformers", &[FOR_PYTORCH, "transformers==5.27.1"]),
        prefix: PYTORCH,
        jobs: &[],
        library_jobs: &[Job { title: "`generate` three tokens in f16", args: &[], kernels: &[GEMM, "flash_fwd"] }],
    },
    Program {
        name: "diffusers",
        title: "diffusers 0.44.0",
        registry: "PyPI",
        wheels: pip("programs/diffusers", "diffusers", &[FOR_PYTORCH, "diffusers==0.44.0"]),
        prefix: PYTORCH,
        jobs: &[],
        library_jobs: &[Job {
            title: "a step of a small U-Net",
            args: &[],
            kernels: &[GEMM, "RowwiseMoments", "fmha_cutlassF"],
        }],
    },
    Program {
        name: "bitsandbytes",
        title: "bitsandbytes 0.51.0",
        registry: "PyPI",
        // pip would not see the PyTorch that it needs, and fetch PyPI's.
        wheels: pip(
            "programs/bitsandbytes",
            "bitsandbytes",
            &[FOR_PYTORCH, "--no-deps", "bitsandbytes==0.51.0", "packaging"],
        ),
        prefix: PYTORCH,
        jobs: &[],
        library_jobs: &[
            Job {
                title: "8-bit and 4-bit linear layers",
                args: &["layers"],
                kernels: &["kInt8VectorQuant", "gemm_4bit"],
            },
            Job { title: "three steps of 8-bit Adam", args: &["optimiser"], kernels: &["kOptimizerStatic8bit"] },
        ],
    },
    Program {
        name: "jax",
        title: "JAX 0.10.2",
        registry: "PyPI",
        wheels: pip("programs/jax", "JAX", &["jax[cuda13]==0.10.2"]),
        prefix: None,
        jobs: &[],
        library_jobs: &[
            Job { title: "a gradient, random numbers, sort", args: &["gradient"], kernels: &["fusion", "sort"] },
            Job { title: "a convolution and its gradients", args: &["convolution"], kernels: &["carmine_fold", GEMM] },
            Job { title: "solve and Cholesky", args: &["solve"], kernels: &["getf2", "trsm"] },
        ],
    },
    Program {
        name: "tensorflow",
        title: "TensorFlow 2.22.1",
        registry: "PyPI",
        wheels: pip("programs/tensorflow", "TensorFlow", &["tensorflow[and-cuda]==2.22.1"]),
        prefix: None,
        jobs: &[],
        library_jobs: &[Job {
            title: "Keras's `fit` of a convolutional model",
            args: &[],
            kernels: &["carmine_unfold", "fusion"],
        }],
    },
    Program {
        name: "faster_whisper",
        title: "faster-whisper 1.2.1",
        registry: "PyPI",
        // Its instructions add cuBLAS and cuDNN, which Carmine supplies.
        wheels: pip(
            "programs/faster-whisper",
            "faster-whisper",
            &["faster-whisper==1.2.1", "ctranslate2==4.9.5", "safetensors"],
        ),
        prefix: None,
        jobs: &[],
        library_jobs: &[Job {
            title: "transcribe with Whisper tiny",
            args: &[],
            kernels: &[GEMM, "im2col", "SoftMax", "topk"],
        }],
    },
];

const DDP: &[&str] = &["ncclDevKernel", GEMM];
const TRAINING: &[&str] =
    &["carmine_unfold", "carmine_fold", "max_pool_backward", "nll_loss_backward", "multi_tensor_apply", GEMM];
