//! Asks the runtime for scratch memory, as the GPU's firmware does.
//!
//! Emulated waves own their scratch and never touch what the runtime provides. Asking all the same means that a
//! kernel which wants more than AMD's runtime would give fails here too.

use std::sync::atomic::Ordering;

use amdgpu_exec::{WaveConfig, WaveSize};

use super::signal::Signal;
use super::{Halt, Queue};
use crate::memory::{Access, Span};

// Fields of `amd_queue_t`.
const WAVE64_LANE_BYTES: u64 = 176;
const PROPERTIES: u64 = 180;
const REQUEST_SIGNAL: u64 = 192;
const QUEUE_BYTES: u64 = 200;

const USE_ONCE: u32 = 1 << 4;

const NEED_FOR_WAVE64: u64 = 0x001;
const NEED_FOR_WAVE32: u64 = 0x401;
const GIVE_BACK: u64 = 0x200;

pub struct Scratch<'a> {
    queue: &'a Queue,
    fields: Span,
    requests: Signal<'a>,
    /// The queue had too little, so the dispatch waited for the host.
    pub was_asked_for: bool,
}

impl<'a> Scratch<'a> {
    /// The runtime reads the size from the packet, so the read pointer must still be on it.
    pub fn reserve(queue: &'a Queue, descriptor: u64, wave: WaveConfig) -> Result<Option<Self>, Halt> {
        if wave.scratch_bytes == 0 {
            return Ok(None);
        }
        let fields = queue.gpu.space.structure(descriptor, QUEUE_BYTES, Access::Read)?;
        let requests = Signal::new(queue, fields.u64(REQUEST_SIGNAL).load(Ordering::Relaxed))?;
        let present = u64::from(fields.u32(WAVE64_LANE_BYTES).load(Ordering::Acquire)) * 64;
        let was_asked_for = present < u64::from(wave.scratch_bytes) * wave.size.lanes() as u64;
        if was_asked_for {
            requests.store(if wave.size == WaveSize::Wave32 { NEED_FOR_WAVE32 } else { NEED_FOR_WAVE64 });
            queue.wait_until(|| requests.value() == 0)?;
        }
        Ok(Some(Self { queue, fields, requests, was_asked_for }))
    }

    /// A large block is lent for one dispatch only.
    pub fn release(self) -> Result<(), Halt> {
        let is_lent = || self.fields.u32(PROPERTIES).load(Ordering::Acquire) & USE_ONCE != 0;
        if is_lent() {
            self.requests.store(GIVE_BACK);
            self.queue.wait_until(|| !is_lent())?;
        }
        Ok(())
    }
}
