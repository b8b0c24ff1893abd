//! A recording for which the disk has no room.

use carmine_tests::Launch;

use crate::{Capture, expect, json, program};

const CAUSE: [&str; 2] = ["is cut short, because a write failed", "No space left on device"];

#[test]
fn whichever_write_fails_the_program_runs_on_and_every_command_gives_the_cause() {
    let program = program("pipeline");
    let output = Launch::cuda("gfx1100", &program).succeeds().stdout;
    let places = [
        ("é/.tmp", "0"),
        ("/process-", "0"),
        ("é/modules/", "0"),
        ("events.jsonl", "0"),
        ("events.jsonl", "1000"),
        ("memory.bin", "0"),
        ("memory.bin", "100"),
        ("calls.txt", "1000"),
        ("trace.json", "1000"),
    ];
    for (file, room) in places {
        let capture = Capture::new();
        let recorded = capture.record(&["--data"], &program).full_disk(file).env("FULL_DISK_ROOM", room).run();
        assert_eq!(recorded.stdout, output, "{recorded}");
        let (show, diagnose) = (capture.examine(&["show"]), capture.examine(&["diagnose"]));
        for outcome in [recorded, show, diagnose, capture.replay("gfx1100", &[])] {
            expect(&outcome, 2, &CAUSE);
            assert!(!outcome.stdout.contains("no PTX"), "{outcome}");
        }
    }
}

#[test]
fn a_write_that_fails_behind_the_spool_is_reported_too_and_a_spool_without_room_is_done_without() {
    let record = |capture: &Capture, file| {
        capture.record(&[], program("pipeline")).full_disk(file).env("FULL_DISK_ROOM", "1000").run()
    };
    for file in ["events.jsonl", "calls.txt", "trace.json"] {
        expect(&record(&Capture::new(), file), 2, &CAUSE);
    }
    let capture = Capture::new();
    expect(&record(&capture, "spool.bin"), 0, &["5 launches"]);
    assert!(!capture.file("spool.bin").exists());
}

#[test]
fn what_precedes_the_failure_is_replayed() {
    let capture = Capture::new();
    let record = capture.record(&["--data"], program("pipeline")).full_disk("events.jsonl");
    expect(&record.env("FULL_DISK_ROOM", "2000").run(), 2, &CAUSE);
    let report = json(&capture.replay("gfx1100", &["--json"]).stdout);
    assert!(report["agree"] == false && report["cut_short"] == true, "{report}");
    assert!((1..5).contains(&report["totals"]["identical"].as_u64().unwrap()), "{report}");
}

#[test]
fn a_program_that_fails_keeps_its_own_status() {
    let outcome = Capture::new().record(&[], program("lives")).arg("crash").full_disk("é/modules/").run();
    expect(&outcome, 128 + libc::SIGKILL, &CAUSE);
}
