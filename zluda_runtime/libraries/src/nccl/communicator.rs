//! One rank of a communicator. A watchdog may ask about it, or abort it, while another thread is inside RCCL with it.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use rocm_libraries::raw::rccl;

use super::batch::History;
use super::device::Device;
use super::status::{Progress, explained};
use super::transfer::Factor;
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

pub static COMMUNICATORS: Handles<Communicator> = Handles::new(64);

pub struct Communicator {
    pub device: Device,
    pub is_blocking: bool,
    /// RCCL's handle, or zero before there is one.
    raw: AtomicUsize,
    /// Whoever is inside RCCL with the handle has a share in this.
    is_closed: RwLock<bool>,
    is_aborted: AtomicBool,
    /// It is known once the communicator has been made.
    place: OnceLock<Place>,
    /// That of the latest call which returned before it was done, or which left the communicator of no use.
    progress: Mutex<Result<Progress>>,
    /// Held while RCCL is given transfers. A graph's launch or a backlog may do that on any thread.
    pub turn: Mutex<()>,
    pub history: Mutex<History>,
    /// The program's own operators, by number.
    factors: Mutex<BTreeMap<u32, Factor>>,
    pub registrations: Handles<Registration>,
}

/// A buffer that RCCL may use in place of its own. A window is no more than that, since only the device API and the
/// one-sided calls could tell.
pub struct Registration {
    pub buffer: usize,
    /// RCCL's handle, which is null if it has no use for the buffer.
    pub raw: usize,
}

#[derive(Clone, Copy)]
pub struct Place {
    pub rank: i32,
    pub ranks: i32,
}

/// Keeps RCCL's communicator from being freed.
pub struct Share<'a> {
    pub raw: rccl::ncclComm_t,
    _is_closed: RwLockReadGuard<'a, bool>,
}

impl Communicator {
    /// One that a [`Change`](super::change::Change) has yet to make.
    pub fn announce(device: Device, is_blocking: bool) -> Result<(ncclComm_t, Arc<Self>)> {
        let handle = COMMUNICATORS.insert(Self {
            device,
            is_blocking,
            raw: AtomicUsize::new(0),
            is_closed: RwLock::new(false),
            is_aborted: AtomicBool::new(false),
            place: OnceLock::new(),
            progress: Mutex::new(Ok(Progress::UnderWay)),
            turn: Mutex::new(()),
            history: Mutex::default(),
            factors: Mutex::default(),
            registrations: Handles::new(64),
        });
        Ok((ncclComm_t(handle), COMMUNICATORS.get(handle)?))
    }

    /// One that can be given work.
    pub fn ready(handle: ncclComm_t) -> Result<Arc<Self>> {
        let communicator = COMMUNICATORS.get(handle.0)?;
        ensure(communicator.progress()? == Progress::Done).map(|()| communicator)
    }

    pub fn place(&self) -> Result<Place> {
        self.place.get().copied().ok_or(Error::InvalidValue)
    }

    /// Follows RCCL's making of it.
    pub fn learn_place(&self) -> Result {
        let (share, mut rank, mut ranks) = (self.share()?, 0, 0);
        // SAFETY: the communicator is live, and the pointers lead to numbers.
        unsafe { rccl::ncclCommUserRank(share.raw, &mut rank).and(rccl::ncclCommCount(share.raw, &mut ranks)) }?;
        self.place.get_or_init(|| Place { rank, ranks });
        Ok(())
    }

    pub fn share(&self) -> Result<Share<'_>> {
        let is_closed = self.is_closed.read_recursive();
        if *is_closed {
            return Err(Error::Misuse("the communicator has been destroyed or aborted"));
        }
        Ok(Share { raw: self.raw(), _is_closed: is_closed })
    }

    /// For the one thread that ends it, which needs no share.
    pub fn raw(&self) -> rccl::ncclComm_t {
        rccl::ncclComm_t(self.raw.load(Ordering::Acquire))
    }

    /// Where RCCL is to store its handle, which for a split it does from a thread of its own.
    pub fn place_for_raw(&self) -> *mut rccl::ncclComm_t {
        self.raw.as_ptr().cast()
    }

    pub fn is_aborted(&self) -> bool {
        self.is_aborted.load(Ordering::Acquire)
    }

    /// Comes before RCCL hears of it, so that the calls which it breaks off are not taken for failures.
    pub fn note_abort(&self) {
        self.is_aborted.store(true, Ordering::Release);
    }

    /// Waits until nobody has a share.
    pub fn close(&self) {
        *self.is_closed.write() = true;
    }

    pub fn progress(&self) -> Result<Progress> {
        self.progress.lock().clone()
    }

    pub fn set_progress(&self, progress: Result<Progress>) {
        *self.progress.lock() = progress;
    }

    /// Also tells what RCCL's own threads have met, such as a peer that has gone.
    pub fn status(&self) -> ncclResult_t {
        let ask = || {
            if self.progress()? == Progress::UnderWay {
                return Ok(Progress::UnderWay);
            }
            let mut status = rccl::ncclSuccess;
            // SAFETY: the communicator is live, and the pointer leads to a status.
            unsafe { rccl::ncclCommGetAsyncError(self.share()?.raw, &mut status) }?;
            let outcome = rocm_libraries::raw::check("the communicator", status);
            outcome.map(|()| Progress::Done).map_err(|error| explained(error.into()))
        };
        crate::export::Reply::reply(ask())
    }

    pub fn add_operator(&self, factor: Factor) -> ncclRedOp_t {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let number = ncclNumOps.0 + COUNT.fetch_add(1, Ordering::Relaxed) % (ncclMaxRedOp.0 - ncclNumOps.0);
        self.factors.lock().insert(number, factor);
        ncclRedOp_t(number)
    }

    pub fn operator(&self, operator: ncclRedOp_t) -> Result<Factor> {
        self.factors.lock().get(&operator.0).copied().ok_or(Error::InvalidValue)
    }

    pub fn remove_operator(&self, operator: ncclRedOp_t) -> Result {
        self.factors.lock().remove(&operator.0).map(drop).ok_or(Error::InvalidValue)
    }
}

/// As a parameter, a communicator that can be given work.
pub struct Ready(pub Arc<Communicator>);

impl Parameter<ncclComm_t> for Ready {
    unsafe fn take(handle: ncclComm_t) -> Result<Self> {
        Communicator::ready(handle).map(Self)
    }
}
