//! Memory that a context owns: device, managed, pinned and registered.

use cuda_api::*;
use hip_backend::memory::{Buffer, Registration};
use hip_backend::raw as hip;

use super::{AddressSpace, Allocation, Kind};
use crate::context::Context;
use crate::device::Device;
use crate::error::{Error, Result, ensure};

/// No address space is larger. HIP's rounding of a size would wrap round near the top of the range.
const MAX_SIZE: usize = 1 << 47;

pub(super) fn check_size(size: usize) -> Result<()> {
    ensure(size != 0)?;
    if size < MAX_SIZE { Ok(()) } else { Err(Error::OutOfMemory) }
}

impl Context {
    pub fn allocate(&self, size: usize) -> Result<u64> {
        self.driver.graphs.captures.forbid_side_effect()?;
        check_size(size)?;
        let buffer =
            self.driver.graphs.allocations.with_room(self.device, || Ok(Buffer::device(self.device.hip, size)?))?;
        Ok(self.driver.memory.space.insert(device(self, buffer)))
    }

    pub fn allocate_managed(&self, size: usize) -> Result<u64> {
        self.driver.graphs.captures.forbid_side_effect()?;
        check_size(size)?;
        Ok(self.driver.memory.space.insert(managed(self, Buffer::managed(self.device.hip, size)?)))
    }

    /// All pinned memory is portable and mapped. Write-combining only tunes speed, and is not applied.
    pub fn allocate_pinned(&self, size: usize, flags: u32) -> Result<u64> {
        self.driver.graphs.captures.forbid_side_effect()?;
        check_size(size)?;
        let buffer = Buffer::pinned(self.device.hip, size)?;
        let (start, kind) = (buffer.address(), Kind::Pinned { _buffer: buffer, flags });
        Ok(self.driver.memory.space.insert(Allocation::owned_by(self, start, size, kind)))
    }

    /// # Safety
    /// The memory must stay allocated until it is unregistered or the context ends.
    pub unsafe fn register(&self, start: u64, size: usize, flags: u32) -> Result<()> {
        let space = &self.driver.memory.space;
        match space.overlapping(start, size)?.first().map(|allocation| &allocation.kind) {
            Some(Kind::Registered { .. }) => {
                return Err(Error::refused(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, "the range is registered"));
            }
            Some(_) => return Err(Error::invalid("the range was allocated by CUDA")),
            None => {}
        }
        let translated = |cuda, hip| if flags & cuda != 0 { hip } else { 0 };
        let options = translated(CU_MEMHOSTREGISTER_IOMEMORY, hip::hipHostRegisterIoMemory)
            | translated(CU_MEMHOSTREGISTER_READ_ONLY, hip::hipHostRegisterReadOnly);
        // SAFETY: the caller keeps the memory.
        let registration = unsafe { Registration::new(self.device.hip, start, size, options) }?;
        space.insert(Allocation::owned_by(self, start, size, Kind::Registered { registration, flags }));
        Ok(())
    }
}

/// Memory of a module's variables or of an array. Programs can use it but not free it; it lasts until this is dropped.
pub struct Held {
    space: &'static AddressSpace,
    address: u64,
}

impl Held {
    pub fn new(context: &Context, buffer: Buffer) -> Self {
        Self::hold(&context.driver.memory.space, device(context, buffer))
    }

    /// Managed memory that belongs to no context.
    pub fn managed(space: &'static AddressSpace, device: &'static Device, buffer: Buffer) -> Self {
        Self::hold(space, Allocation::new(buffer.address(), buffer.size(), device, Kind::managed(buffer)))
    }

    fn hold(space: &'static AddressSpace, allocation: Allocation) -> Self {
        Self { space, address: space.insert(Allocation { is_held: true, ..allocation }) }
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.space.remove(self.address, |allocation| allocation.is_held).ok();
    }
}

fn device(context: &Context, buffer: Buffer) -> Allocation {
    Allocation::owned_by(context, buffer.address(), buffer.size(), Kind::Device(buffer))
}

fn managed(context: &Context, buffer: Buffer) -> Allocation {
    let (start, size) = (buffer.address(), buffer.size());
    Allocation::owned_by(context, start, size, Kind::managed(buffer))
}
