//! Allocations that last until they are dropped. The work that streams have by then may still use one.

use std::ffi::c_void;

use super::{Pattern, address_from, allocated_by, pointer, release};
use crate::error::released;
use crate::{Device, Result, Stream, backlog, notice, raw};

pub struct Buffer {
    address: u64,
    size: usize,
    free: unsafe fn(*mut c_void) -> Result<()>,
}

/// The name by which another process opens a device buffer.
pub type SharedBuffer = raw::hipIpcMemHandle_t;

impl Buffer {
    /// In the GPU's own memory.
    pub fn device(device: Device, size: usize) -> Result<Self> {
        device.activate()?;
        // SAFETY: `out` leads to a pointer.
        let address = allocated_by(|out| unsafe { raw::hipMalloc(out, size) })?;
        Ok(Self { address, size, free: raw::hipFree })
    }

    /// In host memory, at one address for the host and every GPU, and coherent while kernels run.
    pub fn pinned(device: Device, size: usize) -> Result<Self> {
        let flags = raw::hipHostMallocPortable | raw::hipHostMallocMapped | raw::hipHostMallocCoherent;
        device.activate()?;
        // SAFETY: `out` leads to a pointer.
        let address = allocated_by(|out| unsafe { raw::hipHostMalloc(out, size, flags) })?;
        Ok(Self { address, size, free: raw::hipHostFree })
    }

    /// Reachable by the host and every GPU. It migrates where the system can do that, and is pinned elsewhere.
    ///
    /// It is coherent while kernels run only if the GPU [has host atomics](Device::has_host_atomics). Otherwise the GPU
    /// caches it, so that its atomics stay off the bus.
    pub fn managed(device: Device, size: usize) -> Result<Self> {
        let (coherent, migrates) =
            (device.has_host_atomics()?, device.attribute(raw::hipDeviceAttributeManagedMemory)? != 0);
        if coherent && !migrates {
            // HIP's own stand-in is cached.
            return Self::pinned(device, size);
        }
        device.activate()?;
        // SAFETY: `out` leads to a pointer.
        let address = allocated_by(|out| unsafe { raw::hipMallocManaged(out, size, raw::hipMemAttachGlobal) })?;
        let buffer = Self { address, size, free: raw::hipFree };
        if migrates && !coherent {
            super::advise(address, size, raw::hipMemAdviseSetCoarseGrain, Some(device))?;
        }
        Ok(buffer)
    }

    /// Opens a buffer that another process has shared.
    pub fn open(device: Device, shared: SharedBuffer) -> Result<Self> {
        let flags = raw::hipIpcMemLazyEnablePeerAccess;
        device.activate()?;
        // SAFETY: `out` leads to a pointer.
        let address = allocated_by(|out| unsafe { raw::hipIpcOpenMemHandle(out, shared, flags) })?;
        let mut buffer = Self { address, size: 0, free: raw::hipIpcCloseMemHandle };
        // SAFETY: the pointers lead to a pointer and a size.
        address_from(|start| unsafe { raw::hipMemGetAddressRange(start, &mut buffer.size, pointer(address)) })?;
        Ok(buffer)
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Writes `start` and zeroes the rest, in `stream`'s order, and waits for that.
    pub fn initialize(&self, stream: &Stream, start: &[u8]) -> Result<()> {
        if start.len() < self.size {
            // SAFETY: the range lies in the buffer.
            unsafe { stream.fill(self.address + start.len() as u64, Pattern::U8(0), self.size - start.len()) }?;
        }
        self.write(stream, 0, start)
    }

    /// Writes as much of `bytes` as fits from `offset` on, in `stream`'s order, and waits for that.
    pub fn write(&self, stream: &Stream, offset: usize, bytes: &[u8]) -> Result<()> {
        let size = bytes.len().min(self.size.saturating_sub(offset));
        if size != 0 {
            // SAFETY: the range lies in the buffer, and the wait outlasts the use of `bytes`.
            unsafe { stream.copy(self.address + offset as u64, bytes.as_ptr() as u64, size) }?;
        }
        stream.synchronize()
    }

    pub fn share(&self) -> Result<SharedBuffer> {
        share(self.address)
    }
}

pub(super) fn share(address: u64) -> Result<SharedBuffer> {
    let mut shared = SharedBuffer::default();
    // SAFETY: the first pointer leads to the record, and HIP looks the address up among its allocations.
    unsafe { raw::hipIpcGetMemHandle(&mut shared, pointer(address)) }.map(|()| shared)
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Self { address, free, .. } = *self;
        // SAFETY: `free` undoes the call that gave the address, and this is its last use.
        release::when_unused(move || released(unsafe { free(pointer(address)) }));
    }
}

/// Someone else's host memory, pinned and mapped for every GPU. Dropping it waits for all the device's streams.
pub struct Registration {
    host: u64,
    device: u64,
}

impl Registration {
    /// `flags` may hold `hipHostRegisterIoMemory` and `hipHostRegisterReadOnly`.
    ///
    /// # Safety
    /// The memory must stay allocated until the registration is dropped.
    pub unsafe fn new(device: Device, host: u64, size: usize, flags: u32) -> Result<Self> {
        let flags = flags | raw::hipHostRegisterPortable | raw::hipHostRegisterMapped;
        device.activate()?;
        // SAFETY: the caller keeps the memory.
        unsafe { raw::hipHostRegister(pointer(host), size, flags) }?;
        let mut registration = Self { host, device: 0 };
        // SAFETY: `out` leads to a pointer.
        registration.device = address_from(|out| unsafe { raw::hipHostGetDevicePointer(out, pointer(host), 0) })?;
        Ok(registration)
    }

    /// Where kernels find it, which is the host's address only on systems with shared virtual memory.
    pub fn device_address(&self) -> u64 {
        self.device
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let unregister = || {
            backlog::catch_up(|_| true);
            // SAFETY: we registered this address.
            released(unsafe { raw::hipHostUnregister(pointer(self.host)) });
        };
        let reason = "HIP cannot unregister host memory until the work of all contexts has finished";
        if release::may_wait() { unregister() } else { notice::explaining(reason, unregister) }
    }
}
