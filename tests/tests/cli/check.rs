//! `carmine check`.

use std::fs;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, Outcome, source};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const KERNELS: &str = "tests/cli/kernels.cu";

pub fn check(path: impl AsRef<Path>) -> Launch {
    Launch::carmine().arg("check").arg(path.as_ref())
}

#[track_caller]
pub fn report(path: impl AsRef<Path>, status: i32) -> Value {
    let outcome = check(path).arg("--json").run();
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    serde_json::from_str(&outcome.stdout).unwrap()
}

pub fn gaps(report: &Value) -> Vec<(&str, &str)> {
    let gaps = report["files"].as_array().unwrap().iter().flat_map(|file| file["gaps"].as_array().unwrap());
    gaps.map(|gap| (gap["kind"].as_str().unwrap(), gap["subject"].as_str().unwrap())).collect()
}

pub fn library_with_kernels() -> PathBuf {
    Build::nvcc(Cuda::V13, KERNELS).args(["-shared", "-Xcompiler=-fPIC", "-Xlinker=-soname=libkernels.so"]).finish()
}

pub fn library_needing(library: PathBuf) -> PathBuf {
    Build::new("cc", "tests/cli/imports.c").args(["-shared", "-Wl,--no-as-needed,-rpath,$ORIGIN"]).arg(library).finish()
}

#[test]
fn a_library_with_ptx_can_run() {
    let library = library_with_kernels();
    let kernels = json!({"runnable": ["number_threads", "scale_all"], "unsupported": 0, "machine_code_only": 0});
    let file = json!({"path": library, "cuda": "13.5", "kernels": kernels, "gaps": []});
    let whole = json!({"target": "gfx1100", "verdict": "runs", "files": [file], "libraries_not_found": []});
    assert_eq!(report(&library, 0), whole);

    let table = check(library).args(["--target", "gfx942"]).succeeds();
    assert_eq!(
        table.stdout,
        "file     CUDA  kernels  can run  unsupported  no PTX\n\
         kernels  13.5        2        2            0       0\n\n\
         Verdict for gfx942: everything can run.\n"
    );
    assert_eq!(table.stderr, "", "a progress bar is for terminals");
}

#[test]
fn relocatable_code_counts_once() {
    let program = Build::nvcc(Cuda::V12, KERNELS).source("tests/cli/scale.cu").args(["-rdc=true", "-DSEPARATE"]);
    let file = &report(program.finish(), 0)["files"][0];
    assert_eq!(file["kernels"]["runnable"], json!(["number_threads", "scale_all"]));
    assert_eq!(file["cuda"], "12.9");
}

#[test]
fn kernels_without_ptx_are_named() {
    let object = Build::nvcc_without_target(Cuda::V13, KERNELS).args(["-c", "-gencode=arch=compute_89,code=sm_89"]);
    let report = report(object.finish(), 1);
    assert_eq!(report["verdict"], "does_not_run");
    let gap = &report["files"][0]["gaps"][0];
    assert_eq!((&gap["kind"], &gap["kernels"]), (&json!("no_ptx"), &json!(["number_threads", "scale_all"])));
}

#[test]
fn an_unsupported_instruction_is_named_with_its_kernels() {
    let report = report(source("tests/cli/mixed.ptx"), 1);
    assert_eq!(report["verdict"], "partly");
    assert_eq!(gaps(&report), [("instruction", "`wgmma.fence.sync.aligned` is not supported")]);
    assert_eq!(report["files"][0]["gaps"][0]["kernels"], json!(["refused"]));
}

#[test]
fn text_with_a_wrong_operand_is_refused_whole_as_the_driver_would() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("narrow.ptx");
    let kernel = ".entry widen() { .reg .b32 %r; .reg .b64 %rd; mov.u64 %rd, %r; }";
    fs::write(&file, format!(".version 8.7\n.target sm_86\n.address_size 64\n{kernel}\n")).unwrap();
    let reason = "invalid PTX: kernel `widen`, line 4: `mov.u64` has a register of 32 bits where it needs 64";
    assert_eq!(gaps(&report(file, 1)), [("unreadable", reason)]);
}

