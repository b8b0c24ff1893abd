//! Programs that compile at run time ask for NVIDIA's machine code. Under the launcher it comes with its PTX.

use std::fs;

use carmine_tests::{Build, Cuda, Launch, source, toolchain};

#[test]
fn cubins_from_nvrtc_and_nvjitlink_run_however_their_functions_are_bound() {
    let linker = toolchain("nvjitlink/nvidia/cu13");
    let folders = [Cuda::V13.lib(), linker.join("lib")];
    let build = Build::cxx(Cuda::V13, "interop/compilers.cpp").joined("-isystem", linker.join("include"));
    let build = folders.iter().fold(build, |build, folder| build.joined("-L", folder).joined("-Wl,-rpath,", folder));
    let program = build
        .joined("-L", Cuda::V12.lib().join("stubs"))
        .args(["-l:libnvrtc.so.13", "-l:libnvJitLink.so.13", "-lcuda"])
        .finish();
    for bind_now in ["", "1"] {
        Launch::cuda("gfx1100", &program).env("LD_BIND_NOW", bind_now).succeeds().dispatch_of("answer");
    }
}

#[test]
fn a_cubin_from_nvcc_holds_its_ptx() {
    let folder = tempfile::tempdir().unwrap();
    let cubin = folder.path().join("scale.cubin");
    let nvcc = Launch::cuda("gfx1100", Cuda::V13.tool("nvcc")).args(["-cubin", "-allow-unsupported-compiler", "-o"]);
    nvcc.arg(&cubin).arg(source("interop/scale.cu")).succeeds();
    assert!(fs::read(&cubin).unwrap().starts_with(b"\x7fELF"));
    Launch::carmine().arg("check").arg(&cubin).succeeds();
}

#[test]
fn so_does_one_from_a_ptxas_that_the_program_runs() {
    let folder = tempfile::tempdir().unwrap();
    let (ptx, cubin) = (folder.path().join("k.ptx"), folder.path().join("k.cubin"));
    fs::write(&ptx, ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n").unwrap();
    for cuda in [Cuda::V12, Cuda::V13] {
        for options in [&[][..], &["-Werror"], &["-lineinfo", "-suppress-debug-info"]] {
            let shell = Launch::cuda("gfx1100", "sh").args(["-c", "env \"$@\"", "sh"]).arg(cuda.tool("ptxas"));
            let outcome = shell.args(options).args(["-arch=sm_86", "-o"]).args([&cubin, &ptx]).succeeds();
            assert_eq!(outcome.stderr, "");
            Launch::carmine().arg("check").arg(&cubin).succeeds();
        }
        let version = |launch: Launch| launch.arg("--version").succeeds().stdout;
        assert_eq!(version(Launch::cuda("gfx1100", cuda.tool("ptxas"))), version(Launch::plain(cuda.tool("ptxas"))));
    }
}

#[test]
fn xla_reads_a_flag_that_it_knows_before_the_users() {
    let reader = |known: &str| Build::new("cc", "programs/xla_flags.c").arg(format!("-DKNOWN={known}")).finish();
    let read = |known, flags: &[&str]| Launch::cuda("gfx1100", reader(known)).args(flags).succeeds().stdout;
    let (old, new) = (r#""xla_gpu_generate_line_info""#, r#""xla_gpu_ptx_compiler_extra_flags""#);
    let both = format!("{old},{new}");
    assert_eq!(read(&both, &[]), "--xla_gpu_ptx_compiler_extra_flags=-lineinfo ");
    assert_eq!(read(old, &["--mine"]), "--xla_gpu_generate_line_info=true --mine");
    assert_eq!([read("0", &[]), read("0", &["--mine"])], ["unset", "--mine"]);

    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "--filed\n").unwrap();
    assert_eq!(read(old, &[file.path().to_str().unwrap()]), "--xla_gpu_generate_line_info=true --filed\n");
}
