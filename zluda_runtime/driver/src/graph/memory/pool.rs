//! The pages that graphs share, and which slot of which region has each.
//!
//! A launch keeps the pages that its slots had last time, unless other work may still be using them. So graphs that
//! run in turn share their memory with nothing mapped anew, and graphs that run together never wait for each other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};

use cuda_api::*;
use hip_backend::memory::Page;
use hip_backend::{Event, EventOptions};
use rustc_hash::FxHashSet;

use super::{Allocation, Allocations, Class, Lease, Region};
use crate::Driver;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::graph::Work;
use crate::registry::unique_id;
use crate::stream::Stream;

type PageId = u64;

#[derive(Default)]
pub struct Pool {
    pages: BTreeMap<PageId, PageState>,
    /// By start.
    regions: BTreeMap<u64, RegionState>,
    /// By address, the allocations that have outlasted their launch, with their pages.
    live: BTreeMap<u64, (Arc<Allocation>, Vec<PageId>)>,
    /// By device and attribute.
    high_marks: BTreeMap<(CUdevice, u32), u64>,
}

struct PageState {
    hip: Arc<Page>,
    device: CUdevice,
    size: usize,
    /// The live allocations in it, and the launch that is being submitted.
    holders: usize,
    uses: Vec<Arc<Use>>,
}

struct RegionState {
    region: Arc<Region>,
    lease: Weak<Lease>,
    /// By slot. The page may have gone since.
    pages: BTreeMap<usize, PageId>,
    uses: Vec<Arc<Use>>,
}

/// A point in a stream, up to which its work may use some memory.
struct Use {
    stream: u64,
    end: Event,
}

/// What a launch does to memory.
#[derive(Default)]
pub struct Footprint {
    /// By the region's start.
    slots: BTreeMap<u64, (Arc<Lease>, BTreeSet<usize>)>,
    /// It allocates these and does not free them.
    lasting: Vec<Arc<Allocation>>,
    /// It frees these, which other graphs allocate.
    foreign: Vec<Arc<Allocation>>,
}

/// The pages of a launch that is being submitted.
#[derive(Default)]
struct Claim {
    pages: Vec<PageId>,
    /// The last work in the launch's regions, which it must follow.
    earlier: Vec<Arc<Use>>,
    /// The work in pages that it takes over because no memory is left.
    borrowed: Vec<Arc<Use>>,
    changes: Vec<(Arc<Region>, usize, PageId, Arc<Page>)>,
}

impl Use {
    fn record(stream: &Stream) -> Result<Arc<Self>> {
        let end = Event::new(stream.context.device.hip, EventOptions::default())?;
        stream.hip.record(&end)?;
        Ok(Arc::new(Self { stream: stream.id, end }))
    }

    fn is_over(self: &Arc<Self>) -> bool {
        matches!(self.end.is_done(), Ok(true))
    }
}

impl Footprint {
    pub fn new<'a>(works: impl Iterator<Item = &'a Work> + Clone) -> Self {
        let (allocations, frees) = (works.clone().filter_map(Work::allocates), works.filter_map(Work::frees));
        let without = |these: Vec<&Arc<Allocation>>, those: Vec<&Arc<Allocation>>| {
            let those: FxHashSet<_> = those.into_iter().map(Arc::as_ptr).collect();
            these.into_iter().filter(|each| !those.contains(&Arc::as_ptr(each))).cloned().collect()
        };
        let mut footprint = Self {
            slots: BTreeMap::new(),
            lasting: without(allocations.clone().collect(), frees.clone().collect()),
            foreign: without(frees.collect(), allocations.clone().collect()),
        };
        for allocation in allocations {
            let (lease, region) = (&allocation.lease, &allocation.lease.region);
            let (_, slots) = footprint.slots.entry(region.start).or_insert((Arc::clone(lease), BTreeSet::new()));
            slots.extend(region.slots_of(allocation.address, allocation.size));
        }
        footprint
    }

    fn regions(&self) -> impl Iterator<Item = (&Arc<Region>, impl Iterator<Item = usize>)> {
        self.slots.values().map(|(lease, slots)| (&lease.region, slots.iter().copied()))
    }
}

