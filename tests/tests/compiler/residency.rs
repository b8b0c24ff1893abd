//! Programs that need more shared or local memory than the GPU has, or that ask where they run. Each checks itself, and
//! passes unchanged on NVIDIA's driver.

use std::path::PathBuf;

use carmine_tests::{Build, Cuda, Launch, Rocm};

/// Between them they have both sizes of wave, both ways to address scratch memory, and both HIPs.
const MACHINES: [(&str, Rocm); 3] = [("gfx1030", Rocm::V6), ("gfx1201", Rocm::V7), ("gfx942", Rocm::V6)];

fn build(name: &str, flag: &str) -> PathBuf {
    Build::nvcc(Cuda::V13, format!("tests/compiler/{name}.cu")).arg(flag).finish()
}

#[test]
fn shared_memory_beyond_lds_works_and_says_so_once() {
    for (target, rocm) in MACHINES {
        let outcome = Launch::cuda(target, build("shared_memory", "-O2")).rocm(rocm).succeeds();
        let told = |kernel| outcome.messages().iter().filter(|it| it.contains(kernel) && it.contains("slower")).count();
        assert_eq!(["mirror", "multiply", "count_and_meet", "sum_in_tiles"].map(told), [1, 1, 0, 0], "{outcome}");
    }
}

#[test]
fn cooperative_groups_work_in_a_debug_build() {
    let launch = Launch::cuda("gfx1100", build("shared_memory", "-G"));
    launch.arg("tiles_of_several_warps_have_memory_of_their_own").succeeds();
}

#[test]
fn local_arrays_and_stacks_reach_cudas_limit() {
    for (target, rocm) in MACHINES {
        // Queues then keep any scratch memory, so stacks stay there for as long as they fit.
        Launch::cuda(target, build("stacks", "-O2")).rocm(rocm).env("HSA_NO_SCRATCH_RECLAIM", "1").succeeds();
    }
    Launch::cuda("gfx1100", build("stacks", "-G")).arg("frames_with_arrays_do_too").succeeds();
}

#[test]
fn a_small_grid_that_recurses_does_not_wait_for_the_host_on_a_large_gpu() {
    for (gpu, rocm) in [("gfx1100:96", Rocm::V6), ("gfx1201:64", Rocm::V7), ("gfx90a:104", Rocm::V6)] {
        let launch = |case| Launch::cuda(gpu, build("stacks", "-O2")).rocm(rocm).arg(case).succeeds();
        let outcome = launch("the_default_stack_serves_launch_after_launch");
        let launches = outcome.dispatches.iter().filter(|dispatch| dispatch.kernel.contains("work"));
        let asked: Vec<_> = launches.map(|dispatch| dispatch.asked_for_scratch).collect();
        assert_eq!(asked[2..], [false; 4], "{outcome}");
        let outcome = launch("overflow_by_recursion");
        assert!(matches!(outcome.messages()[..], [only] if only.contains("stack overflowed")), "{outcome}");
    }
}

/// The emulator would name the access that went past the stack. So the kernel has stopped itself first.
#[test]
fn a_kernel_finds_its_own_overflow() {
    for (target, rocm) in MACHINES {
        for case in ["overflow_by_recursion", "overflow_by_arrays", "overflow_by_alloca", "overflow_of_a_large_stack"] {
            let outcome = Launch::cuda(target, build("stacks", "-O2")).rocm(rocm).arg(case).succeeds();
            assert!(matches!(outcome.messages()[..], [only] if only.contains("stack overflowed")), "{outcome}");
        }
    }
}

#[test]
fn multiprocessors_and_warp_slots_tell_blocks_apart() {
    for (target, rocm) in MACHINES {
        Launch::cuda(target, build("multiprocessors", "-O2")).rocm(rocm).succeeds();
    }
}
