//! Lends HIP's streams to ours.
//!
//! A hardware queue runs its work strictly in order, so two busy streams in one would deadlock as soon as the first
//! waited for the second. HIP deals queues out when streams are made, and a process cannot afford one for every stream
//! that it makes. So each of HIP's streams gets a queue to itself, and a stream of ours has one only while it needs it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{readiness, released};
use crate::event::Handle;
use crate::memory::Pool;
use crate::raw::{self, hipStream_t};
use crate::threads::lock;
use crate::{Device, EventOptions, Result, notice};

/// NVIDIA's GPUs run up to 128 kernels at once, and the driver has a few streams of its own.
pub(crate) const MAX_QUEUES: usize = 136;

/// The kernel driver gives a process 127 queues on a GPU, or 255 from MI300 on, and HIP does not survive a refusal. The
/// rest are left for the copy engines, for HIP's own streams, and for the first queue of each [`Class`].
const MAX_ON_A_GPU: usize = 104;
const MAX_ON_A_LARGE_INSTINCT: usize = 232;

/// How long a stream waits for a queue to become idle before another is made. Queues are never given up, and a GPU
/// has room for only about two dozen at a time.
const PATIENCE: Duration = Duration::from_millis(2);

static LIMITS: OnceLock<Limits> = OnceLock::new();
/// In the order in which they were last lent.
static QUEUES: Mutex<Vec<Queue>> = Mutex::new(Vec::new());

/// On the queues of each [`Class`].
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Up to this many, no stream loses its queue.
    pub usual: usize,
    pub most: usize,
}

/// What is fixed when HIP makes a stream.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Class {
    pub device: Device,
    pub priority: i32,
    /// The multiprocessors that it is confined to.
    pub mask: Option<Vec<u32>>,
}

struct Queue {
    raw: hipStream_t,
    class: Class,
    /// More than one only once there are too many queues.
    holders: Vec<Arc<Binding>>,
}

/// Ties a stream to the queue that has its unfinished work.
///
/// A call takes no lock: it counts itself, and then reads `offered`. Whoever would take the queue away clears that, and
/// then reads the counts. So at least one of the two sees the other.
pub(crate) struct Binding {
    pub(super) class: Class,
    state: Mutex<State>,
    /// The state's queue, or 0. They differ only while the state is locked.
    offered: AtomicUsize,
    /// The calls that add work, and those that only ask or wait.
    work: Calls,
    checks: Calls,
    /// How many of the calls that add work are known to have had it done, and how many were waited for.
    finished: AtomicU64,
    awaited: AtomicU64,
}

#[derive(Default)]
struct State {
    queue: Option<hipStream_t>,
    /// The stream is gone, though its work may not be.
    is_closed: bool,
}

#[derive(Default)]
struct Calls {
    begun: AtomicU64,
    returned: AtomicU64,
}

/// The use of a stream's queue, for one call. It keeps the queue from being taken.
pub(super) struct Use<'a> {
    calls: &'a Calls,
    pub raw: hipStream_t,
}

pub(crate) fn set_limits(limits: Limits) {
    LIMITS.get_or_init(|| limits);
}

fn limits() -> Limits {
    LIMITS.get().copied().unwrap_or(Limits { usual: MAX_QUEUES, most: MAX_QUEUES })
}

/// The streams that may have unfinished work, on any GPU.
pub(crate) fn busy() -> Vec<Arc<Binding>> {
    let queues = lock(&QUEUES);
    let mut holders: Vec<_> =
        queues.iter().flat_map(|queue| &queue.holders).filter(|holder| !holder.is_finished()).cloned().collect();
    drop(queues);
    holders.retain(|holder| holder.work.are_under_way() || !holder.is_idle().unwrap_or(true));
    holders
}

/// Whether it is known, without asking HIP, that no stream has work.
pub(super) fn are_finished() -> bool {
    lock(&QUEUES).iter().flat_map(|queue| &queue.holders).all(|holder| holder.is_finished())
}

pub(crate) fn any_has_mask() -> bool {
    lock(&QUEUES).iter().any(|queue| queue.class.mask.is_some())
}

impl Binding {
    pub(super) fn new(class: Class) -> Arc<Self> {
        let (state, offered, work, checks, finished, awaited) = Default::default();
        Arc::new(Self { class, state, offered, work, checks, finished, awaited })
    }