impl Allocations {
    /// Gives a launch its memory, has `submit` put it in the stream, and plays its allocations and frees through.
    pub(in crate::graph) fn launch(
        &self,
        footprint: &Footprint,
        stream: &Arc<Stream>,
        frees_first: bool,
        submit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if footprint.slots.is_empty() && footprint.foreign.is_empty() {
            return submit();
        }
        self.pool.lock().admit(footprint, frees_first)?;
        self.with_pages(footprint, stream, submit, |pool, last| {
            footprint.lasting.iter().for_each(|allocation| pool.begin(allocation));
            footprint.foreign.iter().try_for_each(|allocation| pool.end(allocation.address, Some(last)))
        })
    }

    /// Maps the memory of a later launch in the stream.
    pub(in crate::graph) fn upload(&self, footprint: &Footprint, stream: &Arc<Stream>) -> Result<()> {
        let has_memory = footprint.slots.is_empty() || !self.pool.lock().live_in(footprint).is_empty();
        if has_memory { Ok(()) } else { self.with_pages(footprint, stream, || Ok(()), |_, _| Ok(())) }
    }

    fn with_pages(
        &self,
        footprint: &Footprint,
        stream: &Arc<Stream>,
        submit: impl FnOnce() -> Result<()>,
        submitted: impl FnOnce(&mut Pool, &Arc<Use>) -> Result<()>,
    ) -> Result<()> {
        let device = footprint.regions().next().map_or(stream.context.device, |(region, _)| region.class.device);
        let claim = self.with_room(device, || self.pool.lock().claim(footprint, stream))?;
        let outcome = claim.take_effect(stream).and_then(|()| submit());
        // A launch that has failed halfway uses its pages too.
        let last = Use::record(stream);
        let mut pool = self.pool.lock();
        pool.release(&claim.pages);
        let last = last?;
        for id in &claim.pages {
            pool.pages.entry(*id).and_modify(|page| page.uses = vec![Arc::clone(&last)]);
        }
        for start in footprint.slots.keys() {
            pool.regions.entry(*start).and_modify(|state| state.uses = vec![Arc::clone(&last)]);
        }
        outcome.and_then(|()| submitted(&mut pool, &last))
    }

    /// Frees an allocation that a launch has left: at once, or after the work that a stream has now.
    pub fn free(&self, address: u64, stream: Option<&Stream>) -> Result<()> {
        let last = stream.map(Use::record).transpose()?;
        self.pool.lock().end(address, last.as_ref())
    }

    /// Gives back the pages that no allocation and no unfinished work has. Says whether there were any.
    pub fn trim(&self, device: &Device) -> Result<bool> {
        let mut pool = self.pool.lock();
        let is_idle = |_: &PageId, page: &mut PageState| {
            page.device == device.ordinal && page.holders == 0 && page.uses.iter().all(Use::is_over)
        };
        let idle: Vec<_> = pool.pages.extract_if(.., is_idle).map(|(_, page)| page.hip).collect();
        let regions: Vec<_> = pool.regions.values().map(|state| Arc::clone(&state.region)).collect();
        drop(pool);
        let doomed: FxHashSet<_> = idle.iter().map(Arc::as_ptr).collect();
        for region in regions.iter().filter(|_| !idle.is_empty()) {
            region.hide(|page| doomed.contains(&Arc::as_ptr(page)))?;
        }
        Ok(!idle.is_empty())
    }

    /// As on NVIDIA's driver, a page counts as used until it is trimmed.
    pub fn attribute(&self, device: CUdevice, attribute: CUgraphMem_attribute) -> Result<u64> {
        let pool = self.pool.lock();
        match attribute {
            CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT | CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT => Ok(pool.bytes(device)),
            _ if HIGH_MARKS.contains(&attribute) => Ok(*pool.high_marks.get(&(device, attribute.0)).unwrap_or(&0)),
            _ => Err(Error::InvalidValue),
        }
    }

