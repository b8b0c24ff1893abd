//! Work for one GPU that runs in order.

pub(crate) mod queues;
mod turns;

use std::ffi::c_void;
use std::ops::Deref;
use std::sync::Arc;

use queues::{Binding, Class, Use};
use turns::Role;

use crate::memory::Pool;
use crate::raw::{self, hipStream_t};
use crate::{Device, Result, backlog};

/// Making one takes no call to HIP. Its work goes on when it is dropped.
pub struct Stream(Arc<Shared>);

/// Deferred jobs have a share in it too.
struct Shared {
    binding: Arc<Binding>,
    role: Role,
}

/// HIP's handle for a stream's next work. It is the stream's only for as long as this lasts.
pub struct Entered<'a> {
    queue: Use<'a>,
    // Dropped after the queue, which counts the work.
    _turn: Turn<'a>,
}

struct Turn<'a>(&'a Role);

/// Tells streams apart without owning them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Identity {
    binding: usize,
    turns: Option<usize>,
    is_default: bool,
}

impl Identity {
    pub fn takes_turns_with(self, other: Self) -> bool {
        (self.is_default || other.is_default) && self.turns == other.turns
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

/// Whether it is plain that [waiting](Stream::synchronize) for any stream would do nothing.
pub fn has_nothing_to_await() -> bool {
    backlog::is_empty() && !Pool::any_exists() && queues::are_finished()
}

impl Stream {
    /// One that waits for no other. With a mask, it runs only on the multiprocessors whose bits are set, and HIP gives
    /// it no priority.
    pub fn new(device: Device, priority: i32, mask: Option<&[u32]>) -> Self {
        let class = Class { device, priority: if mask.is_some() { 0 } else { priority }, mask: mask.map(Into::into) };
        Self::with_role(class, |_| Role::NonBlocking)
    }

    /// One that takes turns with the [blocking streams](Self::blocking) that are made from it.
    pub fn default_of(device: Device) -> Self {
        Self::with_role(Class { device, priority: 0, mask: None }, Role::default)
    }

    pub fn blocking(&self, priority: i32) -> Self {
        Self::with_role(Class { priority, ..self.0.binding.class.clone() }, |binding| self.0.role.partner(binding))
    }

    fn with_role(class: Class, role: impl FnOnce(&Arc<Binding>) -> Role) -> Self {
        let binding = Binding::new(class);
        Self(Arc::new(Shared { role: role(&binding), binding }))
    }

    /// For a new one: spares its first work the making of a hardware queue.
    pub fn prepare(&self) -> Result<()> {
        self.device().activate().and_then(|()| self.0.binding.prepare())
    }

    pub fn device(&self) -> Device {
        self.0.binding.class.device
    }

    /// HIP maps memory in its null stream, which waits for such streams and no others.
    pub fn has_mask(&self) -> bool {
        self.0.binding.class.mask.is_some()
    }

    pub(crate) fn identity(&self) -> Identity {
        let Shared { binding, role } = &*self.0;
        let turns = role.turns().map(|turns| Arc::as_ptr(turns) as usize);
        Identity { binding: Arc::as_ptr(binding) as usize, turns, is_default: matches!(role, Role::Default(_)) }
    }

    /// For a deferred job.
    pub(crate) fn share(&self) -> Self {
        Self(Arc::clone(&self.0))
    }

    /// For a call on this thread that adds work. It activates the device.
    #[inline(always)]
    pub fn enter(&self) -> Result<Entered<'_>> {
        self.device().activate()?;
        let entered = Entered { queue: self.0.binding.enter()?, _turn: Turn(&self.0.role) };
        if self.0.role.is_behind() {
            self.0.role.follow_others(*entered)?;
        }
        Ok(entered)
    }

    /// For a call that adds work, and returns when that and all before it is done.
    pub(crate) fn finish_with(&self, call: impl FnOnce(hipStream_t) -> Result<()>) -> Result<()> {
        let earlier = self.0.binding.calls();
        call(*self.enter()?)?;
        self.0.binding.note_finished(earlier + 1);
        Ok(())
    }

    /// Whether it is known, without asking HIP, that its next work has nothing to wait for.
    pub fn is_clear(&self) -> bool {
        !self.has_backlog() && !self.0.role.is_behind() && self.0.binding.is_finished()
    }

    pub fn is_idle(&self) -> Result<bool> {
        let is_submitted = !self.has_backlog();
        let all_idle = |idle: bool, stream: &Arc<Binding>| Ok(idle && stream.is_idle()?);
        self.0.role.ahead().iter().chain([&self.0.binding]).try_fold(is_submitted, all_idle)
    }

    pub fn synchronize(&self) -> Result<()> {
        self.catch_up();
        self.0.role.ahead().iter().chain([&self.0.binding]).try_for_each(|stream| stream.synchronize())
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
        unsafe { raw::hipLaunchHostFunc(*stream, run::<F>, work.cast()).inspect_err(|_| drop(Box::from_raw(work))) }
    }

    /// Has the GPU store `word` at its own `address`.
    pub fn write_word(&self, address: u64, word: Word) -> Result<()> {
        let (stream, address) = (self.enter()?, address as *mut c_void);
        // SAFETY: the handle is live, and HIP looks the address up among its allocations.
        unsafe {
            match word {
                Word::U32(value) => raw::hipStreamWriteValue32(*stream, address, value, 0),
                Word::U64(value) => raw::hipStreamWriteValue64(*stream, address, value, 0),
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
                Word::U32(value) => raw::hipStreamWaitValue32(*stream, address, value, flags, u32::MAX),
                Word::U64(value) => raw::hipStreamWaitValue64(*stream, address, value, flags, u64::MAX),
            }
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.binding.close();
        self.role.leave();
    }
}

impl Deref for Entered<'_> {
    type Target = hipStream_t;

    fn deref(&self) -> &hipStream_t {
        &self.queue.raw
    }
}

impl Drop for Turn<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.note_work();
    }
}
