//! Events.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_api::*;
use hip_backend::{EventName, EventOptions};

use crate::context::Context;
use crate::error::{Error, Result, ensure};

pub struct Event {
    pub handle: CUevent,
    pub context: Arc<Context>,
    hip: hip_backend::Event,
    options: EventOptions,
    recorded: AtomicBool,
    /// Its latest record is behind work that may wait.
    pub may_be_late: AtomicBool,
}

impl Event {
    #[inline]
    pub fn create(context: &Arc<Context>, options: EventOptions) -> Result<CUevent> {
        ensure(!(options.shared && options.timed))?;
        let hip = hip_backend::Event::new(context.device.hip, options)?;
        Self::register(context, hip, options)
    }

    /// Opens an event that another process shares.
    pub fn open(context: &Arc<Context>, name: EventName) -> Result<CUevent> {
        let hip = hip_backend::Event::open(context.device.hip, name)
            .map_err(|error| Error::refused(CUDA_ERROR_INVALID_HANDLE, format!("cannot open the event: {error}")))?;
        Self::register(context, hip, EventOptions { shared: true, ..EventOptions::default() })
    }

    #[inline(always)]
    fn register(context: &Arc<Context>, hip: hip_backend::Event, options: EventOptions) -> Result<CUevent> {
        let (recorded, may_be_late) = (AtomicBool::new(false), AtomicBool::new(options.shared));
        let (events, context) = (&context.driver.events, Arc::clone(context));
        events.register(|handle| Self { handle, context, hip, options, recorded, may_be_late })
    }

    pub fn share(&self) -> Result<EventName> {
        self.hip.name().ok_or_else(|| Error::refused(CUDA_ERROR_INVALID_HANDLE, "the event was not made to be shared"))
    }

    /// Only its own context may record it, though any may wait for it.
    pub fn check_owner(&self, context: &Context) -> Result<()> {
        if self.context.id != context.id {
            return Err(Error::refused(CUDA_ERROR_INVALID_HANDLE, "the event belongs to another context"));
        }
        Ok(())
    }

    pub fn record(&self, stream: &hip_backend::Stream) -> Result<()> {
        stream.record(&self.hip)?;
        self.recorded.store(true, Ordering::Release);
        Ok(())
    }

    /// Holds the stream's later work back until the event's latest record is reached.
    pub fn hold(&self, stream: &hip_backend::Stream) -> Result<()> {
        Ok(stream.wait(&self.hip)?)
    }

    pub fn was_recorded(&self) -> bool {
        self.recorded.load(Ordering::Acquire)
    }

    #[inline]
    pub fn query(&self) -> Result<()> {
        self.context.driver.graphs.captures.forbid_event(self)?;
        if self.context.settle(self.hip.is_done())? { Ok(()) } else { Err(Error::NotReady) }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.context.driver.graphs.captures.forbid_event(self)?;
        self.context.check()?;
        self.context.settle(self.hip.synchronize())
    }

    pub fn milliseconds_since(&self, start: &Self) -> Result<f32> {
        start.check_owner(&self.context)?;
        if ![self, start].iter().all(|event| event.options.timed && event.was_recorded()) {
            return Err(Error::refused(CUDA_ERROR_INVALID_HANDLE, "both events must be timed and recorded"));
        }
        self.context.settle(self.hip.milliseconds_since(&start.hip))
    }
}
