//! Workers are reused, and one that fails costs at most one kernel.

mod scripted;

use std::time::Duration;
use std::{fs, thread};

use ptx_abi::Request;
use ptx_jit::{Compiler, Error, Settings, WorkerError};
use scripted::{Scripted, compile};

fn was_unoptimized(worker: &Scripted, number: usize) -> bool {
    let bytes = fs::read(worker.path(&format!("request-{number}"))).unwrap();
    postcard::from_bytes::<Request>(&bytes).unwrap().options.unoptimized
}

#[test]
fn threads_take_turns_at_one_worker() {
    let worker = Scripted::new(&["cat code"; 4]);
    let compiler = Compiler::new(worker.settings());
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| compile(&compiler, "").unwrap())));
    assert_eq!(worker.starts(), 1);
}

#[test]
fn a_refusal_names_kernel_and_line_and_is_not_retried() {
    let worker = Scripted::new(&["cat unsupported", "cat code"]);
    let compiler = Compiler::new(worker.settings());
    assert_eq!(compile(&compiler, "").unwrap_err().to_string(), "kernel `k`, line 3: no");
    compile(&compiler, "").unwrap();
    assert_eq!(worker.starts(), 1);
}

#[test]
fn a_fault_is_retried_unoptimised_on_a_new_worker() {
    for fault in ["exit 3", "cat internal", "head -c 20 code; exit", r"printf '\1\0\0\0?'"] {
        let worker = Scripted::new(&[fault, "cat code"]);
        compile(&Compiler::new(worker.settings()), "").unwrap();
        assert_eq!((worker.starts(), was_unoptimized(&worker, 1), was_unoptimized(&worker, 2)), (2, false, true));
    }
}

#[test]
fn unoptimised_code_is_cached_only_if_llvm_would_fail_again() {
    for (fault, cached) in [("kill -KILL $$", 0), ("cat internal", 1)] {
        let worker = Scripted::new(&[fault, "cat code"]);
        let settings = Settings { cache_folder: Some(worker.path("cache")), ..worker.settings() };
        let cache = settings.cache().unwrap();
        compile(&Compiler::new(settings), "").unwrap();
        assert_eq!(cache.usage().unwrap().kernels, cached);
    }
}

#[test]
fn after_two_crashes_the_first_is_reported_and_the_next_kernel_compiles() {
    let worker = Scripted::new(&["exit 3", "cat internal", "cat code"]);
    let compiler = Compiler::new(worker.settings());
    let message = compile(&compiler, "").unwrap_err().to_string();
    assert_eq!(
        message,
        "kernel `k`: the compiler stopped without an answer; it crashed, or was killed for lack of memory"
    );
    compile(&compiler, "").unwrap();
}

#[test]
fn a_worker_that_left_while_idle_costs_no_optimisation() {
    let worker = Scripted::new(&["cat code; exit", "cat code"]);
    let compiler = Compiler::new(worker.settings());
    (0..2).for_each(|_| _ = compile(&compiler, "").unwrap());
    assert_eq!((worker.starts(), was_unoptimized(&worker, 2)), (2, false));
}

#[test]
fn a_hang_ends_at_the_time_limit() {
    let worker = Scripted::new(&["read -r never"; 2]);
    let compiler = Compiler::new(Settings { time_limit: Duration::from_millis(200), ..worker.settings() });
    assert!(matches!(compile(&compiler, ""), Err(Error::Worker { error: WorkerError::TimedOut(_), .. })));
}

#[test]
fn a_missing_worker_is_named() {
    let worker = Scripted::new(&[]);
    let compiler = Compiler::new(Settings { worker: worker.path("absent"), ..worker.settings() });
    let message = compile(&compiler, "").unwrap_err().to_string();
    assert!(message.contains("absent: No such file") && message.contains("CARMINE_COMPILER"), "{message}");
}
