//! Memory pools. Each is a HIP pool, which decides when freed memory may be used again and when it is given back.

use std::collections::HashMap;
use std::sync::Arc;

use cuda_api::*;
use hip_backend::memory::{self as hip_memory, Access, PoolBuffer};
use hip_backend::raw as hip;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::allocate::check_size;
use super::pool_sharing::Row;
use super::{Allocation, Foreign, Kind, Place, Sharing, access_flags};
use crate::Driver;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::registry::Registry;
use crate::stream::Stream;

pub struct Pool {
    pub handle: CUmemoryPool,
    pub device: &'static Device,
    pub sharing: Sharing,
    hip: Arc<hip_memory::Pool>,
    /// 0 for no limit.
    max_size: usize,
    usage: Mutex<Usage>,
    /// The other devices that may access it.
    peers: Mutex<HashMap<CUdevice, Access>>,
}

/// The bytes that the program holds.
#[derive(Default)]
struct Usage {
    current: usize,
    high: usize,
}

/// Memory from a pool, which keeps the pool alive.
pub struct Lease {
    pub pool: Arc<Pool>,
    size: usize,
    pub(super) buffer: Mutex<Option<PoolBuffer>>,
    /// Where it is in the pool's file, once it has been exported.
    pub(super) row: OnceCell<Row>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.pool.usage.lock().current -= self.size;
        self.row.get().inspect(|&&row| self.pool.sharing.remove_row(row));
    }
}

impl Pool {
    /// Memory for the work that `stream` is given from now on. No bytes have the address 0.
    pub fn allocate(self: Arc<Self>, size: usize, stream: &Stream) -> Result<u64> {
        ensure(!self.sharing.is_imported())?;
        if size == 0 {
            return Ok(0);
        }
        check_size(size)?;
        if let Some(address) = stream.context.driver.capture_allocation(stream, self.device, size, || self.grants())? {
            return Ok(address);
        }
        let mut usage = self.usage.lock();
        if self.max_size != 0 && usage.current + size > self.max_size {
            return Err(Error::OutOfMemory);
        }
        let allocate = || Ok(self.hip.allocate(size, &stream.hip)?);
        let buffer = stream.context.driver.graphs.allocations.with_room(self.device, allocate)?;
        usage.current += size;
        usage.high = usage.high.max(usage.current);
        drop(usage);
        let (start, device) = (buffer.address(), self.device);
        let lease = Lease { pool: self, size, buffer: Mutex::new(Some(buffer)), row: OnceCell::new() };
        Ok(stream.context.driver.memory.space.insert(Allocation::new(start, size, device, Kind::Pooled(lease))))
    }

    fn grants(&self) -> Vec<CUmemAccessDesc> {
        let grant = |(&peer, &access)| CUmemAccessDesc {
            location: Place::Device(peer).location(),
            flags: access_flags(access),
        };
        self.peers.lock().iter().map(grant).collect()
    }

    pub fn trim(&self, keep: usize) -> Result<()> {
        Ok(self.hip.trim(keep)?)
    }

    pub fn attribute(&self, attribute: CUmemPool_attribute) -> Result<u64> {
        Ok(match attribute {
            CU_MEMPOOL_ATTR_USED_MEM_CURRENT => self.usage.lock().current as u64,
            CU_MEMPOOL_ATTR_USED_MEM_HIGH => self.usage.lock().high as u64,
            CU_MEMPOOL_ATTR_ALLOCATION_TYPE => CU_MEM_ALLOCATION_TYPE_PINNED.0.into(),
            CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES if self.sharing.is_exportable() => {
                CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR.0.into()
            }
            CU_MEMPOOL_ATTR_EXPORT_HANDLE_TYPES | CU_MEMPOOL_ATTR_HW_DECOMPRESS_ENABLED => 0,
            CU_MEMPOOL_ATTR_LOCATION_ID => self.device.ordinal as u64,
            CU_MEMPOOL_ATTR_LOCATION_TYPE => CU_MEM_LOCATION_TYPE_DEVICE.0.into(),
            CU_MEMPOOL_ATTR_MAX_POOL_SIZE => self.max_size as u64,
            CU_MEMPOOL_ATTR_LOCALITY_DOMAIN_ID => u32::MAX.into(),
            _ => self.hip.attribute(translate(attribute)?)?,
        })
    }

    pub fn set_attribute(&self, attribute: CUmemPool_attribute, value: u64) -> Result<()> {
        match attribute {
            CU_MEMPOOL_ATTR_USED_MEM_HIGH if value == 0 => {
                let mut usage = self.usage.lock();
                usage.high = usage.current;
                Ok(())
            }
            CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => Err(Error::InvalidValue),
            CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH if value != 0 => Err(Error::InvalidValue),
            _ => Ok(self.hip.set_attribute(translate(attribute)?, value)?),
        }
    }

