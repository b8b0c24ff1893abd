//! `carmine run` stays out of the program's way, wherever Carmine is installed.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use carmine_tests::{Build, Cuda, Launch, tree};

fn shell(script: &str) -> Launch {
    Launch::cuda("gfx1100", "sh").args(["-c", script])
}

#[test]
fn streams_and_exit_status_are_the_programs() {
    let outcome = shell("echo out; echo err >&2; exit 7").run();
    assert_eq!((outcome.status.code(), &*outcome.stdout, &*outcome.stderr), (Some(7), "out\n", "err\n"));
}

#[test]
fn a_signal_ends_the_launcher_as_it_ends_the_program() {
    assert_eq!(shell("kill -TERM $$").run().status.signal(), Some(libc::SIGTERM));
}

#[test]
fn arguments_that_look_like_ours_are_passed_on() {
    let outcome = shell(r#"printf '[%s]' "$@""#).args(["sh", "--stats", "a b", "--", ""]).succeeds();
    assert_eq!(outcome.stdout, "[--stats][a b][--][]");
}

#[test]
fn the_users_loader_settings_are_kept() {
    let launch = shell("echo $LD_PRELOAD $LD_LIBRARY_PATH").env("LD_PRELOAD", "libm.so.6");
    let outcome = launch.env("LD_LIBRARY_PATH", "/mine").succeeds();
    assert!(outcome.stdout.starts_with("libm.so.6:") && outcome.stdout.ends_with("/lib:/mine\n"), "{outcome}");
}

#[test]
fn nvidias_control_device_appears_only_under_the_launcher() {
    let question = ["-c", "import os; print(os.path.exists('/dev/nvidiactl'), os.path.exists('/dev/dxg'))"];
    let answer = |launch: Launch| launch.args(question).succeeds().stdout;
    let truth = answer(Launch::plain("python3"));
    assert_eq!(answer(Launch::cuda("gfx1100", "python3")), truth.replacen("False ", "True ", 1));
    assert_eq!(answer(Launch::plain("python3").env("LD_PRELOAD", tree("lib/carmine/libcarmine_preload.so"))), truth);
}

#[test]
fn an_allocator_with_thread_local_storage_may_be_preloaded() {
    let allocator = Build::new("cc", "programs/allocator.c").args(["-shared", "-fPIC"]).finish();
    assert_eq!(shell("/bin/echo started").env("LD_PRELOAD", allocator).succeeds().stdout, "started\n");
}

#[test]
fn libraries_with_much_thread_local_storage_load() {
    let library = |bytes: u32| {
        let build = Build::new("cc", "programs/static_tls.c").args(["-shared", "-fPIC", "-DLIBRARY"]);
        build.arg(format!("-DBYTES={bytes}")).finish()
    };
    let program = Build::new("cc", "programs/static_tls.c").arg(library(64 << 10)).arg("-pthread").finish();
    let through_loader = Launch::cuda("gfx1100", "/lib64/ld-linux-x86-64.so.2").arg(&program);
    let preloaded = Launch::cuda("gfx1100", &program).env("LD_PRELOAD", library(800 << 10));
    for launch in [Launch::cuda("gfx1100", &program), through_loader, preloaded] {
        let outcome = launch.args(["a b", ""]).env("GLIBC_TUNABLES", "glibc.malloc.arena_max=2").succeeds();
        assert_eq!((&*outcome.stdout, &*outcome.stderr), ("41 42 41 [a b] [] glibc.malloc.arena_max=2\n", ""));
    }
}

#[test]
fn programs_with_sanitizers_start() {
    for sanitizer in ["address", "leak"] {
        let library = Build::new("cc", "programs/static_tls.c").args(["-shared", "-fPIC", "-DLIBRARY", "-DBYTES=8"]);
        let build = Build::new("cc", "programs/static_tls.c").arg(library.finish()).arg("-pthread");
        let outcome = Launch::cuda("gfx1100", build.arg(format!("-fsanitize={sanitizer}")).finish()).succeeds();
        assert!(outcome.stdout.starts_with("41 42 41 "), "{outcome}");
    }
}

#[test]
fn a_missing_program_is_named() {
    let outcome = Launch::cuda("gfx1100", "./no-such-program").run();
    assert_eq!(outcome.status.code(), Some(127));
    assert!(outcome.stderr.starts_with("carmine: cannot run ./no-such-program"), "{outcome}");
}

#[test]
fn an_unknown_gpu_is_wrong_use() {
    let outcome = Launch::cuda("gfx1100,gfx803", "true").run();
    assert_eq!(outcome.status.code(), Some(2));
    assert!(outcome.stderr.contains("gfx803") && outcome.stderr.contains("gfx942"), "{outcome}");
}

#[test]
fn emulation_is_announced_when_nobody_asked_for_it() {
    let outcome = Launch::carmine().args(["run", "--", "sh", "-c", "echo $CARMINE_EMULATE"]).succeeds();
    let expected = if hip_backend::locate::has_amd_gpu() { ("\n", 0) } else { ("gfx1100\n", 1) };
    assert_eq!((&*outcome.stdout, outcome.messages().len()), expected, "{outcome}");
}

#[test]
fn the_tree_works_from_a_folder_with_spaces_and_accents() {
    let folder = tempfile::tempdir().unwrap();
    let moved = folder.path().join("mes outils/é");
    std::fs::create_dir(moved.parent().unwrap()).unwrap();
    assert!(Command::new("cp").arg("-a").arg(tree(".")).arg(&moved).status().unwrap().success());

    let program = Build::nvcc(Cuda::V13, "programs/everyday.cu").finish();
    let launch = Launch::plain(moved.join("bin/carmine")).args(["run", "--emulate"]).on("gfx1100", program);
    let outcome = launch.env("CUDA_CACHE_DISABLE", "1").succeeds();
    assert_eq!(outcome.stderr, "");
    assert!(outcome.dispatch_of("saxpy").instructions > 0);
}
