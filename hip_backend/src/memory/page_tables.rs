//! Waits until a GPU's page tables show the mappings that ROCr has asked for.
//!
//! ROCr maps virtual memory through the graphics driver, which only queues the update, behind the clearing of the
//! memory. A kernel that comes too soon reads zeros and loses its stores. The compute driver puts its own updates in
//! the same queue, but waits for them and then flushes the TLBs (`kfd_ioctl_map_memory_to_gpu`). So mapping one page
//! through it is a fence for all that came before.

use std::collections::btree_map::{BTreeMap, Entry};
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::sync::Mutex;

use super::virtual_memory::agent_of;
use crate::kfd_memory::{Buffer, HOST_MEMORY, PAGE};
use crate::raw::rocr;
use crate::threads::lock;
use crate::{Device, Result};

/// A page that exists only to be mapped. It lasts as long as the process.
struct Fence {
    page: Buffer,
    is_mapped: bool,
}

struct State {
    unsettled: Vec<Device>,
    fences: BTreeMap<i32, Fence>,
}

static STATE: Mutex<State> = Mutex::new(State { unsettled: Vec::new(), fences: BTreeMap::new() });

/// Follows each change of a GPU's access.
pub(super) fn note_change(device: Device) {
    let unsettled = &mut lock(&STATE).unsettled;
    if !unsettled.contains(&device) {
        unsettled.push(device);
    }
}

/// Waits until kernels can use the memory that they have been given access to.
pub fn await_mappings() -> Result<()> {
    let State { unsettled, fences } = &mut *lock(&STATE);
    while let Some(&device) = unsettled.last() {
        match fences.entry(device.ordinal()) {
            Entry::Occupied(known) => known.into_mut().pass()?,
            Entry::Vacant(place) => match File::options().read(true).write(true).open("/dev/kfd") {
                // Under WSL, the runtime waits for Windows's paging itself.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                driver => place.insert(Fence::new(driver?, device)?).pass()?,
            },
        }
        unsettled.pop();
    }
    Ok(())
}

impl Fence {
    fn new(driver: File, device: Device) -> Result<Self> {
        let (agent, mut gpu) = (agent_of(device)?, 0_u32);
        // SAFETY: the attribute has 32 bits.
        unsafe { rocr::hsa_agent_get_info(agent, rocr::HSA_AMD_AGENT_INFO_DRIVER_UID, (&raw mut gpu).cast()) }?;
        Ok(Self { page: Buffer::new(driver.into_raw_fd(), gpu, PAGE, HOST_MEMORY)?, is_mapped: false })
    }

    fn pass(&mut self) -> io::Result<()> {
        if self.is_mapped {
            self.page.unmap()?;
            self.is_mapped = false;
        }
        self.page.map().map(|()| self.is_mapped = true)
    }
}
