//! The rule of a default stream: its work follows all earlier work in its blocking streams, and theirs follows its own.
//!
//! HIP's null stream has this rule, but there is only one for a GPU, and each call in it visits every other stream.

use std::sync::atomic::Ordering::{Acquire, Release};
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
    /// The number of calls that the default stream has had.
    calls: AtomicU64,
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

impl Role {
    pub fn default(binding: &Arc<Binding>) -> Self {
        let (active, has_active, calls) = Default::default();
        Self::Default(Arc::new(Turns { default: Arc::clone(binding), active, has_active, calls }))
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

    /// Has the stream's queue wait for the work that its next must follow.
    #[inline]
    pub fn take_turn(&self, queue: hipStream_t) -> Result<()> {
        let is_behind = match self {
            Self::NonBlocking => false,
            Self::Default(turns) => turns.has_active.load(Acquire),
            Self::Blocking(turns, own) => turns.calls.load(Acquire) > own.seen.load(Acquire),
        };
        if is_behind { self.follow_others(queue) } else { Ok(()) }
    }

    fn follow_others(&self, queue: hipStream_t) -> Result<()> {
        let follow = |earlier: &Binding| earlier.mark(EventOptions::default())?.map_or(Ok(()), |mark| mark.hold(queue));
        match self {
            Self::Blocking(turns, own) => {
                let calls = turns.calls.load(Acquire);
                follow(&turns.default)?;
                own.seen.fetch_max(calls, Release);
            }
            Self::Default(turns) => {
                let mut active = lock(&turns.active);
                while let Some(stream) = active.pop() {
                    stream.is_active.store(false, Release);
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
        match self {
            Self::Default(turns) => _ = turns.calls.fetch_add(1, Release),
            Self::Blocking(turns, own) if !own.is_active.load(Acquire) => {
                let mut active = lock(&turns.active);
                turns.has_active.store(true, Release);
                if !own.is_active.swap(true, Release) {
                    active.push(Arc::clone(own));
                }
            }
            _ => {}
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
