//! What a context's handle names, and how contexts begin and end.

use std::sync::Arc;

use cuda_api::*;
use hip_backend::Wait;
use hip_backend::loan::{Lasting, Lender, Loan};
use parking_lot::Mutex;

use super::{Context, Green, current};
use crate::Driver;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::recent;

pub struct Anchor {
    pub handle: CUcontext,
    pub device: &'static Device,
    pub is_primary: bool,
    /// The green context that it stands for. Its context is then the primary one, which it does not own.
    pub green: Option<Arc<Green>>,
    usage: Mutex<Usage>,
    active: Lender<Context, Lasting>,
}

#[derive(Default)]
struct Usage {
    references: u64,
    flags: u32,
}

impl Anchor {
    #[inline(always)]
    pub fn context(&self) -> Result<Loan<Context>> {
        if let Some(context) = self.active.lend() { Ok(context) } else { Err(Error::ContextDestroyed) }
    }

    pub fn flags(&self) -> u32 {
        self.usage.lock().flags
    }

    pub fn set_flags(&self, flags: u32) -> Result<()> {
        ensure(flags & !CU_CTX_FLAGS_MASK.0 == 0)?;
        if flags & (CU_CTX_COREDUMP_ENABLE.0 | CU_CTX_USER_COREDUMP_ENABLE.0) != 0 {
            return Err(Error::unsupported("a GPU core dump"));
        }
        let wait = match CUctx_flags(flags & CU_CTX_SCHED_MASK.0) {
            CU_CTX_SCHED_AUTO => Wait::Auto,
            CU_CTX_SCHED_SPIN => Wait::Spin,
            CU_CTX_SCHED_YIELD => Wait::Yield,
            CU_CTX_SCHED_BLOCKING_SYNC => Wait::Block,
            _ => return Err(Error::InvalidValue),
        };
        let mut usage = self.usage.lock();
        if (usage.flags ^ flags) & CU_CTX_SCHED_MASK.0 != 0 {
            self.device.hip.set_wait(wait)?;
        }
        usage.flags = flags;
        Ok(())
    }

    /// Takes a reference, and makes a context if there is none.
    pub fn retain(&self, driver: &'static Driver) -> Result<()> {
        let mut usage = self.usage.lock();
        if self.active.lend().is_none() {
            let context = Context::new(driver, self.handle, self.device)?;
            self.active.replace(Some(Arc::new(context)));
        }
        usage.references += 1;
        Ok(())
    }

    /// Gives a reference back, and says whether it was the last, which ends the context.
    pub fn release(&self) -> Result<bool> {
        let mut usage = self.usage.lock();
        usage.references = usage.references.checked_sub(1).ok_or(Error::InvalidContext)?;
        let last = usage.references == 0;
        let ended = if last { self.active.replace(None) } else { None };
        drop(usage);
        end(ended);
        Ok(last)
    }

    /// Ends the context, whoever still refers to it.
    pub fn reset(&self) {
        end(self.active.replace(None));
    }
}

fn end(context: Option<Arc<Context>>) {
    if let Some(context) = context {
        recent::forget_all();
        context.destroy();
    }
}

impl Driver {
    fn add_anchor(&self, device: &'static Device, is_primary: bool) -> Result<Arc<Anchor>> {
        let (usage, active) = Default::default();
        self.contexts.insert(|handle| Anchor { handle, device, is_primary, green: None, usage, active })
    }

    pub(super) fn add_green_anchor(&self, green: &Arc<Green>) -> Result<CUcontext> {
        let (device, active) = (green.context.device, Lender::default());
        active.replace(Some(Arc::clone(&green.context)));
        let (green, usage) = (Some(Arc::clone(green)), Mutex::new(Usage { references: 1, flags: 0 }));
        Ok(self.contexts.insert(|handle| Anchor { handle, device, is_primary: false, green, usage, active })?.handle)
    }

    pub(super) fn end_anchor(&self, handle: CUcontext) {
        if self.contexts.remove(handle).is_ok() && current::get() == handle {
            current::pop();
        }
    }

    pub fn green(&self, handle: CUgreenCtx) -> Result<Arc<Green>> {
        self.greens.get(handle).map_err(|_| Error::InvalidContext)
    }

    /// The anchor of a device's primary context, which keeps its handle for the life of the process.
    pub fn primary(&'static self, ordinal: CUdevice) -> Result<&'static Anchor> {
        let device = self.device(ordinal)?;
        Ok(device.primary.get_or_try_init(|| self.add_anchor(device, true))?)
    }

    /// Makes a context, and makes it current.
    pub fn create_context(&'static self, ordinal: CUdevice, flags: u32) -> Result<CUcontext> {
        let anchor = self.add_anchor(self.device(ordinal)?, false)?;
        anchor.set_flags(flags).and_then(|()| anchor.retain(self)).inspect_err(|_| {
            self.contexts.remove(anchor.handle).ok();
        })?;
        current::push(anchor.handle);
        Ok(anchor.handle)
    }

    pub fn destroy_context(&self, anchor: &Anchor) -> Result<()> {
        if anchor.is_primary || anchor.green.is_some() {
            return Err(Error::InvalidContext);
        }
        anchor.reset();
        self.end_anchor(anchor.handle);
        Ok(())
    }

    /// The anchor that a handle names. Null means the calling thread's.
    #[inline(always)]
    pub fn anchor(&self, handle: CUcontext) -> Result<Loan<Anchor>> {
        match self.contexts.find(current::or(handle)) {
            Some(anchor) => Ok(anchor),
            None if handle.is_null() && !current::get().is_null() => Err(Error::ContextDestroyed),
            None => Err(Error::InvalidContext),
        }
    }

    /// The context that a handle names, if it is active and has not failed. Null means the calling thread's.
    #[inline]
    pub fn context(&self, handle: CUcontext) -> Result<Loan<Context>> {
        let context = self.active_context(handle)?;
        context.check().map(|()| context)
    }

    /// The same, even if it has failed.
    #[inline(always)]
    pub fn active_context(&self, handle: CUcontext) -> Result<Loan<Context>> {
        self.anchor(handle)?.context()
    }

    /// The device of the context that a handle names, active or not. Null means the calling thread's.
    pub fn device_of(&self, handle: CUcontext) -> Result<CUdevice> {
        Ok(self.anchor(handle)?.device.ordinal)
    }

    /// For what needs some context when the program has given none: the first device's primary one, kept from then on.
    pub fn current_or_first_context(&'static self) -> Result<Loan<Context>> {
        self.current_context().or_else(|_| {
            let primary = self.primary(0)?;
            primary.retain(self).and_then(|()| primary.context())
        })
    }

    #[inline]
    pub fn current_context(&self) -> Result<Loan<Context>> {
        self.context(CUcontext::NULL)
    }
}
