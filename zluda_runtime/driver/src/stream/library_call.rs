//! Work that one of ROCm's libraries does on a stream, for one of ours.

use std::sync::Arc;

use cuda_api::library_call::{Call, Target};
use cuda_api::*;

use super::Stream;
use super::hold_ups::explaining_deadlock;
use crate::Driver;
use crate::error::{Error, Result};

pub struct LibraryCall(Call);

// SAFETY: a call may be run and released from any thread.
unsafe impl Send for LibraryCall {}
// SAFETY: as above.
unsafe impl Sync for LibraryCall {}

impl LibraryCall {
    /// # Safety
    /// The call's functions must be valid for its closure, which nothing else may release.
    pub unsafe fn new(call: Call) -> Self {
        Self(call)
    }

    /// Whether it gives the host an answer.
    pub fn waits(&self) -> bool {
        self.0.waits
    }

    pub fn has_peers(&self) -> bool {
        self.0.has_peers
    }

    /// From a graph or a backlog.
    pub fn submit(&self, stream: &Stream) -> Result<()> {
        self.run(stream, true)
    }

    /// While the library waits for the outcome.
    pub fn submit_now(&self, stream: &Stream) -> Result<()> {
        self.run(stream, false)
    }

    fn run(&self, stream: &Stream, is_replay: bool) -> Result<()> {
        let entered = stream.hip.enter()?;
        let target = Target {
            device: stream.hip.device().ordinal(),
            stream: entered.0,
            owner: stream.handle,
            is_replay,
            flushes_halves: stream.context.device.target.hardware().mfma().is_some_and(|it| it.flushes_halves),
            record: std::ptr::from_ref(stream).cast(),
        };
        // SAFETY: the promise made to `new`.
        let call = || unsafe { (self.0.run)(self.0.closure, target) };
        let reason = "a library call may be enlarging its workspace, for which ROCm waits until all streams are idle";
        let status = if self.0.waits || self.0.has_peers { call() } else { explaining_deadlock(reason, call) };
        drop(entered);
        match status {
            CUDA_SUCCESS if self.0.waits || !is_replay && stream.context.driver.launches_block => stream.synchronize(),
            CUDA_SUCCESS => Ok(()),
            code => Err(Error::refused(code, "a call to one of ROCm's libraries failed")),
        }
    }
}

impl Driver {
    /// Whether a stream, which may have been destroyed, is known to have no work left.
    pub fn has_finished(&self, handle: CUstream) -> bool {
        let retired = || {
            let contexts = self.contexts.find_all(|_| true).into_iter().filter_map(|anchor| anchor.context().ok());
            contexts.flat_map(|context| context.all_streams()).find(|stream| stream.handle == handle)
        };
        let is_idle = |stream: Arc<Stream>| matches!(stream.hip.is_idle(), Ok(true));
        self.streams.get(handle).ok().or_else(retired).is_none_or(is_idle)
    }
}

impl Drop for LibraryCall {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`, and this is the closure's last use.
        unsafe { (self.0.release)(self.0.closure) }
    }
}
