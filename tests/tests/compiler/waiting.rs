//! A program waits for no more compilation than it must, and can see and end the wait. The scenes are in `waiting.py`.
//! Workers start only once their gate is open, so no test depends on how fast they are.

use std::fs::{self, File};
use std::path::PathBuf;

use carmine_tests::{Launch, MAIN_TARGETS, Outcome, source, tree};
use tempfile::TempDir;

/// A cache, and the gates.
struct Stage(TempDir);

impl Stage {
    fn with_open(gates: &[&str]) -> Self {
        let folder = TempDir::new().unwrap();
        gates.iter().for_each(|gate| _ = File::create(folder.path().join(gate)).unwrap());
        Self(folder)
    }

    fn scene(&self, target: &str, scene: &str) -> Launch {
        let launch = Launch::cuda(target, "python3").arg(source("tests/compiler/waiting.py")).arg(scene);
        let launch = launch.env("CARMINE_COMPILER", source("tests/compiler/waiting.sh")).env("GATES", self.0.path());
        let launch =
            launch.env("WORKER", tree("lib/carmine/carmine-compiler")).env("CARMINE_LOG", "ptx_jit,cuda::code");
        launch.env("CARMINE_CACHE_DIR", self.0.path().join("cache"))
    }

    fn entries(&self) -> Vec<PathBuf> {
        let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        list(self.0.path().join("cache")).flat_map(list).collect()
    }

    fn ahead(&self, target: &str, scene: &str) -> Outcome {
        assert!(std::thread::available_parallelism().unwrap().get() > 1, "the background needs a second core");
        self.scene(target, scene).env("CARMINE_COMPILE_AHEAD", "1").succeeds()
    }
}

fn count(outcome: &Outcome, text: &str) -> usize {
    outcome.stderr.matches(text).count()
}

#[test]
fn a_launch_compiles_only_the_variant_that_it_runs() {
    let stage = Stage::with_open(&["foreground"]);
    let outcome = stage.scene("gfx1100", "awkward").succeeds();
    assert!(count(&outcome, "asked a worker") == 1 && count(&outcome, "had a worker outline") == 3, "{outcome}");
    let outcome = stage.scene("gfx1100", "awkward").succeeds();
    assert_eq!(count(&outcome, "worker"), 0, "{outcome}");
}

#[test]
fn attributes_share_a_launchs_code_and_neither_they_nor_a_refusal_cost_a_second_run_anything() {
    let stage = Stage::with_open(&["foreground"]);
    let [first, second] = [(); 2].map(|()| stage.scene("gfx1100", "attributes").succeeds());
    assert_eq!((count(&first, "asked a worker"), count(&second, "worker")), (1, 0), "{first}\n{second}");
    assert_eq!((&*first.stdout, &*second.stdout), ("801\n", "801\n"));
    assert!(first.messages().len() == 1 && first.messages() == second.messages(), "{first}\n{second}");
}

#[test]
fn neither_occupancy_nor_a_large_stack_costs_a_second_compilation() {
    for scene in ["sized", "recursion"] {
        let outcome = Stage::with_open(&["foreground"]).scene("gfx1100:96", scene).succeeds();
        assert_eq!(count(&outcome, "asked a worker"), 1, "{outcome}");
    }
}

#[test]
fn a_kernel_that_was_looked_up_is_ready_for_its_launch() {
    let stage = Stage::with_open(&["background"]);
    assert_eq!(stage.ahead("gfx1100", "look_up").dispatch_of("kernel").kernel, "_Z6kernelILi7EEvPf");
    assert!(!stage.0.path().join("foreground-waits").exists());
}

#[test]
fn a_long_kernel_starts_from_quick_code_and_goes_on_with_tuned_code_of_the_same_bits() {
    for target in MAIN_TARGETS {
        let outcome = Stage::with_open(&["foreground"]).ahead(target, "tiers");
        let runs: Vec<_> = outcome.dispatches.iter().filter(|it| it.kernel.contains("6kernel")).collect();
        assert_eq!(count(&outcome, "got quick code"), 1, "{outcome}");
        assert_ne!(runs[0].cycles, runs[runs.len() - 1].cycles, "{outcome}");
    }
}

#[test]
fn the_background_holds_up_neither_fork_nor_exit() {
    let stage = Stage::with_open(&["foreground"]);
    stage.ahead("gfx1100", "leave");
    let entries = stage.entries();
    assert!(!entries.is_empty() && !entries.iter().any(|entry| entry.to_string_lossy().contains("unfinished")));
}

#[test]
fn a_kernel_that_spills_gets_the_same_code_from_two_cores_as_from_one() {
    let [one, two] = [(); 2].map(|()| Stage::with_open(&["foreground"]));
    let scratch_bytes = one.scene("gfx1100", "spills").succeeds().stdout;
    assert!(scratch_bytes.trim().parse::<u32>().unwrap() > 4 * 8, "it does not spill enough: {scratch_bytes}");
    two.ahead("gfx1100", "spills");
    let code = |stage: &Stage| Vec::from_iter(stage.entries().iter().map(|entry| fs::read(entry).unwrap()));
    assert!(code(&one).len() == 1 && code(&one) == code(&two));
}

#[test]
fn a_long_wait_is_explained_in_one_line() {
    let outcome = Stage::with_open(&[]).scene("gfx1100", "notice").env_remove("CARMINE_PROGRESS").succeeds();
    let [line] = outcome.messages()[..] else { panic!("{outcome}") };
    assert!(line.contains("compiling kernel `kernel`") && !outcome.stderr.contains('\x1b'), "{outcome}");
}

#[test]
fn a_terminal_shows_progress_and_is_cleared_of_it() {
    let stage = Stage::with_open(&[]);
    let outcome = stage.scene("gfx1100", "terminal").env_remove("CARMINE_PROGRESS").env("TERM", "xterm").succeeds();
    assert!(outcome.stdout.contains("[carmine: compiling kernel, "), "{outcome}");
}

#[test]
fn ctrl_c_ends_a_wait_in_python_unless_the_program_handles_it() {
    assert_eq!(Stage::with_open(&[]).scene("gfx1100", "interrupt").succeeds().stdout, "0\n");
    let handled = Stage::with_open(&[]).scene("gfx1100", "own_handler").env_remove("CARMINE_PROGRESS").succeeds();
    assert_eq!(handled.stdout, "handled\n0\n");
}

#[test]
#[ignore = "needs Python 3.12 or later as `python3`"]
fn ctrl_c_takes_the_place_of_a_librarys_error() {
    assert_eq!(Stage::with_open(&[]).scene("gfx1100", "library").succeeds().stdout, "interrupted\n");
}
