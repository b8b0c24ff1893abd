//! Waits for a program without getting between it and the signals that are meant for it.

use std::ffi::c_int;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::sync::atomic::{AtomicI32, Ordering};

/// A terminal sends these to the program as well as to us.
const IGNORED: [c_int; 2] = [libc::SIGINT, libc::SIGQUIT];
const FORWARDED: [c_int; 4] = [libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];

static CHILD: AtomicI32 = AtomicI32::new(0);

extern "C" fn forward(signal: c_int) {
    // SAFETY: `kill` may be called from a handler, which is installed only while the id is our child's.
    unsafe { libc::kill(CHILD.load(Ordering::Relaxed), signal) };
}

/// Returns the program's status, in the form that a shell gives it.
pub fn run(command: &mut Command) -> io::Result<u8> {
    let mut child = command.spawn()?;
    CHILD.store(child.id().cast_signed(), Ordering::Relaxed);
    // SAFETY: each handler is ours above, one of the system's two, or the one that was there before.
    let handle = |signal, handler| (signal, unsafe { libc::signal(signal, handler) });
    let ignored = IGNORED.map(|signal| handle(signal, libc::SIG_IGN));
    let forwarded = FORWARDED.map(|signal| handle(signal, forward as *const () as libc::sighandler_t));
    let status = child.wait();
    ignored.into_iter().chain(forwarded).for_each(|(signal, handler)| _ = handle(signal, handler));
    let status = status?;
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8)
}
