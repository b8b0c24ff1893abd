//! The memory of allocation nodes.
//!
//! A node's address is fixed when the node is made: its graph's [`Arena`] places it in a [`Region`] of addresses,
//! where possible over allocations that are freed before it. Memory comes only with a launch, as pages from a pool that
//! all graphs share.

mod arena;
mod pool;
mod region;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use cuda_api::*;
use parking_lot::Mutex;

pub(super) use arena::Arena;
pub(super) use pool::Footprint;
use pool::Pool;
pub use region::Region;
use region::{Class, Lease};

use super::{Dependency, Graph, Work};
use crate::Driver;
use crate::device::Device;
use crate::error::{Error, Result, ensure};
use crate::stream::Stream;

pub struct Allocation {
    lease: Arc<Lease>,
    pub address: u64,
    pub size: usize,
    pub peers: Vec<CUmemAccessDesc>,
    /// The id of the graph that makes it.
    graph: u64,
    is_freed_elsewhere: AtomicBool,
}

#[derive(Default)]
pub struct Allocations {
    /// Those that their own graphs do not free, by address. Only they can be given a free node.
    unfreed: Mutex<BTreeMap<u64, Weak<Allocation>>>,
    pool: Mutex<Pool>,
}

impl Allocation {
    pub fn device(&self) -> &'static Device {
        self.lease.region.class.device
    }
}

impl Graph {
    /// The work of an allocation node that is about to be added after these nodes.
    pub fn allocate(
        &self,
        after: &[Dependency],
        device: &'static Device,
        size: usize,
        peers: Vec<CUmemAccessDesc>,
    ) -> Result<Arc<Allocation>> {
        ensure(size != 0)?;
        if size > device.hip.memory_info()?.1 {
            return Err(Error::OutOfMemory);
        }
        let class = Class::new(self.driver, device, size, &peers)?;
        let lease = |size| self.driver.graphs.allocations.pool.lock().lease(self.driver, &class, size);
        let (lease, address) = self.arena.lock().place(&self.topology(), after, &class, size, lease)?;
        lease.region.add_extent(address, size);
        let (graph, is_freed_elsewhere) = (self.id, AtomicBool::new(false));
        let allocation = Arc::new(Allocation { lease, address, size, peers, graph, is_freed_elsewhere });
        self.driver.graphs.allocations.unfreed.lock().insert(address, Arc::downgrade(&allocation));
        Ok(allocation)
    }

    /// Takes note of a free node that is about to be added. Says whether the allocation is this graph's.
    pub(super) fn admit_free(&self, allocation: &Allocation) -> Result<bool> {
        let is_own = allocation.graph == self.id;
        if is_own && allocation.is_freed_elsewhere.load(Ordering::Relaxed) {
            return Err(Error::invalid("another graph frees the allocation"));
        }
        if !self.arena.lock().admit_free(allocation) {
            return Err(Error::invalid("the graph frees the allocation already"));
        }
        if is_own {
            self.driver.graphs.allocations.unfreed.lock().remove(&allocation.address);
        } else {
            allocation.is_freed_elsewhere.store(true, Ordering::Relaxed);
        }
        Ok(is_own)
    }
}

impl Driver {
    /// Adds an allocation node if the stream is being captured, and gives its address.
    pub fn capture_allocation(
        &self,
        stream: &Stream,
        device: &'static Device,
        size: usize,
        peers: impl FnOnce() -> Vec<CUmemAccessDesc>,
    ) -> Result<Option<u64>> {
        let mut address = None;
        self.graphs.captures.append_after(stream, |graph, after| {
            let allocation = graph.allocate(after, device, size, peers())?;
            address = Some(allocation.address);
            Ok(Work::Allocate(allocation))
        })?;
        Ok(address)
    }
}

impl Allocations {
    pub fn free_work(&self, address: u64) -> Result<Work> {
        let found = self.unfreed.lock().get(&address).and_then(Weak::upgrade);
        found.map(Work::Free).ok_or_else(|| Error::invalid("no graph allocates this, or its graph frees it already"))
    }

    /// Makes an attempt that needs a device's memory, and again if that fails for memory that graphs can give back.
    pub fn with_room<T>(&self, device: &Device, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        match attempt() {
            Err(error) if error.code() == CUDA_ERROR_OUT_OF_MEMORY && self.trim(device)? => attempt(),
            outcome => outcome,
        }
    }
}
