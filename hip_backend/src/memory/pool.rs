//! Allocation in a stream's order.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Access, SharedBuffer, allocated_by, pointer, release};
use crate::error::released;
use crate::raw::{self, hipMemPool_t, hipMemPoolAttr};
use crate::{Device, Result, Stream};

static ANY_EXISTS: AtomicBool = AtomicBool::new(false);

pub struct Pool {
    raw: hipMemPool_t,
}

impl Pool {
    pub fn new(device: Device, shareable: bool) -> Result<Self> {
        let mut properties = raw::hipMemPoolProps::default();
        (properties.allocType, properties.location) = (raw::hipMemAllocationTypePinned, device.location());
        if shareable {
            properties.handleTypes = raw::hipMemHandleTypePosixFileDescriptor;
        }
        ANY_EXISTS.store(true, Relaxed);
        let mut raw = hipMemPool_t::default();
        device.activate()?;
        // SAFETY: the pointers lead to a handle and the record.
        unsafe { raw::hipMemPoolCreate(&mut raw, &properties) }.map(|()| Self { raw })
    }

    /// Or ever has.
    pub(crate) fn any_exists() -> bool {
        ANY_EXISTS.load(Relaxed)
    }

    pub fn attribute(&self, attribute: hipMemPoolAttr) -> Result<u64> {
        let mut value = 0_u64;
        release::settle();
        // SAFETY: the handle is live, and no attribute is wider. A narrower one fills the low bytes.
        unsafe { raw::hipMemPoolGetAttribute(self.raw, attribute, (&raw mut value).cast()) }.map(|()| value)
    }

    pub fn set_attribute(&self, attribute: hipMemPoolAttr, mut value: u64) -> Result<()> {
        // SAFETY: as in `attribute`.
        unsafe { raw::hipMemPoolSetAttribute(self.raw, attribute, (&raw mut value).cast()) }
    }

    pub fn set_access(&self, device: Device, access: Access) -> Result<()> {
        // SAFETY: the handle is live, and the pointer leads to one record.
        unsafe { raw::hipMemPoolSetAccess(self.raw, &device.granted(access), 1) }
    }

    /// Gives unused memory back to the system, until the pool holds less than `keep` bytes.
    pub fn trim(&self, keep: usize) -> Result<()> {
        release::settle();
        // SAFETY: the handle is live.
        unsafe { raw::hipMemPoolTrimTo(self.raw, keep) }
    }

    /// Memory for the work that `stream` is given from now on.
    pub fn allocate(self: &Arc<Self>, size: usize, stream: &Stream) -> Result<PoolBuffer> {
        // SAFETY: both handles are live, and `out` leads to a pointer.
        let attempt =
            || allocated_by(|out| unsafe { raw::hipMallocFromPoolAsync(out, size, self.raw, *stream.enter()?) });
        let address = attempt().or_else(|_| {
            // The frees that make room may be deferred.
            stream.catch_up();
            attempt()
        })?;
        Ok(PoolBuffer { address, pool: self.clone() })
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let raw = self.raw;
        // SAFETY: the handle is ours, and no buffer of the pool is left.
        release::when_unused(move || released(unsafe { raw::hipMemPoolDestroy(raw) }));
    }
}

/// Dropping it frees it as well, after the work that all streams have.
pub struct PoolBuffer {
    address: u64,
    pool: Arc<Pool>,
}

impl PoolBuffer {
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Its pool must be shareable.
    pub fn share(&self) -> Result<SharedBuffer> {
        super::buffer::share(self.address)
    }

    /// Returns it to its pool, after the work that `stream` has now.
    pub fn free(mut self, stream: &Stream) -> Result<()> {
        let free = move |stream: &Stream| {
            let buffer = &mut self;
            // SAFETY: the handle is live, and this is the buffer's last use.
            unsafe { raw::hipFreeAsync(pointer(mem::take(&mut buffer.address)), *stream.enter()?) }
        };
        stream.in_order(None, free).map(drop)
    }
}

impl Drop for PoolBuffer {
    fn drop(&mut self) {
        if self.address != 0 {
            let (address, pool) = (self.address, Arc::clone(&self.pool));
            release::when_unused(move || {
                // SAFETY: this is the buffer's last use.
                released(unsafe { raw::hipFree(pointer(address)) });
                drop(pool);
            });
        }
    }
}
