//! Lends shared objects for the length of a call, without a lock and without counting a reference.
//!
//! A locked instruction takes as long as a hundred others, and counting takes two. So a borrower only announces the
//! object in a [`Hazard`], and then checks that it is still on offer. Whoever takes an object away looks through all
//! hazards, and leaves a counted reference to each borrower that it finds. Neither waits for the other, and the object
//! is dropped just when an `Arc` would be: by the last to use it.

pub(crate) mod fence;
mod hazard;

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{self, AtomicPtr};
use std::sync::{Arc, Mutex};

pub(crate) use hazard::Hazard;

use crate::threads::lock;

/// Says which side pays for the fence between a borrower and whoever takes the object away.
pub trait Life {
    const IS_LASTING: bool;
}

/// Of objects that come and go about as often as they are used. A loan takes one locked instruction.
pub struct Brief;

/// Of objects that seldom end. A loan takes no locked instruction, and the end takes a system call.
pub struct Lasting;

impl Life for Brief {
    const IS_LASTING: bool = false;
}

impl Life for Lasting {
    const IS_LASTING: bool = true;
}

/// A place for an `Arc`, which any thread may borrow from or refill.
pub struct Lender<T: Send + Sync + 'static, L: Life> {
    /// Null, or from [`Arc::into_raw`].
    object: AtomicPtr<T>,
    life: PhantomData<L>,
}

/// Serves as an `Arc`. A clone is a counted one, and so is the form in which to keep it beyond a call.
pub struct Loan<T> {
    object: ManuallyDrop<Arc<T>>,
    /// Without one, the reference is counted.
    hazard: Option<&'static Hazard>,
}

impl<T: Send + Sync, L: Life> Default for Lender<T, L> {
    fn default() -> Self {
        Self { object: AtomicPtr::default(), life: PhantomData }
    }
}

impl<T: Send + Sync, L: Life> Lender<T, L> {
    #[inline(always)]
    pub fn lend(&self) -> Option<Loan<T>> {
        loop {
            let seen = self.object.load(Relaxed);
            if seen.is_null() {
                return None;
            }
            let hazard = Hazard::announce(seen.addr());
            if L::IS_LASTING {
                fence::light()
            } else {
                atomic::fence(SeqCst)
            }
            let object = self.object.load(Acquire);
            if object == seen {
                // SAFETY: it was still here after the hazard was announced, so `replace` will find that. The count
                // that this does not have is never given back.
                let object = ManuallyDrop::new(unsafe { Arc::from_raw(object) });
                return Some(Loan { object, hazard: Some(hazard) });
            }
            give_up(hazard);
        }
    }

    #[inline]
    pub fn replace(&self, new: Option<Arc<T>>) -> Option<Arc<T>> {
        let old = self.object.swap(new.map_or(ptr::null(), Arc::into_raw).cast_mut(), SeqCst);
        // SAFETY: it is from `into_raw`, and its count is now ours.
        let old = (!old.is_null()).then(|| unsafe { Arc::from_raw(old) })?;
        if L::IS_LASTING {
            fence::heavy();
        }
        Hazard::all_on(Arc::as_ptr(&old).addr()).for_each(|heir| bequeath(heir, old.clone()));
        Some(old)
    }
}

impl<T: Send + Sync, L: Life> Drop for Lender<T, L> {
    fn drop(&mut self) {
        self.replace(None);
    }
}

impl<T> From<Arc<T>> for Loan<T> {
    fn from(object: Arc<T>) -> Self {
        Self { object: ManuallyDrop::new(object), hazard: None }
    }
}

impl<T> Clone for Loan<T> {
    fn clone(&self) -> Self {
        Arc::clone(self).into()
    }
}

impl<T> Deref for Loan<T> {
    type Target = Arc<T>;

    fn deref(&self) -> &Arc<T> {
        &self.object
    }
}

impl<T> Drop for Loan<T> {
    #[inline(always)]
    fn drop(&mut self) {
        match self.hazard {
            Some(hazard) => give_up(hazard),
            // SAFETY: this is its last use, and the reference is counted.
            None => drop(unsafe { ManuallyDrop::take(&mut self.object) }),
        }
    }
}

/// The references that keep objects alive which were taken away during a loan.
static BEQUESTS: Mutex<Vec<Bequest>> = Mutex::new(Vec::new());

