//! Workers, started on demand and kept for the next kernel. At most `max_workers` are busy; further callers wait.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use ptx_abi::{ErrorKind, Request, Response};

use crate::WorkerError;
use crate::worker::Worker;

pub(crate) struct Pool {
    pub executable: PathBuf,
    max_workers: NonZeroUsize,
    time_limit: Duration,
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Worker>,
    busy: usize,
}

/// The right to have one busy worker.
struct Turn<'a>(&'a Pool);

impl Pool {
    pub fn new(executable: PathBuf, max_workers: NonZeroUsize, time_limit: Duration) -> Self {
        Self { executable, max_workers, time_limit, state: Mutex::default(), released: Condvar::new() }
    }

    pub fn ask(&self, request: &Request) -> Result<Response, WorkerError> {
        let (_turn, idle) = self.wait_for_turn();
        if let Some(worker) = idle.filter(Worker::is_ours) {
            match self.ask_worker(worker, request) {
                // It may have ended while it was idle, which says nothing about this request.
                Err(WorkerError::Lost(_)) => {}
                outcome => return outcome,
            }
        }
        self.ask_worker(Worker::start(&self.executable)?, request)
    }

    fn wait_for_turn(&self) -> (Turn<'_>, Option<Worker>) {
        let mut state = self.state.lock();
        self.released.wait_while(&mut state, |state| state.busy >= self.max_workers.get());
        state.busy += 1;
        (Turn(self), state.idle.pop())
    }

    fn ask_worker(&self, mut worker: Worker, request: &Request) -> Result<Response, WorkerError> {
        let response = worker.ask(request, self.time_limit)?;
        if !matches!(&response, Err(error) if error.kind == ErrorKind::Internal) {
            self.state.lock().idle.push(worker);
        }
        Ok(response)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.state.lock().busy -= 1;
        self.0.released.notify_one();
    }
}
