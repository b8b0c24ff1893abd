//! Shared virtual memory: ordinary host memory that GPUs may reach at the CPU's addresses, as managed memory does.
//!
//! Pages never move, so locations are only remembered. The real driver forgets a range when it is unmapped. Nobody
//! tells us of that, so a range is checked against the process's mappings whenever a GPU looks it up.

use std::ops::Range;

use parking_lot::RwLock;

use super::PAGE;
use super::ranges::RangeMap;

pub const NO_LOCATION: u32 = u32::MAX;
const HOST_ACCESS: u32 = 1 << 0;
const COHERENT: u32 = 1 << 1;
const GPU_READ_ONLY: u32 = 1 << 3;
const ALWAYS_MAPPED: u32 = 1 << 6;

/// Locations are GPU ids, or 0 for the host. Access is by the GPU's index.
#[derive(Clone, Copy)]
pub enum Attribute {
    PreferredLocation(u32),
    PrefetchLocation(u32),
    Access { gpu: usize, in_place: bool },
    NoAccess { gpu: usize },
    SetFlags(u32),
    ClearFlags(u32),
    Granularity(u32),
}

#[derive(Clone, Copy, PartialEq)]
struct Attributes {
    preferred: u32,
    prefetched: u32,
    /// A bit for each GPU.
    accessible: u32,
    in_place: u32,
    flags: u32,
    granularity: u32,
}

impl Default for Attributes {
    fn default() -> Self {
        let flags = HOST_ACCESS | COHERENT;
        Self { preferred: NO_LOCATION, prefetched: NO_LOCATION, accessible: 0, in_place: 0, flags, granularity: 9 }
    }
}

impl Attributes {
    fn with(mut self, change: &Attribute) -> Self {
        match *change {
            Attribute::PreferredLocation(location) => self.preferred = location,
            Attribute::PrefetchLocation(location) => self.prefetched = location,
            Attribute::Access { gpu, in_place } => {
                self.accessible |= 1 << gpu;
                self.in_place = self.in_place & !(1 << gpu) | u32::from(in_place) << gpu;
            }
            Attribute::NoAccess { gpu } => {
                self.accessible &= !(1 << gpu);
                self.in_place &= !(1 << gpu);
            }
            Attribute::SetFlags(flags) => self.flags |= flags,
            Attribute::ClearFlags(flags) => self.flags &= !flags,
            Attribute::Granularity(granularity) => self.granularity = granularity.min(0x3f),
        }
        self
    }

    /// What holds for both.
    fn common(self, other: Self) -> Self {
        let agreed = |a, b| if a == b { a } else { NO_LOCATION };
        Self {
            preferred: agreed(self.preferred, other.preferred),
            prefetched: agreed(self.prefetched, other.prefetched),
            accessible: self.accessible & other.accessible,
            in_place: self.in_place & other.in_place,
            flags: self.flags & other.flags,
            granularity: self.granularity.min(other.granularity),
        }
    }
}

#[derive(Default)]
pub struct SharedMemory {
    ranges: RwLock<RangeMap<Attributes>>,
}

impl SharedMemory {
    pub fn set(&self, range: Range<u64>, changes: &[Attribute]) {
        let mut ranges = self.ranges.write();
        for (piece, old) in ranges.pieces(range) {
            ranges.merge(piece, changes.iter().fold(old.unwrap_or_default(), Attributes::with));
        }
    }

    /// Whether the GPU can reach all of the range without a fault, even while the pages move.
    pub fn is_always_mapped(&self, gpu: usize, range: Range<u64>) -> bool {
        let holds = |found: Attributes| found.accessible >> gpu & 1 != 0 && found.flags & ALWAYS_MAPPED != 0;
        self.ranges.read().pieces(range).into_iter().all(|(_, found)| found.is_some_and(holds))
    }

    /// The attribute of the kind asked for, as far as it holds for the whole range.
    pub fn get(&self, range: Range<u64>, question: Attribute) -> Attribute {
        let pieces = self.ranges.read().pieces(range);
        let each = || pieces.iter().map(|(_, attributes)| attributes.unwrap_or_default());
        let all = each().reduce(Attributes::common).unwrap_or_default();
        match question {
            Attribute::PreferredLocation(_) => Attribute::PreferredLocation(all.preferred),
            Attribute::PrefetchLocation(_) => Attribute::PrefetchLocation(all.prefetched),
            Attribute::Access { gpu, .. } | Attribute::NoAccess { gpu } => match all.accessible >> gpu & 1 {
                0 => Attribute::NoAccess { gpu },
                _ => Attribute::Access { gpu, in_place: all.in_place >> gpu & 1 != 0 },
            },
            Attribute::SetFlags(_) => Attribute::SetFlags(all.flags),
            Attribute::ClearFlags(_) => Attribute::ClearFlags(!each().fold(0, |any, piece| any | piece.flags)),
            Attribute::Granularity(_) => Attribute::Granularity(all.granularity),
        }
    }

    /// For a range that has been put to another use.
    pub fn forget(&self, range: Range<u64>) {
        self.ranges.write().remove(range);
    }

    /// The range around `address` that the GPU may reach, whether it may write there, and whether it is coherent.
    pub(super) fn find(&self, gpu: usize, address: u64) -> Option<(Range<u64>, bool, bool)> {
        let ranges = self.ranges.read();
        let (range, attributes) = ranges.get(address).filter(|(_, found)| found.accessible >> gpu & 1 != 0)?;
        Some((mapped_part(range, address)?, attributes.flags & GPU_READ_ONLY == 0, attributes.flags & COHERENT != 0))
    }
}

/// Narrows `range` towards `address` until all of it is mapped.
fn mapped_part(mut range: Range<u64>, address: u64) -> Option<Range<u64>> {
    let page = address & !(PAGE - 1);
    let half = |bytes: u64| (bytes / 2) & !(PAGE - 1);
    while !is_mapped(&range) {
        if range.end - range.start <= PAGE {
            return None;
        }
        range = page - half(page - range.start)..page + PAGE + half(range.end - page - PAGE);
    }
    Some(range)
}

/// Whether all of it is in the process's address space.
pub fn is_mapped(range: &Range<u64>) -> bool {
    // SAFETY: with MS_ASYNC, Linux only checks that the range is mapped.
    unsafe { libc::msync(range.start as _, (range.end - range.start) as _, libc::MS_ASYNC) == 0 }
}