struct Bequest {
    heir: &'static Hazard,
    object: Arc<dyn Send + Sync>,
}

#[inline(always)]
fn give_up(hazard: &'static Hazard) {
    hazard.clear();
    fence::light();
    if hazard.is_heir.load(Relaxed) {
        settle(hazard, None);
    }
}

/// The loan may be ending at this moment. Then either its holder sees the mark, or we see that the hazard is clear.
#[cold]
fn bequeath(heir: &'static Hazard, object: Arc<dyn Send + Sync>) {
    let address = Arc::as_ptr(&object).addr();
    let mut bequests = lock(&BEQUESTS);
    bequests.push(Bequest { heir, object });
    heir.is_heir.store(true, Relaxed);
    drop(bequests);
    fence::heavy();
    settle(heir, Some(address));
}

/// Drops what was left to a hazard and is no longer on loan, or `only` the object at that address.
#[cold]
fn settle(heir: &Hazard, only: Option<usize>) {
    let is_over = |bequest: &mut Bequest| {
        let address = Arc::as_ptr(&bequest.object).addr();
        ptr::eq(bequest.heir, heir) && heir.address() != address && only.is_none_or(|only| only == address)
    };
    let mut bequests = lock(&BEQUESTS);
    let over: Vec<_> = bequests.extract_if(.., is_over).collect();
    heir.is_heir.store(bequests.iter().any(|bequest| ptr::eq(bequest.heir, heir)), Relaxed);
    // A destructor may borrow, and end other objects.
    drop(bequests);
    drop(over);
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize};
    use std::thread;

    use super::*;

    fn lender_of<L: Life>(object: &Arc<u32>) -> Lender<u32, L> {
        let lender = Lender::default();
        lender.replace(Some(Arc::clone(object)));
        lender
    }

    #[test]
    fn an_object_ends_with_its_last_loan_however_many_there_are_and_wherever_they_end() {
        let object = Arc::new(7);
        let (lender, weak) = (lender_of::<Lasting>(&object), Arc::downgrade(&object));
        let mut loans: Vec<_> = (0..20).map(|_| lender.lend().unwrap()).collect();
        assert_eq!(Arc::strong_count(&object), 2);
        drop((object, lender.replace(None)));
        let last = loans.pop().unwrap();
        drop(loans);
        assert!(lender.lend().is_none() && **last == 7 && weak.strong_count() == 1);
        thread::spawn(move || drop(last)).join().unwrap();
        assert_eq!(weak.strong_count(), 0);
    }

    #[test]
    fn a_thread_may_borrow_while_it_ends() {
        struct Borrower(Lender<u32, Brief>, Arc<AtomicUsize>);
        impl Drop for Borrower {
            fn drop(&mut self) {
                self.1.store(**self.0.lend().unwrap() as usize, SeqCst);
            }
        }
        thread_local!(static LATE: std::cell::OnceCell<Borrower> = const { std::cell::OnceCell::new() });
        let seen = Arc::new(AtomicUsize::new(0));
        let borrower = Borrower(lender_of(&Arc::new(7)), Arc::clone(&seen));
        thread::spawn(|| LATE.with(|late| drop(late.get_or_init(|| borrower).0.lend()))).join().unwrap();
        assert_eq!(seen.load(SeqCst), 7);
    }

    fn race<L: Life + Sync>() {
        struct Watched(Arc<AtomicBool>);
        impl Drop for Watched {
            fn drop(&mut self) {
                assert!(!self.0.swap(true, SeqCst));
            }
        }
        let (lender, is_over) = (Lender::<Watched, L>::default(), AtomicBool::new(false));
        let ends: Vec<Arc<AtomicBool>> = (0..20_000).map(|_| Arc::default()).collect();
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    while !is_over.load(Relaxed) {
                        assert!(lender.lend().is_none_or(|loan| !loan.0.load(SeqCst)));
                    }
                });
            }
            ends.iter().for_each(|end| drop(lender.replace(Some(Arc::new(Watched(Arc::clone(end)))))));
            lender.replace(None);
            is_over.store(true, Relaxed);
        });
        assert!(ends.iter().all(|end| end.load(SeqCst)));
    }

    #[test]
    fn objects_that_are_replaced_under_borrowers_end_once_and_never_early() {
        fence::prepare();
        race::<Brief>();
        race::<Lasting>();
    }
}