    pub fn access(&self, device: &Device) -> Access {
        let peer = || self.peers.lock().get(&device.ordinal).copied().unwrap_or_default();
        if device.ordinal == self.device.ordinal { Access::ReadWrite } else { peer() }
    }

    pub fn set_access(&self, device: &Device, access: Access) -> Result<()> {
        if device.ordinal == self.device.ordinal {
            return if access == Access::ReadWrite { Ok(()) } else { Err(Error::InvalidDevice) };
        }
        Foreign::for_ever();
        self.hip.set_access(device.hip, access)?;
        self.peers.lock().insert(device.ordinal, access);
        Ok(())
    }
}

fn translate(attribute: CUmemPool_attribute) -> Result<hip::hipMemPoolAttr> {
    Ok(match attribute {
        CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES => hip::hipMemPoolReuseFollowEventDependencies,
        CU_MEMPOOL_ATTR_REUSE_ALLOW_OPPORTUNISTIC => hip::hipMemPoolReuseAllowOpportunistic,
        CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES => hip::hipMemPoolReuseAllowInternalDependencies,
        CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => hip::hipMemPoolAttrReleaseThreshold,
        CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => hip::hipMemPoolAttrReservedMemCurrent,
        CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => hip::hipMemPoolAttrReservedMemHigh,
        _ => return Err(Error::InvalidValue),
    })
}

#[derive(Default)]
pub struct Pools {
    all: Registry<CUmemoryPool, Pool>,
    /// By device, each made when first needed.
    defaults: Mutex<HashMap<CUdevice, Arc<Pool>>>,
    /// By device, where the program has chosen one.
    chosen: Mutex<HashMap<CUdevice, Arc<Pool>>>,
}

impl Pools {
    pub fn create(&self, device: &'static Device, max_size: usize, sharing: Sharing) -> Result<Arc<Pool>> {
        let hip = Arc::new(hip_memory::Pool::new(device.hip, sharing.is_exportable())?);
        let (usage, peers) = Default::default();
        self.all.insert(|handle| Pool { handle, device, sharing, hip, max_size, usage, peers })
    }

    pub fn get(&self, handle: CUmemoryPool) -> Result<Arc<Pool>> {
        self.all.get(handle).map_err(|_| Error::invalid("there is no such pool"))
    }

    pub fn destroy(&self, handle: CUmemoryPool) -> Result<()> {
        let pool = self.get(handle)?;
        ensure(self.defaults.lock().values().all(|default| default.handle != handle))?;
        self.chosen.lock().retain(|_, chosen| chosen.handle != pool.handle);
        self.all.remove(handle).map(drop)
    }

    pub fn default_of(&self, device: &'static Device) -> Result<Arc<Pool>> {
        let mut defaults = self.defaults.lock();
        match defaults.get(&device.ordinal) {
            Some(pool) => Ok(pool.clone()),
            None => self
                .create(device, 0, Sharing::Private)
                .inspect(|pool| drop(defaults.insert(device.ordinal, pool.clone()))),
        }
    }

    pub fn current_of(&self, device: &'static Device) -> Result<Arc<Pool>> {
        let chosen = self.chosen.lock().get(&device.ordinal).cloned();
        chosen.map_or_else(|| self.default_of(device), Ok)
    }

    pub fn choose(&self, device: &Device, handle: CUmemoryPool) -> Result<()> {
        let pool = self.get(handle)?;
        ensure(pool.device.ordinal == device.ordinal && !pool.sharing.is_imported())?;
        self.chosen.lock().insert(device.ordinal, pool);
        Ok(())
    }
}

impl Driver {
    /// Frees memory after the work that `stream` has now. Memory that is not a pool's also outlasts that of other
    /// streams.
    pub fn free_in_order(&self, address: u64, stream: &Stream) -> Result<()> {
        if stream.captures().append(stream, || self.graphs.allocations.free_work(address))? {
            return Ok(());
        }
        if self.memory.space.is_of_graph(address) {
            return self.graphs.allocations.free(address, Some(stream));
        }
        if self.memory.space.get(address)?.allocation.is_managed() {
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "managed memory is not freed in a stream"));
        }
        let may_free = |found: &Allocation| {
            matches!(found.kind, Kind::Pooled(_) | Kind::PoolImport { .. } | Kind::Device(_)) && !found.is_held
        };
        match &self.memory.space.remove(address, may_free)?.kind {
            Kind::Pooled(lease) => Ok(lease.buffer.lock().take().map_or(Ok(()), |buffer| buffer.free(&stream.hip))?),
            _ => Ok(()),
        }
    }
}
