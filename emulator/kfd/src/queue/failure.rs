//! Why a queue stops, and how the user and the runtime hear of it. A queue that has failed runs nothing more, and
//! after a bad address neither does any other queue of that GPU.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Queue;
use crate::events::MemoryFault;
use crate::memory::{BadAddress, PAGE};
use crate::report;

/// The driver's `EC_QUEUE_*` codes.
#[derive(Clone, Copy, Debug)]
pub enum Exception {
    Trap = 2,
    IllegalInstruction = 4,
    ApertureViolation = 6,
    LdsSize = 17,
    UnsupportedPacket = 20,
    WorkGroupSize = 21,
    RegisterCount = 22,
}

#[derive(Clone, Copy, Debug)]
enum Cause {
    Memory(BadAddress),
    Exception(Exception),
}

#[derive(Debug)]
pub struct Failure {
    cause: Cause,
    message: String,
}

#[derive(Debug)]
pub enum Halt {
    Destroyed,
    Failed(Failure),
}

impl Failure {
    pub fn new(exception: Exception, message: impl Display) -> Self {
        Self { cause: Cause::Exception(exception), message: message.to_string() }
    }

    /// Says where it happened.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub(super) fn raise(self, queue: &Queue) {
        report(format_args!("{}: {}", queue.gpu.model.processor, self.message));
        let address = match self.cause {
            Cause::Memory(bad) if bad.is_canonical() => bad.address,
            // A copy queue has no way to raise an exception. A memory fault at least ends the runtime's wait.
            _ if queue.ring.context_save_area == 0 => 0,
            Cause::Memory(_) => return raise_exception(queue, Exception::ApertureViolation),
            Cause::Exception(exception) => return raise_exception(queue, exception),
        };
        queue.gpu.has_faulted.store(true, Ordering::Release);
        queue.driver.events.raise(MemoryFault {
            gpu_id: queue.gpu.model.id(),
            address: address & !(PAGE - 1),
            read_only: queue.gpu.space.mapping(address).is_some_and(|span| !span.is_writable()),
        });
    }
}

/// The header of the context-save area names a word for the reasons, and an event. The driver reaches both as the
/// process's memory, not through the GPU.
fn raise_exception(queue: &Queue, exception: Exception) {
    const REASONS_ADDRESS: u64 = 24;
    const EVENT_ID: u64 = 32;

    let header = queue.ring.context_save_area;
    // SAFETY: the runtime keeps the area, and the word that it names, for as long as the queue.
    let (reasons, event) = unsafe {
        ((*((header + REASONS_ADDRESS) as *const *const AtomicU64)).as_ref(), *((header + EVENT_ID) as *const u32))
    };
    reasons.map(|reasons| reasons.fetch_or(1 << (exception as u32 - 1), Ordering::AcqRel));
    // A runtime that polls instead names no event.
    let _ = queue.driver.events.set(event);
}

impl From<BadAddress> for Failure {
    fn from(bad: BadAddress) -> Self {
        Self { cause: Cause::Memory(bad), message: bad.to_string() }
    }
}

impl<T: Into<Failure>> From<T> for Halt {
    fn from(failure: T) -> Self {
        Halt::Failed(failure.into())
    }
}
