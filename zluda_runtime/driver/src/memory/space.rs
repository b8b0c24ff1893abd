//! The map from addresses to allocations.
//!
//! Allocations do not overlap. Each owns its HIP memory, which is freed when the last reference goes. That may wait
//! for the GPU, so it never happens under the map's lock.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_api::*;
use hip_backend::memory::{Access, Buffer, Registration, Rows};
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};

use super::advice::Pages;
use super::migration::Migrant;
use super::outline::{self, Outline};
use super::pool::Lease;
use super::virtual_memory::Mapping;
use super::{Foreign, HostPages};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::graph::Region;
use crate::registry::unique_id;

pub struct Allocation {
    pub start: u64,
    pub size: usize,
    pub id: u64,
    pub device: &'static Device,
    /// The handle and id of the context that it ends with. Pools and mappings belong to none.
    pub owner: Option<(CUcontext, u64)>,
    /// A module or an array holds it, and only that frees it.
    pub is_held: bool,
    /// Blocking copies and fills wait for it to be written, even where they otherwise need not.
    pub synchronous: AtomicBool,
    /// It must end before the memory does.
    pub(super) _host_pages: Option<HostPages>,
    pub kind: Kind,
    pub(super) _foreign: Option<Foreign>,
}

pub enum Kind {
    Device(Buffer),
    Pinned {
        _buffer: Buffer,
        flags: u32,
    },
    Registered {
        registration: Registration,
        flags: u32,
    },
    Managed {
        _buffer: Buffer,
        pages: Mutex<Pages>,
        migrant: Option<Migrant>,
    },
    Imported {
        _buffer: Buffer,
    },
    Pooled(Lease),
    PoolImport {
        _buffer: Buffer,
    },
    Mapped(Mapping),
    /// Not one allocation, but the addresses from which a graph makes its own.
    Graph(Arc<Region>),
}

impl Kind {
    pub(super) fn managed(buffer: Buffer) -> Self {
        Self::Managed {
            migrant: Migrant::new(buffer.address(), buffer.size()),
            _buffer: buffer,
            pages: Mutex::default(),
        }
    }
}

impl Allocation {
    pub fn new(start: u64, size: usize, device: &'static Device, kind: Kind) -> Self {
        let synchronous = AtomicBool::new(matches!(kind, Kind::Managed { .. }));
        let _foreign = (!matches!(kind, Kind::Device(_) | Kind::Pooled(_) | Kind::Graph(_))).then(Foreign::begin);
        let (id, owner, is_held) = (unique_id(), None, false);
        let mut new = Self { start, size, id, device, owner, is_held, synchronous, _host_pages: None, kind, _foreign };
        // A GPU without PCIe atomics caches the managed memory that it makes, and another GPU's is coherent.
        if new.is_host() || new.is_managed() && device.has_host_atomics {
            new._host_pages = Some(HostPages::mark(new.device_start(), size));
        }
        new
    }

    pub fn owned_by(context: &Context, start: u64, size: usize, kind: Kind) -> Self {
        Self { owner: Some((context.handle, context.id)), ..Self::new(start, size, context.device, kind) }
    }

    pub fn end(&self) -> u64 {
        self.start + self.size as u64
    }

    pub fn is_host(&self) -> bool {
        matches!(self.kind, Kind::Pinned { .. } | Kind::Registered { .. })
    }

    pub fn is_managed(&self) -> bool {
        matches!(self.kind, Kind::Managed { .. })
    }

    /// Where it starts for kernels.
    pub fn device_start(&self) -> u64 {
        match &self.kind {
            Kind::Registered { registration, .. } => registration.device_address(),
            _ => self.start,
        }
    }
}

/// An address, as a place in an allocation.
pub struct Found {
    pub allocation: Arc<Allocation>,
    pub offset: usize,
}

impl Found {
    /// The start and size of what the program allocated there.
    pub fn range(&self) -> (u64, usize) {
        let Allocation { start, size, kind, .. } = &*self.allocation;
        let inner = if let Kind::Graph(region) = kind { region.extent_at(start + self.offset as u64) } else { None };
        inner.unwrap_or((*start, *size))
    }
}

