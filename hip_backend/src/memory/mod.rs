//! Memory that a GPU can reach, and moving data in it.
//!
//! Addresses are numbers: host and GPUs share one address space, and most of it cannot be read from the host.

mod buffer;
mod mailbox;
mod page_tables;
mod pool;
pub(crate) mod release;
mod reservation;
mod transfer;
mod virtual_memory;
mod window;

use std::ffi::c_void;

pub use buffer::{Buffer, Registration, SharedBuffer};
pub use mailbox::Mailbox;
pub use page_tables::await_mappings;
pub use pool::{Pool, PoolBuffer};
pub use reservation::Reservation;
pub use transfer::{Pattern, Rows, Slices};
pub use virtual_memory::{Mapping, Physical};
pub use window::{Page, Window};

use crate::error::released;
use crate::{Device, Result, Stream, raw, workarounds};

/// What a GPU may do with some memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    #[default]
    None,
    Read,
    ReadWrite,
}

impl Device {
    /// Its free and its total memory, in bytes.
    pub fn memory_info(self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        release::settle();
        self.activate()?;
        // SAFETY: both pointers lead to sizes.
        unsafe { raw::hipMemGetInfo(&mut free, &mut total) }.map(|()| (free, total))
    }

    fn location(self) -> raw::hipMemLocation {
        raw::hipMemLocation { r#type: raw::hipMemLocationTypeDevice, id: self.ordinal() }
    }

    fn granted(self, access: Access) -> raw::hipMemAccessDesc {
        let flags = match access {
            Access::None => raw::hipMemAccessFlagsProtNone,
            Access::Read => raw::hipMemAccessFlagsProtRead,
            Access::ReadWrite => raw::hipMemAccessFlagsProtReadWrite,
        };
        raw::hipMemAccessDesc { location: self.location(), flags }
    }
}

/// Gives advice about managed memory. It concerns `processor`, or the host if that is `None`.
pub fn advise(address: u64, size: usize, advice: raw::hipMemoryAdvise, processor: Option<Device>) -> Result<()> {
    let processor = processor.map_or(raw::hipCpuDeviceId, Device::ordinal);
    // SAFETY: advice changes no data.
    unsafe { raw::hipMemAdvise(pointer(address), size, advice, processor) }
}

impl Stream {
    /// Moves managed memory to a GPU, or to the host if `to` is `None`.
    pub fn prefetch(&self, address: u64, size: usize, to: Option<Device>) -> Result<()> {
        let (stream, to) = (self.share(), to.map_or(raw::hipCpuDeviceId, Device::ordinal));
        // SAFETY: the handle is live, and a prefetch changes no data.
        let prefetch = move || unsafe { raw::hipMemPrefetchAsync(pointer(address), size, to, *stream.enter()?) };
        if workarounds::prefetch_waits()? {
            return self.defer(move || released(prefetch())).map(drop);
        }
        prefetch()
    }
}

fn pointer(address: u64) -> *mut c_void {
    address as *mut c_void
}

/// The address that a call which takes memory stores.
fn allocated_by(call: impl Fn(*mut *mut c_void) -> Result<()>) -> Result<u64> {
    release::with_room(|| address_from(&call))
}

/// The address that `call` stores.
fn address_from(call: impl FnOnce(*mut *mut c_void) -> Result<()>) -> Result<u64> {
    let mut pointer = std::ptr::null_mut();
    call(&mut pointer).map(|()| pointer as u64)
}
