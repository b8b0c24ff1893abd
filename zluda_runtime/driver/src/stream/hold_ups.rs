//! Whether a stream has work that may wait for the program, or for another stream.
//!
//! The copy engines and the queue of cooperative launches serve all streams in the order of submission. Work that sits
//! in one of those behind such a wait would hold up other streams too, perhaps the one that is being waited for.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Kind, Operation, Stream};

impl Stream {
    /// Notes an operation that is about to be submitted.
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
