//! Addresses whose memory can be exchanged without waiting for any stream.
//!
//! HIP maps and unmaps in its null stream, which waits for the streams that have a mask. ROCr waits for nothing, but
//! HIP copies and fills only what it has mapped itself. So HIP maps a placeholder once, and from then on ROCr exchanges
//! what is there.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_void;
use std::sync::{Arc, Mutex, PoisonError};

use super::virtual_memory::{agent_of, set_access_below_hip};
use super::{Access, Mapping, Physical, Reservation, pointer, release};
use crate::error::released;
use crate::raw::{self, rocr};
use crate::{Device, Error, Result};

/// A GPU's memory, for windows of its size. Several may show it at once.
pub struct Page(rocr::hsa_amd_vmem_alloc_handle_t);

/// Its addresses stay reserved until the process ends.
pub struct Window {
    address: u64,
    size: usize,
    shown: Option<Arc<Page>>,
}

impl Page {
    pub fn new(device: Device, size: usize) -> Result<Self> {
        // A window cannot be opened without one, and by then memory may have run out.
        placeholder(device, size)?;
        let pool = device_pool(device)?;
        release::with_room(|| {
            let mut handle = Default::default();
            // SAFETY: the pointer leads to a handle.
            match unsafe { rocr::hsa_amd_vmem_handle_create(pool, size, rocr::MEMORY_TYPE_PINNED, 0, &mut handle) } {
                Err(Error::Call { function, status }) if status.0 == rocr::HSA_STATUS_ERROR_OUT_OF_RESOURCES => {
                    Err(Error::Call { function, status: raw::hipErrorOutOfMemory })
                }
                answer => answer.map(|()| Self(handle)),
            }
        })
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and no window shows it.
        released(unsafe { rocr::hsa_amd_vmem_handle_release(self.0) });
    }
}

impl Window {
    /// An empty one. This alone waits for the device's streams that have a mask.
    pub fn open(device: Device, reservation: Arc<Reservation>, address: u64, size: usize) -> Result<Self> {
        // HIP must go on believing in the mapping.
        std::mem::forget(Mapping::new(reservation, address, size, placeholder(device, size)?)?);
        // SAFETY: the range has just been mapped, and no GPU has access to it.
        unsafe { rocr::hsa_amd_vmem_unmap(pointer(address), size) }.map(|()| Self { address, size, shown: None })
    }

    pub fn shown(&self) -> Option<&Arc<Page>> {
        self.shown.as_ref()
    }

    /// No work may be using the addresses. Kernels can use them after [`await_mappings`](super::await_mappings).
    pub fn show(&mut self, page: Arc<Page>, grants: impl IntoIterator<Item = (Device, Access)>) -> Result<()> {
        self.clear()?;
        // SAFETY: the handle is live, and ROCr checks that the range is reserved and empty.
        unsafe { rocr::hsa_amd_vmem_map(pointer(self.address), self.size, 0, page.0, 0) }?;
        self.shown = Some(page);
        grants
            .into_iter()
            .try_for_each(|(device, access)| set_access_below_hip(self.address, self.size, device, access))
    }

    /// No work may be using the addresses.
    pub fn clear(&mut self) -> Result<()> {
        if self.shown.is_some() {
            // SAFETY: the mapping is ours.
            unsafe { rocr::hsa_amd_vmem_unmap(pointer(self.address), self.size) }?;
            self.shown = None;
        }
        Ok(())
    }
}

fn placeholder(device: Device, size: usize) -> Result<Arc<Physical>> {
    static MADE: Mutex<BTreeMap<(i32, usize), Arc<Physical>>> = Mutex::new(BTreeMap::new());
    Ok(match MADE.lock().unwrap_or_else(PoisonError::into_inner).entry((device.ordinal(), size)) {
        Entry::Occupied(known) => Arc::clone(known.get()),
        Entry::Vacant(place) => Arc::clone(place.insert(Arc::new(Physical::new(device, size, false)?))),
    })
}

/// ROCr's name for the GPU's ordinary memory.
fn device_pool(device: Device) -> Result<rocr::hsa_amd_memory_pool_t> {
    unsafe extern "C" fn collect(pool: rocr::hsa_amd_memory_pool_t, list: *mut c_void) -> u32 {
        // SAFETY: this is the list below.
        unsafe { (*list.cast::<Vec<_>>()).push(pool) };
        0
    }

    let mut pools: Vec<rocr::hsa_amd_memory_pool_t> = Vec::new();
    // SAFETY: ROCr passes the pointer to `collect`, before it returns.
    unsafe { rocr::hsa_amd_agent_iterate_memory_pools(agent_of(device)?, collect, (&raw mut pools).cast()) }?;
    let is_ordinary = |&pool: &_| {
        let (which, mut flags) = (rocr::HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, 0_u32);
        // SAFETY: the attribute has 32 bits.
        released(unsafe { rocr::hsa_amd_memory_pool_get_info(pool, which, (&raw mut flags).cast()) });
        flags & rocr::HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0
    };
    pools.into_iter().find(is_ordinary).ok_or(Error::Missing("a pool of the GPU's own memory"))
}
