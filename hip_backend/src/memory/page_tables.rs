//! Waits until a GPU's page tables show the mappings that ROCr has asked for.
//!
//! ROCr maps virtual memory through the graphics driver, which only queues the update, behind the clearing of the
//! memory. A kernel that comes too soon reads zeros and loses its stores. The compute driver puts its own updates in the
//! same queue, but waits for them and then flushes the TLBs (`kfd_ioctl_map_memory_to_gpu`). So mapping one page through
//! it is a fence for all that came before. The layouts here are those of Linux's `kfd_ioctl.h`.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ffi::c_ulong;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::Mutex;
use std::{io, ptr};

use super::virtual_memory::agent_of;
use crate::raw::rocr;
use crate::threads::lock;
use crate::{Device, Result};

const ALLOCATE: c_ulong = libc::_IOWR::<Allocate>(b'K' as u32, 0x16);
const MAP: c_ulong = libc::_IOWR::<Map>(b'K' as u32, 0x18);
const UNMAP: c_ulong = libc::_IOWR::<Map>(b'K' as u32, 0x19);

const PAGE: usize = 4096;
const HOST_MEMORY: u32 = 1 << 1;

#[repr(C)]
#[derive(Default)]
struct Allocate {
    address: u64,
    size: u64,
    handle: u64,
    _mmap_offset: u64,
    gpu: u32,
    flags: u32,
}

#[repr(C)]
struct Map {
    handle: u64,
    gpus: *const u32,
    count: u32,
    done: u32,
}

/// A page that exists only to be mapped.
struct Fence {
    driver: File,
    gpu: u32,
    handle: u64,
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
        let (mut gpu, flags) = (0_u32, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
        // SAFETY: the attribute has 32 bits, the mapping only keeps an address from other use, and the record is the
        // request's.
        unsafe {
            rocr::hsa_agent_get_info(agent_of(device)?, rocr::HSA_AMD_AGENT_INFO_DRIVER_UID, (&raw mut gpu).cast())?;
            let address = libc::mmap(ptr::null_mut(), PAGE, libc::PROT_NONE, flags, -1, 0);
            if address == libc::MAP_FAILED {
                return Err(io::Error::last_os_error().into());
            }
            let mut page =
                Allocate { address: address as u64, size: PAGE as u64, gpu, flags: HOST_MEMORY, ..Allocate::default() };
            send(&driver, ALLOCATE, &mut page)?;
            Ok(Self { driver, gpu, handle: page.handle, is_mapped: false })
        }
    }

    fn pass(&mut self) -> io::Result<()> {
        if self.is_mapped {
            self.change(UNMAP)?;
        }
        self.change(MAP)
    }

    fn change(&mut self, request: c_ulong) -> io::Result<()> {
        // SAFETY: the record is that of both requests, and leads to one number.
        unsafe { send(&self.driver, request, &mut Map { handle: self.handle, gpus: &self.gpu, count: 1, done: 0 }) }?;
        self.is_mapped = request == MAP;
        Ok(())
    }
}

/// # Safety
/// The record must be the request's.
unsafe fn send<T>(driver: &File, request: c_ulong, record: &mut T) -> io::Result<()> {
    // SAFETY: the caller's promise.
    while unsafe { libc::ioctl(driver.as_raw_fd(), request, ptr::from_mut(record)) } != 0 {
        let error = io::Error::last_os_error();
        if !matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) {
            return Err(error);
        }
    }
    Ok(())
}
