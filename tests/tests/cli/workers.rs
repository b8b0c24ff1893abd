//! What becomes of a kernel when the real compile worker dies, and of the worker when its program does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use carmine_tests::{Launch, source, tree};
use tempfile::TempDir;

/// `carmine compile` with a worker that runs `script` and then becomes the real one. `$PROGRAM` is the command's
/// process.
fn compile_after(script: &str, folder: &TempDir) -> Launch {
    let worker = folder.path().join("worker");
    fs::write(&worker, format!("#!/bin/sh\ncd \"$(dirname \"$0\")\"\n{script}\nexec \"$REAL\"\n")).unwrap();
    fs::set_permissions(&worker, fs::Permissions::from_mode(0o700)).unwrap();
    // The worker's parent is not the program.
    let launch = Launch::plain("sh").args(["-c", "export PROGRAM=$$; exec \"$0\" \"$@\""]).arg(tree("bin/carmine"));
    let launch = launch.args(["compile", "--target", "gfx1100", "--kernel", "accepted", "--emit", "asm"]);
    let launch = launch.args(["-o", "-"]).arg(source("tests/cli/mixed.ptx"));
    launch.env("CARMINE_COMPILER", worker).env("REAL", tree("lib/carmine/carmine-compiler"))
}

#[test]
fn a_worker_that_is_killed_or_out_of_memory_costs_a_retry() {
    for fate in ["kill -KILL $$", "ulimit -v 200000"] {
        let folder = TempDir::new().unwrap();
        let outcome =
            compile_after(&format!("echo >> starts; [ $(wc -l < starts) = 1 ] && {fate}"), &folder).succeeds();
        assert!(outcome.stdout.contains("s_endpgm"), "{outcome}");
        assert_eq!(fs::read(folder.path().join("starts")).unwrap().len(), 2);
    }
}

#[test]
fn a_worker_ends_with_its_program() {
    let folder = TempDir::new().unwrap();
    let outcome = compile_after("exec 9> alive; flock 9; kill -KILL $PROGRAM; \"$REAL\"; exit", &folder).run();
    assert_eq!(outcome.status.code(), None);
    // An idle worker would stay for 30 seconds.
    Launch::plain("flock").args(["--timeout", "25"]).arg(folder.path().join("alive")).arg("true").succeeds();
}
