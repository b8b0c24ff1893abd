//! The cache spares a compilation when it can, and never fails one.

mod scripted;

use std::fs::{self, File, Permissions};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use ptx_abi::Options;
use ptx_jit::{Background, Compiler, Order, Settings, Urgency, endless};
use scripted::{Scripted, compile, program};

fn settings(worker: &Scripted) -> Settings {
    Settings { cache_folder: Some(worker.path("cache")), ..worker.settings() }
}

/// As a new run of a program would.
fn compile_afresh(worker: &Scripted, body: &str) -> ptx_abi::Kernel {
    compile(&Compiler::new(settings(worker)), body).unwrap()
}

fn list(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn entries(worker: &Scripted) -> Vec<PathBuf> {
    list(&worker.path("cache")).iter().flat_map(|shard| list(shard)).collect()
}

#[test]
fn a_second_run_starts_no_worker() {
    let worker = Scripted::new(&["cat code"]);
    assert_eq!(compile_afresh(&worker, ""), compile_afresh(&worker, ""));
    assert_eq!(worker.starts(), 1);
    for path in [worker.path("cache"), entries(&worker).remove(0)] {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?} is not private");
    }
}

#[test]
fn text_target_options_and_worker_are_all_in_the_key() {
    let worker = Scripted::new(&["cat code"; 4]);
    let compiler = Compiler::new(settings(&worker));
    let variant = Options { device_memory_only: true, ..Options::default() };
    let plain = Options::default();
    for (body, target, options) in
        [("", "gfx1100", plain), ("ret;", "gfx1100", plain), ("", "gfx1101", plain), ("", "gfx1100", variant)]
    {
        compiler.compile(&program(body), "k", target.parse().unwrap(), options).unwrap();
    }
    assert_eq!(entries(&worker).len(), 4);
    // This other build answers nothing, so only a hit could succeed.
    assert!(compile(&Compiler::new(Settings { worker: "/bin/true".into(), ..settings(&worker) }), "").is_err());
}

#[test]
fn an_entry_that_cannot_be_trusted_is_replaced() {
    let flip_a_bit = |path: &Path| {
        let mut bytes = fs::read(path).unwrap();
        bytes[500] ^= 1;
        fs::write(path, bytes).unwrap();
    };
    let empty = |path: &Path| fs::write(path, "").unwrap();
    let open_to_all = |path: &Path| fs::set_permissions(path, Permissions::from_mode(0o666)).unwrap();
    fn resize(path: &Path, length: u64) {
        File::options().write(true).open(path).unwrap().set_len(length).unwrap();
    }
    let make_a_pipe = |path: &Path| {
        fs::remove_file(path).unwrap();
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    };
    let (truncate, inflate) = (|path: &Path| resize(path, 500), |path: &Path| resize(path, 1 << 40));
    for damage in [flip_a_bit, empty, open_to_all, truncate, inflate, make_a_pipe] {
        let worker = Scripted::new(&["cat code"; 2]);
        let original = compile_afresh(&worker, "");
        damage(&entries(&worker)[0]);
        (0..2).for_each(|_| assert_eq!(compile_afresh(&worker, ""), original));
        assert_eq!(worker.starts(), 2);
    }
}

#[test]
fn a_folder_that_cannot_be_made_fails_nothing() {
    let worker = Scripted::new(&["cat code"]);
    fs::write(worker.path("cache"), "a file").unwrap();
    assert_eq!(compile_afresh(&worker, "").code.len(), 1000);
}

#[test]
fn the_entries_unused_for_longest_make_room() {
    let worker = Scripted::new(&["cat code"; 2]);
    compile_afresh(&worker, "");
    let entry = entries(&worker).remove(0);
    let [old, recent, foreign] =
        ["0".repeat(64), "1".repeat(64), "notes".into()].map(|name| entry.with_file_name(name));
    for path in [&old, &recent, &foreign] {
        fs::copy(&entry, path).unwrap();
    }
    for path in [&old, &foreign, &entry] {
        File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    compile_afresh(&worker, "");
    assert_ne!(entry.metadata().unwrap().mtime(), 0, "a hit counts as a use");

    fs::remove_file(&entry).unwrap();
    // Each of the 32 shards has room for two entries.
    compile(&Compiler::new(Settings { max_cache_bytes: 32 * 2500, ..settings(&worker) }), "").unwrap();
    assert_eq!([old, recent, foreign, entry].map(|path| path.exists()), [false, true, true, true]);
}

#[test]
fn a_refusal_is_kept_but_not_a_fault() {
    for (answer, starts) in [("cat unsupported", 1), ("cat internal", 4)] {
        let worker = Scripted::new(&[answer; 4]);
        let [first, second] = [(); 2].map(|()| compile(&Compiler::new(settings(&worker)), "").unwrap_err().to_string());
        assert_eq!((first, worker.starts()), (second, starts));
    }
}

fn order(program: &ptx_jit::Program, quick: bool) -> Order<'_> {
    Order { program, kernel: "k", target: "gfx1100".parse().unwrap(), options: Options { quick, ..Options::default() } }
}

#[test]
fn tuned_code_takes_the_place_of_the_outline_and_of_quick_code() {
    let (worker, program) = (Scripted::new(&["cat outline", "cat quick", "cat code"]), program(""));
    let compiler = Compiler::new(settings(&worker));
    let outline = || compiler.outline(order(&program, false), &mut endless).unwrap();
    let code = |quick| compiler.code(order(&program, quick), &mut endless).unwrap();
    (0..2).for_each(|_| assert!(outline().code.is_empty() && code(true).is_quick));
    let tuned = code(false);
    assert!(!tuned.is_quick);
    assert_eq!((outline(), code(true), entries(&worker).len()), (tuned.clone(), tuned, 1));
}

#[test]
fn a_wait_ends_when_the_background_gets_there_first() {
    let worker = Scripted::new(&["read -r never", r#"echo "$1" > argument; cat code"#]);
    let background = Background::new(&Settings { max_workers: NonZeroUsize::new(2).unwrap(), ..settings(&worker) });
    let mut task = None;
    let mut patience = || {
        if worker.path("request-1").exists() && task.is_none() {
            task = Some(background.as_ref().unwrap().add(Urgency::Guess, |compiler| _ = compile(compiler, "")));
        }
        ControlFlow::Continue(())
    };
    let code = Compiler::new(settings(&worker)).code(order(&program(""), false), &mut patience).unwrap();
    assert_eq!((code.code.len(), &*fs::read_to_string(worker.path("argument")).unwrap()), (1000, "--background\n"));
}

#[test]
fn there_is_no_background_without_a_second_core_or_a_cache() {
    let worker = Scripted::new(&[]);
    let two_cores = Settings { max_workers: NonZeroUsize::new(2).unwrap(), ..worker.settings() };
    assert!(Background::new(&settings(&worker)).is_none() && Background::new(&two_cores).is_none());
}
