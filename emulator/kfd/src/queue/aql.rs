//! The packet processor of a compute queue. It finishes each AQL packet before it starts the next.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};
use std::{array, thread};

use super::scratch::Scratch;
use super::signal::Signal;
use super::{Exception, Failure, Halt, Queue};
use crate::clock;
use crate::dispatch::{self, Launch, Packet};
use crate::memory::{Access, Span};
use crate::threads::poll_interval;

const PACKET_BYTES: u64 = 64;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;

/// The read pointer's place in `amd_queue_t`.
const READ_POINTER_OFFSET: u64 = 128;

/// Two threads that ring at once can leave the lower index in the doorbell. Hardware sees both stores; we run a
/// packet that was never announced once it has lain ready for this long.
const UNANNOUNCED_GRACE: Duration = Duration::from_millis(20);

struct Processor<'a> {
    queue: &'a Queue,
    ring: Span,
    write_pointer: Span,
    /// The address of the runtime's `amd_queue_t`.
    descriptor: u64,
    /// How many packets the doorbell has announced.
    announced: u64,
}

pub fn run(queue: &Queue) -> Result<Infallible, Halt> {
    // The runtime may still be filling in the queue.
    while queue.doorbell.load(Ordering::Acquire) == u64::MAX {
        queue.check_alive()?;
        thread::park();
    }
    let space = &queue.gpu.space;
    let read_pointer = space.structure(queue.ring.read_pointer, 8, Access::Write)?;
    let mut processor = Processor {
        queue,
        ring: space.structure(queue.ring.start, queue.ring.bytes, Access::Write)?,
        write_pointer: space.structure(queue.ring.write_pointer, 8, Access::Read)?,
        descriptor: queue.ring.read_pointer.wrapping_sub(READ_POINTER_OFFSET),
        announced: 0,
    };
    let mut index = read_pointer.u64(0).load(Ordering::Acquire);
    loop {
        let slot = index.wrapping_mul(PACKET_BYTES) % queue.ring.bytes;
        processor.wait_for_packet(index, slot)?;
        let words = array::from_fn(|word| processor.ring.u64(slot + word as u64 * 8).load(Ordering::Relaxed));
        let start_ticks = processor.execute(words, index, slot)?;
        processor.ring.u32(slot).store(INVALID.into(), Ordering::Relaxed);
        index += 1;
        read_pointer.u64(0).store(index, Ordering::Release);
        if let Some(signal) = Signal::optional(queue, words[7])? {
            signal.complete(start_ticks);
        }
    }
}

impl Processor<'_> {
    fn wait_for_packet(&mut self, index: u64, slot: u64) -> Result<(), Halt> {
        let (mut reserved_at, mut written_at) = (None, None);
        loop {
            self.queue.check_alive()?;
            self.announced = self.announced.max(self.queue.doorbell.load(Ordering::Acquire).wrapping_add(1));
            let is_announced = index < self.announced;
            if !is_announced && self.write_pointer.u64(0).load(Ordering::Acquire) <= index {
                thread::park();
                continue;
            }
            let is_written = self.ring.u32(slot).load(Ordering::Acquire) as u8 != INVALID;
            if is_written && (is_announced || written_at.get_or_insert_with(Instant::now).elapsed() > UNANNOUNCED_GRACE)
            {
                return self.queue.check_alive();
            }
            thread::park_timeout(poll_interval(reserved_at.get_or_insert_with(Instant::now).elapsed()));
        }
    }

    /// Returns when the packet's work began, which for a barrier is when its wait ended.
    fn execute(&self, words: [u64; 8], index: u64, slot: u64) -> Result<u64, Halt> {
        let [kind, _, format, ..] = words[0].to_le_bytes();
        match (kind, format) {
            (DISPATCH, _) => {
                return self.dispatch(&Packet::new(words, self.ring.start() + slot, index, self.descriptor));
            }
            (BARRIER_AND | BARRIER_OR, _) => self.barrier(&words[1..6], kind == BARRIER_AND)?,
            (VENDOR, VENDOR_BARRIER_VALUE) => self.barrier_on_value(words)?,
            // The runtime sends PM4 commands to flush the instruction cache after it has loaded code.
            (VENDOR, VENDOR_PM4) => self.queue.gpu.flush_code(),
            _ => return Err(unsupported(words[0])),
        }
        Ok(clock::gpu_ticks())
    }

    fn dispatch(&self, packet: &Packet) -> Result<u64, Halt> {
        let launch = Launch::new(self.queue.gpu, packet, self.queue.driver.settings.check.is_some())?;
        let scratch = Scratch::reserve(self.queue, self.descriptor, launch.wave_config())?;
        let start_ticks = clock::gpu_ticks();
        dispatch::run(self.queue, &launch, scratch.as_ref().is_some_and(|scratch| scratch.was_asked_for))?;
        scratch.map_or(Ok(()), Scratch::release)?;
        Ok(start_ticks)
    }

    fn barrier(&self, handles: &[u64], for_all: bool) -> Result<(), Halt> {
        let signals = handles.iter().filter_map(|&handle| Signal::optional(self.queue, handle).transpose());
        let mut pending = signals.collect::<Result<Vec<_>, _>>()?;
        let count = pending.len();
        self.queue.wait_until(|| {
            pending.retain(|signal| signal.value() != 0);
            pending.is_empty() || (!for_all && pending.len() < count)
        })
    }

    fn barrier_on_value(&self, [header, handle, value, mask, condition, ..]: [u64; 8]) -> Result<(), Halt> {
        let holds = match condition as u32 {
            0 => i64::eq,
            1 => i64::ne,
            2 => i64::lt,
            3 => i64::ge,
            _ => return Err(unsupported(header)),
        };
        let Some(signal) = Signal::optional(self.queue, handle)? else { return Ok(()) };
        self.queue.wait_until(|| holds(&(signal.value() & mask.cast_signed()), &value.cast_signed()))
    }
}

fn unsupported(header: u64) -> Halt {
    let message = format!("the AQL packet that starts with {:#010x} is not emulated", header as u32);
    Failure::new(Exception::UnsupportedPacket, message).into()
}
