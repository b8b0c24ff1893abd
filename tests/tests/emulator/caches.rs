//! The checking mode reports the reads that hardware could serve stale, and lets mere races be.

use carmine_tests::{Build, Launch};

/// One GPU for each kind of cache bits and cache instructions.
const TARGETS: [&str; 7] = ["gfx906", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1201"];

fn launch(target: &str) -> Launch {
    let program = Build::hip("tests/emulator/caches.hip", &TARGETS).finish();
    // On one thread, the groups take turns at a known pace.
    let launch = Launch::hip(target, "sh").args(["-c", "ulimit -c 0; exec \"$0\" \"$@\""]).arg(program);
    launch.env("CARMINE_EMULATE_THREADS", "1")
}

/// `expected` gives a part of the report for a GPU, or `None` if the case is right there.
#[track_caller]
fn assert_reports(case: &str, expected: impl Fn(&str) -> Option<&'static str>) {
    for target in TARGETS {
        let outcome = launch(target).arg(case).run();
        let is_report = |line: &str, cause| line.contains("may be stale") && line.contains(cause);
        let is_right = match (expected(target), &outcome.messages()[..]) {
            (Some(cause), [line]) => is_report(line, cause) && !outcome.status.success(),
            (None, []) => outcome.status.success(),
            _ => false,
        };
        assert!(is_right, "expected {:?}: {outcome}", expected(target));
    }
}

fn is_radeon(target: &str) -> bool {
    target.starts_with("gfx1")
}

fn has_dies(target: &str) -> bool {
    target == "gfx942"
}

#[test]
fn right_code_and_mere_races_pass() {
    for target in TARGETS {
        let outcome = launch(target).succeeds();
        assert_eq!(outcome.messages(), [""; 0], "{outcome}");
    }
}

#[test]
fn a_missing_invalidation_is_reported() {
    let nearest = |target: &str| Some(if is_radeon(target) { "invalidated the L0" } else { "invalidated the L1" });
    assert_reports("no_acquire", nearest);
    assert_reports("last_group_without_acquire", nearest);
    assert_reports("narrow_acquire", |_| Some("invalidated the L1"));
}

#[test]
fn no_fence_reaches_the_scalar_cache() {
    assert_reports("scalar_read", |_| Some("invalidated the scalar cache"));
}

#[test]
fn a_missing_wait_or_write_back_is_reported_with_its_store() {
    assert_reports("no_release", |target| {
        Some(if has_dies(target) { "L2 back; the store is at kernel" } else { "for its store; the store is at kernel" })
    });
}

#[test]
fn a_flag_without_its_cache_bits_is_reported() {
    assert_reports("narrow_poll", |_| Some("the wave spins on it"));
    assert_reports("narrow_flag", |target| has_dies(target).then_some("the store stays in its die's L2"));
}

#[test]
fn a_radeons_barrier_needs_both_its_fences() {
    assert_reports("barrier_without_acquire", |target| is_radeon(target).then_some("invalidated the L0"));
    assert_reports("barrier_without_release", |target| is_radeon(target).then_some("without waiting for its store"));
}

#[test]
fn only_the_checking_mode_has_caches() {
    launch("gfx1100").arg("no_acquire").env_remove("CARMINE_EMULATE_CHECK").succeeds();
}
