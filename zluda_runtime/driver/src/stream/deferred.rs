//! Work that waits on the host for its turn, such as a conditional node and all that follows it.
//!
//! `hip_backend` keeps each stream's backlog. Its events, waits and frees know of it; all other work must ask.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cuda_api::*;
use hip_backend::Ticket;

use super::{Operation, Stream};
use crate::error::{Error, Result};
use crate::memory::Copy;
use crate::{log, process};

impl Stream {
    /// Runs `job` on another thread, in the stream's order. No call is left to return its failure, so the device fails.
    pub fn defer(self: &Arc<Self>, job: impl FnOnce(&Arc<Self>) -> Result<()> + Send + 'static) -> Result<Ticket> {
        let stream = Arc::clone(self);
        Ok(self.hip.defer(move || {
            let is_working = || process::check().and(stream.context.check()).is_ok();
            let run = AssertUnwindSafe(|| if is_working() { job(&stream) } else { Ok(()) });
            let outcome = catch_unwind(run).unwrap_or(Err(Error::refused(CUDA_ERROR_UNKNOWN, "Carmine panicked")));
            if let Err(error) = outcome
                && is_working()
            {
                log::tell_once(format!("work that was queued in a stream has failed: {error}"));
                stream.context.device.fail(error);
            }
        })?)
    }

    /// Submits work now, or defers that if the stream has a backlog.
    pub fn in_order<T: Send + Sync + 'static>(
        self: &Arc<Self>,
        work: &Arc<T>,
        submit: fn(&T, &Self) -> Result<()>,
    ) -> Result<()> {
        if !self.hip.has_backlog() {
            return submit(work, self);
        }
        let work = Arc::clone(work);
        self.defer(move |stream| submit(&work, stream)).map(drop)
    }

    /// Reads the source of a copy from pageable memory to the GPU, and does not wait for the stream.
    pub fn upload(self: &Arc<Self>, copy: &Copy) -> Result<()> {
        if copy.can_be_staged() && !self.hip.has_backlog() {
            return copy.submit_now(self);
        }
        let copy = copy.with_source_read()?;
        self.defer(move |stream| copy.submit_now(stream)).map(drop)
    }

    /// Takes an operation for a stream that has a backlog, and says whether it did. One that its caller would wait for
    /// anyway is left, and may be submitted when this returns.
    pub(super) fn join_backlog(self: &Arc<Self>, operation: &Operation) -> Result<bool> {
        match operation {
            Operation::Record(_) | Operation::Wait(_) => return Ok(false),
            Operation::Copy(copy) if copy.can_be_staged() => {
                return self.upload(copy).map(|()| true);
            }
            Operation::Copy(copy) if copy.is_pageable() || copy.is_within_host() => {}
            Operation::Library(call) if call.waits() => {}
            _ => return self.in_order(&Arc::new(operation.clone()), Operation::submit).map(|()| true),
        }
        self.hip.catch_up();
        Ok(false)
    }
}
