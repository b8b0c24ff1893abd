//! A mark in a stream.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};

use once_cell::sync::OnceCell;

use crate::error::{readiness, released};
use crate::raw::{self, hipEvent_t, hipStream_t};
use crate::shared_event::SharedEvent;
use crate::threads::lock;
use crate::{Device, Error, EventName, Result, Stream, Ticket};

pub struct Event(Kind);

enum Kind {
    Local(Local),
    Shared(SharedEvent),
}

struct Local {
    device: Device,
    flags: u32,
    /// Made by the first record. It lasts as long as the event, so it can be asked about without the lock.
    own: OnceCell<Arc<Handle>>,
    latest: Mutex<Option<Record>>,
    /// The number of the latest record, above two bits that say what is known of it.
    state: AtomicU64,
}

/// It is reached, or there has been none.
const REACHED: u64 = 1;
/// HIP has it, in the event's own handle.
const IN_OWN: u64 = 2;

/// While a deferred job or a waiting thread needs it, the event's next record takes another handle.
#[derive(Clone)]
struct Record {
    handle: Arc<Handle>,
    /// The job that gives it to HIP, if it was deferred.
    deferred: Option<Ticket>,
}

/// One of HIP's events.
pub(crate) struct Handle(hipEvent_t);

#[derive(Clone, Copy, Debug, Default)]
pub struct EventOptions {
    pub timed: bool,
    /// A thread that waits for it sleeps.
    pub blocking: bool,
    /// Other processes may open it. Such an event has no time.
    pub shared: bool,
}

impl EventOptions {
    fn flags(self) -> u32 {
        let flag = |wanted: bool, flag: u32| if wanted { flag } else { 0 };
        flag(!self.timed, raw::hipEventDisableTiming) | flag(self.blocking, raw::hipEventBlockingSync)
    }
}

impl Event {
    #[inline]
    pub fn new(device: Device, options: EventOptions) -> Result<Self> {
        if options.shared {
            return Ok(Self(Kind::Shared(SharedEvent::new(device)?)));
        }
        let (flags, (own, latest)) = (options.flags(), Default::default());
        Ok(Self(Kind::Local(Local { device, flags, own, latest, state: AtomicU64::new(REACHED) })))
    }

    pub fn open(device: Device, name: EventName) -> Result<Self> {
        Ok(Self(Kind::Shared(SharedEvent::open(device, name)?)))
    }

    /// Its name for other processes, if it is shared.
    pub fn name(&self) -> Option<EventName> {
        match &self.0 {
            Kind::Local(_) => None,
            Kind::Shared(event) => Some(event.name()),
        }
    }

    #[inline]
    pub fn is_done(&self) -> Result<bool> {
        match &self.0 {
            Kind::Local(event) if event.state.load(Acquire) & REACHED != 0 => Ok(true),
            Kind::Local(event) => event.query(),
            Kind::Shared(event) => Ok(event.is_done()),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Kind::Local(event) => {
                let Some(record) = event.latest() else { return Ok(()) };
                record.deferred.inspect(Ticket::wait);
                record.handle.synchronize()?;
            }
            Kind::Shared(event) => event.synchronize(),
        }
        Ok(())
    }

    #[inline]
    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let refuse = |status| Err(Error::Call { function: "hipEventElapsedTime", status });
        let (Kind::Local(start), Kind::Local(end)) = (&start.0, &self.0) else {
            return refuse(raw::hipErrorInvalidHandle);
        };
        if let Some((start, end)) = start.in_own().zip(end.in_own()) {
            return end.milliseconds_since(start);
        }
        match start.latest().zip(end.latest()) {
            Some((start, end)) if start.is_submitted() && end.is_submitted() => {
                end.handle.milliseconds_since(&start.handle)
            }
            Some(_) => refuse(raw::hipErrorNotReady),
            None => refuse(raw::hipErrorInvalidHandle),
        }
    }
}

impl Local {
    fn latest(&self) -> Option<Record> {
        lock(&self.latest).clone()
    }

