//! A queue of work for one GPU.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use crate::error::{readiness, released};
use crate::raw::{self, hipStream_t};
use crate::workarounds::{SPARE_STREAMS, StreamClass};
use crate::{Device, Result, backlog};

pub struct Stream {
    raw: hipStream_t,
    device: Device,
    /// What it can be used for again; see [`SPARE_STREAMS`].
    class: Option<StreamClass>,
    blocking: bool,
}

/// Tells streams apart without owning them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity {
    raw: hipStream_t,
    pub device: Device,
    blocking: bool,
}

impl Identity {
    pub fn takes_turns_with(self, other: Self) -> bool {
        let has_null = self.raw == NULL_STREAM || other.raw == NULL_STREAM;
        has_null && self.device == other.device && self.blocking && other.blocking
    }
}

/// A value to write to memory, or to compare memory with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    U32(u32),
    U64(u64),
}

/// When a wait for a word in memory ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    AtLeast,
    Equal,
    /// `memory & word` is not zero.
    And,
    /// `!(memory | word)` is not zero.
    Nor,
}

const NULL_STREAM: hipStream_t = hipStream_t(0);

impl Stream {
    /// The device's null stream, which takes turns with all its blocking streams.
    pub fn null(device: Device) -> Self {
        Self { raw: NULL_STREAM, device, class: None, blocking: true }
    }

    pub fn new(device: Device, blocking: bool, priority: i32) -> Result<Self> {
        let flags = if blocking { raw::hipStreamDefault } else { raw::hipStreamNonBlocking };
        let class = StreamClass { device, flags, priority };
        device.activate()?;
        let mut raw = SPARE_STREAMS.take(class).unwrap_or(NULL_STREAM);
        if raw == NULL_STREAM {
            // SAFETY: the pointer leads to a handle.
            unsafe { raw::hipStreamCreateWithPriority(&mut raw, flags, priority) }?;
        }
        Ok(Self { raw, device, class: Some(class), blocking })
    }

    /// A blocking stream that runs only on the multiprocessors whose bits are set.
    pub fn confined(device: Device, mask: &[u32]) -> Result<Self> {
        let mut raw = NULL_STREAM;
        device.activate()?;
        // SAFETY: the pointers lead to a handle, and to the given number of words.
        unsafe { raw::hipExtStreamCreateWithCUMask(&mut raw, mask.len() as u32, mask.as_ptr()) }?;
        Ok(Self { raw, device, class: None, blocking: true })
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn identity(&self) -> Identity {
        Identity { raw: self.raw, device: self.device, blocking: self.blocking }
    }

    /// For a deferred job. A stream is not given up while it has one.
    pub(crate) fn borrowed(&self) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self { ..*self })
    }

    /// The handle for a call on this thread. The null stream means the active device's, so this activates it.
    pub fn enter(&self) -> Result<hipStream_t> {
        self.device.activate().map(|()| self.raw)
    }

    pub fn is_idle(&self) -> Result<bool> {
        // SAFETY: the handle is live.
        Ok(!self.has_backlog() && readiness(unsafe { raw::hipStreamQuery(self.enter()?) })?)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.catch_up();
        // SAFETY: the handle is live.
        unsafe { raw::hipStreamSynchronize(self.enter()?) }
    }

    /// Runs `work` on a thread of HIP's, in the stream's order. It must not call HIP.
    pub fn call<F: FnOnce() + Send + 'static>(&self, work: F) -> Result<()> {
        unsafe extern "C" fn run<F: FnOnce()>(work: *mut c_void) {
            // SAFETY: this is the box made below, and HIP calls once.
            let work = unsafe { Box::from_raw(work.cast::<F>()) };
            work();
        }

        let stream = self.enter()?;
        let work = Box::into_raw(Box::new(work));
        // SAFETY: `run` takes the box over, unless HIP refuses it.
        unsafe { raw::hipLaunchHostFunc(stream, run::<F>, work.cast()).inspect_err(|_| drop(Box::from_raw(work))) }
    }

    /// Has the GPU store `word` at its own `address`.
    pub fn write_word(&self, address: u64, word: Word) -> Result<()> {
        let (stream, address) = (self.enter()?, address as *mut c_void);
        // SAFETY: the handle is live, and HIP looks the address up among its allocations.
        unsafe {
            match word {
                Word::U32(value) => raw::hipStreamWriteValue32(stream, address, value, 0),
                Word::U64(value) => raw::hipStreamWriteValue64(stream, address, value, 0),
            }
        }
    }

    /// Holds later work back until the memory at `address` stands in the given relation to `word`.
    pub fn wait_word(&self, address: u64, comparison: Comparison, word: Word) -> Result<()> {
        let flags = match comparison {
            Comparison::AtLeast => raw::hipStreamWaitValueGte,
            Comparison::Equal => raw::hipStreamWaitValueEq,
            Comparison::And => raw::hipStreamWaitValueAnd,
            Comparison::Nor => raw::hipStreamWaitValueNor,
        };
        let (stream, address) = (self.enter()?, address as *mut c_void);
        // SAFETY: the handle is live, and HIP looks the address up among its allocations.
        unsafe {
            match word {
                Word::U32(value) => raw::hipStreamWaitValue32(stream, address, value, flags, u32::MAX),
                Word::U64(value) => raw::hipStreamWaitValue64(stream, address, value, flags, u64::MAX),
            }
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        backlog::catch_up(|stream| stream == self.identity());
        if let Some(class) = self.class {
            SPARE_STREAMS.keep(class, self.raw);
        } else if self.raw != NULL_STREAM {
            // SAFETY: the handle is ours, and this is its last use.
            released(unsafe { raw::hipStreamDestroy(self.raw) });
        }
    }
}
