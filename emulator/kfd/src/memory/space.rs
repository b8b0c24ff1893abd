//! A GPU's page table, and the only place where its addresses become host pointers.
//!
//! Whoever holds a pointer also holds the buffer behind it, so freeing memory under a running kernel cannot crash the
//! emulator. Memory of the process's own is the exception: the program must not unmap it while a GPU uses it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use amdgpu_exec::{Memory, Region};
use parking_lot::{Mutex, RwLock};

use super::ranges::RangeMap;
use super::{Buffer, SharedMemory, flags};
use crate::settings::{self, Feature};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("{} bad address {address:#x}", if *.access == Access::Write { "write to" } else { "read from" })]
pub struct BadAddress {
    pub address: u64,
    pub access: Access,
}

impl BadAddress {
    /// Any other address is outside the 48 bits that the page tables cover.
    pub fn is_canonical(self) -> bool {
        matches!(self.address.cast_signed() >> 47, 0 | -1)
    }
}

/// Host memory that GPU addresses can be mapped to.
#[derive(Clone)]
pub struct Backing {
    host: Range<u64>,
    buffer: Option<Arc<Buffer>>,
    /// It is the host's and no GPU caches it, so atomics on it must cross the bus.
    pub is_across_bus: bool,
}

impl Backing {
    pub fn of(buffer: Arc<Buffer>) -> Self {
        Self { host: buffer.host()..buffer.host() + buffer.size(), buffer: Some(buffer), is_across_bus: false }
    }

    /// # Safety
    /// The range must stay mapped for as long as a GPU uses it.
    pub unsafe fn user_memory(host: Range<u64>) -> Self {
        Self { host, buffer: None, is_across_bus: false }
    }

    pub fn buffer(&self) -> Option<&Arc<Buffer>> {
        self.buffer.as_ref()
    }

    pub fn part(mut self, offset: u64, len: u64) -> Option<Self> {
        let start = self.host.start.checked_add(offset)?;
        self.host = start..start.checked_add(len).filter(|&end| end <= self.host.end)?;
        Some(self)
    }
}

#[derive(Clone)]
struct Mapping {
    /// Added to a GPU address, with wrapping. It holds for any part of the mapping.
    to_host: u64,
    writable: bool,
    is_across_bus: bool,
    buffer: Option<Arc<Buffer>>,
}

pub struct AddressSpace {
    gpu: usize,
    mappings: RwLock<RangeMap<Mapping>>,
    shared: Arc<SharedMemory>,
    /// Grows whenever a translation may have ceased to hold.
    generation: AtomicU64,
    /// Mappings that the graphics driver has accepted and not yet made.
    queued: Mutex<Vec<(u64, Backing)>>,
}

impl AddressSpace {
    pub fn new(gpu: usize, shared: Arc<SharedMemory>) -> Self {
        Self { gpu, mappings: RwLock::default(), shared, generation: AtomicU64::new(0), queued: Mutex::default() }
    }

    /// As the compute driver does: it waits for its update, and so for all that were queued before.
    pub fn map(&self, address: u64, backing: Backing, writable: bool) {
        self.queued.lock().drain(..).for_each(|(address, backing)| self.insert(address, backing, true));
        self.insert(address, backing, writable);
    }

    /// As the graphics driver does, which waits for nothing.
    pub fn queue_map(&self, address: u64, backing: Backing) {
        match settings::get().is_none_or(|settings| settings.has(Feature::PromptMappings)) {
            true => self.insert(address, backing, true),
            false => self.queued.lock().push((address, backing)),
        }
    }

    fn insert(&self, address: u64, backing: Backing, writable: bool) {
        let range = address..address.saturating_add(backing.host.end - backing.host.start);
        let Backing { host, buffer, is_across_bus } = backing;
        let mapping = Mapping { to_host: host.start.wrapping_sub(address), writable, is_across_bus, buffer };
        self.shared.forget(range.clone());
        self.mappings.write().insert(range, mapping);
        self.invalidate();
    }

    pub fn unmap(&self, range: Range<u64>) {
        self.queued.lock().retain(|(address, _)| !range.contains(address));
        self.mappings.write().remove(range);
        self.invalidate();
    }

