//! Virtual memory: reserved addresses, physical memory, and the mappings that join them.
//!
//! A mapping is an allocation in the address space. One lock orders all changes, since each checks several of them.

use std::collections::{BTreeMap, HashMap};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use cuda_api::*;
use hip_backend::memory::{self as hip, Access};
use parking_lot::Mutex;

use super::allocate::check_size;
use super::space::end_of;
use super::{Allocation, Kind};
use crate::Driver;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::registry::unique_id;

/// NVIDIA's, which programs assume. HIP's is a page, at which a GPU would map the memory in small fragments.
pub const GRANULARITY: usize = 2 << 20;

#[derive(Default)]
pub struct VirtualMemory(Mutex<State>);

#[derive(Default)]
struct State {
    /// By start.
    reservations: BTreeMap<u64, Reservation>,
    /// The memory that the program has references to, and how many.
    held: HashMap<CUmemGenericAllocationHandle, (Arc<Physical>, usize)>,
}

struct Reservation {
    size: usize,
    /// Larger than `size` if that was needed to align the start.
    hip: Arc<hip::Reservation>,
}

pub struct Physical {
    pub handle: CUmemGenericAllocationHandle,
    pub device: &'static Device,
    shareable: bool,
    /// Not known for imported memory.
    size: Option<usize>,
    hip: Arc<hip::Physical>,
}

pub struct Mapping {
    pub physical: Arc<Physical>,
    /// The start and size of the reservation.
    pub reserved: (u64, usize),
    access: Mutex<HashMap<CUdevice, Access>>,
    hip: hip::Mapping,
}

impl Mapping {
    pub fn access(&self, device: &Device) -> Access {
        self.access.lock().get(&device.ordinal).copied().unwrap_or_default()
    }

    /// Whether some device may do this.
    pub fn allows(&self, wanted: Access) -> bool {
        self.access.lock().values().any(|&granted| granted >= wanted)
    }

    fn grant(&self, device: &Device, access: Access) -> Result<()> {
        let mut granted = self.access.lock();
        // Programs that grow a buffer grant access to all of it each time.
        if granted.get(&device.ordinal).copied().unwrap_or_default() == access {
            return Ok(());
        }
        let owner = self.physical.device;
        if device.ordinal != owner.ordinal {
            self.hip.set_access(device.hip, access)?;
        }
        // HIP 6 copies with the owner's engine whoever asks, so the owner gets all that any device has.
        let others = granted.iter().filter(|&(&ordinal, _)| ordinal != device.ordinal);
        self.hip.set_access(owner.hip, others.map(|(_, &other)| other).fold(access, Access::max))?;
        granted.insert(device.ordinal, access);
        Ok(())
    }
}

impl Physical {
    pub fn handle_types(&self) -> CUmemAllocationHandleType {
        if self.shareable { CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR } else { CU_MEM_HANDLE_TYPE_NONE }
    }

    pub fn export(&self) -> Result<OwnedFd> {
        ensure(self.shareable)?;
        Ok(self.hip.export()?)
    }
}

impl VirtualMemory {
    /// The start is `hint` if that is free, and otherwise any multiple of the alignment.
    pub fn reserve(&self, size: usize, alignment: usize, hint: u64) -> Result<u64> {
        ensure(is_granular(hint, size) && (alignment == 0 || alignment.is_power_of_two()))?;
        let alignment = alignment.max(GRANULARITY);
        check_size(size.saturating_add(alignment))?;
        let exact = hip::Reservation::new(size, hint)?;
        let hip = if exact.address().is_multiple_of(alignment as u64) {
            exact
        } else {
            drop(exact);
            hip::Reservation::new(size + alignment, 0)?
        };
        let start = hip.address().next_multiple_of(alignment as u64);
        self.0.lock().reservations.insert(start, Reservation { size, hip: Arc::new(hip) });
        Ok(start)
    }

    pub fn create(&self, device: &'static Device, size: usize, shareable: bool) -> Result<u64> {
        ensure(is_granular(0, size))?;
        check_size(size)?;
        let hip = Arc::new(hip::Physical::new(device.hip, size, shareable)?);
        Ok(self.retain(Arc::new(Physical { handle: unique_id(), device, shareable, size: Some(size), hip })))
    }

