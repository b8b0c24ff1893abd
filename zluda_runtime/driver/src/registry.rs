//! Finds objects by handle.
//!
//! A handle is a number, never an address: it holds its registry's kind, a slot, and how often that slot was used. So
//! garbage, a handle of another kind and one that was destroyed all fail the lookup. A lookup takes no lock.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use hip_backend::loan::{Brief, Lender, Life, Loan};
use parking_lot::Mutex;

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

/// A [part](Registry::with_parts) has a top bit that no kind reaches, then its owner's slot and generation, then its
/// own number in the place of a slot.
const PART: usize = 1 << 62;
const OWNER_BITS: u32 = PART.ilog2() - SLOT_BITS;

pub struct Registry<H, T: Send + Sync + 'static, L: Life = Brief> {
    pages: [Page<T, L>; PAGES],
    spare: Mutex<Spare>,
    /// The bits that all its handles have.
    kind: usize,
    /// The bits below which its handles differ.
    width: u32,
    /// Threads [remember](recent) what they find in it.
    is_remembered: bool,
    handle: PhantomData<H>,
}

type Page<T, L> = OnceLock<Box<[Slot<T, L>]>>;

struct Slot<T: Send + Sync + 'static, L: Life> {
    /// 0 while it is vacant. It is set after the object, and cleared before it.
    handle: AtomicUsize,
    object: Lender<T, L>,
}

struct Spare {
    /// The next handles of slots that are empty again, oldest first.
    reusable: VecDeque<usize>,
    /// The first handle of the first slot that was never used.
    fresh: usize,
}

impl<H, T: Send + Sync, L: Life> Default for Registry<H, T, L> {
    fn default() -> Self {
        static KINDS: AtomicUsize = AtomicUsize::new(1);
        let (pages, kind) = ([const { OnceLock::new() }; PAGES], KINDS.fetch_add(1, Relaxed) << KIND_SHIFT);
        let spare = Mutex::new(Spare { reusable: VecDeque::new(), fresh: kind });
        Self { pages, spare, kind, width: KIND_SHIFT, is_remembered: false, handle: PhantomData }
    }
}

impl<H: Copy + From<usize> + Into<usize>, T: Send + Sync, L: Life> Registry<H, T, L> {
    /// One whose objects threads may [remember](recent).
    pub fn remembered() -> Self {
        Self { is_remembered: true, ..Self::default() }
    }

    /// One whose objects have numbered parts. It uses fewer generations, to leave room in a handle for the number.
    pub fn with_parts() -> Self {
        Self { width: OWNER_BITS, ..Self::default() }
    }

    pub fn part_of(&self, owner: H, number: u32) -> Result<usize> {
        if number >> SLOT_BITS != 0 {
            return Err(Error::OutOfMemory);
        }
        Ok(PART | (owner.into() - self.kind) << SLOT_BITS | (number as usize) << SLOT_SHIFT)
    }

    /// The reverse of [`Self::part_of`]. It is for the owner to say whether it has such a part.
    #[inline(always)]
    pub fn owner_of(&self, part: usize) -> Option<(H, u32)> {
        let owner = (part % PART) >> GENERATION_SHIFT << SLOT_SHIFT;
        let number = (part >> SLOT_SHIFT) % (1 << SLOT_BITS);
        (part / PART == 1 && part.is_multiple_of(1 << SLOT_SHIFT)).then(|| ((self.kind + owner).into(), number as u32))
    }

    /// Adds an object, which is made knowing its handle.
    pub fn insert(&self, make: impl FnOnce(H) -> T) -> Result<Arc<T>> {
        let handle = self.reserve()?;
        let object = Arc::new(make(handle.into()));
        self.fill(handle, Arc::clone(&object));
        Ok(object)
    }

