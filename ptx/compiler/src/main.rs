//! The compile worker: answers requests on standard input until it closes or stays quiet.

use std::fs::File;
use std::io::{self, BufRead};
use std::os::fd::{AsFd, AsRawFd};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::{mem, ptr, thread};

use ptx_abi::{CompileError, ErrorKind, Request, Response, wire};

/// It serves LLVM too, and is faster at its many small objects than glibc's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A program compiles in bursts; between them the worker gives its memory back, and is started again on demand.
const IDLE_MILLISECONDS: i32 = 30_000;

/// LLVM recurses along chains of instructions, and kernels of 100,000 instructions exist.
const STACK_BYTES: usize = 256 << 20;

/// Gives way to the program, but keeps a tenth of a core on a busy machine, or quick code might never be replaced.
const BACKGROUND_NICENESS: i32 = 10;

/// The standard output that the worker was started with; the linker takes over descriptor 1.
static ANSWERS: OnceLock<File> = OnceLock::new();

fn main() -> ExitCode {
    // SAFETY: nothing in this process has opened a descriptor yet. Those of the program would be kept open by us.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    // SAFETY: a set of signals is plain bits, and zeros are the empty one. We were started with all of them blocked.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &mem::zeroed(), ptr::null_mut()) };
    // When memory runs out, the kernel should take this process, which costs a retry, and spare the program.
    _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let Ok(answers) = io::stdout().as_fd().try_clone_to_owned() else { return ExitCode::FAILURE };
    let answers = ANSWERS.get_or_init(|| answers.into());
    silence_llvm();
    ptx_compiler::on_fatal_error(|reason| fail(format!("LLVM: {}", reason.trim())));
    std::panic::set_hook(Box::new(|panic| fail(panic.to_string().replace('\n', " "))));

    // This ends a compilation that nobody waits for. A child that the program has forked may keep the socket open.
    thread::spawn(|| {
        let ends = [(answers.as_raw_fd(), libc::POLLRDHUP), (program(), libc::POLLIN)];
        while !wait_for(ends, -1) {}
        // SAFETY: always safe; `exit` would run LLVM's destructors under the other thread.
        unsafe { libc::_exit(0) }
    });
    match thread::Builder::new().stack_size(STACK_BYTES).spawn(serve).map(|server| server.join()) {
        Ok(Ok(Ok(()))) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Some of LLVM's passes print as they go, and our stderr is the program's. Failures reach it as answers.
fn silence_llvm() {
    if let (None, Ok(nowhere)) = (std::env::var_os("CARMINE_LOG"), File::create("/dev/null")) {
        // SAFETY: both descriptors are open.
        unsafe { libc::dup2(nowhere.as_raw_fd(), libc::STDERR_FILENO) };
    }
}

fn serve() -> io::Result<()> {
    let has_argument = |wanted| std::env::args_os().any(|argument| argument == wanted);
    if has_argument(wire::BACKGROUND) {
        // SAFETY: it takes a number. On Linux it affects only this thread, so the one that ends the process stays
        // prompt.
        unsafe { libc::nice(BACKGROUND_NICENESS) };
    }
    if has_argument(wire::URGENT) || has_argument(wire::GREEDY) {
        ptx_compiler::use_second_core(has_argument(wire::URGENT));
    }
    let mut next = receive()?;
    while let Some(request) = next {
        let mut received = Ok(None);
        let outcome = ptx_compiler::compile(&request, |outline| {
            received = answer(&Ok(outline)).and_then(|()| receive());
            Some(received.as_ref().ok()?.as_ref().filter(|next| next.continues(&request))?.options)
        });
        next = match outcome.transpose() {
            None => received?,
            Some(response) => {
                answer(&response)?;
                if response.is_err_and(|error| error.kind == ErrorKind::Internal) { None } else { receive()? }
            }
        };
    }
    Ok(())
}

/// `None` once the client has closed the socket, or stayed quiet.
fn receive() -> io::Result<Option<Request>> {
    let mut input = io::stdin().lock();
    // The client sends a request only after the last answer, so none can be hiding in the buffer.
    if !wait_for([(libc::STDIN_FILENO, libc::POLLIN)], IDLE_MILLISECONDS) || input.fill_buf()?.is_empty() {
        return Ok(None);
    }
    wire::receive(&mut input).inspect_err(|error| fail(format!("the request is unreadable: {error}")))
}

fn answer(response: &Response) -> io::Result<()> {
    ANSWERS.get().map_or(Ok(()), |mut answers| wire::send(&mut answers, response))
}

/// Answers the request that is being served, just before the process ends.
fn fail(message: String) {
    // If this fails too, the client learns as much from the closed socket.
    let _ = answer(&Err(CompileError::internal(message)));
}

/// A descriptor that becomes readable when the process that made our socket ends, or a negative number.
fn program() -> i32 {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: 0, gid: 0 }, size_of::<libc::ucred>() as u32);
    // SAFETY: the pointers lead to the option's record and its size. No process has the number 0.
    unsafe {
        libc::getsockopt(libc::STDIN_FILENO, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size);
        libc::syscall(libc::SYS_pidfd_open, peer.pid, 0) as i32
    }
}

/// Whether one of the descriptors had its event, or a hang-up, in time.
fn wait_for<const N: usize>(events: [(i32, i16); N], milliseconds: i32) -> bool {
    let mut watched = events.map(|(fd, events)| libc::pollfd { fd, events, revents: 0 });
    // SAFETY: there are as many records as stated.
    unsafe { libc::poll(watched.as_mut_ptr(), N as u64, milliseconds) > 0 }
}