    /// Its own handle, if HIP has the latest record there.
    fn in_own(&self) -> Option<&Arc<Handle>> {
        (self.state.load(Acquire) & IN_OWN != 0).then(|| self.own.get()).flatten()
    }

    fn query(&self) -> Result<bool> {
        let state = self.state.load(Acquire);
        let Some(own) = self.own.get().filter(|_| state & IN_OWN != 0) else {
            return self.latest().map_or(Ok(true), |record| Ok(record.is_submitted() && record.handle.is_done()?));
        };
        let is_done = own.is_done()?;
        if is_done {
            // This fails if there has been another record meanwhile.
            _ = self.state.compare_exchange(state, state | REACHED, Release, Relaxed);
        }
        Ok(is_done)
    }

    fn record(&self, stream: &Stream) -> Result<()> {
        let make = || Handle::new(self.device, self.flags).map(Arc::new);
        let own = self.own.get_or_try_init(make)?;
        let mut latest = lock(&self.latest);
        let number = (self.state.load(Relaxed) | REACHED | IN_OWN) + 1;
        self.state.store(number, Release);
        let Record { handle, deferred } = match &mut *latest {
            Some(record) if Arc::ptr_eq(&record.handle, own) && Arc::strong_count(own) == 2 => record,
            latest => {
                let handle = if Arc::strong_count(own) == 1 { Arc::clone(own) } else { make()? };
                latest.insert(Record { handle, deferred: None })
            }
        };
        *deferred = if stream.has_backlog() {
            let handle = Arc::clone(handle);
            stream.in_order(None, move |stream| handle.record(*stream.enter()?))?
        } else {
            handle.record(*stream.enter()?).map(|()| None)?
        };
        if deferred.is_none() && Arc::ptr_eq(handle, own) {
            self.state.store(number | IN_OWN, Release);
        }
        Ok(())
    }

    fn hold(&self, stream: &Stream) -> Result<()> {
        let Some(Record { handle, deferred }) = self.latest() else { return Ok(()) };
        let wait = move |stream: &Stream| handle.hold(*stream.enter()?);
        stream.in_order(deferred, wait).map(drop)
    }
}

impl Record {
    fn is_submitted(&self) -> bool {
        self.deferred.as_ref().is_none_or(Ticket::is_done)
    }
}

impl Stream {
    pub fn record(&self, event: &Event) -> Result<()> {
        match &event.0 {
            Kind::Local(event) => event.record(self),
            Kind::Shared(event) => event.record(self),
        }
    }

    /// Holds later work back until the event's latest record is reached.
    pub fn wait(&self, event: &Event) -> Result<()> {
        match &event.0 {
            Kind::Local(event) => event.hold(self),
            Kind::Shared(event) => event.hold(self),
        }
    }
}

impl Handle {
    fn new(device: Device, flags: u32) -> Result<Self> {
        let mut event = hipEvent_t::default();
        device.activate()?;
        // SAFETY: the pointer leads to a handle.
        unsafe { raw::hipEventCreateWithFlags(&mut event, flags) }.map(|()| Self(event))
    }

    /// A new one that follows the work in a queue.
    pub fn after(device: Device, options: EventOptions, queue: hipStream_t) -> Result<Self> {
        let event = Self::new(device, options.flags())?;
        event.record(queue).map(|()| event)
    }

    fn record(&self, queue: hipStream_t) -> Result<()> {
        // SAFETY: our handle is live, and HIP checks the other.
        unsafe { raw::hipEventRecord(self.0, queue) }
    }

    pub fn hold(&self, queue: hipStream_t) -> Result<()> {
        // SAFETY: as above.
        unsafe { raw::hipStreamWaitEvent(queue, self.0, 0) }
    }

    fn is_done(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        readiness(unsafe { raw::hipEventQuery(self.0) })
    }

    #[inline]
    fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let mut milliseconds = 0.0;
        // SAFETY: both handles are live, and the pointer leads to a float.
        unsafe { raw::hipEventElapsedTime(&mut milliseconds, start.0, self.0) }.map(|()| milliseconds)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe { raw::hipEventSynchronize(self.0) }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and this is its last use.
        released(unsafe { raw::hipEventDestroy(self.0) });
    }
}