    pub(super) fn close(&self) {
        lock(&self.state).is_closed = true;
    }

    /// For a call that adds work.
    #[inline(always)]
    pub(super) fn enter(self: &Arc<Self>) -> Result<Use<'_>> {
        self.begin(&self.work).map_or_else(|| self.enter_unbound(), Ok)
    }

    #[cold]
    fn enter_unbound(self: &Arc<Self>) -> Result<Use<'_>> {
        // Only a thread that has this lock binds a stream or unbinds it.
        let mut queues = lock(&QUEUES);
        loop {
            if let Some(entered) = self.begin(&self.work) {
                return Ok(entered);
            }
            self.bind(&mut queues)?;
        }
    }

    /// For a new stream: takes a queue now if that robs no other, so that its first work does not pay for making one.
    pub(super) fn prepare(self: &Arc<Self>) -> Result<()> {
        let mut queues = lock(&QUEUES);
        if self.class.is_crowded(&queues) || self.class.is_full(&queues)? { Ok(()) } else { self.bind(&mut queues) }
    }

    fn bind(self: &Arc<Self>, queues: &mut Vec<Queue>) -> Result<()> {
        let mut queue = find(queues, &self.class)?;
        queue.holders.push(Arc::clone(self));
        self.set_queue(&mut lock(&self.state), Some(queue.raw));
        queues.push(queue);
        Ok(())
    }

    fn set_queue(&self, state: &mut State, queue: Option<hipStream_t>) {
        state.queue = queue;
        self.offered.store(queue.unwrap_or_default().0, SeqCst);
    }

    /// None if it has no queue.
    #[inline(always)]
    fn begin<'a>(&self, calls: &'a Calls) -> Option<Use<'a>> {
        calls.begun.fetch_add(1, SeqCst);
        let mut used = Use { calls, raw: hipStream_t(self.offered.load(SeqCst)) };
        if used.raw.0 == 0 {
            used.raw = self.settled_queue()?;
        }
        Some(used)
    }

    #[cold]
    fn settled_queue(&self) -> Option<hipStream_t> {
        lock(&self.state).queue
    }

    /// How many calls have given it work.
    pub(super) fn calls(&self) -> u64 {
        self.work.returned.load(SeqCst)
    }

    pub(super) fn note_finished(&self, calls: u64) {
        self.finished.fetch_max(calls, SeqCst);
    }

    pub(super) fn is_finished(&self) -> bool {
        self.finished.load(SeqCst) == self.work.begun.load(SeqCst)
    }

    /// Asks HIP whether the work so far is done, or waits for that, and remembers the answer in each of `counts`.
    fn check(&self, counts: &[&AtomicU64], is_done: impl FnOnce(hipStream_t) -> Result<bool>) -> Result<bool> {
        let submitted = self.work.returned.load(SeqCst);
        let is_done = self.begin(&self.checks).map_or(Ok(true), |queue| is_done(queue.raw))?;
        if is_done {
            counts.iter().for_each(|count| _ = count.fetch_max(submitted, SeqCst));
        }
        Ok(is_done)
    }

    pub(super) fn is_idle(&self) -> Result<bool> {
        Ok(self.is_finished() || self.check(&[&self.finished], query)?)
    }

    /// A wait is also when HIP's pools give memory up, so a query does not stand in for one.
    pub(super) fn synchronize(&self) -> Result<()> {
        if self.awaited.load(SeqCst) == self.work.begun.load(SeqCst) && !Pool::any_exists() {
            return Ok(());
        }
        // SAFETY: the handle is live.
        let wait = |queue| unsafe { raw::hipStreamSynchronize(queue) }.map(|()| true);
        self.check(&[&self.finished, &self.awaited], wait).map(drop)
    }

    /// An event after its work, unless that is known to be done.
    pub(crate) fn mark(&self, options: EventOptions) -> Result<Option<Handle>> {
        let has_work = self.finished.load(SeqCst) < self.work.returned.load(SeqCst);
        let queue = has_work.then(|| self.begin(&self.checks)).flatten();
        queue.map(|queue| Handle::after(self.class.device, options, queue.raw)).transpose()
    }
}

