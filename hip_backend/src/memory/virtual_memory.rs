//! Physical memory, and the mappings that join it to reserved addresses.

use std::collections::btree_map::{BTreeMap, Entry};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Access, Buffer, Reservation, page_tables, pointer, release};
use crate::error::released;
use crate::raw::{self, hipMemGenericAllocationHandle_t, hipMemHandleTypePosixFileDescriptor, rocr};
use crate::stream::queues;
use crate::{Device, Result, notice, workarounds};

/// A GPU's memory, without an address.
pub struct Physical {
    raw: hipMemGenericAllocationHandle_t,
}

impl Physical {
    pub fn new(device: Device, size: usize, shareable: bool) -> Result<Self> {
        let mut properties = raw::hipMemAllocationProp::default();
        (properties.r#type, properties.location) = (raw::hipMemAllocationTypePinned, device.location());
        if shareable {
            properties.requestedHandleType = hipMemHandleTypePosixFileDescriptor;
        }
        device.activate()?;
        release::with_room(|| {
            let mut raw = hipMemGenericAllocationHandle_t::default();
            // SAFETY: the pointers lead to a handle and the record.
            unsafe { raw::hipMemCreate(&mut raw, size, &properties, 0) }.map(|()| Self { raw })
        })
    }

    pub fn export(&self) -> Result<OwnedFd> {
        let (mut descriptor, kind) = (-1, hipMemHandleTypePosixFileDescriptor);
        // SAFETY: the handle is live, and HIP stores a new descriptor that becomes ours.
        unsafe {
            raw::hipMemExportToShareableHandle((&raw mut descriptor).cast(), self.raw, kind, 0)?;
            Ok(OwnedFd::from_raw_fd(descriptor))
        }
    }

    pub fn import(device: Device, descriptor: BorrowedFd) -> Result<Self> {
        let (mut raw, kind) = (hipMemGenericAllocationHandle_t::default(), hipMemHandleTypePosixFileDescriptor);
        let mut descriptor = descriptor.as_raw_fd();
        let shared = workarounds::shareable_handle(&mut descriptor)?;
        device.activate()?;
        // SAFETY: the first pointer leads to a handle, and the second names an open descriptor.
        unsafe { raw::hipMemImportFromShareableHandle(&mut raw, shared, kind) }.map(|()| Self { raw })
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and no mapping of it is left.
        released(unsafe { raw::hipMemRelease(self.raw) });
    }
}

/// Physical memory at an address. No GPU may access it at first.
pub struct Mapping {
    address: u64,
    size: usize,
    _parts: (Arc<Reservation>, Arc<Physical>),
}

impl Mapping {
    pub fn new(reservation: Arc<Reservation>, address: u64, size: usize, physical: Arc<Physical>) -> Result<Self> {
        reservation.check_seams(address, size)?;
        // SAFETY: the handle is live, and HIP checks that the range is reserved.
        in_null_stream(|| unsafe { raw::hipMemMap(pointer(address), size, 0, physical.raw, 0) })?;
        Ok(Self { address, size, _parts: (reservation, physical) })
    }

    /// It takes effect with [`await_mappings`](super::await_mappings).
    pub fn set_access(&self, device: Device, access: Access) -> Result<()> {
        // SAFETY: the range is mapped, and the pointer leads to one record.
        match unsafe { raw::hipMemSetAccess(pointer(self.address), self.size, &device.granted(access), 1) } {
            Err(error) if error.status() == Some(raw::hipErrorInvalidValue) => {
                // HIP 7.2 holds the size against that of some other mapping in the reservation, so a buffer could not
                // grow by pieces of different sizes.
                set_access_below_hip(self.address, self.size, device, access)
            }
            answer => answer.map(|()| page_tables::note_change(device)),
        }
    }
}

fn in_null_stream(call: impl FnOnce() -> Result<()>) -> Result<()> {
    let reason = "HIP cannot map or unmap memory, also a graph's, until the streams of green contexts are idle";
    if queues::any_has_mask() { notice::explaining(reason, call) } else { call() }
}

/// The call that HIP would make.
pub(super) fn set_access_below_hip(address: u64, size: usize, device: Device, access: Access) -> Result<()> {
    let permissions = match access {
        Access::None => rocr::HSA_ACCESS_PERMISSION_NONE,
        Access::Read => rocr::HSA_ACCESS_PERMISSION_RO,
        Access::ReadWrite => rocr::HSA_ACCESS_PERMISSION_RW,
    };
    let granted = rocr::hsa_amd_memory_access_desc_t { permissions, agent_handle: agent_of(device)? };
    // SAFETY: ROCr checks that the range is mapped, and the pointer leads to one record.
    unsafe { rocr::hsa_amd_vmem_set_access(pointer(address), size, &granted, 1) }?;
    page_tables::note_change(device);
    Ok(())
}

/// ROCr's name for a GPU, which it gives as the owner of an allocation.
pub(super) fn agent_of(device: Device) -> Result<rocr::hsa_agent_t> {
    static PROBES: Mutex<BTreeMap<i32, Buffer>> = Mutex::new(BTreeMap::new());
    let probe = match PROBES.lock().unwrap_or_else(PoisonError::into_inner).entry(device.ordinal()) {
        Entry::Occupied(known) => known.get().address(),
        Entry::Vacant(place) => place.insert(Buffer::device(device, 1)?).address(),
    };
    let mut info = rocr::hsa_amd_pointer_info_t::default();
    info.size = size_of_val(&info) as u32;
    // SAFETY: the record says how large it is, and no list of agents is asked for.
    unsafe { rocr::hsa_amd_pointer_info(pointer(probe), &mut info, None, null_mut(), null_mut()) }?;
    Ok(info.agentOwner)
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        released(in_null_stream(|| unsafe { raw::hipMemUnmap(pointer(self.address), self.size) }));
    }
}
