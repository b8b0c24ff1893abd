//! The addresses that one graph at a time allocates from. A region is a row of slots, each of which can show a page.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::sync::Arc;

use cuda_api::*;
use hip_backend::memory::{Access, Page, Reservation, Window};
use parking_lot::Mutex;

use crate::Driver;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{self, Foreign, GRANULARITY};

/// NVIDIA's unit. Small allocations have small pages, so that one which outlasts its launch does not hold much.
const LARGE_PAGE: usize = 32 << 20;

/// What the allocations of a region have in common.
#[derive(Clone)]
pub struct Class {
    pub device: &'static Device,
    pub page: usize,
    grants: Vec<(hip_backend::Device, Access)>,
}

/// It lasts as long as the process, and serves the next graph when one has done with it.
pub struct Region {
    pub(super) class: Class,
    pub(super) start: u64,
    pub(super) size: usize,
    reservation: Arc<Reservation>,
    /// By slot.
    windows: Mutex<BTreeMap<usize, Window>>,
    extents: Mutex<Extents>,
}

#[derive(Default)]
struct Extents {
    /// By start, the size of the latest allocation there.
    latest: BTreeMap<u64, usize>,
    /// Nothing has been allocated from here on.
    end: u64,
}

/// A graph's right to a region. Its allocations share it.
pub struct Lease {
    pub region: Arc<Region>,
}

impl Class {
    pub fn new(driver: &Driver, device: &'static Device, size: usize, peers: &[CUmemAccessDesc]) -> Result<Self> {
        let mut grants = vec![(device.hip, Access::ReadWrite)];
        for (peer, access) in driver.grants(device, peers)? {
            if peer.ordinal != device.ordinal && access != Access::None {
                Foreign::for_ever();
                grants.push((peer.hip, access));
            }
        }
        Ok(Self { device, page: if size <= GRANULARITY / 4 { GRANULARITY } else { LARGE_PAGE }, grants })
    }
}

impl PartialEq for Class {
    fn eq(&self, other: &Self) -> bool {
        self.page == other.page && self.grants == other.grants
    }
}

impl Region {
    /// It has room for `least` bytes, and if possible for the graph to grow without another.
    pub(super) fn reserve(driver: &Driver, class: &Class, least: usize) -> Result<Arc<Self>> {
        let least = least.next_multiple_of(class.page);
        let whole_device = class.device.hip.memory_info()?.1.next_multiple_of(class.page);
        let ample = (1024 * class.page).max(4 * least).min(whole_device);
        let reserve = |size| Reservation::new(size + GRANULARITY, 0).map(|reservation| (Arc::new(reservation), size));
        let (reservation, size) = reserve(ample).or_else(|_| reserve(least))?;
        let (start, (windows, extents)) =
            (reservation.address().next_multiple_of(GRANULARITY as u64), Default::default());
        let region = Arc::new(Self { class: class.clone(), start, size, reservation, windows, extents });
        let entry = memory::Allocation::new(start, size, class.device, memory::Kind::Graph(Arc::clone(&region)));
        driver.memory.space.insert(entry);
        Ok(region)
    }

    pub(super) fn lease(self: &Arc<Self>) -> Arc<Lease> {
        *self.extents.lock() = Extents::default();
        Arc::new(Lease { region: Arc::clone(self) })
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.start..self.start + self.size as u64
    }

    pub(super) fn slots_of(&self, address: u64, size: usize) -> Range<usize> {
        let offset = (address - self.start) as usize;
        offset / self.class.page..(offset + size).div_ceil(self.class.page)
    }

    fn address_of(&self, slot: usize) -> u64 {
        self.start + (slot * self.class.page) as u64
    }

    pub(super) fn add_extent(&self, address: u64, size: usize) {
        let (Extents { latest, end }, own_end) = (&mut *self.extents.lock(), address + size as u64);
        latest.extract_if(address..own_end, |_, _| true).for_each(drop);
        latest.insert(address, size);
        *end = own_end.max(*end);
    }

    /// The start and size of the latest allocation that holds an address.
    pub fn extent_at(&self, address: u64) -> Option<(u64, usize)> {
        let (&start, &size) = self.extents.lock().latest.range(..=address).next_back()?;
        (address - start < size as u64).then_some((start, size))
    }

    /// The addresses inside a range at which one page ends and the next begins.
    pub fn seams(&self, address: u64, size: usize) -> Result<Vec<u64>> {
        if address + size as u64 > self.extents.lock().end {
            return Err(Error::invalid(format!(
                "{size} bytes at {address:#x} pass the end of the graph's allocations"
            )));
        }
        Ok(self.slots_of(address, size).skip(1).map(|slot| self.address_of(slot)).collect())
    }

    /// No work may be using the slot.
    pub(super) fn show(&self, slot: usize, page: Arc<Page>) -> Result<()> {
        let (mut windows, Class { device, page: size, grants }) = (self.windows.lock(), &self.class);
        let window = match windows.entry(slot) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                place.insert(Window::open(device.hip, Arc::clone(&self.reservation), self.address_of(slot), *size)?)
            }
        };
        Ok(window.show(page, grants.iter().copied())?)
    }

    pub(super) fn hide(&self, is_doomed: impl Fn(&Arc<Page>) -> bool) -> Result<()> {
        let mut windows = self.windows.lock();
        Ok(windows.values_mut().filter(|window| window.shown().is_some_and(&is_doomed)).try_for_each(Window::clear)?)
    }
}
