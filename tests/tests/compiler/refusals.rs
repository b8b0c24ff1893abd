//! PTX that is wrong or not supported fails with one line that says what and where.

use crate::compile;

#[track_caller]
fn assert_refused(module: &str, body: &str, expected: &str) {
    let outcome = compile("gfx1100", module, body);
    assert!(!outcome.status.success(), "`{body}` was accepted");
    let [message] = outcome.messages()[..] else { panic!("not one line: {}", outcome.stderr) };
    assert!(message.contains("kernel `test`") && message.contains(expected), "{message}");
}

#[test]
fn what_amd_gpus_lack_is_refused_by_name() {
    for (mnemonic, operands) in [
        ("barrier.cluster.arrive", ""),
        ("mapa.shared::cluster.u32", "%r0, %r1, %r2"),
        ("ld.shared::cluster.u32", "%r0, [%r1]"),
        ("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes", "[%r0], [%rd0], 16, [%r1]"),
        ("cp.async.bulk.commit_group", ""),
        ("multimem.st.global.f32", "[%rd0], %f0"),
        ("wgmma.fence.sync.aligned", ""),
        ("tcgen05.fence::before_thread_sync", ""),
    ] {
        assert_refused("", &format!("{mnemonic} {operands};"), &format!("line 6: `{mnemonic}` is not supported"));
    }
    assert_refused("", "mov.u32 %r0, %cluster_ctarank;", "line 6: `%cluster_ctarank` is not supported");
}

#[test]
fn wrong_operands_are_named_with_their_line() {
    for (body, expected) in [
        ("mov.u32 %r0, %r4;", "`%r4` is not declared"),
        ("bra NOWHERE;", "`NOWHERE` is not a label"),
        ("@%r0 ret;", "the guard `%r0` is not a predicate"),
        ("mov.u64 %rd0, %r0;", "`mov.u64` has a register of 32 bits where it needs 64"),
        ("ld.global.u32 %r0, %rd0;", "`ld.global.u32` needs an address in brackets"),
        ("ld.global.v4.u32 {%r0, %r1}, [%rd0];", "`ld.global.v4.u32` needs 4 destinations"),
        ("ld.global.u32 %r0, [%rd0], %rd1;", "`ld.global.u32` needs 2 operands, not 3"),
        ("st.param.u64 [p], 0;", "`st.param.u64` writes to constant memory or a kernel's parameter"),
    ] {
        assert_refused("", body, &format!("line 6: {expected}"));
    }
}

#[test]
fn operands_that_depend_on_each_other_are_checked_together() {
    for (body, expected) in [
        ("bar.red.popc.u32 %r0, 0, %r1;", "has a number where it needs a predicate"),
        ("bar.red.popc.u32 %r0, 16, 64, %p0;", "names a barrier above 15"),
        ("bar.sync 0, 64, 1;", "needs at most 2 operands, not 3"),
        ("setp.eq.f16x2 %p0, %r0, %r1;", "needs two results"),
        ("vadd.u32.u32.u32 %r0.b1, %r1, %r2;", "needs 4 operands, not 3"),
        ("vadd.u32.u32.u32.add %r0.b1, %r1, %r2, %r3;", "cannot both merge and apply a second operation"),
        ("vadd4.u32.u32.u32 %r0.b01, %r1, %r2, %r3;", "has a selector that does not fit it"),
        ("vmad.s32.s32.s32 %r0, -%r1, %r2, -%r3;", "may have only one of a negated product"),
        ("cp.async.ca.shared.global [%r0], [%rd0], 12;", "copies 4, 8 or 16 bytes"),
        ("cp.async.wait_group %r0;", "needs a constant where it has none"),
        ("atom.add.u32 %r0, [p], 1;", "writes to constant memory or a kernel's parameter"),
    ] {
        let mnemonic = body.split(' ').next().unwrap();
        assert_refused("", body, &format!("line 6: `{mnemonic}` {expected}"));
    }
}

#[test]
fn textures_take_only_what_cuda_can_make() {
    let texel = "{%r0, %r1, %r2, %r3}";
    for (body, expected) in [
        (format!("tex.1d.v4.u32.s32 {texel}, [image, nearest, {{%r0}}];"), "`nearest` is a sampler"),
        (format!("tex.2dms.v4.u32.s32 {texel}, [image, {texel}];"), "CUDA cannot make a multisample texture"),
        (format!("tex.2d.v4.u32.s32 {texel}, [image, {{%r0}}];"), "has too few coordinates for `.2d`"),
        (format!("tex.level.1d.v4.u32.f32 {texel}, [image, {{%f0}}];"), "needs at least 3 operands, not 2"),
        ("txq.channel_order.b32 %r0, [image];".into(), "only OpenCL defines the answer"),
        ("suld.b.1d.b32.zero {%r0}, [p, {%r0}];".into(), "needs a texture, a surface, or a register"),
        ("ld.global.u32 %r0, [image];".into(), "uses the reference `image` as memory"),
    ] {
        assert_refused(".global .texref image; .global .samplerref nearest;", &body, expected);
    }
}

#[test]
fn calls_must_match_a_definition() {
    assert_refused(".extern .func absent();", "call absent;", "`absent` is declared, but nothing defines it");
    assert_refused(".func f(.reg .b32 x) { ret; }", "call f;", "does not match the signature of `f`");
    assert_refused(".func f(.reg .b64 x) { ret; }", "call f, (%r0);", "has a register of 32 bits where it needs 64");
    assert_refused(".func f(.param .b8 x[12]) { ret; }", "call f, (p);", "an argument or result of the wrong size");
    assert_refused(".extern .func free();", "call free;", "is declared with the wrong signature");
    assert_refused(".func f(.param .b8 x[1000000000]) { ret; }", "call f, (p);", "larger than a thread's local memory");
    assert_refused(".extern .func cudaLaunchDeviceV2();", "call cudaLaunchDeviceV2;", "kernels cannot call");
}

#[test]
fn shared_memory_is_limited_by_what_is_promised_or_there() {
    let body = ".shared .b8 tile[110000]; st.shared.u8 [tile], 1;";
    assert_refused("", body, "needs 110000 bytes of shared memory, and a block can have 101376");
    assert!(compile("gfx950", "", body).status.success());
}
