//! NCCL, with a rank on each of two GPUs.

use carmine_tests::{Launch, MAIN_TARGETS, Outcome};

use super::{launch, program};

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
#[ignore = "HIP unpacks all of RCCL's code to find none for this GPU"]
fn a_gpu_without_code_gets_an_error() {
    let outcome = on_two("gfx1151", "collectives").arg("the_classic_collectives").run();
    let says = |line: &&str| line.contains("ncclCommInitAll: the RCCL") && line.contains("not built for gfx1151");
    assert!(outcome.status.code() == Some(1) && outcome.messages().iter().any(says), "{outcome}");
}
