//! Hints about managed memory.
//!
//! Each is passed on to HIP, which can act on it only where memory migrates. What a program reads back comes from our
//! own record, so that it is the same on every system.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use cuda_api::*;
use hip_backend::raw as hip;

use super::{Allocation, Found, Kind, Place};
use crate::Driver;
use crate::error::{Error, Result, ensure};
use crate::stream::Stream;

const PAGE: usize = 4096;

/// What has been said about a page.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Advice {
    pub read_mostly: bool,
    pub preferred: Option<Place>,
    /// Ordinals, or `CU_DEVICE_CPU`, in order.
    pub accessed_by: Vec<CUdevice>,
    pub prefetched: Option<Place>,
}

impl Advice {
    /// What holds for both.
    fn common(mut self, other: &Self) -> Self {
        self.read_mostly &= other.read_mostly;
        self.preferred = self.preferred.filter(|_| self.preferred == other.preferred);
        self.prefetched = self.prefetched.filter(|_| self.prefetched == other.prefetched);
        self.accessed_by.retain(|processor| other.accessed_by.contains(processor));
        self
    }
}

/// The advice for an allocation's pages. Each entry holds from its page up to the next entry.
#[derive(Default)]
pub struct Pages(BTreeMap<usize, Advice>);

impl Pages {
    /// Whether the program has said where any should be, or that it should stay there.
    pub fn are_placed(&self) -> bool {
        self.0.values().any(|advice| advice.preferred.is_some() || !advice.accessed_by.is_empty())
    }

    fn at(&self, page: usize) -> Advice {
        self.0.range(..=page).next_back().map(|(_, advice)| advice.clone()).unwrap_or_default()
    }

    fn change(&mut self, pages: Range<usize>, change: impl Fn(&mut Advice)) {
        for edge in [pages.start, pages.end] {
            self.0.insert(edge, self.at(edge));
        }
        self.0.range_mut(pages).for_each(|(_, advice)| change(advice));
    }

    fn common(&self, pages: Range<usize>) -> Advice {
        self.0.range(pages.clone()).map(|(_, advice)| advice).fold(self.at(pages.start), Advice::common)
    }
}

/// Some bytes of one managed allocation.
pub struct ManagedRange {
    allocation: Arc<Allocation>,
    bytes: Range<usize>,
}

impl ManagedRange {
    pub fn new(driver: &Driver, address: u64, size: usize) -> Result<Self> {
        let Found { allocation, offset } = driver.memory.space.get(address)?;
        ensure(allocation.is_managed() && size != 0 && size <= allocation.size - offset)?;
        Ok(Self { allocation, bytes: offset..offset + size })
    }

    /// The advice that all its pages share.
    pub fn advice(&self) -> Advice {
        self.with_pages(|pages, range| pages.common(range))
    }

    /// `place` is looked at only if the advice concerns one.
    pub fn advise(&self, driver: &Driver, advice: CUmem_advise, place: Result<Place>) -> Result<()> {
        let place = match advice {
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION | CU_MEM_ADVISE_SET_ACCESSED_BY | CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
                place?
            }
            _ => Place::Device(self.allocation.device.ordinal),
        };
        let processor = processor(driver, place).map_err(|_| Error::InvalidValue)?;
        let set_accessed = |page: &mut Advice| {
            if let Err(index) = page.accessed_by.binary_search(&place.ordinal()) {
                page.accessed_by.insert(index, place.ordinal());
            }
        };
        let (translated, change): (_, &dyn Fn(&mut Advice)) = match advice {
            CU_MEM_ADVISE_SET_READ_MOSTLY => (hip::hipMemAdviseSetReadMostly, &|page| page.read_mostly = true),
            CU_MEM_ADVISE_UNSET_READ_MOSTLY => (hip::hipMemAdviseUnsetReadMostly, &|page| page.read_mostly = false),
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION => {
                (hip::hipMemAdviseSetPreferredLocation, &|page| page.preferred = Some(place))
            }
            CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION => {
                (hip::hipMemAdviseUnsetPreferredLocation, &|page| page.preferred = None)
            }
            CU_MEM_ADVISE_SET_ACCESSED_BY => (hip::hipMemAdviseSetAccessedBy, &set_accessed),
            CU_MEM_ADVISE_UNSET_ACCESSED_BY => {
                (hip::hipMemAdviseUnsetAccessedBy, &|page| page.accessed_by.retain(|&each| each != place.ordinal()))
            }
            _ => return Err(Error::InvalidValue),
        };
        self.with_pages(|pages, range| pages.change(range, change));
        let (address, size) = self.whole_pages();
        hinted(hip_backend::memory::advise(address, size, translated, processor))
    }

    /// Notes the prefetch at once, as CUDA does, and gives the work for a stream.
    pub fn prefetch(&self, driver: &Driver, to: Place) -> Result<Prefetch> {
        let processor = processor(driver, to)?;
        self.with_pages(|pages, range| pages.change(range, |page| page.prefetched = Some(to)));
        let (address, size) = self.whole_pages();
        Ok(Prefetch { address, size, processor })
    }

    /// HIP takes hints for whole pages only, and none past the end of the allocation.
    fn whole_pages(&self) -> (u64, usize) {
        let (start, end) = (self.bytes.start / PAGE * PAGE, self.bytes.end.next_multiple_of(PAGE));
        (self.allocation.start + start as u64, end.min(self.allocation.size) - start)
    }

    fn with_pages<T: Default>(&self, body: impl FnOnce(&mut Pages, Range<usize>) -> T) -> T {
        let Kind::Managed { pages, .. } = &self.allocation.kind else { return T::default() };
        body(&mut pages.lock(), self.bytes.start / PAGE..self.bytes.end.div_ceil(PAGE))
    }
}

#[derive(Clone, Copy)]
pub struct Prefetch {
    address: u64,
    size: usize,
    processor: Option<hip_backend::Device>,
}

impl Prefetch {
    pub fn submit(self, stream: &Stream) -> Result<()> {
        hinted(stream.hip.prefetch(self.address, self.size, self.processor))
    }
}

/// HIP's name for a place, in which `None` is the host.
fn processor(driver: &Driver, place: Place) -> Result<Option<hip_backend::Device>> {
    match place {
        Place::Device(ordinal) => Ok(Some(driver.device(ordinal)?.hip)),
        Place::Host | Place::Node(_) => Ok(None),
    }
}

/// A program is as correct without a hint that HIP cannot take.
fn hinted(answer: hip_backend::Result<()>) -> Result<()> {
    if let Err(error) = answer {
        tracing::debug!("a hint was not taken: {error}");
    }
    Ok(())
}
