//! NCCL, with a rank on each of two GPUs.

use carmine_tests::{Launch, MAIN_TARGETS, Outcome};

use super::{build, launch, program};

fn on_two(gpu: &str, area: &str) -> Launch {
    launch(&format!("{gpu},{gpu}"), program(area)).env("NCCL_SOCKET_IFNAME", "lo")
}

#[track_caller]
fn assert_passed_quietly(outcome: &Outcome, messages: &[&str]) {
    outcome.dispatch_of("ncclDevKernel");
    assert!(!outcome.stdout.contains("not run") && outcome.stderr.lines().eq(messages.iter().copied()), "{outcome}");
}

#[test]
fn collectives() {
    for gpu in MAIN_TARGETS {
        let outcome = on_two(gpu, "collectives").succeeds();
        assert_passed_quietly(&outcome, &["carmine: NCCL: a reduction of fp8 is not supported"]);
    }
}

#[test]
#[ignore = "its communicators and processes take a minute to start"]
fn communicators() {
    for gpu in MAIN_TARGETS {
        let outcome = on_two(gpu, "communicators").succeeds();
        assert_passed_quietly(&outcome, &[]);
    }
}

#[test]
fn devices_have_cudas_numbers() {
    let launch = launch("gfx942,gfx1100,gfx1100", program("communicators")).env("CUDA_VISIBLE_DEVICES", "2,1");
    let cases = ["ranks_join_by_an_id_in_any_order_of_devices", "a_watchdog_aborts_a_call_that_waits_to_connect"];
    assert_passed_quietly(&launch.env("NCCL_SOCKET_IFNAME", "lo").args(cases).succeeds(), &[]);
}

#[test]
#[ignore = "each of its two processes takes seconds to start"]
fn processes_without_peer_access_use_shared_memory() {
    let launch = on_two("gfx1100", "communicators").env("CARMINE_EMULATE_WITHOUT", "large-bar");
    let case = "another_process_sees_only_its_gpu_and_exits_while_its_kernel_waits";
    let outcome = launch.env("NCCL_DEBUG", "INFO").arg(case).succeeds();
    assert!(outcome.stdout.contains(" via SHM/") && !outcome.stdout.contains(" via P2P/"), "{outcome}");
}

#[test]
fn communicators_share_a_hardware_queue() {
    let program = build("tests/libraries/queues.cpp").args(["-lcuda", "-lnccl"]).finish();
    launch("gfx1100", program).env("NCCL_SOCKET_IFNAME", "lo").succeeds();
}

#[test]
#[ignore = "HIP unpacks all of RCCL's code to find none for this GPU"]
fn a_gpu_without_code_gets_an_error() {
    let outcome = on_two("gfx1151", "collectives").arg("the_classic_collectives").run();
    let says = |line: &&str| line.contains("ncclCommInitAll: the RCCL") && line.contains("not built for gfx1151");
    assert!(outcome.status.code() == Some(1) && outcome.messages().iter().any(says), "{outcome}");
}
