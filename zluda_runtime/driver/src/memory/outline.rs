//! What copies, fills and the common questions about a pointer need of an allocation. Each thread remembers the last
//! few that it has looked up, which spares it the map and its lock.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use cuda_api::{CUcontext, CUdevice};

use super::space::Residence;
use super::{Allocation, Kind};

#[derive(Clone, Copy)]
pub struct Outline {
    epoch: u64,
    /// The addresses by which it was found. Registered memory may have two ranges.
    start: u64,
    pub end: u64,
    /// Added, with wrapping, to make one of those the address that kernels use, or that the host does.
    pub device_offset: u64,
    pub host_offset: u64,
    /// Null if it belongs to none.
    pub context: CUcontext,
    pub device: CUdevice,
    pub residence: Residence,
    /// A blocking call must have finished with it on return.
    pub synchronous: bool,
    pub has_seams: bool,
}

/// An outline holds in the epoch in which it was made. This changes only while the map is locked for writing.
static EPOCH: AtomicU64 = AtomicU64::new(1);

const KEPT: usize = 4;

struct Recent {
    outlines: [Cell<Outline>; KEPT],
    oldest: Cell<usize>,
}

thread_local! {
    static RECENT: Recent =
        const { Recent { outlines: [const { Cell::new(Outline::NONE) }; KEPT], oldest: Cell::new(0) } };
}

pub(super) fn forget_all() {
    EPOCH.store(EPOCH.load(Relaxed) + 1, Release);
}

/// The outline that holds an address. If the thread has none, `find` has one [learnt](Outline::learn).
#[inline(always)]
pub(super) fn recall(address: u64, find: impl FnOnce() -> Option<usize>) -> Option<Outline> {
    let now = EPOCH.load(Acquire);
    let holds = |kept: Outline| kept.epoch == now && (kept.start..kept.end).contains(&address);
    let place = RECENT.with(|recent| recent.outlines.iter().position(|kept| holds(kept.get()))).or_else(find)?;
    Some(RECENT.with(|recent| recent.outlines[place % KEPT].get()))
}

impl Outline {
    const NONE: Self = Self {
        epoch: 0,
        start: 0,
        end: 0,
        device_offset: 0,
        host_offset: 0,
        context: CUcontext::NULL,
        device: 0,
        residence: Residence::Pageable,
        synchronous: false,
        has_seams: false,
    };

    /// For an allocation that the map, which must be locked, has at `start`. Gives its place among those kept.
    pub(super) fn learn(allocation: &Allocation, start: u64) -> usize {
        let outline = Self {
            epoch: EPOCH.load(Relaxed),
            start,
            end: start + allocation.size as u64,
            device_offset: allocation.device_start().wrapping_sub(start),
            host_offset: allocation.start.wrapping_sub(start),
            context: allocation.owner.map_or(CUcontext::NULL, |(handle, _)| handle),
            device: allocation.device.ordinal,
            residence: match allocation.kind {
                Kind::Device(_) | Kind::Pooled(_) | Kind::Graph(_) => Residence::Device(allocation.device.ordinal),
                Kind::Imported { .. } | Kind::PoolImport { .. } | Kind::Mapped(_) => Residence::Mapped,
                Kind::Managed { .. } => Residence::Managed,
                Kind::Pinned { .. } | Kind::Registered { .. } => Residence::Host,
            },
            synchronous: allocation.is_host() || allocation.synchronous.load(Relaxed),
            has_seams: matches!(allocation.kind, Kind::Graph(_) | Kind::Mapped(_)),
        };
        RECENT.with(|recent| {
            let place = recent.oldest.replace((recent.oldest.get() + 1) % KEPT);
            recent.outlines[place].set(outline);
            place
        })
    }
}
