//! The driver's streams, as work with peers needs them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{null, null_mut};

use cuda_api::library_call::{Call, Target};
use cuda_api::*;

use super::device::in_context;
use crate::driver::{self, cuEventCreate, cuEventDestroy_v2, cuEventRecord, cuEventSynchronize, cuStreamGetCtx};
use crate::driver::{cuStreamGetCaptureInfo_v3, cuStreamUpdateCaptureDependencies_v2, cuStreamWaitEvent};
use crate::prelude::{Error, Result, c_void};

/// The point that a stream's work has reached. It works in a capture too.
pub struct Mark(CUevent);

impl Mark {
    pub fn new(stream: CUstream) -> Result<Self> {
        let (mut context, mut event) = (CUcontext::NULL, CUevent::NULL);
        // SAFETY: the pointers lead to handles, and the driver looks the others up.
        unsafe {
            cuStreamGetCtx(stream, &mut context)?;
            in_context(context, || cuEventCreate(&mut event, CU_EVENT_DISABLE_TIMING.0))?;
            let mark = Self(event);
            cuEventRecord(event, stream).map(|()| mark)
        }
    }

    /// Has the stream's later work wait for it.
    pub fn hold(&self, stream: CUstream) -> Result {
        // SAFETY: the driver looks the handles up.
        unsafe { cuStreamWaitEvent(stream, self.0, 0) }
    }

    pub fn wait(&self) -> Result {
        // SAFETY: the driver looks the handle up.
        unsafe { cuEventSynchronize(self.0) }
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        // SAFETY: the driver looks the handle up. The event may have gone with its context.
        _ = unsafe { cuEventDestroy_v2(self.0) };
    }
}

/// A stream's part in a capture.
pub struct Capture {
    pub id: u64,
    /// The first of the nodes that the stream's next one will follow.
    pub end: Option<CUgraphNode>,
}

pub fn capture_of(stream: CUstream) -> Result<Option<Capture>> {
    let (mut status, mut id, mut ends, mut edges, mut count) = (CU_STREAM_CAPTURE_STATUS_NONE, 0, null(), null(), 0);
    // SAFETY: each pointer leads to a place for its answer, and the array lasts until the stream's next call.
    unsafe {
        cuStreamGetCaptureInfo_v3(stream, &mut status, &mut id, null_mut(), &mut ends, &mut edges, &mut count)?;
        Ok((status != CU_STREAM_CAPTURE_STATUS_NONE).then(|| Capture { id, end: (count > 0).then(|| *ends) }))
    }
}

/// Has a capturing stream's next node follow this one too.
pub fn follow_node(stream: CUstream, node: CUgraphNode) -> Result {
    // SAFETY: the pointer leads to one handle.
    unsafe { cuStreamUpdateCaptureDependencies_v2(stream, &node, null(), 1, CU_STREAM_ADD_CAPTURE_DEPENDENCIES.0) }
}

pub fn has_backlog(stream: CUstream) -> Result<bool> {
    Ok((driver::table()?.has_backlog)(stream))
}

struct Closure<'a> {
    /// It is used only while [`enqueue`] is on the stack.
    now: *mut (dyn FnMut(&Target) + 'a),
    later: Box<dyn Fn(&Target) -> Result + Send + Sync>,
}

/// Runs `now` if the stream can take work at once, and says whether it has. Otherwise the driver keeps `later`, for
/// the stream's backlog or for each launch of a graph.
///
/// Unlike [`driver::enqueue`] it holds no workspace, so `now` may enter further streams, and even the same one.
pub fn enqueue(
    stream: CUstream,
    mut now: impl FnMut(&Target) -> Result,
    later: impl Fn(&Target) -> Result + Send + Sync + 'static,
) -> Result<bool> {
    let (enqueue, mut outcome) = (driver::table()?.enqueue, None);
    let mut now = |target: &Target| outcome = Some(caught(|| now(target)));
    let closure = Box::into_raw(Box::new(Closure { now: &raw mut now, later: Box::new(later) })).cast();
    // SAFETY: `run` and `release` take the closure for what it is.
    let status = unsafe { enqueue(stream, Call { closure, run, release, waits: false, has_peers: true }) };
    let has_run = outcome.transpose()?.is_some();
    driver::check(status).map(|()| has_run)
}

fn caught(work: impl FnOnce() -> Result) -> Result {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(Error::Panicked))
}

unsafe extern "C" fn run(closure: *mut c_void, target: Target) -> CUresult {
    // SAFETY: the closure is what `enqueue` made.
    let closure = unsafe { &*closure.cast::<Closure>() };
    if !target.is_replay {
        // SAFETY: a call that is no replay is made from inside `enqueue`, which reports the outcome.
        unsafe { (*closure.now)(&target) };
        return CUDA_SUCCESS;
    }
    let Err(error) = caught(|| (closure.later)(&target)) else { return CUDA_SUCCESS };
    if !matches!(error, Error::Rocm(rocm_libraries::Error::Ended)) {
        error.tell("a call of NCCL in a graph");
    }
    CUDA_ERROR_INVALID_VALUE
}

unsafe extern "C" fn release(closure: *mut c_void) {
    // SAFETY: the closure is what `enqueue` made, and the driver releases it once.
    drop(unsafe { Box::from_raw(closure.cast::<Closure>()) });
}
