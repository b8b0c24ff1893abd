//! Machines that are less well equipped than the emulator's usual one, and limits that depend on the release of HIP.

use carmine_tests::{Build, Cuda, Launch, Rocm, tree};

const WITHOUT: &str = "CARMINE_EMULATE_WITHOUT";

fn case(gpus: &str, name: &str) -> Launch {
    let program = Build::nvcc(Cuda::V13, "programs/machines.cu").joined("-L", tree("lib")).arg("-lcuda").finish();
    Launch::cuda(gpus, program).arg(name)
}

#[test]
fn integrated_gpus_come_last_unless_the_bus_decides() {
    let list = || case("gfx1036,gfx1100", "list_devices").env(WITHOUT, "unique-ids");
    let integrated = "AMD Radeon gfx1036 (emulated), 0000000000010000, integrated 1\n";
    let card = "AMD Radeon gfx1100 (emulated), 0000000000020000, integrated 0\n";
    for (launch, order) in
        [(list(), [card, integrated]), (list().env("CUDA_DEVICE_ORDER", "PCI_BUS_ID"), [integrated, card])]
    {
        let outcome = launch.succeeds();
        assert!(outcome.stdout.starts_with(&order.concat()), "{outcome}");
    }
}

#[test]
fn managed_memory_is_coherent_only_where_atomics_cross_the_bus() {
    for (without, expected) in
        [("", "concurrent 1, cached 0"), ("svm", "concurrent 1, cached 0"), ("pcie-atomics", "concurrent 0, cached 1")]
    {
        let outcome = case("gfx1100", "count_in_host_memory").env(WITHOUT, without).succeeds();
        assert!(outcome.stdout.contains(expected), "{outcome}");
    }
}

#[test]
fn atomics_on_pinned_memory_are_right_or_refused() {
    for (gpu, without, registers) in [
        ("gfx1100", "", false),
        ("gfx1100", "pcie-atomics", false),
        ("gfx1201", "pcie-atomics", true),
        ("gfx90a", "pcie-atomics,svm", true),
    ] {
        let launch = case(gpu, "count_in_pinned_memory").env(WITHOUT, without);
        let outcome = if registers { launch.env("REGISTER", "1") } else { launch }.succeeds();
        let expected = if without.is_empty() { "status 0, count 64\n" } else { "status 717, count 0\n" };
        assert!(outcome.stdout.starts_with(expected), "{outcome}");
        assert_eq!(outcome.stderr.contains("has no PCIe atomics"), !without.is_empty(), "{outcome}");
    }
}

/// The heap of mappings shows by reserving a whole chunk.
#[test]
fn pools_do_not_use_hip_7s_heap_of_mappings() {
    let take = || case("gfx1100", "take_a_page_from_the_pool").rocm(Rocm::V7);
    for (launch, is_plain) in [(take(), true), (take().env("DEBUG_HIP_MEM_POOL_VMHEAP", "1"), false)] {
        let outcome = launch.succeeds();
        assert_eq!(outcome.stdout.starts_with("reserved 4096\n"), is_plain, "{outcome}");
    }
}

/// The setting lets a queue keep any scratch memory, so that the stack stays there.
#[test]
fn the_stack_limit_comes_on_top_of_the_kernels_frame() {
    for rocm in [Rocm::V6, Rocm::V7] {
        let outcome = case("gfx1100", "recurse_above_a_frame").rocm(rocm).env("HSA_NO_SCRATCH_RECLAIM", "1").succeeds();
        assert!(outcome.dispatch_of("recurse").scratch_bytes >= (32 << 10) + 4096, "{outcome}");
    }
}

/// `doctor`'s kernel: it starts a queue, compiles, launches and copies.
fn probe(gpus: &str) -> Launch {
    Launch::cuda(gpus, tree("bin/carmine")).arg("probe")
}

#[test]
fn the_newest_processors_work_with_either_hip_and_say_nothing() {
    for (gpus, rocm, kernel) in [
        ("gfx1151", Rocm::V6, "linux-6.18"),
        ("gfx1151", Rocm::V7, "linux-6.18"),
        ("gfx1151", Rocm::V7, "linux-6.12"),
        ("gfx1152", Rocm::V6, "linux-6.18"),
        ("gfx1153,gfx1151", Rocm::V6, "amdgpu-dkms"),
        ("gfx1153", Rocm::V7, "linux-6.18"),
    ] {
        let outcome = probe(gpus).rocm(rocm).env("CARMINE_EMULATE_KERNEL", kernel).succeeds();
        assert!(outcome.stdout.contains(&gpus[..7]) && outcome.stderr.is_empty(), "{outcome}");
    }
}

#[test]
fn a_gpu_that_hip_leaves_out_is_named() {
    let outcome = probe("gfx950,gfx1100").rocm(Rocm::V6).succeeds();
    assert!(outcome.stdout.contains("gfx1100") && outcome.stderr.contains("gfx950 needs ROCm 7"), "{outcome}");
}

#[test]
fn sharing_memory_outlasts_stale_handles_and_dead_importers() {
    for rocm in [Rocm::V6, Rocm::V7] {
        case("gfx1100", "share_memory_with_processes_that_fail").rocm(rocm).succeeds();
    }
}

/// An MI300A has six dies, and an MI300X eight.
#[test]
fn a_small_green_context_reaches_every_die() {
    let program = Build::nvcc(Cuda::V13, "programs/green_contexts.cu").arg("-lcuda").joined("-L", tree("lib")).finish();
    for gpu in ["gfx942:228", "gfx942:304"] {
        assert_eq!(Launch::cuda(gpu, &program).succeeds().stdout, "128 blocks\n");
    }
}
