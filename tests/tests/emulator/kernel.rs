//! The emulator refuses what the kernel driver refuses, under AMD's runtime too.

use std::fs;

use carmine_tests::{Build, Cuda, Launch, work_folder};

use crate::case;

const KERNEL: &str = "CARMINE_EMULATE_KERNEL";

#[test]
fn wrong_requests_get_amdkfds_errors() {
    // Linux's header includes this one, which distributions keep elsewhere, and uses nothing of it.
    let headers = work_folder("kfd-headers");
    fs::create_dir_all(headers.join("drm")).and_then(|()| fs::write(headers.join("drm/drm.h"), "")).unwrap();
    let program = Build::cxx(Cuda::V13, "tests/emulator/ioctls.cpp").joined("-I", headers).finish();
    Launch::hip("gfx1100", program).succeeds();
}

#[test]
fn hip_6_shares_memory_only_through_amds_driver_unless_it_is_told_otherwise() {
    let share = || case("gfx1100", "another_process_opens_an_ipc_handle");
    let outcome = share().run();
    assert!(!outcome.status.success() && outcome.stderr.contains("IPC of AMD's packaged driver"), "{outcome}");
    share().env(KERNEL, "amdgpu-dkms").succeeds();
    share().env("HSA_ENABLE_IPC_MODE_LEGACY", "0").succeeds();
}

#[test]
fn hip_6_gets_no_queue_on_strix_halo() {
    let outcome = case("gfx1151", "a_full_ring_wraps_round").run();
    assert!(outcome.stderr.contains("context-save area of 0x2a9000 bytes, where gfx1151 has 0x3a9000"), "{outcome}");
    assert!(!outcome.status.success(), "{outcome}");
}
