//! The cache bits, waits and fences in emitted code. The emulator's checking mode sees only some of them.
//!
//! The expected sequences are those of the memory model in LLVM's "User Guide for AMDGPU Backend".

use carmine_tests::{Build, Cuda, Launch};

use crate::compile;

#[test]
fn no_way_of_handing_data_over_can_read_it_stale() {
    let program = Build::nvcc(Cuda::V13, "tests/compiler/hand_overs.cu").arg("-O2").finish();
    for target in ["gfx906", "gfx942", "gfx1030", "gfx1201"] {
        // On one thread, each reader is sure to spin.
        Launch::cuda(target, &program).env("CARMINE_EMULATE_THREADS", "1").succeeds();
    }
}

/// The memory instructions and the waits for them, without their registers, joined by `; `.
fn accesses(target: &str, body: &str) -> String {
    let outcome = compile(target, "", &format!("mov.u32 %r0, %tid.x; mad.wide.u32 %rd0, %r0, 32, %rd0; {body}"));
    assert!(outcome.status.success(), "{}", outcome.stderr);
    let is_access = |line: &&str| {
        let waits = ["vmcnt", "vscnt", "loadcnt", "storecnt"].iter().any(|counter| line.contains(counter));
        waits
            || ["global_", "buffer_", "flat_", "scratch_", "ds_", "s_barrier"].iter().any(|kind| line.starts_with(kind))
    };
    let is_telling = |word: &&str| {
        ["glc", "dlc", "sc0", "sc1"].contains(word)
            || word.starts_with("scope:")
            || word.contains('_') && !word.contains(':')
    };
    let brief = |line: &str| match line.starts_with("s_wait") {
        true => "wait".to_owned(),
        false => line.split_whitespace().filter(is_telling).collect::<Vec<_>>().join(" "),
    };
    let mut lines: Vec<_> = outcome.stdout.lines().map(str::trim).filter(is_access).map(brief).collect();
    lines.dedup_by(|a, b| a == "wait" && b == "wait");
    lines.join("; ")
}

#[track_caller]
fn assert_emits(body: &str, expected: &[(&str, &str)]) {
    for (target, sequence) in expected {
        let found = accesses(target, body);
        assert!(found.contains(sequence), "{target}: `{sequence}` is not in `{found}`");
    }
}

#[test]
fn an_acquiring_load_passes_the_near_caches_and_then_invalidates_them() {
    assert_emits(
        "ld.acquire.gpu.global.u32 %r1, [%rd0]; st.global.u32 [%rd0+4], %r1;",
        &[
            ("gfx1030", "global_load_dword glc dlc; wait; buffer_gl1_inv; buffer_gl0_inv"),
            ("gfx1100", "global_load_b32 glc; wait; buffer_gl1_inv; buffer_gl0_inv"),
            ("gfx1201", "global_load_b32 scope:SCOPE_DEV; wait; global_inv scope:SCOPE_DEV"),
            ("gfx90a", "global_load_dword glc; wait; buffer_wbinvl1_vol"),
            ("gfx942", "global_load_dword sc1; wait; buffer_inv sc1"),
        ],
    );
}

#[test]
fn a_releasing_store_waits_for_earlier_ones() {
    assert_emits(
        "st.global.u32 [%rd0+8], %r0; st.release.sys.global.u32 [%rd0], %r0;",
        &[
            ("gfx1100", "global_store_b32; wait; global_store_b32"),
            ("gfx1201", "global_wb scope:SCOPE_SYS; wait; global_store_b32 scope:SCOPE_SYS"),
            ("gfx90a", "buffer_wbl2; wait; global_store_dword"),
            ("gfx942", "buffer_wbl2 sc0 sc1; wait; global_store_dword sc0 sc1"),
        ],
    );
}

#[test]
fn a_release_waits_for_the_write_back_when_nothing_else_is_pending() {
    let store = "buffer_wbl2 sc1; wait; global_store_dword sc1";
    assert_emits("st.release.gpu.global.u32 [%rd0], %r0;", &[("gfx942", store), ("gfx950", store)]);
    assert_emits(
        "red.release.gpu.global.add.u32 [%rd0], 1;",
        &[("gfx942", "buffer_wbl2 sc1; wait; global_atomic_add")],
    );
}

#[test]
fn a_fence_reaches_as_far_as_its_scope() {
    let between_stores = |fence| format!("st.global.u32 [%rd0], %r0; {fence}; st.global.u32 [%rd0+8], %r0;");
    assert_emits(&between_stores("membar.gl"), &[("gfx942", "buffer_wbl2 sc1; wait; buffer_inv sc1")]);
    assert_emits(&between_stores("membar.sys"), &[("gfx942", "buffer_wbl2 sc0 sc1; wait; buffer_inv sc0 sc1")]);
    assert_emits(&between_stores("fence.acq_rel.cta"), &[("gfx1100", "global_store_b32; wait; buffer_gl0_inv")]);
    assert!(!accesses("gfx942", &between_stores("membar.cta")).contains("buffer_"));
}

