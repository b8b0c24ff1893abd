//! Starts a process that the program we run in does not have for a child: no `wait` finds it, and no SIGCHLD tells of
//! it.
//!
//! A process that `clone` makes without an exit signal is such a one, but only until it calls `exec`. So it starts the
//! real process and ends, which leaves that to `init`. A program that is `init` or a subreaper would get the orphan
//! itself, and there the intermediate process stays until the real one ends. It shares the program's memory, since a
//! fork would copy the page tables of a huge process, and borrows the thread-locals of a thread that does nothing else.

use std::ffi::{OsString, c_int, c_void};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, Child, Command};
use std::sync::mpsc::{Sender, channel};
use std::{env, io, mem, ptr, thread};

const STACK_BYTES: usize = 256 << 10;

/// What to start.
#[derive(Clone)]
pub(crate) struct Recipe {
    pub executable: PathBuf,
    argument: Option<&'static str>,
    /// A copy, since a thread of ours must not read the program's while that may be changing it.
    environment: Vec<(OsString, OsString)>,
}

impl Recipe {
    pub fn new(executable: PathBuf, argument: Option<&'static str>) -> Self {
        let environment = env::vars_os().filter(|(name, _)| name != "LD_PRELOAD" && name != "LD_AUDIT").collect();
        Self { executable, argument, environment }
    }
}

struct Job {
    recipe: Recipe,
    socket: RawFd,
    stays: bool,
    started: Sender<io::Result<()>>,
}

/// The socket becomes the process's standard input and output.
pub(crate) fn detached(recipe: &Recipe, socket: BorrowedFd) -> io::Result<()> {
    let (started, outcome) = channel();
    let job = Job { recipe: recipe.clone(), socket: socket.as_raw_fd(), stays: adopts_orphans(), started };
    quiet_thread(move || {
        if let Err(error) = run_intermediate(&job) {
            _ = job.started.send(Err(error));
        }
    })?;
    // Valgrind gives the intermediate process a copy of the memory, so that nothing is heard of it.
    outcome.recv().unwrap_or(Ok(()))
}

/// Starts a thread that takes none of the program's signals.
pub fn quiet_thread(body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // A stated size also keeps `spawn` from looking for one in the environment.
    let builder = thread::Builder::new().name("carmine".into()).stack_size(2 << 20);
    // SAFETY: a set of signals is plain bits, and this thread gets its own back.
    unsafe {
        let (mut all, mut own) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        let started = builder.spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, ptr::null_mut());
        started.map(drop)
    }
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
    let child = start(&job.recipe, socket);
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

fn start(recipe: &Recipe, socket: BorrowedFd) -> io::Result<Child> {
    // These options keep `Command` on posix_spawn. The group of its own spares the process a Ctrl-C that the program
    // survives.
    Command::new(&recipe.executable)
        .args(recipe.argument)
        .env_clear()
        .envs(recipe.environment.iter().map(|(name, value)| (name, value)))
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