/// What a copy or a fill has to know about the bytes that it touches.
#[derive(Clone, Default)]
pub struct Span {
    pub residence: Residence,
    /// Added, with wrapping, to make an address the one that kernels use.
    pub device_offset: u64,
    /// A blocking call must have finished with it on return.
    pub synchronous: bool,
    /// The addresses inside it at which one mapping ends and the next begins. HIP does not cross them.
    pub seams: Vec<u64>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Residence {
    /// Always in reach of this device's kernels.
    Device(CUdevice),
    /// Device memory that may be out of reach of kernels, or another process's.
    #[default]
    Mapped,
    Managed,
    /// Pinned or registered.
    Host,
    /// The program's own memory, which it may use again as soon as the call returns.
    Pageable,
}

/// Registered memory appears twice if kernels find it at another address than the host.
#[derive(Default)]
pub struct AddressSpace(RwLock<BTreeMap<u64, Arc<Allocation>>>);

impl AddressSpace {
    /// Returns the allocation's start.
    pub fn insert(&self, allocation: Allocation) -> u64 {
        let (start, device_start, allocation) = (allocation.start, allocation.device_start(), Arc::new(allocation));
        let mut map = self.0.write();
        if device_start != start {
            map.insert(device_start, Arc::clone(&allocation));
        }
        map.insert(start, allocation);
        start
    }

    pub fn find(&self, address: u64) -> Option<Found> {
        self.look_up(address, |allocation, offset| Found { allocation: allocation.clone(), offset })
    }

    /// Shows `read` the allocation that holds an address, and the offset in it. The map is locked meanwhile.
    #[inline(always)]
    pub fn peek<T>(&self, address: u64, read: impl FnOnce(&Allocation, usize) -> T) -> Option<T> {
        self.look_up(address, |allocation, offset| read(allocation, offset))
    }

    #[inline(always)]
    fn look_up<T>(&self, address: u64, read: impl FnOnce(&Arc<Allocation>, usize) -> T) -> Option<T> {
        let map = self.0.read();
        let (start, allocation) = map.range(..=address).next_back()?;
        let offset = (address - start) as usize;
        (offset < allocation.size).then(|| read(allocation, offset))
    }

    /// The allocation that holds an address, which is an invalid value if there is none.
    pub fn get(&self, address: u64) -> Result<Found> {
        self.find(address).ok_or_else(|| Error::invalid(format!("{address:#x} is not in an allocation")))
    }

    pub fn is_of_graph(&self, address: u64) -> bool {
        self.peek(address, |allocation, _| matches!(allocation.kind, Kind::Graph(_))) == Some(true)
    }

    /// Those that have a byte in the range, in order.
    pub fn overlapping(&self, start: u64, size: usize) -> Result<Vec<Arc<Allocation>>> {
        let end = end_of(start, size)?;
        let map = self.0.read();
        let reaching = map.range(..end).rev().take_while(|&(key, allocation)| key + allocation.size as u64 > start);
        let mut found: Vec<_> = reaching.map(|(_, allocation)| allocation.clone()).collect();
        found.reverse();
        Ok(found)
    }

    /// Takes out the allocation that starts at `start`, if it is one that the caller may free.
    pub fn remove(&self, start: u64, may_free: impl FnOnce(&Allocation) -> bool) -> Result<Arc<Allocation>> {
        let mut map = self.edit();
        let allocation = match map.entry(start) {
            Entry::Occupied(found) if found.get().start == start && may_free(found.get()) => found.remove(),
            _ => return Err(Error::invalid(format!("{start:#x} is not this function's to free"))),
        };
        if allocation.device_start() != start {
            map.remove(&allocation.device_start());
        }
        Ok(allocation)
    }

