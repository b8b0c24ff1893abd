//! User-mode queues. Each has a thread of its own, because queues wait for one another and all must make progress.
//!
//! The runtime submits by storing to a doorbell, which nobody is told of. Whoever has reason to suspect new work looks
//! at the doorbells and wakes the queues. One poller catches the rest, and slows down while nothing happens.

mod aql;
mod failure;
mod scratch;
mod sdma;
mod signal;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use parking_lot::RwLock;

use crate::driver::Driver;
use crate::gpu::Gpu;
use crate::memory::{Buffer, Heap, Origin, flags};
use crate::model::Model;
use crate::threads::{self, poll_interval};
use crate::topology::{COPY_ENGINES, QUEUES_PER_COPY_ENGINE};
use crate::{clock, errno};
pub use failure::{Exception, Failure, Halt};
pub use signal::VALUE as SIGNAL_VALUE_OFFSET;

/// A GPU's doorbell page has one word for each.
const MAX_QUEUES: u32 = 1024;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// AQL packets: kernels and barriers.
    Compute,
    /// SDMA packets: copies and fences.
    Copy,
}

/// The GPU addresses that make up a queue.
pub struct Ring {
    pub start: u64,
    pub bytes: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
    pub end_of_pipe: u64,
    pub context_save_area: u64,
}

pub struct Created {
    pub id: u32,
    pub doorbell_offset: u64,
}

/// What a queue's thread works with.
pub struct Queue {
    pub driver: &'static Driver,
    pub gpu: &'static Gpu,
    ring: Ring,
    doorbell: &'static AtomicU64,
    /// The doorbell's value when the thread was last woken.
    noticed: AtomicU64,
    /// A bit for each compute unit that its kernels may use, once the runtime has confined them.
    unit_mask: RwLock<Option<Vec<u32>>>,
    suspended: AtomicBool,
    destroyed: AtomicBool,
}

impl Queue {
    /// Waits while the queue is off the GPU.
    pub fn check_alive(&self) -> Result<(), Halt> {
        let start = OnceCell::new();
        while !self.destroyed.load(Ordering::Relaxed) {
            if !self.suspended.load(Ordering::Acquire) && !self.gpu.has_faulted.load(Ordering::Acquire) {
                return Ok(());
            }
            thread::sleep(poll_interval(start.get_or_init(Instant::now).elapsed()));
        }
        Err(Halt::Destroyed)
    }

    pub fn may_use_unit(&self, unit: u32) -> bool {
        let has_bit = |mask: &Vec<u32>| mask.get(unit as usize / 32).is_some_and(|word| word >> (unit % 32) & 1 != 0);
        self.unit_mask.read().as_ref().is_none_or(has_bit)
    }

    fn wait_until(&self, mut done: impl FnMut() -> bool) -> Result<(), Halt> {
        if !done() {
            // What it waits for may sit unnoticed in another queue.
            self.driver.queues.notice_work();
            self.driver.progress.wait(Duration::MAX, || self.destroyed.load(Ordering::Relaxed) || done());
        }
        self.check_alive()
    }

    fn run(&self, kind: Kind) {
        let Err(halt) = match kind {
            Kind::Compute => aql::run(self),
            Kind::Copy => sdma::run(self),
        };
        if let Halt::Failed(failure) = halt {
            failure.raise(self);
        }
    }
}

struct Running {
    queue: Arc<Queue>,
    thread: JoinHandle<()>,
    kind: Kind,
    /// Whether it holds the GPU's global wave sync, which cooperative launches need.
    has_wave_sync: bool,
}

pub struct Queues {
    doorbell_pages: Vec<Arc<Buffer>>,
    running: RwLock<BTreeMap<u32, Running>>,
    poller: OnceLock<Thread>,
    /// In system ticks.
    last_activity: AtomicU64,
}

impl Queues {
    pub fn new(heap: &Arc<Heap>, gpus: &[Model]) -> io::Result<Self> {
        let page =
            |gpu: &Model| heap.allocate(u64::from(MAX_QUEUES) * 8, Origin { gpu: gpu.index, flags: flags::DOORBELLS });
        Ok(Self {
            doorbell_pages: gpus.iter().map(page).collect::<io::Result<_>>()?,
            running: RwLock::default(),
            poller: OnceLock::new(),
            last_activity: AtomicU64::new(0),
        })
    }

    pub fn doorbell_page(&self, gpu: usize) -> Arc<Buffer> {
        self.doorbell_pages[gpu].clone()
    }

