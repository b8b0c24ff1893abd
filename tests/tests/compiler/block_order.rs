//! A block may wait for an earlier one, even on a GPU whose dies start their blocks apart.

use carmine_tests::{Build, Cuda, Launch};

use crate::compile;

#[test]
fn blocks_that_wait_for_earlier_ones_end_when_streams_share_the_gpu() {
    let program = Build::nvcc(Cuda::V13, "tests/compiler/block_order.cu").arg("-O2").finish();
    for target in ["gfx942", "gfx1100"] {
        let outcome = Launch::cuda(target, &program).succeeds();
        // One kernel has fewer slots than blocks fit, so that some wait to be admitted.
        assert!(matches!(outcome.messages()[..], [only] if only.contains("fewer of its blocks")), "{outcome}");
    }
}

#[test]
fn only_such_kernels_on_such_gpus_draw_a_ticket() {
    let index = "mov.u32 %r0, %ctaid.x; mad.wide.u32 %rd0, %r0, 4, %rd0;";
    let wait = "AGAIN: ld.volatile.global.u32 %r1, [%rd0]; setp.eq.u32 %p0, %r1, 0; @%p0 bra AGAIN;";
    let draws = |target, body: String| compile(target, "", &body).stdout.contains("global_atomic_add");
    assert!(["gfx942", "gfx950"].iter().all(|target| draws(target, format!("{index} {wait}"))));
    assert!(!["gfx90a", "gfx1100"].iter().any(|target| draws(target, format!("{index} {wait}"))));
    assert!(!draws("gfx942", wait.into()) && !draws("gfx942", format!("{index} membar.gl; st.u32 [%rd0], 1;")));
}
