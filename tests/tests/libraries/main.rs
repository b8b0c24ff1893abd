//! Runs the programs in `tests/libraries`, which check themselves and pass unchanged on NVIDIA's libraries, over ROCm's
//! real ones.

use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, Outcome, library_includes, rocm_with_libraries, tree};
use library_manifest::LIBRARIES;

/// With the headers of the libraries, and able to link them.
fn build(file: &str) -> Build {
    let build = library_includes().fold(Build::cxx(Cuda::V13, file), |build, folder| build.joined("-isystem", folder));
    build.joined("-L", tree("lib"))
}

fn program(area: &str) -> PathBuf {
    let libraries = LIBRARIES.map(|library| format!("-l{}", library.name()));
    build(&format!("libraries/{area}.cpp")).args(["-Wl,--as-needed", "-lcuda"]).args(libraries).finish()
}

fn launch(gpus: &str, program: impl AsRef<Path>) -> Launch {
    Launch::cuda(gpus, program.as_ref()).env("CARMINE_ROCM", rocm_with_libraries())
}

/// Runs the named cases, or all.
fn passes(area: &str, gpus: &str, cases: &[&str]) -> Outcome {
    let outcome = launch(gpus, program(area)).args(cases).succeeds();
    assert!(!outcome.dispatches.is_empty(), "{outcome}");
    outcome
}

/// A test for each of these programs, on each of the main GPUs.
macro_rules! areas {
    ($($(#[$attribute:meta])* $test:ident: $area:literal;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $test() {
            for gpu in carmine_tests::MAIN_TARGETS {
                crate::passes($area, gpu, &[]);
            }
        }
    )*};
}

mod blas;
mod copies;
mod dnn;
mod fft;
mod loading;
mod nccl;
mod rand;
mod solver;
mod sparse;
