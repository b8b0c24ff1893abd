//! Work-groups start when and where hardware could start them, and no sooner.

use carmine_tests::{Build, Launch, Outcome};

/// The script runs the program as `"$0" "$1"`.
fn scripted(gpus: &str, script: &str, case: &str) -> Launch {
    let program = Build::hip("tests/emulator/groups.hip", &["gfx1100", "gfx1102", "gfx942"]).finish();
    Launch::hip(gpus, "sh").args(["-c", script]).arg(program).arg(case).env("CARMINE_EMULATE_THREADS", "1")
}

fn case(gpus: &str, case: &str) -> Launch {
    scripted(gpus, "ulimit -c 0; exec \"$0\" \"$1\"", case)
}

fn printed(outcome: Outcome) -> String {
    outcome.stdout.split("ok ").next().unwrap_or_default().trim().to_owned()
}

#[test]
fn each_die_starts_its_groups_at_its_own_pace() {
    let order = |gpus, seed| printed(case(gpus, "print_order").env("CARMINE_EMULATE_CHECK", seed).succeeds());
    assert_eq!([order("gfx1100", "1"), order("gfx942", "")], ["0123456789abcdef"; 2]);
    assert_eq!([order("gfx942", "1"), order("gfx942:304", "3")], ["13579bdf02468ace", "3b4c5d6e7f08192a"]);
}

#[test]
fn groups_are_resident_as_slots_lds_and_registers_allow() {
    for (gpus, residents) in [("gfx942", "8 8 8"), ("gfx1100", "8 16 8"), ("gfx1102", "8 16 8")] {
        assert_eq!(printed(case(gpus, "print_residents_by_slots_lds_and_registers").succeeds()), residents, "{gpus}");
    }
    for (gpus, residents) in [("gfx942:304", "304"), ("gfx1100:96", "96")] {
        assert_eq!(printed(case(gpus, "print_residents_by_lds").succeeds()), residents);
    }
}

#[test]
fn a_mask_confines_a_queue() {
    assert_eq!(printed(case("gfx942", "print_residents_under_a_mask").succeeds()), "2");
    let outcome = case("gfx942", "leave_a_die_bare").run();
    assert!(matches!(outcome.messages()[..], [only] if only.contains("leaves die 1 no compute unit")), "{outcome}");
    assert!(!outcome.status.success(), "{outcome}");
}

#[test]
fn queues_share_the_gpu() {
    case("gfx942", "a_queue_waits_for_the_room_that_another_holds").succeeds();
}

#[test]
fn groups_that_wait_for_earlier_ones_can_lock_the_dies_up_and_a_line_says_so() {
    case("gfx942", "follow_in_one_stream").succeeds();
    case("gfx1100", "follow_in_two_streams").succeeds();
    // The program never ends, so its shell ends it after the first line.
    let script = "sh -c 'echo $$; exec \"$0\" \"$1\"' \"$0\" \"$1\" 2>&1 | { read pid; grep -m1 carmine; kill $pid; }";
    let outcome = scripted("gfx942", script, "follow_until_stuck").succeeds();
    assert!(outcome.stdout.contains("`follow_the_group_before`") && outcome.stdout.contains("no room"), "{outcome}");
}
