//! Work for a stream, as a value.
//!
//! An operation has been checked and owns all it needs, so it can be submitted at once, later, or many times.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_api::*;
use hip_backend::loan::Loan;

use super::{LibraryCall, Stream, WordOperation};
use crate::error::Result;
use crate::event::Event;
use crate::launch::Launch;
use crate::memory::{Copy, Fill, Prefetch};
use crate::process;

#[derive(Clone)]
pub enum Operation {
    Launch(Launch),
    Copy(Copy),
    Fill(Fill),
    Prefetch(Prefetch),
    Host(HostFunction),
    Record(Loan<Event>),
    Wait(Loan<Event>),
    Words(Vec<WordOperation>),
    Library(Arc<LibraryCall>),
}

/// Code of the program's. It is told whether the context has failed.
pub type HostFunction = Arc<dyn Fn(CUresult) + Send + Sync>;

impl Operation {
    /// Whether it may go on until other work, or the program, has done something.
    pub fn may_wait(&self) -> bool {
        match self {
            Self::Launch(launch) => launch.may_wait(),
            Self::Words(words) => words.iter().any(|word| matches!(word, WordOperation::Wait { .. })),
            Self::Library(call) => call.has_peers(),
            _ => matches!(self, Self::Host(_) | Self::Wait(_)),
        }
    }

    /// Hands the work to HIP.
    pub fn submit(&self, stream: &Stream) -> Result<()> {
        match self {
            Self::Launch(launch) => launch.submit(stream),
            Self::Copy(copy) => copy.submit(stream),
            Self::Fill(fill) => fill.submit(stream),
            Self::Prefetch(prefetch) => prefetch.submit(stream),
            Self::Host(function) => call(stream, Arc::clone(function)),
            Self::Record(event) => event.record(&stream.hip),
            Self::Wait(event) => event.hold(&stream.hip),
            Self::Words(operations) => operations.iter().try_for_each(|operation| operation.submit(stream)),
            Self::Library(call) => call.submit(stream),
        }
    }
}

static PENDING_HOST_FUNCTIONS: AtomicUsize = AtomicUsize::new(0);

/// Stands for a host function that is running or soon may be.
pub struct PendingHostFunction(());

impl PendingHostFunction {
    pub fn begin() -> Self {
        PENDING_HOST_FUNCTIONS.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    pub fn exists() -> bool {
        PENDING_HOST_FUNCTIONS.load(Ordering::Relaxed) != 0
    }
}

impl Drop for PendingHostFunction {
    fn drop(&mut self) {
        PENDING_HOST_FUNCTIONS.fetch_sub(1, Ordering::Relaxed);
    }
}

fn call(stream: &Stream, function: HostFunction) -> Result<()> {
    // HIP's thread must not be the one to free the context, which takes calls to HIP.
    let context = Arc::downgrade(&stream.context);
    let pending = PendingHostFunction::begin();
    Ok(stream.hip.call(move || {
        let _until_it_returns = pending;
        let failure = context.upgrade().and_then(|context| context.settle(Ok(())).err());
        process::host_function(|| function(failure.map_or(CUDA_SUCCESS, |error| error.code())));
    })?)
}
