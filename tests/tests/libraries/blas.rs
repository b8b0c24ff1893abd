//! cuBLAS and cuBLASLt.

use super::{build, launch, passes, program};

areas! {
    handles: "handles";
    level1: "level1";
    level2: "level2";
    level3: "level3";
    products: "products";
    matmul: "matmul";
    solvers: "solvers";
    layouts: "layouts";
    descriptors: "descriptors";
    handleless: "handleless";
    xt: "xt";
}

/// Its matrix instructions flush subnormal halves, so these take another way there unless the user allows that.
#[test]
fn halves_keep_their_subnormals_on_mi200() {
    passes("products", "gfx90a", &[]).dispatch_of("carmine_pass_f32");
    passes("matmul", "gfx90a", &[]);
    let launch = launch("gfx90a", program("products"));
    let outcome = launch.env("CARMINE_FLUSH_HALVES", "1").args(["halves", "subnormal_halves_count"]).run();
    assert!(outcome.stdout.contains("ok halves\n") && outcome.stdout.contains("FAILED subnormal_halves"), "{outcome}");
}

#[test]
fn a_process_exits_while_other_threads_multiply() {
    let program = build("tests/libraries/exit.cpp").args(["-lcuda", "-lcublas"]).finish();
    for _ in 0..4 {
        let outcome = launch("gfx1100", &program).succeeds();
        assert_eq!(outcome.stderr, "", "{outcome}");
    }
}

#[test]
fn what_nvidias_lacks_follows_the_definition() {
    let program = build("tests/libraries/beyond.cpp").args(["-lcuda", "-lcublas", "-lcublasLt"]).finish();
    for gpu in carmine_tests::MAIN_TARGETS {
        launch(gpu, &program).succeeds();
    }
}

#[test]
fn the_sonames_of_older_releases_have_their_own_interfaces() {
    let program = build("tests/libraries/old_releases.cpp").args(["-lcuda", "-ldl"]).finish();
    let outcome = launch("gfx1100", program).succeeds();
    assert_eq!(outcome.stderr, "", "{outcome}");
}
