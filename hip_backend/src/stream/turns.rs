//! The rule of a default stream: its work follows all earlier work in its blocking streams, and theirs follows its own.
//!
//! HIP's null stream has this rule, but there is only one for a GPU, and each call in it visits every other stream.

use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::queues::Binding;
use crate::raw::hipStream_t;
use crate::threads::lock;
use crate::{EventOptions, Result};

/// What a default stream shares with its blocking streams.
pub(super) struct Turns {
    default: Arc<Binding>,
    /// Those that have had work since the default stream's last.
    active: Mutex<Vec<Arc<Blocking>>>,
    /// Spares most launches the lock. It changes only under that.
    has_active: AtomicBool,
}

pub(super) struct Blocking {
    binding: Arc<Binding>,
    is_active: AtomicBool,
    /// How many calls of the default stream it has waited for.
    seen: AtomicU64,
}

pub(super) enum Role {
    NonBlocking,
    Default(Arc<Turns>),
    Blocking(Arc<Turns>, Arc<Blocking>),
}

impl Turns {
    #[cold]
    fn activate(&self, stream: &Arc<Blocking>) {
        let mut active = lock(&self.active);
        self.has_active.store(true, Release);
        if !stream.is_active.swap(true, Release) {
            active.push(Arc::clone(stream));
        }
    }
}

impl Role {
    pub fn default(binding: &Arc<Binding>) -> Self {
        let (active, has_active) = Default::default();
        Self::Default(Arc::new(Turns { default: Arc::clone(binding), active, has_active }))
    }

    /// That of a stream which takes turns with the one that has this role.
    pub fn partner(&self, binding: &Arc<Binding>) -> Self {
        let Self::Default(turns) = self else { return Self::NonBlocking };
        let (is_active, seen) = Default::default();
        Self::Blocking(Arc::clone(turns), Arc::new(Blocking { binding: Arc::clone(binding), is_active, seen }))
    }

    pub fn turns(&self) -> Option<&Arc<Turns>> {
        match self {
            Self::NonBlocking => None,
            Self::Default(turns) | Self::Blocking(turns, _) => Some(turns),
        }
    }

    /// Whether its next work must be made to follow that of other streams.
    #[inline(always)]
    pub fn is_behind(&self) -> bool {
        match self {
            Self::NonBlocking => false,
            Self::Default(turns) => turns.has_active.load(Acquire),
            Self::Blocking(turns, own) => turns.default.calls() > own.seen.load(Acquire),
        }
    }

    /// Has the stream's queue wait for that work.
    #[inline(never)]
    pub fn follow_others(&self, queue: hipStream_t) -> Result<()> {
        let follow = |earlier: &Binding| earlier.mark(EventOptions::default())?.map_or(Ok(()), |mark| mark.hold(queue));
        match self {
            Self::Blocking(turns, own) => {
                let calls = turns.default.calls();
                follow(&turns.default)?;
                own.seen.fetch_max(calls, Release);
            }
            Self::Default(turns) => {
                let mut active = lock(&turns.active);
                while let Some(stream) = active.pop() {
                    stream.is_active.store(false, SeqCst);
                    follow(&stream.binding)?;
                }
                turns.has_active.store(false, Release);
            }
            Self::NonBlocking => {}
        }
        Ok(())
    }

    /// Comes after the work has been counted, so that the default stream cannot take the stream off the list first.
    #[inline]
    pub fn note_work(&self) {
        if let Self::Blocking(turns, own) = self
            && !own.is_active.load(SeqCst)
        {
            turns.activate(own);
        }
    }

    /// The other streams whose work counts as this one's.
    pub fn ahead(&self) -> Vec<Arc<Binding>> {
        let Self::Default(turns) = self else { return Vec::new() };
        if !turns.has_active.load(Acquire) {
            return Vec::new();
        }
        lock(&turns.active).iter().map(|stream| Arc::clone(&stream.binding)).collect()
    }

    /// For a stream that is closed and has finished.
    pub fn leave(&self) {
        if let Self::Blocking(turns, own) = self
            && own.is_active.load(Acquire)
        {
            lock(&turns.active).retain(|stream| !Arc::ptr_eq(stream, own));
        }
    }
}
