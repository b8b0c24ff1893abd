//! Device memory for the length of a call. Routines call each other, so each takes its own as it goes.

use std::ptr::null_mut;

use hip_backend::raw::{hipFree, hipFreeAsync, hipMallocAsync, hipStream_t};
use rocm_libraries::{Handle, Result};

use crate::prelude::c_void;

/// A larger block costs little beside the work done in it, and the program may need the memory.
const LARGEST_KEPT: usize = 4 << 20;

#[derive(Clone, Copy, Default)]
struct Block {
    address: usize,
    size: usize,
}

/// A stream's blocks. The n-th request of a call gets the n-th, so a repeated call allocates nothing.
#[derive(Default)]
pub struct Temporaries {
    stream: usize,
    blocks: Vec<Block>,
    pub taken: usize,
}

impl Temporaries {
    pub fn take(&mut self, size: usize) -> Result<*mut c_void> {
        if self.taken == self.blocks.len() {
            self.blocks.push(Block::default());
        }
        // rocSOLVER refuses a null pointer even for some empty arrays.
        let size = size.max(1);
        if self.blocks[self.taken].size < size {
            self.free(self.taken)?;
            let mut address = null_mut();
            // SAFETY: the pointer leads to a pointer, and the stream is live.
            unsafe { hipMallocAsync(&mut address, size, hipStream_t(self.stream)) }?;
            self.blocks[self.taken] = Block { address: address as usize, size };
        }
        self.taken += 1;
        Ok(self.blocks[self.taken - 1].address as *mut c_void)
    }

    /// Takes back all but the first so many. Work that is already in the stream may still use them.
    pub fn rewind(&mut self, taken: usize) -> Result {
        for index in taken..std::mem::replace(&mut self.taken, taken) {
            if self.blocks[index].size > LARGEST_KEPT {
                self.free(index)?;
            }
        }
        Ok(())
    }

    fn free(&mut self, index: usize) -> Result {
        match std::mem::take(&mut self.blocks[index]).address {
            0 => Ok(()),
            // SAFETY: the memory is ours, and the stream's later work does not use it.
            address => Ok(unsafe { hipFreeAsync(address as *mut c_void, hipStream_t(self.stream)) }?),
        }
    }
}

impl Handle for Temporaries {
    fn create(_: i32) -> Result<Self> {
        Ok(Self::default())
    }

    unsafe fn set_stream(&mut self, stream: hipStream_t) -> Result {
        self.stream = stream.0;
        Ok(())
    }

    unsafe fn destroy(self: Box<Self>) -> Result {
        // SAFETY: the caller's promise. HIP takes null for nothing.
        Ok(self.blocks.iter().try_for_each(|block| unsafe { hipFree(block.address as *mut c_void) })?)
    }
}