    /// Only a high-water mark can be set, and only to zero, which takes it back to the present.
    pub fn set_attribute(&self, device: CUdevice, attribute: CUgraphMem_attribute, value: u64) -> Result<()> {
        ensure(value == 0 && HIGH_MARKS.contains(&attribute))?;
        let mut pool = self.pool.lock();
        let bytes = pool.bytes(device);
        pool.high_marks.insert((device, attribute.0), bytes);
        Ok(())
    }
}

const HIGH_MARKS: [CUgraphMem_attribute; 2] = [CU_GRAPH_MEM_ATTR_USED_MEM_HIGH, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH];

impl Pool {
    /// A region of at least `size` bytes.
    pub(super) fn lease(&mut self, driver: &Driver, class: &Class, size: usize) -> Result<Arc<Lease>> {
        let is_spare = |state: &&RegionState| {
            let fits = state.region.class == *class && state.region.size >= size;
            fits && state.lease.strong_count() == 0 && state.uses.iter().all(Use::is_over)
        };
        let spare = self.regions.values().find(is_spare).map(|state| Arc::clone(&state.region));
        let region = spare.map_or_else(|| Region::reserve(driver, class, size), Ok)?;
        let (lease, (unleased, pages, uses)) = (region.lease(), Default::default());
        let state = self.regions.entry(region.start).or_insert(RegionState { region, lease: unleased, pages, uses });
        state.lease = Arc::downgrade(&lease);
        Ok(lease)
    }

    fn bytes(&self, device: CUdevice) -> u64 {
        self.pages.values().filter(|page| page.device == device).map(|page| page.size as u64).sum()
    }

    fn live_in(&self, footprint: &Footprint) -> Vec<u64> {
        footprint.regions().flat_map(|(region, _)| self.live.range(region.addresses())).map(|(&at, _)| at).collect()
    }

    fn admit(&mut self, footprint: &Footprint, frees_first: bool) -> Result<()> {
        if !footprint.foreign.iter().all(|allocation| self.live.contains_key(&allocation.address)) {
            return Err(not_live());
        }
        let left = self.live_in(footprint);
        if !frees_first && !left.is_empty() {
            return Err(Error::invalid("an allocation of the graph's previous launch has not been freed"));
        }
        left.into_iter().try_for_each(|address| self.end(address, None))
    }

    fn claim(&mut self, footprint: &Footprint, stream: &Stream) -> Result<Claim> {
        let earlier = footprint.slots.keys().flat_map(|start| &self.regions[start].uses).cloned().collect();
        let mut claim = Claim { earlier, ..Claim::default() };
        self.find_pages(footprint, stream, &mut claim).inspect_err(|_| self.release(&claim.pages))?;
        for (region, slot, id, _) in &claim.changes {
            self.regions.entry(region.start).and_modify(|state| _ = state.pages.insert(*slot, *id));
        }
        for device in claim.changes.iter().map(|(region, ..)| region.class.device.ordinal).collect::<BTreeSet<_>>() {
            let bytes = self.bytes(device);
            for attribute in HIGH_MARKS {
                let mark = self.high_marks.entry((device, attribute.0)).or_default();
                *mark = bytes.max(*mark);
            }
        }
        Ok(claim)
    }