    pub fn free_all_of(&self, context: &Context) {
        let is_owned =
            |allocation: &Allocation| !allocation.is_held && allocation.owner.is_some_and(|(_, id)| id == context.id);
        let removed: Vec<_> = self.edit().extract_if(.., |_, allocation| is_owned(allocation)).collect();
        drop(removed);
    }

    /// Checks that a range stays inside its allocation, or inside adjoining mappings that allow `access`.
    /// A range that starts in no allocation is taken for pageable memory.
    #[inline(always)]
    pub fn span(&self, address: u64, size: usize, access: Access) -> Result<Span> {
        ensure(address != 0)?;
        let end = end_of(address, size)?;
        let Some(outline) = self.outline(address) else {
            return Ok(Span { residence: Residence::Pageable, synchronous: true, ..Span::default() });
        };
        let Outline { residence, synchronous, device_offset, has_seams, .. } = outline;
        let mut span = Span { residence, device_offset, synchronous, seams: Vec::new() };
        let reach = if has_seams { self.find_seams(address..end, access, &mut span.seams)? } else { outline.end };
        if reach < end {
            return Err(Error::invalid(format!("{size} bytes at {address:#x} pass the end of the allocation")));
        }
        Ok(span)
    }

    /// That of the allocation which holds an address.
    #[inline(always)]
    pub fn outline(&self, address: u64) -> Option<Outline> {
        outline::recall(address, || self.learn_outline(address))
    }

    #[inline(never)]
    fn learn_outline(&self, address: u64) -> Option<usize> {
        self.peek(address, |allocation, offset| Outline::learn(allocation, address - offset as u64))
    }

    pub fn set_synchronous(&self, address: u64, on: bool) -> Result<()> {
        let found = self.get(address)?;
        let _map = self.edit();
        found.allocation.synchronous.store(on, Ordering::Relaxed);
        Ok(())
    }

    /// Locks the map for a change that could make an [`Outline`] wrong.
    fn edit(&self) -> RwLockWriteGuard<'_, BTreeMap<u64, Arc<Allocation>>> {
        let map = self.0.write();
        outline::forget_all();
        map
    }

    /// Gives the end of the last allocation that the range can reach.
    #[inline(never)]
    fn find_seams(&self, Range { start, end }: Range<u64>, access: Access, seams: &mut Vec<u64>) -> Result<u64> {
        let mut allocation = self.get(start)?.allocation;
        if let Kind::Graph(region) = &allocation.kind {
            *seams = region.seams(start, (end - start) as usize)?;
        }
        let mut reach = allocation.end();
        while let Kind::Mapped(mapping) = &allocation.kind {
            if !mapping.allows(access) {
                return Err(Error::invalid(format!("the mapping at {:#x} does not allow this", allocation.start)));
            }
            let is_mapping = |next: &Found| matches!(next.allocation.kind, Kind::Mapped(_));
            let Some(next) = self.find(reach).filter(|next| reach < end && is_mapping(next)) else { break };
            seams.push(reach);
            allocation = next.allocation;
            reach = allocation.end();
        }
        Ok(reach)
    }
}

impl Span {
    pub fn is_pageable(&self) -> bool {
        self.residence == Residence::Pageable
    }

    /// Whether HIP may work on it with the processor, once it has waited for the stream.
    pub fn is_near_host(&self) -> bool {
        matches!(self.residence, Residence::Managed | Residence::Host | Residence::Pageable)
    }

    pub fn for_kernels(&self, rows: Rows) -> Rows {
        Rows { address: rows.address.wrapping_add(self.device_offset), ..rows }
    }

    /// How many of the `size` bytes at `address` come before the next seam.
    pub fn unbroken(&self, address: u64, size: usize) -> usize {
        let next = self.seams.get(self.seams.partition_point(|&seam| seam <= address));
        next.map_or(size, |seam| size.min((seam - address) as usize))
    }
}

pub fn end_of(start: u64, size: usize) -> Result<u64> {
    if let Some(end) = start.checked_add(size as u64) { Ok(end) } else { Err(Error::InvalidValue) }
}