    /// Makes running kernels translate their addresses again.
    pub fn invalidate(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// The addresses of the mapped buffer that holds `address`. Shared virtual memory does not count.
    pub fn buffer_at(&self, address: u64) -> Option<Range<u64>> {
        self.mappings.read().get(address).map(|(range, _)| range)
    }

    pub fn has_buffer_in(&self, range: Range<u64>) -> bool {
        self.mappings.read().overlaps(range)
    }

    /// The whole mapping that holds `address`.
    pub fn mapping(&self, address: u64) -> Option<Span> {
        let found = self.mappings.read().get(address).map(|(range, mapping)| (range, mapping.clone()));
        let (range, mapping) = found.or_else(|| {
            let (range, writable, is_across_bus) = self.shared.find(self.gpu, address)?;
            Some((range, Mapping { to_host: 0, writable, is_across_bus, buffer: None }))
        })?;
        Some(Span { range, mapping })
    }

    /// From `address` on, as much of `len` as is contiguous in the host.
    fn start_of(&self, address: u64, len: u64, access: Access) -> Result<Span, BadAddress> {
        let found = self.mapping(address).filter(|span| access == Access::Read || span.mapping.writable);
        let mut span = found.ok_or(BadAddress { address, access })?;
        span.range = address..span.range.end.min(address.saturating_add(len));
        Ok(span)
    }

    /// A structure that the GPU shares with the CPU. It must be aligned to its words, and lie in one mapping.
    pub fn structure(&self, address: u64, len: u64, access: Access) -> Result<Span, BadAddress> {
        let span = self.start_of(address, len, access)?;
        let is_sound = span.size() == len && address.is_multiple_of(if len < 8 { 4 } else { 8 });
        is_sound.then_some(span).ok_or(BadAddress { address, access })
    }

    pub fn read(&self, mut address: u64, mut bytes: &mut [u8]) -> Result<(), BadAddress> {
        while !bytes.is_empty() {
            let span = self.start_of(address, bytes.len() as u64, Access::Read)?;
            // SAFETY: the span is readable, and no longer than `bytes`.
            unsafe { ptr::copy_nonoverlapping(span.host(), bytes.as_mut_ptr(), span.size() as usize) };
            address += span.size();
            bytes = &mut bytes[span.size() as usize..];
        }
        Ok(())
    }

    pub fn write(&self, mut address: u64, mut bytes: &[u8]) -> Result<(), BadAddress> {
        while !bytes.is_empty() {
            let span = self.start_of(address, bytes.len() as u64, Access::Write)?;
            // SAFETY: the span is writable, and no longer than `bytes`.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), span.host(), span.size() as usize) };
            address += span.size();
            bytes = &bytes[span.size() as usize..];
        }
        Ok(())
    }

    pub fn copy(&self, from: u64, to: u64, len: u64) -> Result<(), BadAddress> {
        let mut done = 0;
        while done < len {
            let source = self.start_of(from + done, len - done, Access::Read)?;
            let target = self.start_of(to + done, source.size(), Access::Write)?;
            // SAFETY: the target is writable, and no longer than the readable source.
            unsafe { ptr::copy(source.host(), target.host(), target.size() as usize) };
            done += target.size();
        }
        Ok(())
    }
}

/// GPU addresses that are contiguous in the host.
pub struct Span {
    range: Range<u64>,
    mapping: Mapping,
}

impl Span {
    pub fn start(&self) -> u64 {
        self.range.start
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    pub fn is_writable(&self) -> bool {
        self.mapping.writable
    }

    pub fn u32(&self, offset: u64) -> &AtomicU32 {
        // SAFETY: the field is aligned and inside memory that lives as long as the span.
        unsafe { AtomicU32::from_ptr(self.field(offset)) }
    }

    pub fn u64(&self, offset: u64) -> &AtomicU64 {
        // SAFETY: as above.
        unsafe { AtomicU64::from_ptr(self.field(offset)) }
    }

    fn field<T>(&self, offset: u64) -> *mut T {
        let field = self.host().wrapping_add(offset as usize).cast::<T>();
        assert!(offset + size_of::<T>() as u64 <= self.size() && field.is_aligned(), "not a field of the structure");
        field
    }

    fn host(&self) -> *mut u8 {
        self.range.start.wrapping_add(self.mapping.to_host) as *mut u8
    }
}

/// The address space as one thread's waves see it. It holds on to all that it has shown them.
pub struct View<'a> {
    space: &'a AddressSpace,
    generation: Cell<u64>,
    held: RefCell<BTreeMap<u64, Arc<Buffer>>>,
}

impl<'a> View<'a> {
    pub fn new(space: &'a AddressSpace) -> Self {
        Self { space, generation: Cell::new(space.generation.load(Ordering::Acquire)), held: RefCell::default() }
    }

    /// Catches up with changes to the mappings, if there were any. `forget` must drop every region that was shown.
    pub fn refresh(&self, forget: impl FnOnce()) {
        let generation = self.space.generation.load(Ordering::Acquire);
        if self.generation.replace(generation) != generation {
            forget();
            self.held.borrow_mut().clear();
        }
    }
}

// SAFETY: a region's buffer is held until `refresh` has had it forgotten, and mappings keep a page's alignment.
unsafe impl Memory for View<'_> {
    fn region(&self, address: u64) -> Option<Region> {
        let span = self.space.mapping(address)?;
        let loses_atomics =
            span.mapping.is_across_bus && settings::get().is_some_and(|it| !it.has(Feature::PcieAtomics));
        let (start, len, host, writable) = (span.start(), span.size(), span.host(), span.is_writable());
        let kind = span.mapping.buffer.as_ref().map_or(0, |buffer| buffer.origin().flags);
        let is_uncached = span.mapping.is_across_bus || kind & (flags::UNCACHED | flags::EXTENDED_COHERENT) != 0;
        let region = Region { start, len, host, writable, loses_atomics, is_uncached };
        self.held.borrow_mut().extend(span.mapping.buffer.map(|buffer| (buffer.host(), buffer)));
        Some(region)
    }
}
