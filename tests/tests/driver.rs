//! What Carmine's driver promises beyond CUDA, such as an error where CUDA leaves the outcome undefined.

use carmine_tests::{Build, Cuda, Launch, Outcome, tree};

fn case(name: &str) -> Launch {
    let program = Build::nvcc(Cuda::V13, "programs/driver_only.cu").joined("-L", tree("lib")).arg("-lcuda").finish();
    Launch::cuda("gfx1100", program).arg(name)
}

fn emulated(name: &str) -> Outcome {
    case(name).succeeds()
}

#[test]
fn dead_and_foreign_handles_are_refused() {
    assert!(emulated("use_dead_handles").messages().is_empty());
    emulated("use_handles_that_another_thread_has_ended");
    emulated("use_handles_while_another_thread_ends_them");
    emulated("use_memory_that_another_thread_has_freed");
}

#[test]
fn managed_memory_moves_to_the_gpu_whose_kernels_use_it() {
    emulated("launch_on_managed_memory");
}

#[test]
fn a_host_function_cannot_wait_for_itself() {
    emulated("wait_inside_a_host_function");
}

#[test]
fn after_hip_has_gone_only_releases_succeed() {
    let outcome = emulated("free_during_exit");
    assert!(outcome.stdout.contains("query 4, free 0"), "{outcome}");
}

#[test]
fn a_launch_allocates_nothing() {
    emulated("launch_without_allocating").dispatch_of("nothing");
}

#[test]
fn the_linker_reads_objects_and_archives() {
    for (setting, output) in [("OBJECT", "-c"), ("ARCHIVE", "-lib")] {
        let file = Build::nvcc(Cuda::V13, "programs/seven.cu").args(["-rdc=true", output]).finish();
        case("link_a_host_file").env(setting, file).succeeds().dispatch_of("answer");
    }
}

#[test]
fn float_atomics_are_loops_only_while_host_memory_is_in_reach() {
    let outcome = emulated("add_before_during_and_after_host_memory");
    let adds = outcome.dispatches.iter().filter(|dispatch| dispatch.kernel.contains("accumulate"));
    let counts: Vec<u64> = adds.map(|dispatch| dispatch.instructions).collect();
    assert!(matches!(counts[..], [before, during, after] if before == after && before < during), "{counts:?}");
}

#[test]
fn every_function_refuses_bad_handles_and_survives_bad_arguments() {
    let outcome = Launch::cuda("gfx1100", env!("CARGO_BIN_EXE_bad_arguments")).succeeds();
    let calls = outcome.stdout.strip_suffix(" calls\n").and_then(|count| count.parse().ok());
    assert!(calls.is_some_and(|count: u32| count > 3000), "{outcome}");
}

#[test]
fn a_library_that_uses_cuda_can_be_closed_and_opened_again() {
    let plugin = || Build::nvcc(Cuda::V13, "programs/plugin.cu").args(["-shared", "-Xcompiler=-fPIC"]);
    // With NVIDIA's runtime inside it, and with ours beside it.
    for plugin in [plugin(), plugin().args(["-cudart=none", "-Xlinker"]).arg(Cuda::V13.cudart())] {
        case("open_and_close_a_plugin").env("PLUGIN", plugin.finish()).succeeds();
    }
}

#[test]
fn launches_loads_and_contexts_leave_nothing_behind() {
    for (name, repeats) in [
        ("launch_again_and_again", "20000"),
        ("load_again_and_again", "500"),
        ("create_contexts_again_and_again", "200"),
    ] {
        // What malloc caches for each thread counts as in use, and varies by more than a small leak.
        case(name).env("REPEATS", repeats).env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0").succeeds();
    }
}

#[test]
fn text_loads_however_it_was_saved_and_utf16_is_named() {
    let outcome = emulated("load_text_as_people_save_it");
    assert!(matches!(outcome.messages()[..], [line] if line.contains("UTF-16")), "{outcome}");
}

#[test]
fn idle_and_destroyed_streams_hold_no_hardware_queues() {
    emulated("use_many_streams_in_turn");
}

#[test]
fn busy_streams_do_not_share_a_hardware_queue_in_silence() {
    assert!(emulated("keep_three_streams_busy").messages().is_empty());
    let outcome = case("keep_three_streams_busy").env("GPU_MAX_HW_QUEUES", "2").succeeds();
    assert!(matches!(outcome.messages()[..], [line] if line.contains("more than 2 streams are busy")), "{outcome}");
}

#[test]
fn more_busy_streams_than_the_kernel_driver_has_queues_for_all_finish() {
    let outcome = case("keep_very_many_streams_busy").succeeds();
    assert!(outcome.stderr.contains("streams are busy, so some now share"), "{outcome}");
}

#[test]
fn a_copy_that_is_held_up_holds_up_no_other_stream() {
    emulated("copy_past_streams_that_wait").dispatch_of("carmine_transfer");
}
