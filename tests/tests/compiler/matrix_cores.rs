//! Products on matrix cores give NVIDIA's results, however their factors get there.

use carmine_tests::{Build, Cuda, Launch};

const PAIRS: usize = 14;

/// Runs the program, and returns the name and the assembly of each kernel.
fn kernels(target: &str) -> Vec<(String, String)> {
    let build = Build::nvcc_without_target(Cuda::V13, "tests/compiler/matrix_cores.cu");
    let program = build.args(["-arch=compute_86", "-code=compute_86"]).finish();
    let outcome = Launch::cuda(target, &program).succeeds();
    assert_eq!(outcome.stdout.matches("agrees").count(), PAIRS, "{outcome}");

    let options = ["--target", target, "--emit", "asm", "--block", "64", "-o", "-"];
    let code = Launch::carmine().arg("compile").arg(&program).args(options).succeeds().stdout;
    let named = |kernel: &str| {
        let name = kernel.lines().find(|line| line.contains(".amdhsa_kernel")).expect("a kernel has a name");
        (name.to_owned(), kernel.to_owned())
    };
    let kernels: Vec<_> = code.split(".amdgcn_target").skip(1).map(named).collect();
    assert_eq!(kernels.len(), 2 * PAIRS + 1);
    kernels
}

#[test]
fn radeon_multiplies_all_but_tf32_on_matrix_cores() {
    for (name, code) in ["gfx1100", "gfx1201"].into_iter().flat_map(kernels) {
        assert_eq!(code.contains("v_wmma_"), !name.contains("mma_tf32"), "{name}");
    }
}

#[test]
fn gpus_without_matrix_cores_multiply_with_dot_instructions() {
    for (name, code) in ["gfx906", "gfx1030"].into_iter().flat_map(kernels) {
        assert_eq!(code.contains("v_dot"), !name.contains("f32") && !name.contains("bf16"), "{name}");
    }
}

#[test]
fn instinct_has_the_full_rate_where_both_warps_are_proved_to_be_there() {
    for (name, code) in kernels("gfx942") {
        let size = if name.contains("in_step") { "_16x16x" } else { "_4x4x" };
        assert!(code.contains(size), "{name}");
    }
}

#[test]
fn mi200_widens_halves_which_its_matrix_cores_would_flush() {
    for (name, code) in kernels("gfx90a") {
        let products: Vec<_> = code.split_whitespace().filter(|word| word.starts_with("v_mfma_")).collect();
        assert!(!products.is_empty() && products.iter().all(|product| !product.contains("f16")), "{name}");
    }
}

#[test]
fn mi100_multiplies_halves_as_they_are() {
    for (name, code) in kernels("gfx908") {
        let products: Vec<_> = code.split_whitespace().filter(|word| word.starts_with("v_mfma_")).collect();
        let widens = products.iter().any(|product| product.ends_with("f32"));
        assert!(!products.is_empty() && widens == name.contains("mma_tf32"), "{name}");
    }
}

#[test]
fn loads_under_conditions_give_the_hosts_results() {
    let build = Build::nvcc_without_target(Cuda::V13, "tests/compiler/guarded_loads.cu");
    let program = build.args(["-arch=compute_86", "-code=compute_86"]).finish();
    for target in ["gfx1030", "gfx1100", "gfx1201", "gfx942"] {
        let outcome = Launch::cuda(target, &program).succeeds();
        assert_eq!(outcome.stdout.matches(": 0 wrong").count(), 6, "{outcome}");
    }
    let options = ["--target", "gfx1100", "--emit", "asm", "--block", "64", "-o", "-"];
    assert!(Launch::carmine().arg("compile").arg(&program).args(options).succeeds().stdout.contains("buffer_load"));
}
