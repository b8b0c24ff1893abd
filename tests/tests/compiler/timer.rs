//! The rate of `%globaltimer`.

use carmine_tests::{Build, Cuda, Launch};

#[test]
fn the_timer_counts_nanoseconds_at_each_gpus_own_rate() {
    let program = Build::nvcc(Cuda::V13, "tests/compiler/timer.cu").finish();
    for target in ["gfx900", "gfx906", "gfx1100"] {
        Launch::cuda(target, &program).succeeds();
    }
    Launch::cuda("gfx90c", &program).env("HSA_OVERRIDE_GFX_VERSION", "9.0.0").succeeds();
}
