//! Memory that we ask of the kernel driver ourselves, past ROCr. The layouts are those of Linux's `kfd_ioctl.h`.

use std::ffi::{c_int, c_ulong};
use std::{io, ptr};

const ALLOCATE: c_ulong = libc::_IOWR::<Allocate>(b'K' as u32, 0x16);
const FREE: c_ulong = libc::_IOW::<u64>(b'K' as u32, 0x17);
const MAP: c_ulong = libc::_IOWR::<Map>(b'K' as u32, 0x18);
const UNMAP: c_ulong = libc::_IOWR::<Map>(b'K' as u32, 0x19);

pub const PAGE: u64 = 4096;

/// The flags of an allocation.
pub const HOST_MEMORY: u32 = 1 << 1;
pub const USER_POINTER: u32 = 1 << 2;
pub const COHERENT: u32 = 1 << 26;
pub const EXECUTABLE: u32 = 1 << 30;
pub const WRITABLE: u32 = 1 << 31;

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

/// One GPU's buffer, at addresses that the process keeps for it.
pub struct Buffer {
    pub address: u64,
    size: u64,
    handle: u64,
    gpu: u32,
    kfd: c_int,
}

impl Buffer {
    /// With [`USER_POINTER`], it is the process's own pages at those addresses. `kfd` must stay open.
    pub fn new(kfd: c_int, gpu: u32, size: u64, flags: u32) -> io::Result<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and the record is the request's.
        unsafe {
            let start = libc::mmap(ptr::null_mut(), size as usize, access, kind, -1, 0);
            if start == libc::MAP_FAILED {
                return Err(io::Error::last_os_error());
            }
            // A fork would make the pages copy-on-write, for which the driver stops the process's queues.
            libc::madvise(start, size as usize, libc::MADV_DONTFORK);
            let address = start as u64;
            let mut buffer = Self { address, size, handle: 0, gpu, kfd };
            let host_address = if flags & USER_POINTER != 0 { address } else { 0 };
            let mut request = Allocate { address, size, handle: 0, host_address, gpu, flags };
            buffer.send(ALLOCATE, &mut request)?;
            buffer.handle = request.handle;
            Ok(buffer)
        }
    }

    /// Returns once the GPU's page table shows it.
    pub fn map(&self) -> io::Result<()> {
        self.change(MAP)
    }

    pub fn unmap(&self) -> io::Result<()> {
        self.change(UNMAP)
    }

    fn change(&self, request: c_ulong) -> io::Result<()> {
        // SAFETY: the record is that of both requests, and leads to one number.
        unsafe { self.send(request, &mut Map { handle: self.handle, gpus: &self.gpu, count: 1, done: 0 }) }
    }

    /// # Safety
    /// The record must be the request's.
    unsafe fn send<T>(&self, request: c_ulong, record: &mut T) -> io::Result<()> {
        // SAFETY: as the caller promises.
        while unsafe { libc::ioctl(self.kfd, request, ptr::from_mut(record)) } != 0 {
            let error = io::Error::last_os_error();
            if !matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock) {
                return Err(error);
            }
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        _ = self.unmap();
        // SAFETY: the record is the request's. The pages go only once the driver has let go of them.
        unsafe {
            if self.handle == 0 || self.send(FREE, &mut { self.handle }).is_ok() {
                libc::munmap(self.address as _, self.size as usize);
            }
        }
    }
}
