//! The processor time and memory of this process and its workers.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::{mem, ptr};

use anyhow::{Context, Result, ensure};
use ptx_abi::{Request, Response, wire};

pub struct Usage {
    pub seconds: f64,
    pub peak_bytes: f64,
}

/// Workers are nobody's children otherwise, and their time would not be counted.
pub fn adopt_workers() {
    // SAFETY: it takes numbers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
}

pub fn await_workers() {
    // SAFETY: no status is asked for.
    while unsafe { libc::waitpid(-1, ptr::null_mut(), libc::__WALL) } > 0 {}
}

/// With that of the children which end meanwhile.
pub fn cpu_seconds<T>(work: impl FnOnce() -> T) -> (T, f64) {
    // SAFETY: the pointer leads to the record.
    let used_by = |whom| measured(|usage| unsafe { libc::getrusage(whom, usage) }).seconds;
    let now = || used_by(libc::RUSAGE_SELF) + used_by(libc::RUSAGE_CHILDREN);
    let start = now();
    (work(), now() - start)
}

/// Of a worker that serves this request alone.
pub fn of_worker(executable: &Path, request: &Request) -> Result<Usage> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let theirs = OwnedFd::from(theirs);
    let worker = Command::new(executable).stdin(theirs.try_clone()?).stdout(theirs).spawn()?.id();
    wire::send(&mut ours, request)?;
    let response: Response = wire::receive(&mut ours)?.context("the worker has died")?;
    drop(ours);
    // SAFETY: the pointer leads to the record.
    let usage = measured(|usage| unsafe { libc::wait4(worker.cast_signed(), ptr::null_mut(), 0, usage) });
    ensure!(response.is_ok(), "{:?}", response.err());
    Ok(usage)
}

fn measured(fill: impl FnOnce(&mut libc::rusage) -> i32) -> Usage {
    // SAFETY: zeros are a valid `rusage`.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    fill(&mut usage);
    let seconds = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
    Usage { seconds: seconds.iter().sum(), peak_bytes: usage.ru_maxrss as f64 * 1024.0 }
}
