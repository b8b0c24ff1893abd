//! Moves managed memory to the GPU whose kernels use it.
//!
//! Without XNACK a GPU never faults a page in, so it would reach managed memory over the bus for ever. A prefetch moves
//! it, and Linux moves back whatever the host then touches. Either move stops the process's queues for a while. So an
//! allocation is prefetched ever more rarely, and memory that goes back and forth soon stays with the host.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use hip_backend::raw as hip;

use super::{Allocation, Kind};
use crate::context::Context;

/// Linux migrates blocks of this size. Smaller allocations tend to be flags and results, which the host reads.
const LEAST_BYTES: usize = 2 << 20;

/// How many migrants there are, and the addresses between which all have been.
static COUNT: AtomicUsize = AtomicUsize::new(0);
static LOWEST: AtomicU64 = AtomicU64::new(u64::MAX);
static HIGHEST: AtomicU64 = AtomicU64::new(0);

/// A managed allocation that is worth moving.
pub struct Migrant {
    /// How often a launch has pointed into it.
    uses: AtomicU64,
}

impl Migrant {
    pub fn new(start: u64, size: usize) -> Option<Self> {
        (size >= LEAST_BYTES).then(|| {
            LOWEST.fetch_min(start, Relaxed);
            HIGHEST.fetch_max(start + size as u64, Relaxed);
            COUNT.fetch_add(1, Relaxed);
            Self { uses: AtomicU64::new(0) }
        })
    }

    /// Counts a use, and says whether it is the 1st, the 4th, the 16th and so on. A count that a race loses is no loss.
    fn is_due(&self) -> bool {
        let uses = self.uses.load(Relaxed) + 1;
        self.uses.store(uses, Relaxed);
        uses.is_power_of_two() && uses.trailing_zeros().is_multiple_of(2)
    }
}

impl Drop for Migrant {
    fn drop(&mut self) {
        COUNT.fetch_sub(1, Relaxed);
    }
}

impl Context {
    /// Starts to fetch the managed memory that a launch's parameters point into. Nothing waits for that.
    #[inline]
    pub fn attract(&self, parameters: &[u8]) {
        if COUNT.load(Relaxed) == 0 {
            return;
        }
        let (space, bounds) = (&self.driver.memory.space, LOWEST.load(Relaxed)..HIGHEST.load(Relaxed));
        let words = parameters.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let is_due = |allocation: &Allocation, _| match &allocation.kind {
            Kind::Managed { migrant: Some(migrant), .. } => migrant.is_due(),
            _ => false,
        };
        for address in words.filter(|word| bounds.contains(word)) {
            if space.peek(address, is_due) == Some(true)
                && let Some(found) = space.find(address)
                && let Err(error) = self.fetch(&found.allocation)
            {
                tracing::debug!("managed memory stays where it is: {error}");
            }
        }
    }

    #[cold]
    fn fetch(&self, allocation: &Allocation) -> hip_backend::Result<()> {
        let device = self.device.hip;
        let is_placed = matches!(&allocation.kind, Kind::Managed { pages, .. } if pages.lock().are_placed());
        if is_placed || device.attribute(hip::hipDeviceAttributeManagedMemory)? == 0 {
            return Ok(());
        }
        // A program that has more than fits would only push one allocation out with the next.
        if allocation.size > device.memory_info()?.0 / 2 {
            return Ok(());
        }
        hip_backend::Stream::new(device, 0, None).prefetch(allocation.start, allocation.size, Some(device))
    }
}