    pub fn create(
        &'static self,
        driver: &'static Driver,
        gpu: &'static Gpu,
        kind: Kind,
        ring: Ring,
    ) -> io::Result<Created> {
        let mut running = self.running.write();
        let on_gpu = || running.values().filter(|other| std::ptr::eq(other.queue.gpu, gpu));
        // The limit is that of the firmware's scheduler.
        if on_gpu().count() >= if matches!(gpu.model.target_version(), 90402 | 90500) { 255 } else { 127 } {
            return Err(errno(libc::ENOSPC));
        }
        let copy_queues = on_gpu().filter(|other| other.kind == Kind::Copy).count() as u32;
        if kind == Kind::Copy && copy_queues >= COPY_ENGINES * QUEUES_PER_COPY_ENGINE {
            return Err(errno(libc::ENOMEM));
        }
        if self.poller.get().is_none() {
            let poller = threads::spawn("gpu-doorbells", || self.poll())?;
            self.poller.get_or_init(|| poller.thread().clone());
        }
        let id = (0..MAX_QUEUES).find(|id| !running.contains_key(id)).ok_or_else(|| errno(libc::ENOSPC))?;
        let (page, offset) = (&self.doorbell_pages[gpu.model.index], u64::from(id) * 8);
        // SAFETY: the word is aligned and inside the page, which lives as long as `self`.
        let doorbell = unsafe { AtomicU64::from_ptr((page.host() + offset) as *mut u64) };
        // A compute queue is rung with its last packet's index, a copy queue with the end of its last packet.
        let silent = if kind == Kind::Compute { u64::MAX } else { 0 };
        doorbell.store(silent, Ordering::Release);
        let (unit_mask, suspended, destroyed) = Default::default();
        let queue =
            Arc::new(Queue { driver, gpu, ring, doorbell, noticed: silent.into(), unit_mask, suspended, destroyed });
        let thread = threads::spawn(if kind == Kind::Compute { "gpu-compute" } else { "gpu-copy" }, {
            let queue = queue.clone();
            move || queue.run(kind)
        })?;
        running.insert(id, Running { queue, thread, kind, has_wave_sync: false });
        Ok(Created { id, doorbell_offset: page.device_offset() + offset })
    }

    pub fn is_empty(&self) -> bool {
        self.running.read().is_empty()
    }

    pub fn gpu_of(&self, id: u32) -> Option<&'static Gpu> {
        self.running.read().get(&id).map(|running| running.queue.gpu)
    }

    /// Whether one of the GPU's queues has a buffer there.
    pub fn any_lies_in(&self, gpu: &Gpu, range: &Range<u64>) -> bool {
        self.running.read().values().any(|Running { queue, .. }| {
            let Ring { start, read_pointer, write_pointer, end_of_pipe, context_save_area, .. } = queue.ring;
            let buffers = [start, read_pointer, write_pointer, end_of_pipe, context_save_area];
            std::ptr::eq(queue.gpu, gpu) && buffers.iter().any(|buffer| range.contains(buffer))
        })
    }

    /// One of a process's queues on each GPU may have it.
    pub fn set_wave_sync(&self, id: u32, is_wanted: bool) -> io::Result<()> {
        let gpu = self.gpu_of(id).ok_or_else(|| errno(libc::EINVAL))?;
        let mut running = self.running.write();
        if running.values().any(|other| other.has_wave_sync && std::ptr::eq(other.queue.gpu, gpu)) == is_wanted {
            return Err(errno(if is_wanted { libc::EBUSY } else { libc::EINVAL }));
        }
        running.entry(id).and_modify(|queue| queue.has_wave_sync = is_wanted);
        Ok(())
    }

    /// A suspended queue starts no packet, and its waves stop within their turn.
    pub fn set_suspended(&self, id: u32, suspended: bool) -> io::Result<()> {
        let running = self.running.read();
        running.get(&id).ok_or_else(|| errno(libc::EINVAL))?.queue.suspended.store(suspended, Ordering::Release);
        Ok(())
    }

    /// It holds from the next dispatch on.
    pub fn set_unit_mask(&self, id: u32, mask: &[u32]) -> io::Result<()> {
        let running = self.running.read();
        *running.get(&id).ok_or_else(|| errno(libc::EFAULT))?.queue.unit_mask.write() = Some(mask.to_vec());
        Ok(())
    }

    /// Abandons what the queue is doing. Once this returns, the queue touches no memory.
    pub fn destroy(&self, driver: &Driver, id: u32) -> io::Result<()> {
        let Running { queue, thread, .. } = self.running.write().remove(&id).ok_or_else(|| errno(libc::EINVAL))?;
        queue.destroyed.store(true, Ordering::Relaxed);
        thread.thread().unpark();
        driver.progress.announce();
        thread.join().map_err(|_| errno(libc::EIO))
    }

    /// Wakes the queues whose doorbells have rung, and returns whether there were any.
    pub fn notice_work(&self) -> bool {
        let mut found = false;
        for Running { queue, thread, .. } in self.running.read().values() {
            let rung = queue.doorbell.load(Ordering::Acquire);
            if queue.noticed.swap(rung, Ordering::Relaxed) != rung {
                thread.thread().unpark();
                found = true;
            }
        }
        found
    }

    /// As `notice_work`, and has the poller look closely for a while.
    pub fn expect_work(&self) {
        self.notice_work();
        let was_slow = poll_interval(self.quiet_time()) > 4 * poll_interval(Duration::ZERO);
        self.last_activity.store(clock::system_ticks(), Ordering::Relaxed);
        if was_slow && let Some(poller) = self.poller.get() {
            poller.unpark();
        }
    }

    fn quiet_time(&self) -> Duration {
        Duration::from_nanos(clock::system_ticks().saturating_sub(self.last_activity.load(Ordering::Relaxed)))
    }

    fn poll(&self) {
        loop {
            if self.notice_work() {
                self.last_activity.store(clock::system_ticks(), Ordering::Relaxed);
            }
            thread::park_timeout(poll_interval(self.quiet_time()));
        }
    }
}
