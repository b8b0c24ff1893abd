//! What the toolchain holds, and the link `.toolchain` through which the checkout sees it.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use anyhow::{Context, Result};
pub use carmine_setup::{Component, Source, install_all, remove_folder};
use carmine_setup::{Packages, RATTLER, ROCM_6, ROCM_7};
use hip_backend::locate::Machine;

use crate::shell::workspace;

/// Each level includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Build,
    Demo,
    Test,
}

/// The folder of a component, as the checkout sees it.
pub fn component(name: &str) -> PathBuf {
    workspace().join(".toolchain").join(name)
}

pub fn ensure(need: Need) -> Result<()> {
    carmine_setup::ensure_hip(&Machine::detect())?;
    let levels = [(Need::Build, FOR_BUILDING), (Need::Demo, FOR_THE_DEMO), (Need::Test, FOR_TESTS)];
    install_all(levels.into_iter().filter(|&(level, _)| level <= need).flat_map(|(_, components)| components))?;
    if need == Need::Test {
        install_all(&library_headers())?;
    }
    link_into_checkout()
}

fn library_headers() -> Vec<Component> {
    let all = library_manifest::LIBRARIES.into_iter().flat_map(|library| library.headers);
    all.map(|it| Component { name: it.folder, title: "NVIDIA's headers", source: Source::Headers(it.package) })
        .collect()
}

fn link_into_checkout() -> Result<()> {
    let (root, link) = (carmine_setup::root()?, workspace().join(".toolchain"));
    match fs::read_link(&link) {
        Ok(target) if target == root => return Ok(()),
        Ok(_) => fs::remove_file(&link)?,
        Err(_) => {}
    }
    symlink(root, &link).with_context(|| format!("cannot create the link {}", link.display()))
}

const FOR_BUILDING: &[Component] = &[
    RATTLER,
    Component {
        name: "llvm",
        title: "LLVM 22 with lld and clang",
        source: Source::Conda(&[
            "llvmdev ==22.1.0",
            "lld ==22.1.0",
            "clangxx ==22.1.0",
            "llvm-tools ==22.1.0",
            "zlib",
            "zstd",
            "libxml2-devel",
        ]),
    },
];

const FOR_THE_DEMO: &[Component] = &[Component {
    name: "cuda-13",
    title: "NVIDIA's nvcc 13.5",
    source: Source::Pip(&[
        "nvidia-cuda-nvcc==13.5.37",
        "nvidia-cuda-crt==13.5.79",
        "nvidia-nvvm==13.5.79",
        "nvidia-cuda-runtime==13.5.76",
        "nvidia-cuda-cccl==13.3.5.0.6",
        "nvidia-cuda-nvrtc==13.5.79",
    ]),
}];

/// What `carmine setup --libraries` installs, in a folder where it does not become the machine's HIP.
pub const ROCM_WITH_LIBRARIES: Component = Component { name: "rocm-7-libraries", ..carmine_setup::ROCM_LIBRARIES };

const FOR_TESTS: &[Component] = &[
    // Users run on the system's ROCm if there is one. Tests need the release that they were written for.
    ROCM_6,
    ROCM_7,
    Component {
        name: "hip-6",
        title: "the headers of HIP 6",
        source: Source::Debian(Packages { libraries: &[], headers: &["libamdhip64-dev/sid"], aliases: &[] }),
    },
    ROCM_WITH_LIBRARIES,
    Component {
        name: "clang-tools",
        title: "clang's offload bundler",
        source: Source::Conda(&["clang-tools ==22.1.0"]),
    },
    Component {
        name: "cuda-12",
        title: "NVIDIA's nvcc 12.9",
        source: Source::Conda(&[
            "cuda-version ==12.9",
            "cuda-nvcc-tools ==12.9.86",
            "cuda-nvcc-impl ==12.9.86",
            "cuda-cudart-dev",
            "cuda-cudart-static",
            "cuda-driver-dev",
            "cuda-cccl",
        ]),
    },
    Component {
        name: "cuda-11",
        title: "NVIDIA's cudart 11.8",
        source: Source::Pip(&["nvidia-cuda-runtime-cu11==11.8.89"]),
    },
    Component {
        name: "cudart-9.2",
        title: "NVIDIA's cudart 9.2",
        source: Source::CondaLibrary { spec: "cudatoolkit ==9.2.148", soname: "libcudart.so.9.2" },
    },
    Component {
        name: "cudart-10.2",
        title: "NVIDIA's cudart 10.2",
        source: Source::CondaLibrary { spec: "cudatoolkit ==10.2.89", soname: "libcudart.so.10.2" },
    },
    Component {
        name: "cudart-11.0",
        title: "NVIDIA's cudart 11.0",
        source: Source::CondaLibrary { spec: "cudatoolkit ==11.0.3", soname: "libcudart.so.11.0" },
    },
    Component { name: "nvjitlink", title: "NVIDIA's nvJitLink", source: Source::Pip(&["nvidia-nvjitlink==13.5.79"]) },
    Component { name: "nvml", title: "NVML's link stub", source: Source::CondaAlone("cuda-nvml-dev ==13.2.51") },
    Component {
        name: "python",
        title: "CuPy, NumPy and the NVML bindings",
        source: Source::Pip(&["cupy-cuda13x==14.2.0", "numpy", "nvidia-ml-py"]),
    },
    Component { name: "triton", title: "Triton", source: Source::Pip(&["triton==3.9.0", "numpy>=2", "ml-dtypes"]) },
    Component { name: "linters", title: "ruff and mypy", source: Source::Pip(&["ruff==0.17.8", "mypy==2.5.0"]) },
];