impl Class {
    fn count(&self, queues: &[Queue]) -> usize {
        queues.iter().filter(|queue| queue.class == *self).count()
    }

    /// Whether it may have no further queue.
    fn is_full(&self, queues: &[Queue]) -> Result<bool> {
        let is_large =
            || self.device.identity().map(|it| ["gfx942", "gfx950"].iter().any(|name| it.target.starts_with(name)));
        let on_gpu = queues.iter().filter(|queue| queue.class.device == self.device).count();
        Ok(self.count(queues) >= limits().most
            || on_gpu >= MAX_ON_A_LARGE_INSTINCT
            || (on_gpu >= MAX_ON_A_GPU && !is_large()?))
    }

    fn is_crowded(&self, queues: &[Queue]) -> bool {
        self.count(queues) >= limits().usual.min(limits().most)
    }
}

impl Calls {
    fn are_under_way(&self) -> bool {
        self.returned.load(SeqCst) != self.begun.load(SeqCst)
    }
}

impl Drop for Use<'_> {
    #[inline]
    fn drop(&mut self) {
        self.calls.returned.fetch_add(1, SeqCst);
    }
}

/// Takes the queue for a stream of this class out of the list.
fn find(queues: &mut Vec<Queue>, class: &Class) -> Result<Queue> {
    let is_full = class.is_full(queues)?;
    let is_crowded = is_full || class.is_crowded(queues);
    let start = Instant::now();
    loop {
        // The queue of a closed stream is the one that nobody will miss.
        for takes_open in [false, true].into_iter().filter(|&takes_open| is_crowded || !takes_open) {
            if let Some(index) = queues.iter_mut().position(|queue| queue.class == *class && queue.vacate(takes_open)) {
                return Ok(queues.remove(index));
            }
        }
        if !is_crowded || is_full || start.elapsed() > PATIENCE {
            break;
        }
        thread::sleep(PATIENCE / 32);
    }
    if let Some(oldest) = queues.iter().position(|queue| queue.class == *class).filter(|_| is_full) {
        notice::tell(format!(
            "more than {} streams are busy, so some now share a hardware queue, and must not wait for each other",
            class.count(queues)
        ));
        return Ok(queues.remove(oldest));
    }
    // A mask may never be asked for again.
    for queue in queues.extract_if(.., |queue| queue.class.mask.is_some() && queue.vacate(false)) {
        // SAFETY: the handle is ours, and this is its last use.
        released(unsafe { raw::hipStreamDestroy(queue.raw) });
    }
    Queue::new(class)
}

impl Queue {
    fn new(class: &Class) -> Result<Self> {
        let mut raw = hipStream_t::default();
        // SAFETY: the pointers lead to a handle, and to the given number of words.
        unsafe {
            match &class.mask {
                Some(mask) => raw::hipExtStreamCreateWithCUMask(&mut raw, mask.len() as u32, mask.as_ptr()),
                None => raw::hipStreamCreateWithPriority(&mut raw, raw::hipStreamNonBlocking, class.priority),
            }
        }?;
        Ok(Self { raw, class: class.clone(), holders: Vec::new() })
    }

    /// Takes it from its holders if it is idle. Streams that are still open lose it only if `takes_open`.
    fn vacate(&mut self, takes_open: bool) -> bool {
        let mut states: Vec<MutexGuard<State>> = self.holders.iter().map(|holder| lock(&holder.state)).collect();
        if !takes_open && !states.iter().all(|state| state.is_closed) {
            return false;
        }
        self.holders.iter().for_each(|holder| holder.offered.store(0, SeqCst));
        let is_free = !self.holders.iter().any(|holder| holder.work.are_under_way() || holder.checks.are_under_way())
            && (self.holders.iter().all(|holder| holder.is_finished()) || query(self.raw).unwrap_or(false));
        for (holder, state) in self.holders.iter().zip(&mut states) {
            holder.set_queue(state, Some(self.raw).filter(|_| !is_free));
        }
        drop(states);
        if is_free {
            self.holders.clear();
        }
        is_free
    }
}

fn query(queue: hipStream_t) -> Result<bool> {
    // SAFETY: the handle is live.
    readiness(unsafe { raw::hipStreamQuery(queue) })
}
