//! Workers, started on demand and kept for the next kernel. At most `max_workers` are busy; further callers wait.

use std::num::NonZeroUsize;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use ptx_abi::{ErrorKind, Request, Response};

use crate::WorkerError;
use crate::spawn::Recipe;
use crate::worker::{Patience, TICK, Worker};

pub(crate) struct Pool {
    pub recipe: Recipe,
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
    pub fn new(recipe: Recipe, max_workers: NonZeroUsize, time_limit: Duration) -> Self {
        Self { recipe, max_workers, time_limit, state: Mutex::default(), released: Condvar::new() }
    }

    pub fn ask(&self, request: &Request, patience: &mut Patience) -> Result<Response, WorkerError> {
        let (_turn, idle) = self.wait_for_turn(patience)?;
        if let Some(worker) = idle.filter(Worker::is_ours) {
            match self.ask_worker(worker, request, patience) {
                // It may have ended while it was idle, which says nothing about this request.
                Err(WorkerError::Lost(_)) => {}
                outcome => return outcome,
            }
        }
        self.ask_worker(Worker::start(&self.recipe)?, request, patience)
    }

    fn wait_for_turn(&self, patience: &mut Patience) -> Result<(Turn<'_>, Option<Worker>), WorkerError> {
        while patience().is_continue() {
            let mut state = self.state.lock();
            let is_full = |state: &mut State| state.busy >= self.max_workers.get();
            self.released.wait_while_for(&mut state, is_full, TICK);
            if !is_full(&mut state) {
                state.busy += 1;
                return Ok((Turn(self), state.idle.pop()));
            }
        }
        Err(WorkerError::Abandoned)
    }

    fn ask_worker(
        &self,
        mut worker: Worker,
        request: &Request,
        patience: &mut Patience,
    ) -> Result<Response, WorkerError> {
        let response = worker.ask(request, self.time_limit, patience)?;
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
