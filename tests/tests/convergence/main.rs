//! Convergence and forward progress in compiled CUDA: kernels that wait finish, and the others pay nothing for it.
//!
//! The corner cases, and the random programs, are among the recorded instruction tests.

use std::fs;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, MAIN_TARGETS, source};

const KERNELS: &str = "tests/convergence/kernels.cu";
const APART: &str = "tests/convergence/apart.cu";

fn program() -> PathBuf {
    Build::nvcc(Cuda::V12, KERNELS).finish()
}

/// The kernels in the source whose names start with `prefix`.
fn kernels(prefix: &str) -> Vec<String> {
    let text = fs::read_to_string(source(KERNELS)).expect("the source is text");
    let names = text.lines().filter_map(|line| line.strip_prefix("SUM_KERNEL(")?.split(')').next());
    let names: Vec<_> = names.filter(|name| name.starts_with(prefix)).map(str::to_owned).collect();
    assert!(!names.is_empty(), "no kernel is named {prefix}*");
    names
}

fn ir(program: &Path, kernel: &str, target: &str, options: &[&str]) -> String {
    let what = ["--target", target, "--kernel", kernel, "--emit", "ir", "-o", "-"];
    Launch::carmine().arg("compile").arg(program).args(what).args(options).succeeds().stdout
}

fn has_scheduler(kernel: &str, target: &str) -> bool {
    ir(&program(), kernel, target, &[]).contains("Convene")
}

#[test]
fn everyday_kernels_are_lowered_directly() {
    for target in MAIN_TARGETS {
        let scheduled: Vec<_> = kernels("direct_").into_iter().filter(|name| has_scheduler(name, target)).collect();
        assert!(scheduled.is_empty(), "on {target}: {scheduled:?}");
    }
}

#[test]
fn lanes_that_wait_for_each_other_get_a_scheduler() {
    for target in MAIN_TARGETS {
        kernels("scheduled_").iter().for_each(|name| assert!(has_scheduler(name, target), "{name} on {target}"));
    }
}

#[test]
fn warps_that_wait_for_each_other_need_one_only_if_they_share_a_wave() {
    assert!(!has_scheduler("warp_specialised", "gfx1100"));
    assert!(has_scheduler("warp_specialised", "gfx942"));
}

#[test]
fn locks_look_back_and_grid_barriers_finish_with_the_right_results() {
    for target in MAIN_TARGETS {
        Launch::cuda(target, program()).succeeds().dispatch_of("direct_grid_sync");
    }
}

#[test]
fn lanes_that_come_by_different_ways_meet_in_optimised_and_debug_builds() {
    for program in [Build::nvcc(Cuda::V12, APART).finish(), Build::nvcc(Cuda::V12, APART).arg("-G").finish()] {
        for target in MAIN_TARGETS {
            Launch::cuda(target, &program).succeeds().dispatch_of("tree_of_calls");
        }
    }
}

#[test]
fn a_branch_is_tested_at_run_time_unless_it_is_proved_uniform() {
    let program = Build::nvcc(Cuda::V12, APART).finish();
    for target in MAIN_TARGETS {
        let is_tested = |kernel, block| ir(&program, kernel, target, &["--block", block]).contains("Agree");
        assert!(is_tested("rows_meet_later", "16,6"), "on {target}");
        assert!(!is_tested("rows_meet_later", "32,3"), "on {target}");
        assert!(!is_tested("signed_index", "96"), "on {target}");
        assert!(!ir(&program, "leader_draws_jobs", target, &[]).contains("Convene"), "on {target}");
    }
}
