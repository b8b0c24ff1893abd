//! What a thread has lately worked out from handles, such as the function that a kernel has in a context.
//!
//! Each thread remembers its answers until anything that they could depend on ends. They own nothing.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::LocalKey;

use hip_backend::loan::Loan;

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

impl<V: Copy + Default, const N: usize> Recent<V, N> {
    pub const fn new() -> Self {
        Self(RefCell::new(Vec::new()))
    }

    /// The kept answer, or else what `find` gives.
    #[inline(always)]
    pub fn answer<E>(own: &'static LocalKey<Self>, key: Key, find: impl FnOnce() -> Result<V, E>) -> Result<V, E> {
        match Self::recall(own, key) {
            Some(answer) => Ok(answer),
            None => Self::learn(own, key, || find().map(|answer| (answer, answer))),
        }
    }

    #[inline(always)]
    fn recall(own: &'static LocalKey<Self>, key: Key) -> Option<V> {
        let is_right = |entry: &&Entry<V>| entry.epoch == EPOCH.load(Ordering::Acquire) && entry.key == key;
        own.try_with(|recent| Some(recent.0.borrow().get(Self::place(key)).filter(is_right)?.value)).ok()?
    }

    /// `find` gives an answer, with the form in which to keep it.
    #[cold]
    fn learn<T, E>(own: &'static LocalKey<Self>, key: Key, find: impl FnOnce() -> Result<(T, V), E>) -> Result<T, E> {
        let epoch = EPOCH.load(Ordering::Acquire);
        let (answer, value) = find()?;
        // A thread that is ending keeps nothing.
        _ = own.try_with(|recent| {
            let mut entries = recent.0.borrow_mut();
            entries.resize_with(N, Entry::default);
            entries[Self::place(key)] = Entry { epoch, key, value };
        });
        Ok(answer)
    }

    /// Handles that are made one after another differ from the fifth bit up.
    fn place(key: Key) -> usize {
        ((key[0] ^ key[1]) >> 4) % N
    }

    /// The object that `find` gives, which is remembered by its handle and found again by `lend`.
    #[inline(always)]
    pub fn object<T, E>(
        own: &'static LocalKey<Self>,
        key: Key,
        lend: impl FnOnce(V) -> Option<Loan<T>>,
        find: impl FnOnce() -> Result<(Arc<T>, V), E>,
    ) -> Result<Loan<T>, E> {
        match Self::recall(own, key).and_then(lend) {
            Some(object) => Ok(object),
            None => Self::learn(own, key, || find().map(|(object, handle)| (object.into(), handle))),
        }
    }
}
