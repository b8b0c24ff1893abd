//! Starts a process that the program we run in does not have for a child: no `wait` finds it, and no SIGCHLD tells of it.
//!
//! A process that `clone` makes without an exit signal is such a one, but only until it calls `exec`. So it starts the
//! real process and ends, which leaves that to `init`. A program that is `init` or a subreaper would get the orphan
//! itself, and there the intermediate process stays until the real one ends. It shares the program's memory, since a
//! fork would copy the page tables of a huge process, and borrows the thread-locals of a thread that does nothing else.

use std::ffi::{c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command};
use std::sync::mpsc::{Sender, channel};
use std::{io, mem, ptr, thread};

const STACK_BYTES: usize = 256 << 10;

struct Job {
    executable: PathBuf,
    socket: RawFd,
    stays: bool,
    started: Sender<io::Result<()>>,
}

/// The socket becomes the process's standard input and output.
pub(crate) fn detached(executable: &Path, socket: BorrowedFd) -> io::Result<()> {
    let (started, outcome) = channel();
    let job = Job { executable: executable.to_owned(), socket: socket.as_raw_fd(), stays: adopts_orphans(), started };
    thread::Builder::new().name("carmine".into()).spawn(move || {
        if let Err(error) = run_intermediate(&job) {
            _ = job.started.send(Err(error));
        }
    })?;
    // Valgrind gives the intermediate process a copy of the memory, so that nothing is heard of it.
    outcome.recv().unwrap_or(Ok(()))
}

fn adopts_orphans() -> bool {
    let mut is_subreaper: c_int = 0;
    // SAFETY: the pointer leads to an integer.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut is_subreaper) };
    is_subreaper != 0 || process::id() == 1
}

fn run_intermediate(job: &Job) -> io::Result<()> {
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / 16);
    // A thread that waits in `vfork` cannot be stopped, which is only acceptable for a moment.
    let flags = libc::CLONE_VM | libc::CLONE_UNTRACED | if job.stays { 0 } else { libc::CLONE_VFORK };
    // SAFETY: the stack and the job outlive the process. It runs no handler of the program's, and this thread leaves
    // its thread-locals alone meanwhile.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, ptr::null_mut());
        let top = stack.spare_capacity_mut().as_mut_ptr_range().end;
        let id = libc::clone(intermediate, top.cast(), flags, ptr::from_ref(job).cast_mut().cast());
        if id < 0 {
            return Err(io::Error::last_os_error());
        }
        // The C library has signals of its own, which cannot be blocked.
        while libc::syscall(libc::SYS_wait4, id, 0_usize, libc::__WALL, 0_usize) < 0
            && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
        {}
    }
    Ok(())
}

extern "C" fn intermediate(job: *mut c_void) -> c_int {
    // SAFETY: this is the job of `run_intermediate`, and the calls take numbers. Our descriptors are copies.
    let (job, socket) = unsafe {
        // It would keep a dead program's memory, and so its GPU's, alive.
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        let job = &*job.cast::<Job>();
        (job, BorrowedFd::borrow_raw(job.socket))
    };
    let child = start(&job.executable, socket);
    if job.stays {
        close_all_descriptors();
    }
    match child {
        Ok(mut child) => {
            _ = job.started.send(Ok(()));
            _ = job.stays.then(|| child.wait());
        }
        Err(error) => _ = job.started.send(Err(error)),
    }
    0
}

fn start(executable: &Path, socket: BorrowedFd) -> io::Result<Child> {
    // These options keep `Command` on posix_spawn. The group of its own spares the process a Ctrl-C that the program
    // survives.
    Command::new(executable)
        .env_remove("LD_PRELOAD")
        .env_remove("LD_AUDIT")
        .stdin(socket.try_clone_to_owned()?)
        .stdout(socket.try_clone_to_owned()?)
        .process_group(0)
        .spawn()
}

/// Our copies would keep the program's pipes and sockets open.
fn close_all_descriptors() {
    // SAFETY: this process uses none from here on. Linux has `close_range` since 5.9.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, 0) != 0 {
            (0..libc::getdtablesize()).for_each(|descriptor| _ = libc::close(descriptor));
        }
    }
}
