//! Streams. `hip_backend` keeps their order, the legacy stream's turns included, and gives each a hardware queue.
//!
//! All work enters a stream as an [`Operation`], through [`Stream::enqueue`].

mod builtin;
mod deferred;
mod group;
mod hints;
mod hold_ups;
mod library_call;
mod operation;
mod set;
mod words;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cuda_api::*;
use parking_lot::Mutex;

pub use builtin::Source;
pub use group::Group;
use hints::Hints;
pub use hold_ups::Cooperation;
pub use library_call::LibraryCall;
pub use operation::{HostFunction, Operation, PendingHostFunction};
pub use set::Streams;
pub use words::WordOperation;

use crate::context::{Context, Green};
use crate::error::{Error, Result};
use crate::graph::Captures;

pub struct Stream {
    pub handle: CUstream,
    pub id: u64,
    pub context: Arc<Context>,
    pub green: Option<Arc<Green>>,
    pub hip: hip_backend::Stream,
    pub kind: Kind,
    pub priority: i32,
    pub hints: Mutex<Hints>,
    has_waited: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Legacy,
    /// Takes turns with the legacy stream.
    Blocking,
    NonBlocking,
}

impl Stream {
    /// The one way in for all that happens in a stream's order.
    #[inline(always)]
    pub fn enqueue(self: &Arc<Self>, operation: Operation) -> Result<()> {
        self.take(&operation)
    }

    /// By reference, since a launch or a copy is dear to move just after it has been put together.
    fn take(self: &Arc<Self>, operation: &Operation) -> Result<()> {
        if self.captures().intercept(self, operation)? {
            return Ok(());
        }
        self.note(operation);
        match operation {
            Operation::Launch(launch) if launch.mode.cooperative => self.launch_cooperatively(launch.clone()),
            _ if self.hip.has_backlog() && self.join_backlog(operation)? => Ok(()),
            Operation::Launch(launch) => launch.submit(self),
            Operation::Copy(copy) => copy.submit_now(self),
            Operation::Library(call) => call.submit_now(self),
            _ => operation.submit(self),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.captures().forbid(self)?;
        self.context.settle(self.hip.synchronize()).map(|()| self.forget_waits())
    }

    /// The same at the end of a blocking call, which may have waited already. Pools are owed no release there.
    pub fn finish(&self) -> Result<()> {
        if !self.hip.is_clear() {
            return self.synchronize();
        }
        self.captures().forbid(self)?;
        self.context.settle(Ok(())).map(|()| self.forget_waits())
    }

    pub fn query(&self) -> Result<()> {
        self.captures().forbid(self)?;
        self.context.settle(self.hip.is_idle())?.then_some(()).ok_or(Error::NotReady)
    }

    pub fn captures(&self) -> &Captures {
        &self.context.driver.graphs.captures
    }
}
