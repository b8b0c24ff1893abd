//! Recording, and what `show` makes of it.

use std::collections::BTreeSet;
use std::fs;

use carmine_tests::{Build, Cuda, Launch, source, tree};

use crate::{Capture, expect, json, program};

#[test]
fn a_recording_holds_the_ptx_the_calls_a_trace_and_diagnostics_and_changes_no_result() {
    let (capture, program) = (Capture::new(), program("pipeline"));
    let outcome = capture.record(&[], &program).succeeds();
    assert_eq!(outcome.stdout, Launch::cuda("gfx1100", &program).succeeds().stdout);
    assert!(fs::read_to_string(capture.ptx()).unwrap().contains(".entry clip("));

    let calls = fs::read_to_string(capture.file("calls.txt")).unwrap();
    for text in [
        "cuDeviceGetName(name=\"AMD Radeon gfx1100",
        ", attrib=CU_DEVICE_ATTRIBUTE_WARP_SIZE, dev=0) = CUDA_SUCCESS <",
        "cuMemAlloc_v2(dptr=&0x",
        "gridDimZ=1, blockDimX=256,",
        "# clip\n",
    ] {
        assert!(calls.contains(text), "there is no `{text}` in\n{calls}");
    }
    let trace = json(&fs::read_to_string(capture.file("trace.json")).unwrap());
    let spans = Vec::from_iter(trace.as_array().unwrap().iter().filter(|event| event["ph"] == "X"));
    assert_eq!(spans.len(), calls.lines().count());
    assert!(spans.iter().all(|span| ["pid", "tid", "ts", "dur"].iter().all(|field| span[field].is_number())));

    let summary = ["1 module, 5 launches of 4 kernels", "4 of 4 kernels translated for gfx1100: 0 problems"];
    expect(&capture.examine(&["show"]), 0, &summary);
    expect(&capture.replay("gfx1100", &[]), 2, &["recorded without --data"]);
    expect(&capture.record(&[], &program).run(), 2, &["is not empty"]);
}

#[test]
fn shared_runtimes_are_recorded_whether_nvidias_or_ours() {
    let program = Build::nvcc(Cuda::V12, "tests/dump/pipeline.cu").args(["-cudart", "shared"]).finish();
    // Without a search path the program gets Carmine's runtime.
    for search_path in [Cuda::V12.lib(), "".into()] {
        let capture = Capture::new();
        capture.record(&["--data"], &program).env("LD_LIBRARY_PATH", search_path).succeeds();
        expect(&capture.replay("gfx1100", &[]), 0, &["5 launches of 4 kernels: 5 identical"]);
    }
}

#[test]
fn a_runtime_that_loads_through_an_export_table_is_recorded_across_a_reset() {
    let fatbin = Build::nvcc(Cuda::V12, "interop/scale.cu").arg("-fatbin").finish();
    let build = Build::new("c++", "interop/old_runtime.cpp").arg(Cuda::V11.cudart());
    let capture = Capture::new();
    let record = capture.record(&["--data"], build.joined("-Wl,-rpath,", Cuda::V11.lib()).finish());
    assert_eq!(record.arg(fatbin).succeeds().stdout, "11080\n111 211 311 411\n122 222 322 422\n");
    expect(&capture.replay("gfx1100", &[]), 0, &["4 identical"]);
}

#[test]
fn the_plain_library_records_a_script_that_opens_the_driver_by_path_and_makes_mistakes() {
    let capture = Capture::new();
    let script =
        || Launch::cuda("gfx1100", "python3").arg(source("tests/dump/driver_user.py")).arg(tree("lib/libcuda.so"));
    let expected = script().succeeds().stdout;
    assert!(expected.starts_with("{0} 7 ["), "{expected}");
    let traced = script().env("LD_PRELOAD", tree("lib/carmine/libzluda_dump.so"));
    assert_eq!(traced.env("CARMINE_DUMP_DIR", &capture.path).env("CARMINE_DUMP_DATA", "1").succeeds().stdout, expected);

    expect(&capture.examine(&["diagnose"]), 1, &["kernel `hopper`, line 9: `wgmma", "1 problem for gfx1100"]);
    let summary = capture.examine(&["show"]);
    expect(&summary, 0, &["cuModuleGetFunction: CUDA_ERROR_NOT_FOUND", "`hopper`", "cannot read \\u{1b}[2J\\n.ptx"]);
    let calls = fs::read_to_string(capture.file("calls.txt")).unwrap();
    assert!(!calls.contains('\x1b') && calls.lines().all(|line| line.contains(") = CUDA_")), "{calls}");
    expect(&capture.replay("gfx942", &[]), 0, &["1 identical"]);
}

#[test]
fn threads_and_child_processes_are_kept_apart() {
    let (capture, spooled) = (Capture::new(), Capture::new());
    assert_eq!(capture.record(&["--data"], program("lives")).arg("threads").succeeds().stdout, "1\n15\n1\n");
    spooled.record(&[], program("lives")).arg("threads").succeeds();
    let launching_threads = |process: &std::path::PathBuf| {
        let calls = fs::read_to_string(process.join("calls.txt")).unwrap();
        BTreeSet::from_iter(calls.lines().filter(|line| line.ends_with("# step")).map(|it| it.split(' ').nth(1))).len()
    };
    // The program; its child after the fork; and that child after its exec.
    for capture in [&capture, &spooled] {
        let threads = BTreeSet::from_iter(capture.processes().iter().map(launching_threads));
        assert_eq!(threads, BTreeSet::from([5, 0, 1]));
    }
    expect(&capture.replay("gfx1100", &[]), 0, &["22 launches of 1 kernel: 22 identical"]);
}

