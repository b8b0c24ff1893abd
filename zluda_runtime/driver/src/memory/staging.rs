//! Pinned slots through which copies with pageable memory pass, so that an upload need not wait for its stream, and a
//! download is not delivered after a fault.

use std::collections::VecDeque;

use hip_backend::memory::Buffer;
use hip_backend::{Event, EventOptions};
use parking_lot::Mutex;

use crate::error::Result;
use crate::stream::Stream;

pub const SLOT_BYTES: usize = 64 << 10;

/// With this many uploads in flight, the next one waits.
const MAX_SLOTS: usize = 256;

pub struct Slot {
    buffer: Buffer,
    /// Follows the last copy out of it.
    emptied: Event,
}

/// A context's slots. Those that are free come first, and the rest in the order of their last use.
#[derive(Default)]
pub struct Staging(Mutex<VecDeque<Slot>>);

impl Slot {
    pub fn address(&self) -> u64 {
        self.buffer.address()
    }
}

impl Staging {
    /// One that nothing else uses, unless there are too many.
    pub fn take(&self, stream: &Stream) -> Result<Option<Slot>> {
        let mut slots = self.0.lock();
        if slots.front().map_or(Ok(false), |oldest| oldest.emptied.is_done())? {
            return Ok(slots.pop_front());
        }
        if slots.len() >= MAX_SLOTS {
            // The oldest may belong to a stream that is held up, and must not hide the others for ever.
            let free = slots.iter().position(|slot| matches!(slot.emptied.is_done(), Ok(true)));
            slots.rotate_left(free.unwrap_or(0));
            return Ok(free.and_then(|_| slots.pop_front()));
        }
        drop(slots);
        let device = stream.context.device.hip;
        let (buffer, emptied) = (Buffer::pinned(device, SLOT_BYTES)?, Event::new(device, EventOptions::default())?);
        Ok(Some(Slot { buffer, emptied }))
    }

    pub fn give_back(&self, slot: Slot) {
        self.0.lock().push_front(slot);
    }

    /// It is free again after the work that `stream` has now.
    pub fn give_back_after(&self, slot: Slot, stream: &Stream) -> Result<()> {
        stream.hip.record(&slot.emptied)?;
        self.0.lock().push_back(slot);
        Ok(())
    }
}
