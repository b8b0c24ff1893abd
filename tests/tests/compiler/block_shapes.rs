//! A kernel that multiplies matrices is compiled once for each shape of block, and any other once in all.

use std::path::PathBuf;
use std::sync::LazyLock;

use carmine_tests::{Build, Cuda, Launch, MAIN_TARGETS, tree};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = Build::nvcc_without_target(Cuda::V13, "tests/compiler/block_shapes.cu").joined("-L", tree("lib"));
    build.args(["-arch=compute_86", "-code=compute_86", "-Wno-deprecated-declarations", "-lcuda"]).finish()
});

#[test]
fn every_way_of_launching_gets_the_code_for_its_shape() {
    for target in MAIN_TARGETS {
        let launch = Launch::cuda(target, &*PROGRAM).env("CUDA_CACHE_DISABLE", "1");
        let log = launch.env("CARMINE_LOG", "ptx_jit=debug").succeeds().stderr;
        let compilations = |name| log.matches(&format!("asked a worker kernel=\"{name}\"")).count();
        assert_eq!(["bounded", "together", "plain"].map(compilations), [5, 2, 1], "{log}");
    }
}

#[test]
fn the_command_takes_a_shape_or_guesses_one() {
    let compile = |kernel: &str, options: &[&str]| {
        let launch = Launch::carmine().arg("compile").arg(&*PROGRAM).args(["--kernel", kernel]).args(options);
        launch.args(["--target", "gfx1100", "--emit", "asm", "-o", "-"]).run()
    };
    let (guessed, given) = (compile("bounded", &[]).stdout, compile("bounded", &["--block", "96"]).stdout);
    assert!(given.contains(".max_flat_workgroup_size: 96"), "{given}");
    assert_eq!(guessed, compile("bounded", &["--block", "32,4"]).stdout);
    assert_ne!(guessed, compile("bounded", &["--block", "128"]).stdout);
    assert!(compile("plain", &["--block", "96"]).stdout.contains(".max_flat_workgroup_size: 1024"));
    for (block, message) in [("256", "launch bounds"), ("0", "1 to 1024"), ("1,1,1,1", "three"), ("x", "digit")] {
        let outcome = compile("bounded", &["--block", block]);
        assert!(!outcome.status.success() && outcome.stderr.contains(message), "{outcome}");
    }
}