    /// The same for a caller that needs only the handle.
    #[inline]
    pub fn register(&self, make: impl FnOnce(H) -> T) -> Result<H> {
        let handle = self.reserve()?;
        self.fill(handle, Arc::new(make(handle.into())));
        Ok(handle.into())
    }

    fn fill(&self, handle: usize, object: Arc<T>) {
        let (page, offset) = position(handle);
        let vacant = |_| Slot { handle: AtomicUsize::new(0), object: Lender::default() };
        let slot = &self.pages[page].get_or_init(|| (0..page_size(page)).map(vacant).collect())[offset];
        slot.object.replace(Some(object));
        slot.handle.store(handle, Release);
    }

    pub fn get(&self, handle: H) -> Result<Arc<T>> {
        self.lend(handle).map(|object| Arc::clone(&object))
    }

    /// For the length of a call.
    #[inline(always)]
    pub fn lend(&self, handle: H) -> Result<Loan<T>> {
        if let Some(object) = self.find(handle) { Ok(object) } else { Err(Error::InvalidHandle) }
    }

    #[inline(always)]
    pub fn find(&self, handle: H) -> Option<Loan<T>> {
        let slot = self.slot(handle.into())?;
        // No handle is given twice, so if the slot still has this one, it has had no other object meanwhile.
        slot.object.lend().filter(|_| slot.handle.load(Acquire) == handle.into())
    }

    /// Ends the handle. The object lives on while it is in use.
    pub fn remove(&self, handle: H) -> Result<Arc<T>> {
        let (handle, mut spare) = (handle.into(), self.spare.lock());
        let Some(slot) = self.slot(handle) else { return Err(Error::InvalidHandle) };
        slot.handle.store(0, Release);
        let Some(object) = slot.object.replace(None) else { return Err(Error::InvalidHandle) };
        if self.is_remembered {
            recent::forget_all();
        }
        let next = handle + (1 << GENERATION_SHIFT);
        // A slot that has run out of generations is retired.
        if next >> self.width == handle >> self.width {
            spare.reusable.push_back(next);
        }
        Ok(object)
    }

    pub fn find_all(&self, wanted: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        self.entries().map(|(_, object)| object).filter(|object| wanted(object)).collect()
    }

    pub fn remove_all(&self, doomed: impl Fn(&T) -> bool) -> Vec<Arc<T>> {
        let doomed = self.entries().filter(|(_, object)| doomed(object));
        doomed.filter_map(|(handle, _)| self.remove(handle).ok()).collect()
    }

    fn entries(&self) -> impl Iterator<Item = (H, Arc<T>)> {
        let slots = self.pages.iter().filter_map(OnceLock::get).flatten();
        let handles = slots.map(|slot| H::from(slot.handle.load(Acquire)));
        handles.filter_map(|handle| Some((handle, self.get(handle).ok()?)))
    }

    /// The slot that has this handle.
    #[inline(always)]
    fn slot(&self, handle: usize) -> Option<&Slot<T, L>> {
        let (page, offset) = position(handle);
        self.pages[page].get()?.get(offset).filter(|slot| handle != 0 && slot.handle.load(Acquire) == handle)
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
    LAST.fetch_add(1, Relaxed) as u64 + 1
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
    fn a_part_leads_to_its_owner_in_every_generation_and_to_no_later_one() {
        let (registry, mut seen) = (Registry::with_parts(), std::collections::HashSet::new());
        for number in (0..3000).chain([(1 << SLOT_BITS) - 1]) {
            let owner = add(&registry);
            let part = registry.part_of(owner, number).unwrap();
            assert_eq!(registry.owner_of(part), Some((owner, number)));
            assert!(seen.insert(registry.part_of(owner, 0).unwrap()) && registry.get(part).is_err());
            assert!([0, owner, part + 1, part | 1 << 63].iter().all(|&other| registry.owner_of(other).is_none()));
            assert!(registry.part_of(owner, 1 << SLOT_BITS).is_err());
            registry.remove(owner).unwrap();
        }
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
