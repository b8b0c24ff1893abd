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

mod copies;
mod loading;
mod rand;
mod solver;

areas! {
    handles: "handles";
    level1: "level1";
    level2: "level2";
    level3: "level3";
    products: "products";
    matmul: "matmul";
    solvers: "solvers";
    #[ignore = "rocFFT takes a minute to compile the kernels"]
    fft: "fft";
}

/// Its matrix instructions flush subnormal halves, so these take another way there unless the user allows that.
#[test]
fn halves_keep_their_subnormals_on_mi200() {
    passes("products", "gfx90a", &[]).dispatch_of("carmine_widen");
    passes("matmul", "gfx90a", &[]);
    let launch = launch("gfx90a", program("products"));
    let outcome = launch.env("CARMINE_FLUSH_HALVES", "1").args(["halves", "subnormal_halves_count"]).run();
    assert!(outcome.stdout.contains("ok halves\n") && outcome.stdout.contains("FAILED subnormal_halves"), "{outcome}");
}

#[test]
fn a_process_exits_while_other_threads_multiply() {
    let program = build("tests/libraries/exit.cpp").args(["-lcuda", "-lcublas"]).finish();
    for _ in 0..4 {
        let outcome = launch("gfx1100", &program).succeeds();
        assert_eq!(outcome.stderr, "", "{outcome}");
    }
}

#[test]
fn some_small_transforms() {
    let cases = ["one_plan_goes_both_ways_in_place_or_not", "wrong_arguments_are_refused"];
    passes("fft", "gfx1100", &cases).dispatch_of("fft_rtc_fwd");
    passes("fft", "gfx942", &["real_rows_are_padded_in_place", "the_frames_of_a_signal_overlap"]);
}
