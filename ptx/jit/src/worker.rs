//! One compile worker, as seen from inside somebody else's process.
//!
//! That process may wait for all its children, close our descriptors, fork, or leave SIGPIPE fatal. So the worker is not
//! its child, and all that we have of it is one socket, on which writes raise no signal. Either side ends the other's
//! part by closing that.

use std::io::{self, Read, Write};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process;
use std::time::{Duration, Instant};

use ptx_abi::{Request, Response, wire};

use crate::{WorkerError, spawn};

pub(crate) struct Worker {
    socket: ManuallyDrop<UnixStream>,
    /// Tells our socket from another file that was given its descriptor.
    socket_id: Option<(u64, u64)>,
    owner: u32,
}

impl Worker {
    pub fn start(executable: &Path) -> Result<Self, WorkerError> {
        let start = || -> io::Result<Self> {
            let (ours, theirs) = UnixStream::pair()?;
            // A copy never takes the number of a standard stream that the program has closed.
            let (socket, remote) = (ours.try_clone()?, theirs.try_clone()?);
            drop((ours, theirs));
            spawn::detached(executable, remote.as_fd())?;
            Ok(Self { socket_id: file_id(&socket), socket: ManuallyDrop::new(socket), owner: process::id() })
        };
        let worker = start().map_err(|cause| WorkerError::Start { path: executable.to_owned(), cause })?;
        tracing::info!(path = %executable.display(), "started a compile worker");
        Ok(worker)
    }

    /// False in a forked child, and once the program has closed the socket.
    pub fn is_ours(&self) -> bool {
        self.owner == process::id() && file_id(&self.socket) == self.socket_id
    }

    /// After an error the worker is of no more use.
    pub fn ask(&mut self, request: &Request, time_limit: Duration) -> Result<Response, WorkerError> {
        let mut channel = Channel { socket: &self.socket, start: Instant::now(), time_limit };
        let answer = wire::send(&mut channel, request).and_then(|()| wire::receive(&mut channel));
        answer.and_then(|answer| answer.ok_or(io::ErrorKind::UnexpectedEof.into())).map_err(|cause| {
            match cause.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => WorkerError::TimedOut(time_limit),
                _ => WorkerError::Lost(cause),
            }
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if self.is_ours() {
            // A forked child may have a copy of the descriptor.
            _ = self.socket.shutdown(Shutdown::Both);
        }
        // SAFETY: the socket is not used again.
        let socket = unsafe { ManuallyDrop::take(&mut self.socket) };
        if file_id(&socket) != self.socket_id {
            mem::forget(socket);
        }
    }
}

fn file_id(socket: &UnixStream) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: `fstat` accepts any descriptor, and has filled in `status` if it returns 0.
    let status = unsafe { (libc::fstat(socket.as_raw_fd(), status.as_mut_ptr()) == 0).then(|| status.assume_init()) }?;
    Some((status.st_dev, status.st_ino))
}

/// The socket, under one time limit for all reads and writes; each signal would restart the socket's own.
struct Channel<'a> {
    socket: &'a UnixStream,
    start: Instant,
    time_limit: Duration,
}

impl Channel<'_> {
    fn time_left(&self) -> io::Result<Duration> {
        let left = self.time_limit.saturating_sub(self.start.elapsed());
        if left.is_zero() { Err(io::ErrorKind::TimedOut.into()) } else { Ok(left) }
    }
}

impl Read for Channel<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.socket.set_read_timeout(Some(self.time_left()?))?;
        self.socket.read(buffer)
    }
}

impl Write for Channel<'_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.socket.set_write_timeout(Some(self.time_left()?))?;
        // SAFETY: the pointer and length are those of `buffer`.
        let sent =
            unsafe { libc::send(self.socket.as_raw_fd(), buffer.as_ptr().cast(), buffer.len(), libc::MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
