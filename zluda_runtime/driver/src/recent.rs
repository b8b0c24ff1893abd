//! What a thread has lately found by handle.
//!
//! Finding a context, a stream and a function takes some thirty locked instructions, a large part of what HIP spends on
//! a launch. So each thread remembers its answers until anything that they could depend on ends. It owns none of them.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::thread::LocalKey;

use crate::error::Result;

/// An answer holds in the epoch in which it was sought. An unused entry has 0.
static EPOCH: AtomicU64 = AtomicU64::new(1);

/// Comes after any change that could make an answer wrong.
pub fn forget_all() {
    EPOCH.fetch_add(1, Ordering::Release);
}

/// A thread's answers to one kind of question, in `N` places. Each has room for one.
pub struct Recent<V, const N: usize>(RefCell<Vec<Entry<V>>>);

/// Two handles, or the like.
type Key = [usize; 2];

#[derive(Default)]
struct Entry<V> {
    epoch: u64,
    key: Key,
    value: V,
}

impl<V: Default, const N: usize> Recent<V, N> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// What `recall` makes of the kept answer, or else what `find` gives, with the form in which to keep it.
    #[inline]
    pub fn answer<T, E>(
        own: &'static LocalKey<Self>,
        key: Key,
        recall: impl FnOnce(&V) -> Option<T>,
        find: impl FnOnce() -> std::result::Result<(T, V), E>,
    ) -> std::result::Result<T, E> {
        // Handles that are made one after another differ from the fifth bit up.
        let (epoch, place) = (EPOCH.load(Ordering::Acquire), ((key[0] ^ key[1]) >> 4) % N);
        let kept = own.try_with(|recent| {
            let entries = recent.0.borrow();
            entries.get(place).filter(|entry| entry.epoch == epoch && entry.key == key).and_then(|it| recall(&it.value))
        });
        if let Ok(Some(answer)) = kept {
            return Ok(answer);
        }
        let (answer, value) = find()?;
        // A thread that is ending keeps nothing.
        _ = own.try_with(|recent| {
            let mut entries = recent.0.borrow_mut();
            entries.resize_with(N, Entry::default);
            entries[place] = Entry { epoch, key, value };
        });
        Ok(answer)
    }
}

impl<T, const N: usize> Recent<Weak<T>, N> {
    #[inline]
    pub fn object(own: &'static LocalKey<Self>, key: Key, find: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        Self::answer(own, key, Weak::upgrade, || {
            let object = find()?;
            let kept = Arc::downgrade(&object);
            Ok((object, kept))
        })
    }
}
