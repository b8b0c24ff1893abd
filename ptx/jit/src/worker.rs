//! One compile worker, as seen from inside somebody else's process.
//!
//! That process may wait for all its children, close our descriptors, fork, or leave SIGPIPE fatal. So the worker is
//! not its child, and all that we have of it is one socket, on which writes raise no signal. Either side ends the
//! other's part by closing that.

use std::io::{self, Read, Write};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::net::Shutdown;
use std::ops::ControlFlow;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::process;
use std::time::{Duration, Instant};

use ptx_abi::{Request, Response, wire};

use crate::WorkerError;
use crate::spawn::{self, Recipe};

/// Is asked, as a wait for a worker begins and ten times a second from then on, whether to go on waiting.
pub type Patience<'a> = dyn FnMut() -> ControlFlow<()> + 'a;

pub(crate) const TICK: Duration = Duration::from_millis(100);

pub(crate) struct Worker {
    socket: ManuallyDrop<UnixStream>,
    /// Tells our socket from another file that was given its descriptor.
    socket_id: Option<(u64, u64)>,
    owner: u32,
}

impl Worker {
    pub fn start(recipe: &Recipe) -> Result<Self, WorkerError> {
        let executable = &recipe.executable;
        let start = || -> io::Result<Self> {
            let (ours, theirs) = UnixStream::pair()?;
            // A copy never takes the number of a standard stream that the program has closed.
            let (socket, remote) = (ours.try_clone()?, theirs.try_clone()?);
            drop((ours, theirs));
            spawn::detached(recipe, remote.as_fd())?;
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
    pub fn ask(
        &mut self,
        request: &Request,
        time_limit: Duration,
        patience: &mut Patience,
    ) -> Result<Response, WorkerError> {
        let mut channel = Channel { socket: &self.socket, start: Instant::now(), time_limit, patience, gave_up: None };
        let answer = channel.exchange(request);
        answer.map_err(|cause| channel.gave_up.unwrap_or(WorkerError::Lost(cause)))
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

/// The socket, under one time limit for all reads and writes.
struct Channel<'a, 'p> {
    socket: &'a UnixStream,
    start: Instant,
    time_limit: Duration,
    patience: &'a mut Patience<'p>,
    gave_up: Option<WorkerError>,
}

impl Channel<'_, '_> {
    fn exchange(&mut self, request: &Request) -> io::Result<Response> {
        self.socket.set_read_timeout(Some(TICK))?;
        self.socket.set_write_timeout(Some(TICK))?;
        wire::send(self, request)?;
        wire::receive(self)?.ok_or(io::ErrorKind::UnexpectedEof.into())
    }

    /// Repeats a transfer that a tick or a signal has cut short.
    fn persist(&mut self, mut transfer: impl FnMut(&UnixStream) -> io::Result<usize>) -> io::Result<usize> {
        while self.gave_up.is_none() {
            match transfer(self.socket) {
                Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {}
                outcome => return outcome,
            }
            if self.start.elapsed() >= self.time_limit {
                self.gave_up = Some(WorkerError::TimedOut(self.time_limit));
            } else if (self.patience)().is_break() {
                self.gave_up = Some(WorkerError::Abandoned);
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

impl Read for Channel<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.persist(|mut socket| socket.read(buffer))
    }
}

impl Write for Channel<'_, '_> {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.persist(|socket| {
            // SAFETY: the pointer and length are those of `buffer`.
            let sent =
                unsafe { libc::send(socket.as_raw_fd(), buffer.as_ptr().cast(), buffer.len(), libc::MSG_NOSIGNAL) };
            usize::try_from(sent).map_err(|_| io::Error::last_os_error())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