#[test]
fn a_barrier_finishes_the_stores_that_another_wave_may_publish() {
    let after_barrier = |rest| format!("st.global.u32 [%rd0], %r0; bar.sync 0; {rest};");
    for publish in ["membar.gl", "st.release.gpu.global.u32 [%rd0+8], 1", "red.release.sys.global.add.u32 [%rd0+8], 1"]
    {
        let finished = "global_store_dword; wait; s_barrier";
        assert_emits(&after_barrier(publish), &[("gfx90a", finished), ("gfx942", finished)]);
    }
    assert_emits(&after_barrier("membar.cta"), &[("gfx942", "global_store_dword; s_barrier")]);
}

#[test]
fn what_another_wave_wrote_is_not_read_through_the_scalar_cache() {
    let read = "ld.param.u64 %rd1, [p]; ld.global.u32 %r1, [%rd1+4]; st.global.u32 [%rd0], %r1; ret;";
    let write = "WRITE: ld.param.u64 %rd1, [p]; st.global.u32 [%rd1+4], %r0; bar.sync 0;";
    let fenced = format!(
        "AGAIN: ld.volatile.global.u32 %r1, [%rd0]; setp.eq.u32 %p0, %r1, 0; @%p0 bra AGAIN; membar.gl; {read}"
    );
    let split = format!("setp.lt.u32 %p0, %r0, 64; @%p0 bra WRITE; bar.sync 0; {read} {write}");
    for body in [fenced, split] {
        assert_emits(&body, &[("gfx1030", "buffer_gl0_inv; global_load"), ("gfx1100", "buffer_gl0_inv; global_load")]);
    }
}

#[test]
fn old_ways_of_polling_pass_the_near_caches() {
    let poll = |load| format!("AGAIN: {load}.u32 %r1, [%rd0]; setp.eq.u32 %p0, %r1, 0; @%p0 bra AGAIN;");
    assert_emits(&poll("ld.global.cg"), &[("gfx1100", "global_load_b32 glc"), ("gfx942", "global_load_dword sc1")]);
    for load in ["ld.global.cv", "ld.volatile.global"] {
        assert_emits(&poll(load), &[("gfx1201", "b32 scope:SCOPE_SYS"), ("gfx942", "global_load_dword sc0 sc1")]);
    }
}

#[test]
fn only_the_plain_stores_that_may_be_flags_leave_their_die() {
    let stores = "st.global.u32 [%rd0], %r0; st.global.u32 [%rd0+8], %r0; st.global.u32 [%rd0+16], 1;";
    let poll = "AGAIN: ld.volatile.global.u32 %r1, [%rd0+24]; setp.eq.u32 %p0, %r1, 0; @%p0 bra AGAIN;";
    let leaving = |before| accesses("gfx942", &format!("{before} {stores}")).matches("store_dword sc1").count();
    assert_eq!(["", "membar.cta;", "membar.gl;", poll].map(leaving), [0, 0, 1, 1]);
}

#[test]
fn a_flag_and_its_value_travel_in_one_instruction() {
    assert_emits(
        "ld.relaxed.gpu.v4.u32 {%r0, %r1, %r2, %r3}, [%rd0]; st.relaxed.gpu.v4.u32 [%rd0+16], {%r0, %r1, %r2, %r3};",
        &[("gfx942", "global_load_dwordx4 sc0 sc1; wait; global_store_dwordx4 sc0 sc1")],
    );
}

#[test]
fn float_atomics_that_host_memory_could_lose_use_compare_and_swap() {
    let looped = "global_atomic_cmpswap";
    assert_emits(
        "red.global.add.f32 [%rd0], 1.0;",
        &[("gfx1100", looped), ("gfx90a", looped), ("gfx1201", "atomic_add_f32"), ("gfx942", "atomic_add_f32")],
    );
    assert_emits("red.sys.global.add.f32 [%rd0], 1.0;", &[("gfx1201", looped), ("gfx942", looped)]);
}

/// HIP refuses to launch a kernel that names its buffer for host calls unless the machine has PCIe atomics.
#[test]
fn no_kernel_asks_for_hips_hidden_arguments() {
    let module = ".extern .func (.param .b32 r) vprintf(.param .b64 a, .param .b64 b); \
        .func again(.reg .b64 p) { .reg .pred q; isspacep.shared q, p; @q trap; call again, (p); st.u64 [p], p; }";
    let outcome = compile("gfx1030", module, "call (%r0), vprintf, (%rd0, %rd0); call again, (%rd0);");
    assert!(outcome.stdout.contains(".uses_dynamic_stack: true") && !outcome.stdout.contains("hidden_"), "{outcome}");
}

#[test]
fn a_generic_address_is_flat_only_when_its_space_is_unknown() {
    let tile = ".shared .b32 tile[1024]; cvta.shared.u64 %rd1, tile; mad.wide.u32 %rd1, %r0, 4, %rd1;";
    let body = format!("{tile} ld.u32 %r1, [%rd1]; st.u32 [%rd0], %r1;");
    assert_eq!(accesses("gfx1100", &body), "ds_load_b32; global_store_b32");
    let body = format!("{tile} setp.eq.u32 %p0, %r0, 5; selp.u64 %rd0, %rd0, %rd1, %p0; st.u32 [%rd0], %r0;");
    assert_eq!(accesses("gfx1100", &body), "flat_store_b32");
}
