//! A mark in a stream.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::error::{readiness, released};
use crate::raw::{self, hipEvent_t, hipStream_t};
use crate::shared_event::SharedEvent;
use crate::{Device, Error, EventName, Result, Stream, Ticket};

pub struct Event(Kind);

enum Kind {
    Local(Local),
    Shared(SharedEvent),
}

struct Local {
    device: Device,
    flags: u32,
    latest: Mutex<Record>,
}

/// While a deferred job needs it, the event's next record takes a new handle.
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
    pub fn new(device: Device, options: EventOptions) -> Result<Self> {
        if options.shared {
            return Ok(Self(Kind::Shared(SharedEvent::new(device)?)));
        }
        let flags = options.flags();
        Ok(Self(Kind::Local(Local { device, flags, latest: Mutex::new(Record::new(device, flags)?) })))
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

    pub fn is_done(&self) -> Result<bool> {
        match &self.0 {
            Kind::Local(event) => {
                let record = event.latest();
                // SAFETY: the handle is live.
                Ok(record.is_submitted() && readiness(unsafe { raw::hipEventQuery(record.handle.0) })?)
            }
            Kind::Shared(event) => Ok(event.is_done()),
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        match &self.0 {
            Kind::Local(event) => {
                let record = event.latest();
                record.deferred.inspect(Ticket::wait);
                record.handle.synchronize()?;
            }
            Kind::Shared(event) => event.synchronize(),
        }
        Ok(())
    }

    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        let (Kind::Local(start), Kind::Local(end)) = (&start.0, &self.0) else {
            return Err(Error::Call { function: "hipEventElapsedTime", status: raw::hipErrorInvalidHandle });
        };
        let (start, end, mut milliseconds) = (start.latest(), end.latest(), 0.0);
        if !start.is_submitted() || !end.is_submitted() {
            return Err(Error::Call { function: "hipEventElapsedTime", status: raw::hipErrorNotReady });
        }
        // SAFETY: both handles are live, and the pointer leads to a float.
        unsafe { raw::hipEventElapsedTime(&mut milliseconds, start.handle.0, end.handle.0) }.map(|()| milliseconds)
    }
}

impl Local {
    fn lock(&self) -> MutexGuard<'_, Record> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn latest(&self) -> Record {
        self.lock().clone()
    }

    fn record(&self, stream: &Stream) -> Result<()> {
        let mut latest = self.lock();
        if Arc::strong_count(&latest.handle) > 1 {
            *latest = Record::new(self.device, self.flags)?;
        }
        let handle = Arc::clone(&latest.handle);
        let record = move |stream: &Stream| handle.record(*stream.enter()?);
        stream.in_order(None, record).map(|deferred| latest.deferred = deferred)
    }

    fn hold(&self, stream: &Stream) -> Result<()> {
        let Record { handle, deferred } = self.latest();
        let wait = move |stream: &Stream| handle.hold(*stream.enter()?);
        stream.in_order(deferred, wait).map(drop)
    }
}

impl Record {
    fn new(device: Device, flags: u32) -> Result<Self> {
        Ok(Self { handle: Arc::new(Handle::new(device, flags)?), deferred: None })
    }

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
