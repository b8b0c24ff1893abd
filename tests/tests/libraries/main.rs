//! Runs the programs in `tests/libraries`, which check themselves and pass unchanged on NVIDIA's libraries, over ROCm's
//! real ones.

mod loading;

use std::path::PathBuf;

use carmine_tests::{Build, Cuda, Launch, Outcome, toolchain, tree};

/// With the headers of the libraries, and able to link them.
fn build(file: &str) -> Build {
    let include = |library: &str| toolchain(library).join("targets/x86_64-linux/include");
    let build = Build::cxx(Cuda::V13, file).joined("-isystem", include("cublas")).joined("-isystem", include("cufft"));
    build.joined("-L", tree("lib"))
}

fn program(area: &str) -> PathBuf {
    build(&format!("libraries/{area}.cpp")).args(["-lcuda", "-lcublas", "-lcublasLt", "-lcufft"]).finish()
}

/// Runs the named cases, or all. `rocm` is the component that has ROCm's libraries.
fn passes(area: &str, gpu: &str, rocm: &str, cases: &[&str]) -> Outcome {
    let outcome = Launch::cuda(gpu, program(area)).env("CARMINE_ROCM", toolchain(rocm)).args(cases).succeeds();
    assert!(!outcome.dispatches.is_empty(), "{outcome}");
    outcome
}

const WITH_BLAS_AND_FFT: &str = "rocm-7-maths";
const WITH_ALL: &str = "programs/rocm";

macro_rules! areas {
    ($($(#[$attribute:meta])* $area:ident on $rocm:ident;)*) => {$(
        #[test]
        $(#[$attribute])*
        fn $area() {
            for gpu in carmine_tests::MAIN_TARGETS {
                passes(stringify!($area), gpu, $rocm, &[]);
            }
        }
    )*};
}

areas! {
    handles on WITH_BLAS_AND_FFT;
    level1 on WITH_BLAS_AND_FFT;
    level2 on WITH_BLAS_AND_FFT;
    level3 on WITH_BLAS_AND_FFT;
    products on WITH_BLAS_AND_FFT;
    matmul on WITH_BLAS_AND_FFT;
    #[ignore = "rocFFT takes a minute to compile the kernels"]
    fft on WITH_BLAS_AND_FFT;
    #[ignore = "needs the rocSOLVER that `cargo xtask programs pytorch` installs"]
    solvers on WITH_ALL;
}

/// Its matrix instructions flush subnormal halves, so these take another way there unless the user allows that.
#[test]
fn halves_keep_their_subnormals_on_mi200() {
    passes("products", "gfx90a", WITH_BLAS_AND_FFT, &[]).dispatch_of("carmine_widen");
    passes("matmul", "gfx90a", WITH_BLAS_AND_FFT, &[]);
    let launch = Launch::cuda("gfx90a", program("products")).env("CARMINE_ROCM", toolchain(WITH_BLAS_AND_FFT));
    let outcome = launch.env("CARMINE_FLUSH_HALVES", "1").args(["halves", "subnormal_halves_count"]).run();
    assert!(outcome.stdout.contains("ok halves\n") && outcome.stdout.contains("FAILED subnormal_halves"), "{outcome}");
}

#[test]
fn a_process_exits_while_other_threads_multiply() {
    let program = build("tests/libraries/exit.cpp").args(["-lcuda", "-lcublas"]).finish();
    for _ in 0..4 {
        let outcome = Launch::cuda("gfx1100", &program).env("CARMINE_ROCM", toolchain(WITH_BLAS_AND_FFT)).succeeds();
        assert_eq!(outcome.stderr, "", "{outcome}");
    }
}

#[test]
fn some_small_transforms() {
    let cases = ["one_plan_goes_both_ways_in_place_or_not", "wrong_arguments_are_refused"];
    passes("fft", "gfx1100", WITH_BLAS_AND_FFT, &cases).dispatch_of("fft_rtc_fwd");
    passes("fft", "gfx942", WITH_BLAS_AND_FFT, &["real_rows_are_padded_in_place", "the_frames_of_a_signal_overlap"]);
}
