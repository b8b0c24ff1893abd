//! Hazard pointers: each thread lists the addresses that it is using, where all others can see them.

use std::cell::Cell;
use std::iter;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::calls;

#[derive(Default)]
pub(crate) struct Hazard {
    /// 0 while it is free.
    address: AtomicUsize,
    /// Its holder has been [left an object](super::bequeath).
    pub(super) is_heir: AtomicBool,
}

/// Hazards in cache lines of their own. Only the thread that has claimed the row fills them, but any may clear one.
#[derive(Default)]
#[repr(align(128))]
struct Row {
    hazards: [Hazard; 6],
    is_claimed: AtomicBool,
    next: Link,
}

type Link = OnceLock<&'static Row>;

/// The list only grows, to as many rows as there have been threads at once.
static FIRST: Link = OnceLock::new();

thread_local! {
    static OWN: Cell<Option<&'static Row>> = const { Cell::new(None) };
    static THREAD_END: ThreadEnd = const { ThreadEnd };
}

impl Hazard {
    /// Other threads are sure to see it only after a fence.
    #[inline(always)]
    pub fn announce(address: usize) -> &'static Self {
        OWN.get().and_then(|row| row.announce(address)).unwrap_or_else(|| announce_in_another_row(address))
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.address.store(0, Release);
    }

    pub fn address(&self) -> usize {
        self.address.load(SeqCst)
    }

    pub fn all_on(address: usize) -> impl Iterator<Item = &'static Self> {
        let rows = iter::successors(FIRST.get(), |row| row.next.get());
        rows.flat_map(|row| &row.hazards).filter(move |hazard| hazard.address() == address)
    }
}

impl Row {
    #[inline(always)]
    fn announce(&self, address: usize) -> Option<&Hazard> {
        let free = self.hazards.iter().find(|hazard| hazard.address.load(Acquire) == 0);
        free.inspect(|hazard| hazard.address.store(address, Release))
    }
}

/// For a thread that is new, is ending, or has filled its row. Only a new one keeps the row that it finds.
#[cold]
fn announce_in_another_row(address: usize) -> &'static Hazard {
    let mut link = &FIRST;
    loop {
        let row = *link.get_or_init(|| Box::leak(Box::default()));
        if !row.is_claimed.load(Relaxed) && !row.is_claimed.swap(true, Acquire) {
            let hazard = row.announce(address);
            if hazard.is_some() && OWN.get().is_none() && THREAD_END.try_with(|_| ()).is_ok() {
                OWN.set(Some(row));
            } else {
                row.is_claimed.store(false, Release);
            }
            if let Some(hazard) = hazard {
                return hazard;
            }
        }
        link = &row.next;
    }
}

struct ThreadEnd;

impl Drop for ThreadEnd {
    fn drop(&mut self) {
        OWN.take().inspect(|row| row.is_claimed.store(false, Release));
        // Thread-locals end in the reverse order of their first use, and each call into HIP begins with a hazard.
        calls::forget_thread();
    }
}
