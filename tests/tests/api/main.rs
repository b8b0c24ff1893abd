//! Runs the programs in `tests/api`, which check themselves and pass unchanged on NVIDIA's driver.

mod coverage;

use std::fs;
use std::path::PathBuf;

use carmine_tests::{Build, Cuda, Launch, Rocm, source, tree};

const LEGACY: &str = "-UCUDA_API_PER_THREAD_DEFAULT_STREAM";
const PER_THREAD: &str = "-DCUDA_API_PER_THREAD_DEFAULT_STREAM";

/// Two tests for each program, which between them use both GPU families, both HIPs and both default streams.
/// Two GPUs let the cases about peers run, and the first does the other work.
macro_rules! programs {
    ($($name:ident)*) => {
        const PROGRAMS: &[&str] = &[$(stringify!($name)),*];

        $(mod $name {
            #[test]
            fn on_radeon_with_hip_6() {
                super::passes(stringify!($name), super::LEGACY, "gfx1100,gfx942", super::Rocm::V6);
            }

            #[test]
            fn on_instinct_with_hip_7_and_per_thread_streams() {
                super::passes(stringify!($name), super::PER_THREAD, "gfx942,gfx1100", super::Rocm::V7);
            }
        })*
    };
}

programs! {
    allocation
    arrays
    capture
    conditional
    contexts
    copy
    devices
    faults
    graph
    graph_branches
    graph_memory
    graph_rows
    ipc
    launches
    lookup
    managed
    modules
    peer
    pool
    process
    queueing
    sampling
    streams
    surfaces
    textures
    virtual_memory
}

fn files() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(source("api")).unwrap().map(|entry| entry.unwrap().path())
}

/// Those without kernels are plain C++, which compiles in half the time.
fn program_files() -> impl Iterator<Item = PathBuf> {
    files().filter(|file| file.extension().is_some_and(|kind| kind == "cu" || kind == "cpp"))
}

fn build(name: &str, default_stream: &str) -> PathBuf {
    let file = program_files().find(|file| file.file_stem().unwrap() == name).expect(name);
    Build::nvcc(Cuda::V13, file).args([default_stream, "--no-device-link", "-lcuda"]).joined("-L", tree("lib")).finish()
}

fn passes(name: &str, default_stream: &str, gpus: &str, rocm: Rocm) {
    let outcome = Launch::cuda(gpus, build(name, default_stream)).rocm(rocm).succeeds();
    // No line comes from HIP, and the kernel driver has had nothing to refuse.
    let is_expected = |line: &str| line.starts_with("carmine") && !line.contains("the kernel driver refuses");
    assert!(outcome.stderr.lines().all(is_expected), "{outcome}");
}

#[test]
fn memory_is_shared_under_amds_packaged_driver_too() {
    Launch::cuda("gfx1100", build("ipc", LEGACY)).env("CARMINE_EMULATE_KERNEL", "amdgpu-dkms").succeeds();
}

/// A card beside a processor's own graphics, neither of which reaches the other, under a plainer kernel driver.
#[test]
fn memory_works_on_a_modest_machine() {
    for name in ["allocation", "copy", "graph_memory", "ipc", "managed", "peer", "pool", "queueing", "virtual_memory"] {
        let launch = Launch::cuda("gfx1036,gfx1100", build(name, LEGACY));
        launch.env("CARMINE_EMULATE_WITHOUT", "large-bar,svm,pcie-atomics,unique-ids").succeeds();
    }
}

#[test]
fn new_mappings_are_waited_for() {
    for (name, rocm) in [("virtual_memory", Rocm::V6), ("virtual_memory", Rocm::V7), ("graph_memory", Rocm::V7)] {
        let launch = Launch::cuda("gfx1201,gfx942", build(name, LEGACY)).rocm(rocm);
        launch.env("CARMINE_EMULATE_WITHOUT", "prompt-mappings").succeeds();
    }
}

/// HIP has no cooperative launches there.
#[test]
fn cooperative_launches_work_on_rdna_1() {
    for name in ["launches", "queueing"] {
        passes(name, LEGACY, "gfx1010", Rocm::V6);
    }
}

/// This ROCr writes a core file of its own after an exception, on any GPU but a gfx11.
#[test]
fn faults_are_survived_on_instinct_with_hip_6() {
    passes("faults", LEGACY, "gfx90a", Rocm::V6);
}
