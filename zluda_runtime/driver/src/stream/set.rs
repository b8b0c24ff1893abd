//! The streams of a context: how they are made, found and ended, and what applies to all of them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use cuda_api::*;
use hip_backend::EventOptions;
use hip_backend::loan::Loan;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::{Group, Kind, Stream};
use crate::Driver;
use crate::context::{Context, Green, current};
use crate::error::Result;
use crate::recent::Recent;
use crate::registry::unique_id;

#[derive(Default)]
pub struct Streams {
    legacy: OnceCell<CUstream>,
    /// For the driver's own work, which must not wait for the program's.
    private: OnceCell<hip_backend::Stream>,
    pub(super) group: Group,
    pub(super) legacy_has_waited: AtomicBool,
    /// The module of our own kernels.
    pub(super) builtin: OnceCell<CUmodule>,
    /// By id, the retired ones included.
    all: Mutex<BTreeMap<u64, Weak<Stream>>>,
    /// Destroyed while busy: their work is still the context's.
    retired: Mutex<Vec<Arc<Stream>>>,
}

/// The calling thread's default streams, by the id of their context.
struct PerThread(Vec<(u64, CUstream)>);

thread_local! {
    static PER_THREAD: RefCell<PerThread> = const { RefCell::new(PerThread(Vec::new())) };
}

impl Drop for PerThread {
    /// HIP's own thread-locals may be gone already, so another thread frees the streams.
    fn drop(&mut self) {
        let Ok(driver) = Driver::get() else { return };
        for stream in self.0.iter().filter_map(|&(_, handle)| driver.streams.remove(handle).ok()) {
            Arc::clone(&stream.context).streams.retired.lock().push(stream);
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.context.streams.all.lock().remove(&self.id);
    }
}

impl Streams {
    /// Frees the retired streams that have finished.
    pub fn sweep(&self) {
        self.retired.lock().retain(|stream| matches!(stream.hip.is_idle(), Ok(false)));
    }

    pub fn clear(&self) {
        self.retired.lock().clear();
    }
}

impl Driver {
    /// The stream that a handle names, if its context has not failed. Null is the legacy stream.
    #[inline(always)]
    pub fn stream(&self, handle: CUstream) -> Result<Loan<Stream>> {
        thread_local!(static RECENT: Recent<CUstream, 32> = const { Recent::new() });
        let stream = if matches!(handle, CUstream::NULL | CU_STREAM_LEGACY | CU_STREAM_PER_THREAD) {
            let find = || self.default_stream(handle).map(|stream| (Arc::clone(&stream), stream.handle));
            Recent::object(&RECENT, [current::get().0, handle.0 << 4], |kept| self.streams.find(kept), find)?
        } else {
            self.streams.lend(handle)?
        };
        stream.context.check()?;
        Ok(stream)
    }

    fn default_stream(&self, handle: CUstream) -> Result<Arc<Stream>> {
        let anchor = self.anchor(CUcontext::NULL)?;
        let context = anchor.context()?;
        context.check()?;
        match &anchor.green {
            Some(green) => green.default_stream(),
            None if handle == CU_STREAM_PER_THREAD => context.per_thread_stream(),
            None => context.legacy_stream(),
        }
    }

    pub fn destroy_stream(&self, handle: CUstream) -> Result<()> {
        let stream = self.streams.remove(handle)?;
        self.graphs.captures.abandon(|_, origin| origin == stream.id);
        let context = Arc::clone(&stream.context);
        context.streams.retired.lock().push(stream);
        context.streams.sweep();
        Ok(())
    }
}

impl Context {
    /// A priority that the device lacks becomes the nearest that it has.
    pub fn create_stream(
        self: &Arc<Self>,
        kind: Kind,
        priority: i32,
        green: Option<&Arc<Green>>,
    ) -> Result<Arc<Stream>> {
        self.streams.sweep();
        let priority = priority.clamp(self.device.greatest_priority()?, 0);
        let device = self.device.hip;
        let hip = match (kind, green) {
            // As on NVIDIA's driver, even the default stream of a green context takes turns with no other.
            (_, Some(green)) => {
                hip_backend::Stream::new(device, priority, Some(&green.partition.queue_mask(self.device.dies)))
            }
            (Kind::Legacy, None) => hip_backend::Stream::default_of(device),
            (Kind::Blocking, None) => self.legacy_stream()?.hip.blocking(priority),
            (Kind::NonBlocking, None) => hip_backend::Stream::new(device, priority, None),
        };
        hip.prepare()?;
        self.adopt_stream(hip, kind, priority, green)
    }

    pub fn adopt_stream(
        self: &Arc<Self>,
        hip: hip_backend::Stream,
        kind: Kind,
        priority: i32,
        green: Option<&Arc<Green>>,
    ) -> Result<Arc<Stream>> {
        self.admit(green.map(Arc::as_ref), &hip)?;
        let (id, context, green, hints) = (unique_id(), Arc::clone(self), green.cloned(), Mutex::default());
        let has_waited = AtomicBool::new(false);
        let stream = |handle| Stream { handle, id, context, green, hip, kind, priority, hints, has_waited };
        self.driver
            .streams
            .insert(stream)
            .inspect(|stream| _ = self.streams.all.lock().insert(id, Arc::downgrade(stream)))
    }

    pub fn legacy_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        let create = || self.create_stream(Kind::Legacy, 0, None).map(|stream| stream.handle);
        self.driver.streams.get(*self.streams.legacy.get_or_try_init(create)?)
    }

    fn per_thread_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        let find = |own: &RefCell<PerThread>| {
            let own = &mut own.borrow_mut().0;
            if let Some(&(_, handle)) = own.iter().find(|&&(id, _)| id == self.id) {
                return self.driver.streams.get(handle);
            }
            own.retain(|&(_, handle)| self.driver.streams.get(handle).is_ok());
            self.create_stream(Kind::Blocking, 0, None).inspect(|stream| own.push((self.id, stream.handle)))
        };
        // A thread that is ending has given its stream up. The legacy stream comes after all that was in it.
        PER_THREAD.try_with(find).unwrap_or_else(|_| self.legacy_stream())
    }

    /// A stream for the driver's own copies and fills, outside the order of the program's work and any capture.
    pub fn private_stream(&self) -> &hip_backend::Stream {
        self.streams.private.get_or_init(|| self.side_stream())
    }

    /// Every stream that may have work in it.
    pub(super) fn all_streams(&self) -> Vec<Arc<Stream>> {
        self.streams.all.lock().values().filter_map(Weak::upgrade).collect()
    }

    pub(super) fn side_stream(&self) -> hip_backend::Stream {
        hip_backend::Stream::new(self.device.hip, 0, None)
    }

    /// Makes `later` wait for what is now in `earlier`.
    pub fn order(&self, earlier: &hip_backend::Stream, later: &hip_backend::Stream) -> Result<()> {
        let mark = hip_backend::Event::new(self.device.hip, EventOptions::default())?;
        earlier.record(&mark)?;
        Ok(later.wait(&mark)?)
    }
}
