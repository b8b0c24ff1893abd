//! How a program comes by the libraries, and what it is told when they cannot serve it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, Outcome, tree};
use tempfile::TempDir;

use super::{build, launch, program};

/// A folder as NVIDIA's packages lay it out, with a library that reports the major version -1.
fn decoy_folder() -> TempDir {
    let decoy = Build::cxx(Cuda::V13, "tests/libraries/decoy.cpp");
    let decoy = decoy.args(["-shared", "-fPIC", "-Wl,-soname,libcublas.so.12,--default-symver"]).finish();
    let folder = TempDir::new().unwrap();
    std::fs::copy(decoy, folder.path().join("libcublas.so.12.9.1.4")).unwrap();
    for link in ["libcublas.so.12", "libcublas.so", "libcublas-0123abcd.so.12", "libcublasmp.so.12"] {
        symlink("libcublas.so.12.9.1.4", folder.path().join(link)).unwrap();
    }
    folder
}

/// It is linked to release 12, prints that release's major version, and then that of each library that it is to open.
fn versions_program() -> PathBuf {
    let rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN";
    build("tests/libraries/versions.cpp").args(["-l:libcublas.so.12", "-ldl", rpath]).finish()
}

fn versions_program_in(folder: &Path) -> PathBuf {
    std::fs::copy(versions_program(), folder.join("versions")).unwrap();
    folder.join("versions")
}

#[test]
fn ours_are_taken_despite_an_rpath_or_a_full_path() {
    let folder = decoy_folder();
    let program = versions_program_in(folder.path());
    let names = ["libcublas.so.12.9.1.4", "libcublas.so", "libcublas-0123abcd.so.12", "libcublasmp.so.12"];
    let paths = names.map(|name| folder.path().join(name));
    assert_eq!(Launch::plain(&program).args(&paths).succeeds().stdout, "-1 -1 -1 -1 -1\n");
    assert_eq!(Launch::cuda("gfx1100", &program).args(&paths).succeeds().stdout, "12 12 12 12 -1\n");
}

#[test]
fn each_soname_has_its_own_version_and_needs_no_launcher() {
    let names = ["libcublas.so.13", "libcublasLt.so.12", "libcublasLt.so.13", "libcufft.so.11", "libcufft.so.12"];
    let launch = Launch::plain(versions_program()).env("LD_LIBRARY_PATH", tree("lib"));
    assert_eq!(launch.args(names).succeeds().stdout, "12 13 12 13 11 12\n");
}

#[track_caller]
fn assert_says(outcome: &Outcome, parts: &[&str]) {
    let says = |message: &&str| parts.iter().all(|part| message.contains(part));
    assert!(outcome.status.code() == Some(1) && outcome.messages().iter().any(says), "{outcome}");
}

#[test]
fn a_missing_library_is_named_with_its_package() {
    let outcome = Launch::cuda("gfx1100", program("level3")).arg("gemm_s").run();
    assert_says(&outcome, &["cublasCreate_v2: rocBLAS is needed", "`rocblas` (`librocblas4` in Debian"]);
    let outcome = Launch::cuda("gfx1100", program("fft")).arg("doubles_in_two_dimensions").run();
    assert_says(&outcome, &["cufftPlan2d: rocFFT is needed", "`rocfft` (`librocfft0` in Debian"]);
}

#[test]
fn a_library_of_another_hip_is_refused() {
    let folder = decoy_folder();
    symlink("libcublas.so.12", folder.path().join("librocfft.so.0")).unwrap();
    let launch = Launch::cuda("gfx1100", program("fft")).env("LD_LIBRARY_PATH", folder.path());
    assert_says(&launch.arg("doubles_in_two_dimensions").run(), &["rocFFT was built for another HIP"]);
}

#[test]
fn what_is_not_supported_says_so_once() {
    let program = build("tests/libraries/refusals.cpp").args(["-lcublas", "-lcublasLt"]).finish();
    let outcome = launch("gfx1100", program).succeeds();
    let expected = [
        "carmine: cublasXtMaxBoards is not supported",
        "carmine: cublasLtMatmul: a triangular result is not supported",
        "carmine: cublasLtMatmul: CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE is not supported",
    ];
    assert_eq!(outcome.messages(), expected);
}

#[test]
fn a_gpu_that_rocblas_was_not_built_for_runs_its_twins_code() {
    for gpu in ["gfx1032", "gfx1150"] {
        let outcome = super::passes("level3", gpu, &["gemm_s"]);
        assert!(outcome.dispatch_of("Cijk_").instructions > 0 && outcome.stderr.is_empty(), "{outcome}");
    }
}

#[test]
fn a_gpu_without_code_gets_an_error() {
    let run = |gpus| launch(gpus, program("level3"));
    assert_says(&run("gfx950").arg("gemm_s").run(), &["cublasCreate_v2: the rocBLAS", "not built for gfx950"]);
    // The handle can be made, since it may yet serve the other GPU.
    assert_says(&run("gfx950,gfx942").arg("gemm_s").run(), &["cublasSgemm", "not built for gfx950"]);

    // rocFFT compiles its own.
    super::passes("fft", "gfx950", &["wrong_arguments_are_refused"]);

    // A build whose other kernels fit the GPU may still have no products for it.
    let catalogues = TempDir::new().unwrap();
    std::fs::write(catalogues.path().join("TensileLibrary_lazy_gfx90a.dat"), "").unwrap();
    let launch = run("gfx942").env("ROCBLAS_TENSILE_LIBPATH", catalogues.path());
    assert_says(&launch.arg("gemm_s").run(), &["not built for gfx942"]);
}

#[test]
fn cupti_gives_its_version() {
    assert_eq!(Launch::cuda("gfx1100", program("cupti")).succeeds().stderr, "");
}
