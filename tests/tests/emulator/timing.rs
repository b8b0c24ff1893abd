//! The cost model on code that we did not make: AMD's tuned matrix products must come near the published peak.

use std::path::PathBuf;

use carmine_tests::{Build, Dispatch, Launch, rocm_with_libraries, toolchain};

const MULTIPROCESSORS: u64 = 4;

fn program() -> PathBuf {
    let maths = rocm_with_libraries();
    let build = Build::hip("tests/emulator/products.hip", &["gfx1100", "gfx942"]);
    build.joined("-isystem", maths.join("include")).joined("-L", maths.join("lib")).arg("-lrocblas").finish()
}

/// `threads` is also the seed of the checking mode.
fn multiply(gpu: &str, library: &str, ty: &str, sizes: [u64; 3], threads: &str) -> Dispatch {
    let launch = Launch::hip(gpu, program()).env("CARMINE_ROCM", rocm_with_libraries());
    // Only there does HIP 7 have the name that test programs are linked against.
    let launch = launch.env("LD_LIBRARY_PATH", toolchain("rocm-7/lib"));
    let launch = launch.env("CARMINE_EMULATE_THREADS", threads).env("CARMINE_EMULATE_CHECK", threads);
    let outcome = launch.args([library, ty]).args(sizes.map(|size| size.to_string())).succeeds();
    outcome.dispatches.into_iter().max_by_key(|dispatch| dispatch.instructions).expect("a kernel ran")
}

/// `peak` is in operations for each cycle and multiprocessor.
fn percent_of_peak(gpu: &str, library: &str, ty: &str, sizes: [u64; 3], peak: u64) -> u64 {
    let operations = 2 * sizes.iter().product::<u64>();
    let percent = 100 * operations / (MULTIPROCESSORS * peak * multiply(gpu, library, ty, sizes, "2").cycles);
    println!("{gpu}, {library}, {ty}, {sizes:?}: {percent}% of {peak}");
    percent
}

#[test]
fn rocblas_comes_near_the_peak() {
    for (gpu, ty, sizes, peak) in [
        ("gfx1100", "f16", [1024, 1024, 256], 1024),
        // Without dual issue, which this kernel does not use.
        ("gfx1100", "f32", [512, 512, 256], 256),
        // It picks a large tile only when there are enough for an MI300's compute units.
        ("gfx942", "f16", [4096, 4096, 256], 2048),
        ("gfx942", "f32", [512, 512, 512], 256),
    ] {
        let percent = percent_of_peak(gpu, "rocblas", ty, sizes, peak);
        assert!((75..100).contains(&percent), "{gpu}, {ty}: {percent}%");
    }
}

#[test]
fn a_naive_product_does_not() {
    for gpu in ["gfx1100", "gfx942"] {
        let percent = percent_of_peak(gpu, "naive", "f32", [128; 3], 256);
        assert!((1..20).contains(&percent), "{gpu}: {percent}%");
    }
}

#[test]
fn neither_the_hosts_threads_nor_the_seed_change_the_cycles() {
    let [one, three] = ["1", "3"].map(|threads| multiply("gfx942", "rocblas", "f32", [512, 512, 64], threads));
    assert_eq!((one.cycles, one.busy), (three.cycles, three.busy));
}
