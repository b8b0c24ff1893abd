//! When a program keeps its own copy of a library that runs through its PTX.

use std::fs;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Launch, rocm_with_libraries, tree};
use tempfile::TempDir;

use super::launch;

const SOURCE: &str = "tests/libraries/copies.c";
const SONAME: &str = "libcusparse.so.12";

fn library(role: &str, soname: &str) -> Build {
    let build = Build::new("cc", SOURCE).args(["-shared", "-fPIC", role]);
    build.arg(format!("-Wl,-soname,{soname},--default-symver"))
}

/// A folder with the copy, a library that calls what only the copy has, and a program that is linked to `libraries`.
fn package(libraries: &[&str]) -> (TempDir, PathBuf) {
    let copy = library("-DCOPY", SONAME).finish();
    let files = [("libcaller.so", library("-DCALLER", "libcaller.so").arg(&copy).finish()), (SONAME, copy)];
    let linked = files.iter().filter(|(name, _)| libraries.contains(name)).map(|(_, file)| file);
    let program = Build::new("cc", SOURCE).arg("-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN").args(linked);
    let folder = TempDir::new().unwrap();
    for (name, file) in [("program", program.finish())].into_iter().chain(files) {
        fs::copy(file, folder.path().join(name)).unwrap();
    }
    let program = folder.path().join("program");
    (folder, program)
}

fn keeping(program: &Path) -> Launch {
    let launch = Launch::carmine().args(["run", "--libraries", "program", "--emulate"]).on("gfx1100", program);
    launch.env("CARMINE_ROCM", rocm_with_libraries())
}

#[test]
fn the_copy_is_kept_on_request_or_without_rocms_library() {
    for linked in [&[SONAME][..], &[]] {
        let (folder, program) = package(linked);
        let path = folder.path().join(SONAME);
        let answers = |name: &Path| {
            let launches = [launch("gfx1100", &program), keeping(&program), Launch::cuda("gfx1100", &program)];
            launches.map(|launch| launch.arg(name).succeeds().stdout).concat()
        };
        let names = [SONAME.as_ref(), path.as_path()];
        assert_eq!(names.map(answers), ["carmine\nprogram\nprogram\n"; 2]);
        fs::remove_file(&path).unwrap();
        assert_eq!(names.map(answers), ["carmine\ncarmine\ncarmine\n"; 2]);
    }
}

#[test]
fn the_copy_is_kept_for_a_function_that_ours_lacks() {
    let (folder, program) = package(&["libcaller.so", SONAME]);
    assert_eq!(launch("gfx1100", &program).arg(SONAME).succeeds().stdout, "program\n");
    let report = Launch::carmine().arg("check").arg(folder.path()).run();
    assert!(report.stdout.contains("cusparseOnlyInTheCopy\n  -> `--libraries program` keeps"), "{report}");
}

#[test]
fn a_copy_is_not_mixed_with_ours() {
    let (_folder, program) = package(&[SONAME]);
    let outcome = keeping(&program).arg("libcusparse.so.12.0.0").run();
    assert!(outcome.stdout.contains("cannot open shared object file"), "{outcome}");
}

#[test]
fn a_recorded_program_keeps_it_too() {
    let (folder, program) = package(&[SONAME]);
    let record = keeping(&tree("bin/zluda_dump")).args(["record", "--out"]).arg(folder.path().join("capture"));
    assert_eq!(record.arg(program).arg(SONAME).run().stdout, "program\n");
}

#[test]
fn ours_go_by_every_name_that_frameworks_try() {
    let (_folder, program) = package(&[]);
    for name in ["libcudnn.so", "libcudnn_ops.so", "libcudnn_cnn.so.9.1.0", "/no/such/folder/libcurand.so.10"] {
        launch("gfx1100", &program).arg(name).succeeds();
    }
}

#[test]
fn a_refusal_offers_the_copy_only_where_that_can_help() {
    let (_folder, program) = package(&[]);
    let said = |launch: Launch, arguments: [&str; 2]| launch.args(arguments).succeeds().stderr;
    let refused = ["libcusolver.so.12", "cusolverDnLoggerForceDisable"];
    let line = "carmine: cusolverDnLoggerForceDisable is not supported";
    let offer = "; `carmine run --libraries program` uses the program's own cuSOLVER";
    assert_eq!(said(launch("gfx1100", &program), refused), format!("{line}{offer}\n"));
    assert_eq!(said(keeping(&program), refused), format!("{line}\n"));
    assert_eq!(said(launch("gfx1100", &program), ["libcupti.so.12", "cuptiSubscribe"]), "");
}
