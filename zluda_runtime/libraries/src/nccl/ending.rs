//! Destroys and aborts communicators.

use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use cuda_api::{CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_NOT_INITIALIZED};
use rocm_libraries::raw::rccl;

use super::communicator::Communicator;
use super::group::{spawn, together};
use crate::prelude::*;

/// How long an abort waits for RCCL to free the memory. HIP does that only once the whole GPU is idle, and a kernel of
/// the communicator that the program will abort next may keep it busy.
const PATIENCE: Duration = Duration::from_secs(2);

/// A communicator whose handle is gone already, so that no other thread can end it too.
pub struct Ending {
    pub communicator: Arc<Communicator>,
    pub aborts: bool,
}

/// Waits for work that RCCL has not been given yet.
pub fn await_backlog(communicator: &Communicator) -> Result {
    let deferred = communicator.history.lock().deferred.take();
    deferred.map_or(Ok(()), |mark| mark.wait())
}

pub fn end(endings: Vec<Ending>) -> Result {
    let (aborted, destroyed): (Vec<_>, Vec<_>) = endings.into_iter().partition(|ending| ending.aborts);
    let of = |endings: Vec<Ending>| endings.into_iter().map(|ending| ending.communicator).collect::<Vec<_>>();
    let aborting = if aborted.is_empty() { Ok(()) } else { abort(of(aborted)) };
    let destroying = if destroyed.is_empty() { Ok(()) } else { destroy(&of(destroyed)) };
    match aborting.and(destroying) {
        // During exit or after a fork, nothing can be freed and nothing is lost by that.
        Err(Error::Rocm(rocm_libraries::Error::Ended)) => Ok(()),
        Err(Error::Driver(CUDA_ERROR_DEINITIALIZED | CUDA_ERROR_NOT_INITIALIZED)) => Ok(()),
        outcome => outcome,
    }
}

fn destroy(communicators: &[Arc<Communicator>]) -> Result {
    let destroy = |communicator: &Arc<Communicator>| {
        let flushed = await_backlog(communicator);
        communicator.close();
        // RCCL destroys only what it has finished making.
        let free = if communicator.place().is_ok() { rccl::ncclCommDestroy } else { rccl::ncclCommAbort };
        // SAFETY: nobody has a share, and RCCL takes null for nothing.
        unsafe { free(communicator.raw()) }.map_err(Error::from).and(flushed)
    };
    together(|| communicators.iter().map(destroy).fold(Ok(()), Result::and))
}

/// Inside a group, RCCL's abort only raises the flag that ends kernels and waits, and the group's end frees the
/// communicator. Between the two, other threads leave RCCL.
fn abort(communicators: Vec<Arc<Communicator>>) -> Result {
    let (sender, outcome) = channel();
    let (raised, flags) = channel::<()>();
    for communicator in &communicators {
        communicator.note_abort();
        communicator.history.lock().deferred = None;
    }
    spawn(move || {
        // SAFETY: only this thread can free it, and RCCL takes null for nothing.
        let abort = |raw| unsafe { rccl::ncclCommAbort(raw) };
        let calls = || {
            let handles: Vec<_> = communicators.iter().map(|communicator| communicator.raw()).collect();
            handles.iter().try_for_each(|&raw| abort(raw))?;
            drop(raised);
            for (communicator, raw) in communicators.iter().zip(handles) {
                communicator.close();
                // A split has been under way.
                if communicator.raw() != raw {
                    abort(communicator.raw())?;
                }
            }
            Ok(())
        };
        _ = sender.send(together(calls));
    })?;
    _ = flags.recv();
    outcome.recv_timeout(PATIENCE).unwrap_or(Ok(()))
}
