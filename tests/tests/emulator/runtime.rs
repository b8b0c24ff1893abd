//! The stand-in for the kernel driver, and its settings.

use std::collections::BTreeSet;
use std::fs;

use carmine_tests::{Launch, MAIN_TARGETS, Rocm, tree};

use crate::{case, runtime_program};

fn every_case_passes(rocm: Rocm) {
    for target in MAIN_TARGETS {
        let launch = Launch::hip(target, runtime_program()).env("HSA_ENABLE_IPC_MODE_LEGACY", "0");
        let outcome = launch.rocm(rocm).succeeds();
        assert_eq!(outcome.messages(), [""; 0], "{outcome}");
    }
}

#[test]
fn hip_6_works() {
    every_case_passes(Rocm::V6);
}

#[test]
fn hip_7_works() {
    every_case_passes(Rocm::V7);
}

#[test]
fn gpus_appear_in_the_order_given() {
    let expected = "AMD Instinct gfx942 (emulated); gfx942:sramecc+:xnack-; waves of 64\n\
                    AMD Radeon gfx1100 (emulated); gfx1100; waves of 32\n\
                    ok list_gpus\n";
    assert_eq!(case("gfx942,gfx1100", "list_gpus").succeeds().stdout, expected);
}

#[test]
fn a_gpu_can_have_the_size_of_a_real_one() {
    for rocm in [Rocm::V6, Rocm::V7] {
        let outcome = case("gfx1100,gfx1100:96,gfx942,gfx942:228,gfx942:304", "list_sizes").rocm(rocm).succeeds();
        assert_eq!(outcome.stdout, "4 48 4 228 304 ok list_sizes\n");
    }
    let outcome = case("gfx1100:7", "list_sizes").succeeds();
    assert!(matches!(outcome.messages()[..], [only] if only.ends_with("from 2 to 512, not `7`")), "{outcome}");
}

#[test]
fn peers_reach_each_other() {
    for (gpus, rocm) in [("gfx1100,gfx942", Rocm::V6), ("gfx942,gfx942", Rocm::V7)] {
        case(gpus, "peers_reach_each_other").rocm(rocm).succeeds();
    }
}

#[test]
fn a_wrong_setting_is_named_and_leaves_no_gpu() {
    let outcome = case("gfx1100", "list_gpus").env("CARMINE_EMULATE_CHECK", "yes").succeeds();
    assert_eq!(outcome.messages(), ["carmine emulator: CARMINE_EMULATE_CHECK must be a whole number, not `yes`"]);
    assert_eq!(outcome.stdout, "ok list_gpus\n");
}

#[test]
fn stats_describe_each_dispatch() {
    for (target, waves_per_group) in [("gfx1100", 4), ("gfx942", 2)] {
        let outcome = case(target, "run_known_kernels").succeeds();
        let nops = outcome.dispatch_of("ten_nops");
        assert_eq!((nops.kernel.as_str(), nops.instructions), ("ten_nops", 3 * waves_per_group * 11));
        assert_eq!((nops.executed.scalar, nops.executed.vector), (nops.instructions, 0));
        assert_eq!((nops.vgprs, nops.lds_bytes, nops.scratch_bytes), (8, 0, 0));
        let resources = outcome.dispatch_of("use_known_resources");
        assert_eq!(resources.lds_bytes, 250 * 4 + 24);
        assert!((400..=416).contains(&resources.scratch_bytes), "{resources:?}");
    }
}

#[test]
fn the_seed_decides_the_order_of_waves() {
    let order = |seed| case("gfx942", "print_wave_order").env("CARMINE_EMULATE_CHECK", seed).succeeds().stdout;
    assert_eq!(order(""), "0123456789abcdef\nok print_wave_order\n");
    assert_eq!(order("1"), order("1"));
    assert_eq!(BTreeSet::from(["", "1", "2"].map(order)).len(), 3);
}

#[test]
fn the_built_in_kernels_are_remembered_and_a_damaged_memory_is_replaced() {
    let (cache, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let run = || {
        let launch = case("gfx1100", "fills_stay_in_bounds").env("XDG_CACHE_HOME", cache.path());
        launch.env("TMPDIR", temporary.path()).succeeds();
        let files = fs::read_dir(cache.path().join("carmine/emulator")).unwrap().map(Result::unwrap);
        files.map(|file| (file.path(), file.metadata().unwrap().modified().unwrap())).collect::<BTreeSet<_>>()
    };
    let first = run();
    assert_eq!(run(), first);

    let (damaged, _) = first.first().unwrap();
    fs::write(damaged, [0; 100]).unwrap();
    run();
    assert_ne!(fs::read(damaged).unwrap(), [0; 100]);
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn the_library_is_inert_without_its_setting() {
    let list = || Launch::plain("sh").args(["-c", "cat /sys/class/kfd/kfd/topology/nodes/*/gpu_id; ls /usr"]);
    let preloaded = || list().env("LD_PRELOAD", tree("lib/carmine/libcarmine_emulator.so"));
    assert_eq!(preloaded().succeeds().stdout, list().succeeds().stdout);
}

#[test]
fn any_program_can_read_about_the_gpus() {
    let files = ["/sys/class/kfd/kfd/topology/nodes/1/name", "/sys/class/drm/renderD128/device/product_name"];
    assert_eq!(Launch::hip("gfx90a", "cat").args(files).succeeds().stdout, "gfx90a\nAMD Instinct gfx90a (emulated)\n");
}

#[test]
fn atomics_on_coherent_host_memory_need_pcie_atomics() {
    for (without, counts) in [("", "32 32 "), ("pcie-atomics", "0 32 ")] {
        let outcome = case("gfx1100", "count_in_host_memory").env("CARMINE_EMULATE_WITHOUT", without).succeeds();
        assert!(outcome.stdout.contains(counts), "{outcome}");
    }
}
