//! How the outside sees our libraries: their symbols, NVIDIA's runtimes of every age, and NVML.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, source, toolchain, tree};

fn starts_launches_and_resets(runtime: PathBuf, version: u32) {
    let fatbin = Build::nvcc(Cuda::V12, "interop/scale.cu").arg("-fatbin").finish();
    let folder = runtime.parent().unwrap();
    let program = Build::new("c++", "interop/old_runtime.cpp").arg(&runtime).joined("-Wl,-rpath,", folder).finish();
    let outcome = Launch::cuda("gfx1100", program).arg(fatbin).succeeds();
    assert_eq!(outcome.stdout, format!("{version}\n111 211 311 411\n122 222 322 422\n"), "{outcome}");
    assert_eq!(outcome.messages(), [""; 0]);
}

#[test]
fn cudart_9_2_runs_a_kernel() {
    starts_launches_and_resets(toolchain("cudart-9.2/libcudart.so.9.2"), 9020);
}

#[test]
fn cudart_10_2_runs_a_kernel() {
    starts_launches_and_resets(toolchain("cudart-10.2/libcudart.so.10.2"), 10020);
}

#[test]
fn cudart_11_0_runs_a_kernel() {
    starts_launches_and_resets(toolchain("cudart-11.0/libcudart.so.11.0"), 11000);
}

#[test]
fn cudart_11_8_runs_a_kernel() {
    starts_launches_and_resets(Cuda::V11.cudart(), 11080);
}

#[test]
fn the_static_runtimes_use_memory_in_the_per_thread_stream() {
    for (cuda, gpu) in [(Cuda::V12, "gfx1100"), (Cuda::V13, "gfx942")] {
        let program = Build::nvcc(cuda, "interop/static_runtime.cu").arg("--default-stream=per-thread").finish();
        Launch::cuda(gpu, program).succeeds();
    }
}

#[test]
fn nvml_agrees_with_the_driver() {
    // The script allocates on the second, and an integrated GPU takes that from the host.
    for gpus in ["gfx1100,gfx942", "gfx1100,gfx1103"] {
        let python = Launch::cuda(gpus, "python3").env("PYTHONPATH", toolchain("python"));
        python.arg(source("interop/monitor.py")).succeeds();
    }
}

#[test]
fn a_refused_function_says_so_once() {
    let outcome = Launch::cuda("gfx1100", "python3").arg(source("interop/refusals.py")).succeeds();
    assert_eq!(outcome.stdout, "801 801\n201 201\n");
    let [missing, narrow] = outcome.messages()[..] else { panic!("{outcome}") };
    assert!(missing.contains("cuGLInit") && narrow.contains("32-bit"), "{outcome}");
}

fn inspect(tool: &str, options: &[&str], library: &Path) -> String {
    Launch::plain(toolchain("llvm/bin").join(tool)).args(options).arg(library).succeeds().stdout
}

fn exports(library: &Path) -> BTreeSet<String> {
    let names = inspect("llvm-nm", &["--dynamic", "--defined-only", "--just-symbol-name"], library);
    names.lines().map(Into::into).collect()
}

#[test]
fn the_driver_exports_what_programs_link_against_and_nothing_else() {
    let ours = exports(&tree("lib/libcuda.so.1"));
    let is_cudas = |name: &&String| name.starts_with("cu");
    let stub = exports(&Cuda::V12.lib().join("stubs/libcuda.so"));
    assert!(stub.len() > 600, "NVIDIA's stub library lists the whole API");
    assert_eq!(stub.difference(&ours).filter(is_cudas).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(ours.iter().filter(|name| !is_cudas(name)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn nvml_exports_what_programs_link_against() {
    let stub = exports(&toolchain("nvml/targets/x86_64-linux/lib/stubs/libnvidia-ml.so"));
    assert!(stub.len() > 300, "NVIDIA's stub library lists the whole API");
    let ours = exports(&tree("lib/libnvidia-ml.so.1"));
    assert_eq!(stub.difference(&ours).filter(|name| name.starts_with("nvml")).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn the_driver_has_nvidias_name_binds_to_itself_and_needs_no_llvm() {
    let dynamic = inspect("llvm-readelf", &["--dynamic"], &tree("lib/libcuda.so.1"));
    assert!(["soname: [libcuda.so.1]", "SYMBOLIC", "NODELETE"].iter().all(|mark| dynamic.contains(mark)), "{dynamic}");
    assert!(!dynamic.contains("LLVM") && !dynamic.contains("amdhip"), "{dynamic}");
}
