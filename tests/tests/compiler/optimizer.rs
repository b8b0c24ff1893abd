//! The compiler's own passes on LLVM's IR keep results as they are, and do what they are for.

use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, MAIN_TARGETS, Outcome};

fn build(file: &str) -> PathBuf {
    Build::nvcc_without_target(Cuda::V13, file).args(["-arch=compute_86", "-code=compute_86"]).finish()
}

/// A pass that makes invalid code costs only a warning and the optimisation, so there must be no warning.
fn agrees_with_the_host(target: &str, program: &Path, cases: usize) -> Outcome {
    let launch = Launch::cuda(target, program).env("CUDA_CACHE_DISABLE", "1").env("CARMINE_LOG", "ptx_jit=warn");
    let outcome = launch.succeeds();
    assert!(outcome.stdout.matches("agrees").count() == cases && outcome.stderr.is_empty(), "{outcome}");
    outcome
}

#[test]
fn local_arrays_leave_scratch_memory_unless_they_are_large_or_their_address_escapes() {
    let program = build("tests/compiler/local_arrays.cu");
    for target in MAIN_TARGETS {
        for dispatch in agrees_with_the_host(target, &program, 15).dispatches {
            let kernel = &dispatch.kernel;
            assert_eq!(dispatch.scratch_bytes > 0, kernel.starts_with("scratch"), "{kernel} on {target}");
            assert_eq!(dispatch.lds_bytes, 0, "LLVM has taken shared memory for {kernel} on {target}");
        }
    }
}

#[test]
fn rewritten_loops_addresses_and_arithmetic_give_the_same_results() {
    let program = build("tests/compiler/rewrites.cu");
    for target in MAIN_TARGETS.into_iter().chain(["gfx1030"]) {
        agrees_with_the_host(target, &program, 14);
    }
}

#[test]
fn each_rewrite_applies_only_where_it_is_right() {
    let program = build("tests/compiler/rewrites.cu");
    for (kernel, text, count) in [
        ("strided_sum", "global_load_b32", 5),
        ("strided_copy", "global_load_b32", 5),
        ("each_round_reads_the_last", "global_load_b32", 2),
        ("ends_on_what_it_loads", "global_load_b32", 2),
        ("negative_index", "v_mad_i64_i32", 1),
        ("far_constants", "v_add_co", 0),
        ("bitwise_choice", "v_bfi_b32", 1),
        ("spread_bits", "0x2040810", 1),
        ("scaled_sums", ", -v", 4),
        ("root_of_a_subnormal_sum", "v_cmp_class", 1),
    ] {
        let options = ["--kernel", kernel, "--target", "gfx1100", "--emit", "asm", "-o", "-"];
        let code = Launch::carmine().arg("compile").arg(&program).args(options).succeeds().stdout;
        assert_eq!(code.matches(text).count(), count, "`{text}` in {kernel}:\n{code}");
    }
}

/// One of LLVM's encodings of this conversion names only the first 128 registers, and LLVM then prints each
/// instruction.
#[test]
fn halves_are_made_in_any_register_at_the_first_attempt() {
    let each = |text: fn(u32) -> String| (0..160).map(text).collect::<String>();
    let loads = each(|n| format!("ld.volatile.global.f32 f{n}, [%rd0+{}];", 4 * n));
    let halves = each(|n| format!("mul.f32 %f0, f{n}, f0; cvt.rn.f16.f32 h, %f0; st.volatile.global.b16 [%rd0], h;"));
    let stores = each(|n| format!("st.volatile.global.f32 [%rd0+{}], f{n};", 4 * n));
    let start = ".reg .f32 f<160>; .reg .b16 h; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 1024, %rd0;";
    let body = [start, &loads, &halves, &stores].concat();
    for target in ["gfx1100", "gfx1201"] {
        let outcome = crate::compilation(target, "", &body, |launch| launch.env("CARMINE_LOG", "warn"));
        assert!(outcome.stdout.contains("v_cvt_f16_f32") && outcome.stderr.is_empty(), "{outcome}");
    }
}
