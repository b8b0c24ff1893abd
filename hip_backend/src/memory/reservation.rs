//! Addresses without memory.
//!
//! ROCm 6.3 backs a reservation with writable host memory, and Linux refuses any one such mapping that is larger than
//! the host's memory. Programs reserve far more than they use, so a range that is refused is made of smaller pieces.

use std::mem;

use super::{address_from, pointer};
use crate::error::released;
use crate::{Error, Result, raw};

const GIB: usize = 1 << 30;

pub struct Reservation {
    /// Neighbours, in order. There is at least one.
    pieces: Vec<Piece>,
}

impl Reservation {
    /// It starts on a page, and at `hint` if that is free and not 0.
    pub fn new(size: usize, hint: u64) -> Result<Self> {
        match Piece::new(size, hint) {
            Err(error) if error.status() == Some(raw::hipErrorOutOfMemory) => Self::in_pieces(size, hint).ok_or(error),
            whole => Ok(Self { pieces: vec![whole?] }),
        }
    }

    fn in_pieces(size: usize, hint: u64) -> Option<Self> {
        let step = Some(host_memory() / GIB * GIB).filter(|step| (1..size).contains(step))?;
        let start = find_free_range(size, hint)?;
        let piece = |offset: usize| {
            let wanted = start + offset as u64;
            Piece::new(step.min(size - offset), wanted).ok().filter(|piece| piece.address == wanted)
        };
        let pieces = (0..size).step_by(step).map(piece).collect::<Option<_>>()?;
        Some(Self { pieces })
    }

    pub fn address(&self) -> u64 {
        self.pieces[0].address
    }

    /// HIP maps only within one piece.
    pub(super) fn check_seams(&self, address: u64, size: usize) -> Result<()> {
        let mut seams = self.pieces.iter().map(|piece| piece.address);
        seams.find(|&seam| address < seam && seam - address < size as u64).map_or(Ok(()), |seam| Err(Error::Seam(seam)))
    }
}

struct Piece {
    address: u64,
    size: usize,
}

impl Piece {
    fn new(size: usize, hint: u64) -> Result<Self> {
        // SAFETY: `out` leads to a pointer.
        let address = address_from(|out| unsafe { raw::hipMemAddressReserve(out, size, 0, pointer(hint), 0) })?;
        // Linux merges neighbours, and would then refuse `fork` for their size.
        // SAFETY: the range is ours, and a child has no use for it.
        unsafe { libc::madvise(pointer(address), size, libc::MADV_DONTFORK) };
        Ok(Self { address, size })
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        // SAFETY: the range is ours, and no mapping in it is left.
        released(unsafe { raw::hipMemAddressFree(pointer(self.address), self.size) });
    }
}

fn host_memory() -> usize {
    // SAFETY: zeros are a valid record, which `sysinfo` fills.
    unsafe {
        let mut info: libc::sysinfo = mem::zeroed();
        libc::sysinfo(&mut info);
        info.totalram as usize * info.mem_unit as usize
    }
}

/// Linux fills a gap from its top, so the room left there takes whatever other threads map in the meantime.
fn find_free_range(size: usize, hint: u64) -> Option<u64> {
    let (size, flags) = (size.checked_add(2 * GIB)?, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE);
    // SAFETY: a new mapping, which replaces none and is never touched.
    let start = unsafe {
        let start = Some(libc::mmap(pointer(hint), size, libc::PROT_NONE, flags, -1, 0));
        start.filter(|&start| start != libc::MAP_FAILED).inspect(|&start| _ = libc::munmap(start, size))? as u64
    };
    Some(if start == hint { start } else { start.next_multiple_of(GIB as u64) })
}
