//! The processor time and memory of this process and its workers.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{fs, io, mem, ptr};

use anyhow::{Context, Result};
use ptx_abi::{Request, Response, wire};

pub struct Usage {
    pub seconds: f64,
    pub peak_kibibytes: f64,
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
    let now = || used_by(libc::RUSAGE_SELF) + used_by(libc::RUSAGE_CHILDREN);
    let start = now();
    (work(), now() - start)
}

/// Of a worker that serves this request alone. `None` if that takes longer than the limit.
pub fn of_worker(executable: &Path, request: &Request, limit: Duration) -> Result<Option<Usage>> {
    let (mut ours, theirs) = UnixStream::pair()?;
    let theirs = OwnedFd::from(theirs);
    let mut worker = Command::new(executable).stdin(theirs.try_clone()?).stdout(theirs).spawn()?;
    ours.set_read_timeout(Some(limit))?;
    wire::send(&mut ours, request)?;
    let answer = wire::receive::<Response>(&mut ours);
    // The figure that comes with a child's end starts from this process's own.
    let status = fs::read_to_string(format!("/proc/{}/status", worker.id()))?;
    drop(ours);
    let (ended, seconds) = cpu_seconds(|| worker.wait());
    ended?;
    if answer.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
        return Ok(None);
    }
    answer?.context("the worker has died")??;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    Ok(Some(Usage { seconds, peak_kibibytes: peak.context("the worker's memory is not listed")? }))
}

fn used_by(whom: i32) -> f64 {
    // SAFETY: zeros are a valid `rusage`, and the pointer leads to it.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(whom, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}
