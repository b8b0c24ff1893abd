//! The things that a program may do to its own process, which is also ours. They affect every thread, so this file has
//! a single test.

mod scripted;

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use ptx_jit::{Compiler, Settings};
use scripted::{Scripted, compile};

#[test]
fn workers_cope_with_the_host_process() {
    [false, true].into_iter().for_each(a_worker_is_no_child);
    preloaded_libraries_are_not_passed_on();
    a_forked_child_starts_its_own_worker();
    a_reused_descriptor_is_left_alone();
    a_cache_that_is_full_or_read_only_fails_nothing();
    a_lost_worker_raises_no_signal_and_needs_no_reaping();
}

fn a_worker_is_no_child(is_subreaper: bool) {
    static SIGNALLED: AtomicBool = AtomicBool::new(false);
    extern "C" fn note(_: i32) {
        SIGNALLED.store(true, Ordering::SeqCst);
    }
    // SAFETY: the calls take numbers, and the handler only stores to an atomic.
    let adopt = |adopts: bool| unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, usize::from(adopts)) };
    // SAFETY: as above. It fails only if there is no child.
    let has_child = || unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) >= 0 };
    // SAFETY: as above.
    unsafe { libc::signal(libc::SIGCHLD, note as *const () as usize) };
    assert_eq!(adopt(is_subreaper), 0);

    let (mut reader, writer) = std::io::pipe().unwrap();
    let worker = Scripted::new(&["cat code"]);
    let compiler = Compiler::new(worker.settings());
    compile(&compiler, "").unwrap();
    assert!(!has_child());
    // No process has kept a copy of the pipe.
    drop(writer);
    assert_eq!(reader.read(&mut [0]).unwrap(), 0);

    drop(compiler);
    let status = format!("/proc/{}/status", fs::read_to_string(worker.path("starts")).unwrap().trim());
    while fs::read_to_string(&status).is_ok_and(|status| is_subreaper || !status.contains("(zombie)")) {
        std::thread::sleep(Duration::from_millis(10));
    }
    assert!(!has_child() && !SIGNALLED.load(Ordering::SeqCst));
    assert_eq!(adopt(false), 0);
}

fn preloaded_libraries_are_not_passed_on() {
    // SAFETY: no other thread is using the environment.
    unsafe { std::env::set_var("LD_PRELOAD", "libm.so.6") };
    let worker = Scripted::new(&["echo \"${LD_PRELOAD-unset}\" > preload; cat code"]);
    compile(&Compiler::new(worker.settings()), "").unwrap();
    assert_eq!(fs::read_to_string(worker.path("preload")).unwrap(), "unset\n");
}

fn a_forked_child_starts_its_own_worker() {
    let worker = Scripted::new(&["cat code"; 3]);
    let compiler = Compiler::new(worker.settings());
    compile(&compiler, "").unwrap();
    let mut status = -1;
    // SAFETY: the only other thread is waiting for this one, and holds no lock that the child needs.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(compile(&compiler, "").is_err().into()),
            child => libc::waitpid(child, &mut status, 0),
        };
    }
    compile(&compiler, "").unwrap();
    assert_eq!((status, worker.starts()), (0, 2));
}

fn a_reused_descriptor_is_left_alone() {
    let is_socket = |number: &i32| {
        let target = Path::new("/proc/self/fd").join(number.to_string()).read_link();
        target.is_ok_and(|target| target.to_string_lossy().starts_with("socket:"))
    };
    let inherited: Vec<_> = (0..100).filter(is_socket).collect();
    let worker = Scripted::new(&["cat code"; 2]);
    let compiler = Compiler::new(worker.settings());
    compile(&compiler, "").unwrap();
    let socket = (0..100).filter(is_socket).find(|number| !inherited.contains(number)).unwrap();
    let log = File::create(worker.path("log")).unwrap();
    // SAFETY: this replaces the compiler's socket, as a program would that closes everything and opens a file.
    let mut log = unsafe { File::from_raw_fd(libc::dup2(log.as_raw_fd(), socket)) };
    compile(&compiler, "").unwrap();
    drop(compiler);
    log.write_all(b"mine").unwrap();
    assert_eq!(fs::read(worker.path("log")).unwrap(), b"mine");
}

fn a_cache_that_is_full_or_read_only_fails_nothing() {
    let worker = Scripted::new(&["cat code"; 4]);
    let settings = Settings { cache_folder: Some(worker.path("cache")), ..worker.settings() };
    let (cache, compiler) = (settings.cache().unwrap(), Compiler::new(settings));
    compile(&compiler, "").unwrap();

    let set_file_size_limit = |bytes| {
        // SAFETY: the pointer leads to an `rlimit`.
        unsafe { libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY }) }
    };
    assert_eq!(set_file_size_limit(100), 0);
    let result = compile(&compiler, "ret;");
    assert_eq!(set_file_size_limit(libc::RLIM_INFINITY), 0);
    assert_eq!((result.unwrap().code.len(), cache.usage().unwrap().kernels), (1000, 1));

    let shards = cache.folder.read_dir().unwrap().map(|shard| shard.unwrap().path());
    let folders: Vec<_> = shards.chain([cache.folder.clone()]).collect();
    let set_mode = |mode| folders.iter().for_each(|it| fs::set_permissions(it, Permissions::from_mode(mode)).unwrap());
    set_mode(0o500);
    // SAFETY: it takes no pointer. Root could write anyway, and for anyone else this does nothing.
    let user = unsafe { libc::setfsuid(65534) };
    let result = compile(&compiler, "exit;");
    // SAFETY: as above.
    unsafe { libc::setfsuid(user.cast_unsigned()) };
    set_mode(0o700);
    assert_eq!((result.unwrap().code.len(), cache.usage().unwrap().kernels), (1000, 1));
}

fn a_lost_worker_raises_no_signal_and_needs_no_reaping() {
    // SAFETY: neither disposition runs a handler.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::signal(libc::SIGCHLD, libc::SIG_IGN);
    }
    let worker = Scripted::new(&["cat code; exit", "exit 1", "cat code"]);
    let compiler = Compiler::new(worker.settings());
    compile(&compiler, "").unwrap();
    // More than a socket's buffer holds, so that the write meets the closed end.
    compile(&compiler, &" ".repeat(4 << 20)).unwrap();
    assert_eq!(worker.starts(), 3);
}