    fn find_pages(&mut self, footprint: &Footprint, stream: &Stream, claim: &mut Claim) -> Result<()> {
        let earlier = &claim.earlier;
        let is_behind = |last: &Arc<Use>| {
            last.stream == stream.id || earlier.iter().any(|own| Arc::ptr_eq(own, last)) || last.is_over()
        };
        let is_free = |page: &PageState| page.holders == 0 && page.uses.iter().all(is_behind);
        let mut lacking = Vec::new();
        for (region, slots) in footprint.regions() {
            let had = &self.regions[&region.start].pages;
            for slot in slots {
                match had.get(&slot).and_then(|id| Some((id, self.pages.get_mut(id).filter(|page| is_free(page))?))) {
                    Some((&id, page)) => {
                        page.holders += 1;
                        claim.pages.push(id);
                    }
                    None => lacking.push((region, slot)),
                }
            }
        }
        if lacking.is_empty() {
            return Ok(());
        }
        let unheld = self.pages.iter().filter(|(_, page)| page.holders == 0).map(|(&id, _)| id);
        let (mut free, mut busy): (Vec<_>, Vec<_>) = unheld.partition(|id| is_free(&self.pages[id]));
        for (region, slot) in lacking {
            let class = &region.class;
            let id = match self.take_from(&mut free, class) {
                Some(id) => id,
                None => self.add_page(class).or_else(|error| {
                    let id = self.take_from(&mut busy, class).ok_or(error)?;
                    claim.borrowed.extend_from_slice(&self.pages[&id].uses);
                    Ok::<_, Error>(id)
                })?,
            };
            self.pages.entry(id).and_modify(|page| page.holders += 1);
            claim.pages.push(id);
            claim.changes.push((Arc::clone(region), slot, id, Arc::clone(&self.pages[&id].hip)));
        }
        Ok(())
    }

    fn take_from(&self, list: &mut Vec<PageId>, class: &Class) -> Option<PageId> {
        let fits = |id: &PageId| (self.pages[id].device, self.pages[id].size) == (class.device.ordinal, class.page);
        list.iter().rposition(fits).map(|position| list.swap_remove(position))
    }

    fn add_page(&mut self, class: &Class) -> Result<PageId> {
        let (id, hip) = (unique_id(), Arc::new(Page::new(class.device.hip, class.page)?));
        let page = PageState { hip, device: class.device.ordinal, size: class.page, holders: 0, uses: Vec::new() };
        self.pages.insert(id, page);
        Ok(id)
    }

    fn release(&mut self, pages: &[PageId]) {
        pages.iter().for_each(|id| _ = self.pages.entry(*id).and_modify(|page| page.holders -= 1));
    }

    fn begin(&mut self, allocation: &Arc<Allocation>) {
        let region = &allocation.lease.region;
        let slots = self.regions[&region.start].pages.range(region.slots_of(allocation.address, allocation.size));
        let pages: Vec<PageId> = slots.map(|(_, &id)| id).collect();
        pages.iter().for_each(|id| _ = self.pages.entry(*id).and_modify(|page| page.holders += 1));
        self.live.insert(allocation.address, (Arc::clone(allocation), pages));
    }

    fn end(&mut self, address: u64, last: Option<&Arc<Use>>) -> Result<()> {
        let (allocation, pages) = self.live.remove(&address).ok_or_else(not_live)?;
        self.release(&pages);
        let add = |uses: &mut Vec<Arc<Use>>| {
            uses.retain(|each| last.is_none_or(|last| last.stream != each.stream));
            uses.extend(last.cloned());
        };
        pages.iter().for_each(|id| _ = self.pages.entry(*id).and_modify(|page| add(&mut page.uses)));
        self.regions.entry(allocation.lease.region.start).and_modify(|state| add(&mut state.uses));
        Ok(())
    }
}

fn not_live() -> Error {
    Error::invalid("no launch has left this allocation, or it is freed already")
}

impl Claim {
    /// Puts the waits and the mapping in the stream.
    fn take_effect(&self, stream: &Arc<Stream>) -> Result<()> {
        if !self.changes.is_empty() {
            let (earlier, changes) = (self.earlier.clone(), self.changes.clone());
            stream.defer(move |_| {
                earlier.iter().try_for_each(|last| last.end.synchronize())?;
                for (region, slot, _, page) in changes {
                    region.show(slot, page)?;
                }
                Ok(hip_backend::memory::await_mappings()?)
            })?;
        }
        let mut others = self.earlier.iter().chain(&self.borrowed).filter(|last| last.stream != stream.id);
        Ok(others.try_for_each(|last| stream.hip.wait(&last.end))?)
    }
}
