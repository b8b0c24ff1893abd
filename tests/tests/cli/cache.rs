//! `carmine precompile` and `carmine cache`.

use std::time::Duration;
use std::{fs, thread};

use carmine_tests::{Build, Cuda, Launch, source};
use tempfile::TempDir;

fn carmine(cache: &TempDir) -> Launch {
    Launch::carmine().env("CARMINE_CACHE_DIR", cache.path())
}

#[test]
fn a_precompiled_program_starts_no_compiler() {
    let (program, cache) = (Build::nvcc(Cuda::V13, "programs/everyday.cu").finish(), TempDir::new().unwrap());
    carmine(&cache).args(["precompile", "--target", "gfx942"]).arg(&program).succeeds();
    let run =
        Launch::cuda("gfx942", program).env("CARMINE_CACHE_DIR", cache.path()).env("CARMINE_LOG", "ptx_jit=debug");
    let outcome = run.succeeds();
    assert!(outcome.stderr.contains("found in the cache") && !outcome.stderr.contains("worker"), "{outcome}");
}

#[test]
fn the_cache_is_counted_and_emptied_of_kernels_alone() {
    let cache = TempDir::new().unwrap();
    let precompile = carmine(&cache).args(["precompile", "--target", "gfx1100,gfx942"]);
    let outcome = precompile.arg(source("tests/cli/mixed.ptx")).run();
    assert_eq!((outcome.status.code(), outcome.messages().len()), (Some(1), 2), "{outcome}");

    let info = || carmine(&cache).args(["cache", "info"]).succeeds().stdout;
    // The driver's own kernels are there too.
    let files = fs::read_dir(&cache).unwrap().flat_map(|shard| fs::read_dir(shard.unwrap().path()).unwrap()).count();
    assert!(outcome.stdout.starts_with("2 kernels compiled") && files > 2, "{outcome}");
    assert!(info().contains(&format!(": {files} kernels")), "{}", info());
    fs::write(cache.path().join("mine.txt"), "").unwrap();
    carmine(&cache).args(["cache", "clear"]).succeeds();
    assert!(info().contains(": 0 kernels") && cache.path().join("mine.txt").exists());
}

#[test]
fn precompile_fails_unless_the_cache_keeps_every_kernel() {
    let (cache, ptx) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let file = ptx.path().join("many.ptx");
    // More kernels than the cache has shards, each of which keeps at least one.
    let kernel = |number| format!(".entry k{number}_{}() {{ ret; }}\n", "x".repeat(6000));
    fs::write(
        &file,
        format!(".version 8.0\n.target sm_86\n.address_size 64\n{}", String::from_iter((0..33).map(kernel))),
    )
    .unwrap();
    let precompile = || carmine(&cache).args(["precompile", "--target", "gfx1100"]).arg(&file);
    for (launch, reason) in [
        (precompile().full_disk("/unfinished-"), "No space left on device"),
        (precompile().env("CARMINE_CACHE_MB", "1"), "raise CARMINE_CACHE_MB"),
    ] {
        let outcome = launch.run();
        assert_eq!((outcome.status.code(), outcome.messages().len(), &*outcome.stdout), (Some(1), 1, ""), "{outcome}");
        assert!(outcome.stderr.contains(reason), "{outcome}");
    }
}

#[test]
fn a_command_whose_output_is_lost_says_so() {
    let (cache, ptx) = (TempDir::new().unwrap(), source("tests/cli/mixed.ptx"));
    let ptx = ptx.to_str().unwrap();
    let commands: [&[&str]; 6] = [
        &["cache", "info"],
        &["check", "/bin/sh"],
        &["compile", ptx, "--target", "gfx1100", "--kernel", "accepted", "-o", "-"],
        &["completions", "bash"],
        &["doctor", "--emulate", "gfx1100"],
        &["precompile", ptx, "--target", "gfx1100"],
    ];
    for command in commands {
        let outcome = carmine(&cache).args(command).full_disk("/stdout").run();
        let message = "carmine: cannot write to the standard output: No space left on device (os error 28)";
        assert!(outcome.status.code() == Some(1) && outcome.messages().contains(&message), "{outcome}");
    }
}

#[test]
fn eight_processes_share_a_cache_that_keeps_being_emptied() {
    let (program, cache) = (Build::nvcc(Cuda::V13, "programs/everyday.cu").finish(), TempDir::new().unwrap());
    let run = || Launch::cuda("gfx1100", &program).env("CARMINE_CACHE_DIR", cache.path()).succeeds();
    thread::scope(|scope| {
        let runs = [(); 8].map(|()| scope.spawn(run));
        while !runs.iter().all(|run| run.is_finished()) {
            thread::sleep(Duration::from_millis(300));
            carmine(&cache).args(["cache", "clear"]).succeeds();
        }
        runs.into_iter().for_each(|run| assert_eq!(run.join().unwrap().stderr, ""));
    });
}
