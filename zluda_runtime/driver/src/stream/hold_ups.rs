//! Whether a stream has work that may wait for the program, or for another stream.
//!
//! The copy engines and the queue of cooperative launches serve all streams in the order of submission. Work that sits
//! in one of those behind such a wait would hold up other streams too, perhaps the one that is being waited for.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hip_backend::{Event, EventOptions};

use super::{Kind, Operation, Stream};
use crate::error::Result;
use crate::launch::Launch;

/// Whether any stream has ever been given work that may wait.
static HAS_ANY_WAITED: AtomicBool = AtomicBool::new(false);

/// Makes a call that may wait for every stream, and so for ever if one of those waits for the caller.
pub fn explaining_deadlock<T>(reason: &'static str, call: impl FnOnce() -> T) -> T {
    if HAS_ANY_WAITED.load(Relaxed) { hip_backend::explaining(reason, call) } else { call() }
}

/// A cooperative launch that HIP has been given.
pub struct Cooperation {
    stream: u64,
    end: Event,
}

impl Stream {
    /// Notes an operation that is about to be submitted.
    #[inline]
    pub fn note(&self, operation: &Operation) {
        let may_wait = match operation {
            Operation::Record(event) => return event.may_be_late.store(self.has_waited().load(Relaxed), Relaxed),
            Operation::Wait(event) => event.may_be_late.load(Relaxed),
            // All such kernels wait for their own blocks.
            Operation::Launch(launch) if launch.mode.cooperative => false,
            _ => operation.may_wait(),
        };
        if may_wait {
            self.note_wait();
        }
    }

    pub fn note_wait(&self) {
        self.has_waited().store(true, Relaxed);
        HAS_ANY_WAITED.store(true, Relaxed);
    }

    /// The launch is kept from the device's one cooperative queue until it can start there.
    pub(super) fn launch_cooperatively(self: &Arc<Self>, launch: Launch) -> Result<()> {
        let in_the_way = |stream: &Self| {
            let latest = stream.context.device.cooperative.lock().clone();
            latest.filter(|latest| latest.stream != stream.id && matches!(latest.end.is_done(), Ok(false)))
        };
        let submit = move |stream: &Self| {
            launch.dispatch(stream)?;
            let end = Event::new(stream.context.device.hip, EventOptions::default())?;
            stream.hip.record(&end)?;
            *stream.context.device.cooperative.lock() = Some(Arc::new(Cooperation { stream: stream.id, end }));
            Ok(())
        };
        if self.hip.has_backlog() || self.may_be_held_up() || in_the_way(self).is_some() {
            self.defer(move |stream| {
                stream.synchronize()?;
                if let Some(other) = in_the_way(stream) {
                    let reason =
                        "a cooperative launch is waiting for another stream's, since the GPU runs one at a time";
                    hip_backend::explaining(reason, || other.end.synchronize())?;
                }
                submit(stream)
            })?;
        } else {
            submit(self)?;
        }
        if self.context.driver.launches_block { self.synchronize() } else { Ok(()) }
    }

    pub fn may_be_held_up(&self) -> bool {
        let is_idle = |stream: &Self| matches!(stream.hip.is_idle(), Ok(true));
        if self.has_waited().load(Relaxed) {
            let is_over = match self.kind {
                Kind::Blocking => self.context.legacy_stream().is_ok_and(|legacy| is_idle(&legacy)) && is_idle(self),
                Kind::Legacy | Kind::NonBlocking => is_idle(self),
            };
            self.has_waited().fetch_and(!is_over, Relaxed);
        }
        self.has_waited().load(Relaxed)
    }

    /// Follows a synchronisation.
    pub(super) fn forget_waits(&self) {
        if self.kind != Kind::Blocking {
            self.has_waited().store(false, Relaxed);
        }
    }

    /// Streams that take turns with the legacy stream hold each other up through it.
    fn has_waited(&self) -> &AtomicBool {
        if self.kind == Kind::NonBlocking { &self.has_waited } else { &self.context.streams.legacy_has_waited }
    }
}