#[test]
fn a_crash_leaves_all_that_came_before_it() {
    let capture = Capture::new();
    expect(&capture.record(&["--data"], program("lives")).arg("crash").run(), 128 + libc::SIGKILL, &[]);
    let trace = json(&fs::read_to_string(capture.file("trace.json")).unwrap());
    assert_eq!(trace.as_array().unwrap().last().unwrap()["name"], "cuMemcpyDtoH_v2");
    expect(&capture.examine(&["show"]), 0, &["it crashed"]);
    expect(&capture.replay("gfx1100", &[]), 0, &["1 identical"]);
}

#[test]
fn a_crash_loses_none_of_the_calls_and_launches_that_wait_in_the_spool() {
    let summary = "1 module, 6001 launches of 1 kernel";
    let capture = Capture::new();
    expect(&capture.record(&[], program("lives")).arg("burst").run(), 128 + libc::SIGKILL, &[]);
    let calls = fs::read_to_string(capture.file("calls.txt")).unwrap();
    let trace = json(&fs::read_to_string(capture.file("trace.json")).unwrap());
    assert_eq!(calls.lines().filter(|line| line.ends_with("# step")).count(), 6001);
    assert_eq!(trace.as_array().unwrap().len(), calls.lines().count() + 1);
    assert!(!capture.file("spool.bin").exists());
    expect(&capture.examine(&["show"]), 0, &[summary, "it crashed"]);

    // As if `record` had been killed too.
    let capture = Capture::new();
    let traced = Launch::cuda("gfx1100", program("lives")).arg("burst").env("CARMINE_DUMP_SPOOL", "1");
    traced.env("LD_PRELOAD", tree("lib/carmine/libzluda_dump.so")).env("CARMINE_DUMP_DIR", &capture.path).run();
    expect(&capture.examine(&["show"]), 2, &[summary, &format!("{} calls", calls.lines().count())]);
}

#[test]
fn edited_ptx_takes_the_place_of_the_programs_own() {
    let (original, program) = (Capture::new(), program("pipeline"));
    original.record(&[], &program).succeeds();
    let edits = original.edited(&[("redux.sync.add.s32", "redux.sync.and.b32"), ("0f42800000", "0f00000000")]);
    fs::write(format!("{edits}/misnamed.ptx"), "").unwrap();
    let edited = Capture::new();
    let outcome = edited.record(&["--replace", &edits], &program).succeeds();
    assert_eq!(outcome.stdout, "0\n");
    expect(&outcome, 0, &["misnamed.ptx replaced nothing"]);
    expect(&edited.examine(&["show"]), 0, &[&format!("replaces {}", original.ptx().file_name().unwrap().display())]);

    let broken = original.edited(&[("min.f32", "min.f32 ,,")]);
    expect(
        &Capture::new().record(&["--replace", &broken], &program).run(),
        0,
        &["the driver refused the edited", "0 launches"],
    );
}

#[test]
fn filters_choose_the_launches_that_have_data() {
    let capture = Capture::new();
    capture.record(&["--data", "--kernel", "wav,total", "--per-kernel", "1"], program("pipeline")).succeeds();
    let outcome = capture.replay("gfx1100", &["--verbose"]);
    expect(&outcome, 0, &["launch 2 of", "launch 5 of", "2 launches of 2 kernels: 2 identical"]);
}

#[test]
fn the_kernels_of_a_graph_are_recorded_and_follow_its_updates() {
    let capture = Capture::new();
    assert_eq!(capture.record(&["--data"], program("lives")).arg("graph").succeeds().stdout, "1\n49\n76\n");
    expect(&capture.replay("gfx1100", &[]), 0, &["5 launches of 1 kernel: 5 identical"]);
}

#[test]
fn what_a_capture_cannot_hold_runs_as_ever_and_is_never_called_agreement() {
    let capture = Capture::new();
    assert_eq!(capture.record(&["--data"], program("lives")).arg("hidden").succeeds().stdout, "1\n2\n");
    expect(&capture.replay("gfx1100", &[]), 3, &["1 identical", "uses the device heap", "1 graph launch"]);

    let capture = Capture::new();
    capture.record(&["--data", "--limit", "1"], program("lives")).arg("large").succeeds();
    expect(&capture.replay("gfx1100", &[]), 3, &["1 identical", "more memory than the size limit"]);
}

#[test]
fn the_programs_status_is_passed_on_and_a_missing_driver_is_explained() {
    expect(&Capture::new().record(&[], "sh").args(["-c", "exit 9"]).run(), 9, &["nothing was recorded"]);
    expect(&Capture::new().record(&[], "/no/such/program").run(), 127, &["cannot run /no/such/program"]);
    let lost = Capture::new();
    let outcome = lost.record(&[], program("pipeline")).env("CARMINE_DUMP_DRIVER", "/no/such/driver").run();
    expect(&outcome, 1, &["CARMINE_DUMP_DRIVER: /no/such/driver"]);
}
