//! Gives a compute queue the context-save area that the kernel driver asks for, where ROCr has sized it otherwise.
//!
//! Both work the size out from the GPU's registers, and the driver refuses a queue unless they agree. For Strix Halo
//! Linux corrected its figure in 6.18 and the stable series, and began to publish it. ROCr reads it from 7.2 on.

use std::ffi::c_int;
use std::io;

use crate::kfd_memory::{Buffer, COHERENT, EXECUTABLE, PAGE, USER_POINTER, WRITABLE};
use crate::locate::Machine;

/// As ROCr's area is without shared virtual memory.
const FLAGS: u32 = USER_POINTER | COHERENT | EXECUTABLE | WRITABLE;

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
    _buffer: Buffer,
}

/// The size that the kernel driver wants, if it publishes that. It is left to ROCr on a GPU of several dies.
pub(super) fn wanted_bytes(gpu_id: u32) -> Option<u32> {
    let gpu = Machine::own().gpus.iter().find(|gpu| gpu.id() == Some(gpu_id))?;
    u32::try_from(gpu.property("cwsr_size")?).ok().filter(|&bytes| bytes != 0 && gpu.property("num_xcc") <= Some(1))
}

impl SaveArea {
    /// # Safety
    /// `original` must be the address of the area that ROCr has prepared.
    pub unsafe fn new(kfd: c_int, gpu: u32, original: u64, bytes: u32) -> io::Result<Self> {
        // SAFETY: an area starts with its header.
        let header = Header { debugger_offset: bytes, ..unsafe { *(original as *const Header) } };
        let size = (u64::from(bytes) + u64::from(header.debugger_bytes)).next_multiple_of(PAGE);
        let buffer = Buffer::new(kfd, gpu, size, FLAGS)?;
        // SAFETY: the buffer is new memory of the process's, of a page at least.
        unsafe { (buffer.address as *mut Header).write(header) };
        buffer.map().map(|()| Self { address: buffer.address, bytes, _buffer: buffer })
    }
}