#[test]
fn needed_libraries_are_followed_or_reported() {
    let folder = TempDir::new().unwrap();
    let user = folder.path().join("user.so");
    fs::copy(library_needing(library_with_kernels()), &user).unwrap();
    assert_eq!(report(&user, 1)["libraries_not_found"], json!([{"library": "libkernels.so", "needed_by": user}]));

    fs::copy(library_with_kernels(), folder.path().join("libkernels.so")).unwrap();
    let report = report(&user, 1);
    assert_eq!(report["files"][1]["kernels"]["runnable"], json!(["number_threads", "scale_all"]));
    assert_eq!(gaps(&report), [("function", "cuGLInit"), ("function", "cublasXtMaxBoards")]);
}

#[test]
fn a_part_of_nvidias_driver_that_has_no_replacement_is_a_gap() {
    let decoder = Build::new("cc", "tests/cli/imports.c").args(["-shared", "-Wl,-soname,libnvcuvid.so.1"]).finish();
    assert!(gaps(&report(library_needing(decoder), 1)).contains(&("library", "libnvcuvid.so.1")));
}

#[test]
fn a_library_of_nvidias_is_judged_by_its_kernels_unless_it_is_replaced() {
    for (name, verdict) in [("libnppc.so.13", "runs"), ("libcudnn.so.7", "runs"), ("libcudnn_ext.so.9", "no_cuda")] {
        let folder = TempDir::new().unwrap();
        fs::copy(library_with_kernels(), folder.path().join(name)).unwrap();
        assert_eq!(report(&folder, 0)["verdict"], verdict, "{name}");
    }
}

#[test]
fn folders_and_wheels_are_searched() {
    let folder = TempDir::new().unwrap();
    let (package, wheel) = (folder.path().join("package"), folder.path().join("package.whl"));
    fs::create_dir(&package).unwrap();
    fs::copy(library_with_kernels(), package.join("native.so")).unwrap();
    fs::write(package.join("notes.txt"), "not PTX").unwrap();
    std::os::unix::fs::symlink(".", package.join("loop")).unwrap();
    assert_eq!(report(&package, 0)["files"].as_array().unwrap().len(), 1);

    fs::remove_file(package.join("loop")).unwrap();
    Launch::plain("python3").args(["-m", "zipfile", "-c"]).args([&wheel, &package]).succeeds();
    assert_eq!(report(&wheel, 0)["files"][0]["path"], json!(wheel.join("package/native.so")));
}

#[test]
fn a_damaged_file_is_a_gap_and_its_name_stays_text() {
    let folder = TempDir::new().unwrap();
    let whole =
        fs::read(Build::nvcc(Cuda::V13, KERNELS).args(["-fatbin", "--compress-mode", "none"]).finish()).unwrap();
    fs::write(folder.path().join("half\x1b[2J.fatbin"), &whole[..whole.len() / 2]).unwrap();
    fs::write(folder.path().join("empty.whl"), "").unwrap();
    assert!(matches!(gaps(&report(&folder, 1))[..], [("unreadable", _), ("unreadable", _)]));
    let table = check(&folder).run();
    assert!(table.stdout.contains("lies past its end") && !table.stdout.contains('\x1b'), "{table}");
}

#[test]
fn a_program_without_cuda_passes_and_wrong_use_is_told_apart() {
    assert_eq!(report("/bin/sh", 0)["verdict"], "no_cuda");
    let is_wrong_use = |outcome: Outcome| outcome.status.code() == Some(2) && outcome.stdout.is_empty();
    assert!(is_wrong_use(check("/no/such/file").run()));
    assert!(is_wrong_use(check("/bin/sh").args(["--target", "gfx803"]).run()));
}
