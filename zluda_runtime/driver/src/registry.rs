//! Finds objects by handle.
//!
//! A handle is a number, never an address: it holds its registry's kind, a slot, and how often that slot was used. So
//! garbage, a handle of another kind and one that was destroyed all fail the lookup. A lookup locks only its own slot.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use crate::error::{Error, Result};
use crate::recent;

// Programs keep flags in a handle's low bits, as it is a pointer to them. The kind puts it above all user addresses.
const SLOT_SHIFT: u32 = 4;
const SLOT_BITS: u32 = 24;
const GENERATION_SHIFT: u32 = SLOT_SHIFT + SLOT_BITS;
const KIND_SHIFT: u32 = 48;

/// Each page has twice the slots of the one before, and never moves.
const FIRST_PAGE_BITS: u32 = 5;
const PAGES: usize = (SLOT_BITS - FIRST_PAGE_BITS + 1) as usize;

type Slot<T> = RwLock<Option<(usize, Arc<T>)>>;

pub struct Registry<H, T> {
    pages: [OnceLock<Box<[Slot<T>]>>; PAGES],
    spare: Mutex<Spare>,
    /// Threads [remember](recent) what they find in it.
    is_remembered: bool,
    handle: PhantomData<H>,
}

struct Spare {
    /// The next handles of slots that are empty again, oldest first.
    reusable: VecDeque<usize>,
    /// The first handle of the first slot that was never used.
    fresh: usize,
}

impl<H, T> Default for Registry<H, T> {
    fn default() -> Self {
        static KINDS: AtomicUsize = AtomicUsize::new(1);
        let fresh = KINDS.fetch_add(1, Ordering::Relaxed) << KIND_SHIFT;
        let spare = Mutex::new(Spare { reusable: VecDeque::new(), fresh });
        Self { pages: [const { OnceLock::new() }; PAGES], spare, is_remembered: false, handle: PhantomData }
    }
}

impl<H: Copy + From<usize> + Into<usize>, T> Registry<H, T> {
    /// One whose objects threads may [remember](recent).
    pub fn remembered() -> Self {
        Self { is_remembered: true, ..Self::default() }
    }

    /// Adds an object, which is made knowing its handle.
    pub fn insert(&self, make: impl FnOnce(H) -> T) -> Result<Arc<T>> {
        let handle = self.reserve()?;
        let object = Arc::new(make(handle.into()));
        let (page, offset) = position(handle);
        let slots = self.pages[page].get_or_init(|| (0..page_size(page)).map(|_| Slot::default()).collect());
        *slots[offset].write() = Some((handle, Arc::clone(&object)));
        Ok(object)
    }

    pub fn get(&self, handle: H) -> Result<Arc<T>> {
        match &*self.slot(handle.into())?.read() {
            Some((held, object)) if *held == handle.into() => Ok(Arc::clone(object)),
            _ => Err(Error::InvalidHandle),
        }
    }

    /// Ends the handle. The object lives on while it is in use.
    pub fn remove(&self, handle: H) -> Result<Arc<T>> {
        let handle = handle.into();
        let (_, object) =
            self.slot(handle)?.write().take_if(|(held, _)| *held == handle).ok_or(Error::InvalidHandle)?;
        if self.is_remembered {
            recent::forget_all();
        }
        let next = handle + (1 << GENERATION_SHIFT);
        // A slot that has run out of generations is retired, so no handle is ever given twice.
        if next >> KIND_SHIFT == handle >> KIND_SHIFT {
            self.spare.lock().reusable.push_back(next);
        }
        Ok(object)
    }

    pub fn find_all(&self, wanted: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.entries().map(|(_, object)| object).filter(|object| wanted(object)).collect()
    }

    pub fn remove_all(&self, doomed: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let doomed = self.entries().filter(|(_, object)| doomed(object));
        doomed.filter_map(|(handle, _)| self.remove(handle.into()).ok()).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (usize, Arc<T>)> {
        self.pages.iter().filter_map(OnceLock::get).flatten().filter_map(|slot| slot.read().clone())
    }

    fn slot(&self, handle: usize) -> Result<&Slot<T>> {
        let (page, offset) = position(handle);
        self.pages[page].get().map(|slots| &slots[offset]).ok_or(Error::InvalidHandle)
    }

    fn reserve(&self) -> Result<usize> {
        let mut spare = self.spare.lock();
        if let Some(handle) = spare.reusable.pop_front() {
            return Ok(handle);
        }
        let handle = spare.fresh;
        if handle & (1 << GENERATION_SHIFT) != 0 {
            return Err(Error::OutOfMemory);
        }
        spare.fresh += 1 << SLOT_SHIFT;
        Ok(handle)
    }
}

fn page_size(page: usize) -> usize {
    1 << (page + FIRST_PAGE_BITS as usize)
}

fn position(handle: usize) -> (usize, usize) {
    let index = (handle >> SLOT_SHIFT) % (1 << SLOT_BITS) + page_size(0);
    let page = (index.ilog2() - FIRST_PAGE_BITS) as usize;
    (page, index - page_size(page))
}

/// A number that nothing else in the process has had.
pub fn unique_id() -> u64 {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    LAST.fetch_add(1, Ordering::Relaxed) as u64 + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add(registry: &Registry<usize, usize>) -> usize {
        *registry.insert(|handle| handle).unwrap()
    }

    #[test]
    fn every_handle_finds_its_own_object_across_pages() {
        let registry = Registry::default();
        let handles: Vec<usize> = (0..1000).map(|_| add(&registry)).collect();
        assert!(handles.iter().all(|&handle| *registry.get(handle).unwrap() == handle));
    }

    #[test]
    fn a_removed_handle_stays_dead_when_its_slot_is_reused() {
        let registry = Registry::default();
        let old = add(&registry);
        registry.remove(old).unwrap();
        let new = add(&registry);
        assert_eq!(position(old), position(new));
        assert!(registry.get(old).is_err() && registry.remove(old).is_err() && registry.get(new).is_ok());
    }

    #[test]
    fn garbage_and_foreign_handles_find_nothing() {
        let (registry, other) = (Registry::default(), Registry::default());
        let own = add(&registry);
        for handle in [0, 1, own + 1, usize::MAX, add(&other)] {
            assert!(registry.get(handle).is_err(), "{handle:#x}");
        }
    }
}
