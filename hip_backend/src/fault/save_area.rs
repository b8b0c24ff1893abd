//! Gives a compute queue the context-save area that the kernel driver asks for, where ROCr has sized it otherwise.
//!
//! Both work the size out from the GPU's registers, and the driver refuses a queue unless they agree. For Strix Halo
//! Linux corrected its figure in 6.18 and the stable series, and began to publish it. ROCr reads it from 7.2 on.

use std::ffi::{c_int, c_ulong};
use std::io;
use std::ptr::null_mut;

use crate::locate::Machine;

const ALLOCATE: c_ulong = libc::_IOWR::<Allocate>(b'K' as u32, 0x16);
const FREE: c_ulong = libc::_IOW::<u64>(b'K' as u32, 0x17);
const MAP: c_ulong = libc::_IOWR::<Map>(b'K' as u32, 0x18);
const UNMAP: c_ulong = libc::_IOWR::<Map>(b'K' as u32, 0x19);

/// The process's own memory, coherent, executable and writable, as ROCr's area is without shared virtual memory.
const FLAGS: u32 = 1 << 2 | 1 << 26 | 1 << 30 | 1 << 31;
const PAGE: u64 = 4096;

#[repr(C)]
struct Allocate {
    address: u64,
    size: u64,
    handle: u64,
    host_address: u64,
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

/// `HsaUserContextSaveAreaHeader`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Header {
    _saved_state: [u32; 4],
    debugger_offset: u32,
    debugger_bytes: u32,
    _exceptions: [u64; 2],
}

/// It must outlive its queue.
pub(super) struct SaveArea {
    pub address: u64,
    /// Without the debugger's part.
    pub bytes: u32,
    mapped_bytes: u64,
    handle: u64,
    gpu: u32,
    kfd: c_int,
}

/// The size that the kernel driver wants, if it publishes that. It is left to ROCr on a GPU of several dies.
pub(super) fn wanted_bytes(gpu_id: u32) -> Option<u32> {
    let gpu = Machine::detect().gpus.into_iter().find(|gpu| gpu.id() == Some(gpu_id))?;
    u32::try_from(gpu.property("cwsr_size")?).ok().filter(|&bytes| bytes != 0 && gpu.property("num_xcc") <= Some(1))
}

impl SaveArea {
    /// # Safety
    /// `original` must be the address of the area that ROCr has prepared.
    pub unsafe fn new(kfd: c_int, gpu: u32, original: u64, bytes: u32) -> io::Result<Self> {
        // SAFETY: an area starts with its header. The mapping is new, and each record is its request's.
        unsafe {
            let header = Header { debugger_offset: bytes, ..*(original as *const Header) };
            let size = (u64::from(bytes) + u64::from(header.debugger_bytes)).next_multiple_of(PAGE);
            let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            let start = libc::mmap(null_mut(), size as usize, access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            // A fork would make the pages copy-on-write, for which the driver stops the process's queues.
            libc::madvise(start, size as usize, libc::MADV_DONTFORK);
            start.cast::<Header>().write(header);

            let address = start as u64;
            let mut area = Self { address, bytes, mapped_bytes: size, handle: 0, gpu, kfd };
            let mut request = Allocate { address, size, handle: 0, host_address: address, gpu, flags: FLAGS };
            area.send(ALLOCATE, &mut request)?;
            area.handle = request.handle;
            area.send(MAP, &mut area.mapping())?;
            Ok(area)
        }
    }

    fn mapping(&self) -> Map {
        Map { handle: self.handle, gpus: &raw const self.gpu, count: 1, done: 0 }
    }

    /// # Safety
    /// The record must be the request's.
    unsafe fn send<T>(&self, request: c_ulong, record: &mut T) -> io::Result<()> {
        // SAFETY: as the caller promises.
        while unsafe { libc::ioctl(self.kfd, request, std::ptr::from_mut(record)) } != 0 {
            let error = io::Error::last_os_error();
            if !matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Drop for SaveArea {
    fn drop(&mut self) {
        // SAFETY: each record is its request's. The pages go only once the driver has let go of them.
        unsafe {
            _ = self.send(UNMAP, &mut self.mapping());
            if self.handle == 0 || self.send(FREE, &mut { self.handle }).is_ok() {
                libc::munmap(self.address as _, self.mapped_bytes as usize);
            }
        }
    }
}