    /// A descriptor does not say whose memory it is, so it counts as `device`'s.
    pub fn import(&self, device: &'static Device, descriptor: BorrowedFd) -> Result<u64> {
        let hip = Arc::new(hip::Physical::import(device.hip, descriptor)?);
        Ok(self.retain(Arc::new(Physical { handle: unique_id(), device, shareable: true, size: None, hip })))
    }

    /// Gives the program one more reference, and returns the handle.
    pub fn retain(&self, physical: Arc<Physical>) -> CUmemGenericAllocationHandle {
        let handle = physical.handle;
        self.0.lock().held.entry(handle).or_insert((physical, 0)).1 += 1;
        handle
    }

    /// The memory is freed when it has neither references nor mappings.
    pub fn release(&self, handle: CUmemGenericAllocationHandle) -> Result<()> {
        let held = &mut self.0.lock().held;
        let (_, references) = held.get_mut(&handle).ok_or(Error::InvalidValue)?;
        *references -= 1;
        if *references == 0 {
            held.remove(&handle);
        }
        Ok(())
    }

    pub fn physical(&self, handle: CUmemGenericAllocationHandle) -> Result<Arc<Physical>> {
        Ok(self.0.lock().held.get(&handle).ok_or(Error::InvalidValue)?.0.clone())
    }
}

impl Driver {
    pub fn free_addresses(&self, start: u64, size: usize) -> Result<()> {
        let reservations = &mut self.memory.virtual_memory.0.lock().reservations;
        ensure(reservations.get(&start).is_some_and(|reservation| reservation.size == size))?;
        if !self.memory.space.overlapping(start, size)?.is_empty() {
            return Err(Error::invalid("part of the range is still mapped"));
        }
        reservations.remove(&start);
        Ok(())
    }

    pub fn map(&self, start: u64, size: usize, offset: usize, handle: CUmemGenericAllocationHandle) -> Result<()> {
        ensure(is_granular(start, size))?;
        let physical = self.memory.virtual_memory.physical(handle)?;
        if offset != 0 || physical.size.is_some_and(|whole| whole != size) {
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "physical memory is mapped whole"));
        }
        let state = self.memory.virtual_memory.0.lock();
        let (&base, reservation) = state.reservations.range(..=start).next_back().ok_or(Error::InvalidValue)?;
        ensure(end_of(start, size)? <= base + reservation.size as u64)?;
        ensure(self.memory.space.overlapping(start, size)?.is_empty())?;
        let hip = hip::Mapping::new(reservation.hip.clone(), start, size, physical.hip.clone())?;
        let device = physical.device;
        let mapping = Mapping { physical, reserved: (base, reservation.size), access: Mutex::default(), hip };
        self.memory.space.insert(Allocation::new(start, size, device, Kind::Mapped(mapping)));
        Ok(())
    }

    /// As on NVIDIA's driver, it waits for no work.
    pub fn unmap(&self, start: u64, size: usize) -> Result<()> {
        let _ordered = self.memory.virtual_memory.0.lock();
        for allocation in self.whole_mappings(start, size)? {
            self.memory.space.remove(allocation.start, |_| true)?;
        }
        Ok(())
    }

    pub fn set_access(&self, start: u64, size: usize, list: &[CUmemAccessDesc]) -> Result<()> {
        let _ordered = self.memory.virtual_memory.0.lock();
        for allocation in self.whole_mappings(start, size)? {
            let Kind::Mapped(mapping) = &allocation.kind else { continue };
            for (device, access) in self.grants(allocation.device, list)? {
                mapping.grant(device, access)?;
            }
        }
        Ok(hip::await_mappings()?)
    }

    /// The mappings that make up a range exactly.
    fn whole_mappings(&self, start: u64, size: usize) -> Result<Vec<Arc<Allocation>>> {
        let found = self.memory.space.overlapping(start, size)?;
        let follows = |at: u64, next: &Arc<Allocation>| {
            (next.start == at && matches!(next.kind, Kind::Mapped(_))).then(|| next.end())
        };
        if size == 0 || found.iter().try_fold(start, follows) != Some(end_of(start, size)?) {
            return Err(Error::invalid("the range is not made of whole mappings"));
        }
        Ok(found)
    }
}

fn is_granular(start: u64, size: usize) -> bool {
    size != 0 && size.is_multiple_of(GRANULARITY) && start.is_multiple_of(GRANULARITY as u64)
}
