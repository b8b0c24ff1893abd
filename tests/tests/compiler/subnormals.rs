//! Subnormals: results that the instruction tests do not reach, and faults that show only in the emitted code.

use carmine_tests::{Build, Cuda, Launch};

use crate::compile;

#[test]
fn atomics_quotients_and_folded_products_flush_as_nvidias_do() {
    for mode in ["-ftz=true", "-ftz=false"] {
        let program = Build::nvcc(Cuda::V13, "tests/compiler/subnormals.cu").arg(mode).finish();
        for target in ["gfx1030", "gfx1100", "gfx1201", "gfx908", "gfx90a", "gfx942"] {
            Launch::cuda(target, &program).succeeds();
        }
    }
}

/// That flushes on hardware whatever the mode, and not on the emulator.
#[test]
fn products_of_widened_halves_do_not_become_a_dot_instruction() {
    let body = ".reg .b16 h<4>; .reg .f32 f<8>; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 16, %rd0;
        ld.global.b32 %r1, [%rd0]; ld.global.b32 %r2, [%rd0+4]; ld.global.f32 %f0, [%rd0+8];
        mov.b32 {h0, h1}, %r1; mov.b32 {h2, h3}, %r2;
        cvt.f32.f16 f0, h0; cvt.f32.f16 f1, h1; cvt.f32.f16 f2, h2; cvt.f32.f16 f3, h3;
        mul.f32 f4, f0, f2; add.f32 f5, f4, %f0; mul.f32 f6, f1, f3; add.f32 f7, f6, f5; st.global.f32 [%rd0+12], f7;";
    for target in ["gfx1030", "gfx1100", "gfx1201", "gfx906", "gfx942"] {
        let outcome = compile(target, "", body);
        assert!(outcome.stdout.contains("global_store") && !outcome.stdout.contains("v_dot2"), "{outcome}");
    }
}

/// `v_mad_f32` rounds the product, where NVIDIA's GPUs fuse it.
#[test]
fn products_are_fused_where_subnormals_are_flushed() {
    let body =
        ".reg .f32 f<3>; mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 8, %rd0; ld.global.v2.f32 {f0, f1}, [%rd0];
        mul.ftz.f32 f2, f0, f0; add.ftz.f32 f2, f2, f1; st.global.f32 [%rd0], f2;";
    for target in ["gfx900", "gfx90a", "gfx1010"] {
        let outcome = compile(target, "", body);
        assert!(outcome.stdout.contains("v_fma"), "{outcome}");
    }
}

/// The scheduler seldom puts the one inside the other, so a run rarely shows the fault.
#[test]
fn a_kernel_that_divides_and_rounds_in_a_direction_does_not_rely_on_its_mode() {
    let flushes = |rounding: &str| {
        let body = format!(
            "ld.global.f32 %f0, [%rd0]; mul.{rounding}.ftz.f32 %f0, %f0, %f0; div.rn.ftz.f32 %f0, 0f40400000, %f0;
            st.global.f32 [%rd0], %f0;"
        );
        compile("gfx942", "", &body).stdout.contains(".amdhsa_float_denorm_mode_32 0")
    };
    assert!(flushes("rn") && !flushes("rz"));
}
