//! Copies and fills, in a stream's order.

use super::pointer;
use crate::{Result, Stream, raw};

/// Rows of bytes, each `pitch` bytes after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub address: u64,
    pub pitch: usize,
}

/// Slices of rows, each `height` rows after the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slices {
    pub rows: Rows,
    pub height: usize,
}

/// The element that a fill repeats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    U8(u8),
    U16(u16),
    U32(u32),
}

impl Pattern {
    pub fn size(self) -> usize {
        match self {
            Self::U8(_) => 1,
            Self::U16(_) => 2,
            Self::U32(_) => 4,
        }
    }

    /// Repeated to 32 bits.
    pub fn word(self) -> u32 {
        match self {
            Self::U8(value) => u32::from(value) * 0x0101_0101,
            Self::U16(value) => u32::from(value) * 0x0001_0001,
            Self::U32(value) => value,
        }
    }

    /// The byte that it consists of, if it has only one.
    fn byte(self) -> Option<u8> {
        Some(self.word()).filter(|word| *word == word.rotate_left(8)).map(|word| word as u8)
    }
}

impl Stream {
    /// # Safety
    /// Memory that is not HIP's must be the caller's to read or write until the copy is done.
    #[inline]
    pub unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: the handle is live, and the caller vouches for the memory.
        unsafe { raw::hipMemcpyAsync(pointer(to), pointer(from), size, raw::hipMemcpyDefault, *self.enter()?) }
    }

    /// Copies to or from pageable memory, and waits. That is quicker than to queue the copy and wait for the stream.
    ///
    /// # Safety
    /// One end must be memory that is not HIP's, and the caller's to read or write.
    pub unsafe fn copy_pageable(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: the handle is live, and the caller vouches for the memory.
        self.finish_with(|queue| unsafe {
            raw::hipMemcpyWithStream(pointer(to), pointer(from), size, raw::hipMemcpyDefault, queue)
        })
    }

    /// Copies `height` rows of `width` bytes.
    ///
    /// # Safety
    /// As for [`Stream::copy`].
    #[inline]
    pub unsafe fn copy_rows(&self, to: Rows, from: Rows, width: usize, height: usize) -> Result<()> {
        if height == 1 || (to.pitch == width && from.pitch == width) {
            // SAFETY: these are the same bytes.
            return unsafe { self.copy(to.address, from.address, width * height) };
        }
        let (destination, source, kind) = (pointer(to.address), pointer(from.address), raw::hipMemcpyDefault);
        // SAFETY: the handle is live, and the caller vouches for the memory.
        unsafe { raw::hipMemcpy2DAsync(destination, to.pitch, source, from.pitch, width, height, kind, *self.enter()?) }
    }

    /// Copies `depth` slices of `height` rows of `width` bytes.
    ///
    /// # Safety
    /// As for [`Stream::copy`].
    pub unsafe fn copy_slices(&self, to: Slices, from: Slices, [width, height, depth]: [usize; 3]) -> Result<()> {
        let mut copy = raw::HIP_MEMCPY3D {
            srcMemoryType: raw::hipMemoryTypeUnified,
            srcDevice: pointer(from.rows.address),
            srcPitch: from.rows.pitch,
            srcHeight: from.height,
            dstMemoryType: raw::hipMemoryTypeUnified,
            dstDevice: pointer(to.rows.address),
            dstPitch: to.rows.pitch,
            dstHeight: to.height,
            WidthInBytes: width,
            Height: height,
            Depth: depth,
            ..Default::default()
        };
        // SAFETY: the handle is live, and the caller vouches for the memory. HIP writes to the record.
        unsafe { raw::hipDrvMemcpy3DAsync(&raw mut copy, *self.enter()?) }
    }

    /// Fills `size` bytes.
    ///
    /// # Safety
    /// The memory must be HIP's, and the host must not use it until the fill is done.
    #[inline]
    pub unsafe fn fill(&self, to: u64, pattern: Pattern, size: usize) -> Result<()> {
        let (to, count, stream) = (pointer(to), size / pattern.size(), self.enter()?);
        // SAFETY: the handle is live, and the caller vouches for the memory.
        unsafe {
            match pattern {
                Pattern::U8(value) => raw::hipMemsetD8Async(to, value, count, *stream),
                Pattern::U16(value) => raw::hipMemsetD16Async(to, value, count, *stream),
                Pattern::U32(value) => raw::hipMemsetD32Async(to, value.cast_signed(), count, *stream),
            }
        }
    }

    /// Fills `height` rows of `width` bytes.
    ///
    /// # Safety
    /// As for [`Stream::fill`].
    #[inline]
    pub unsafe fn fill_rows(&self, to: Rows, pattern: Pattern, width: usize, height: usize) -> Result<()> {
        if height == 1 || to.pitch == width {
            // SAFETY: these are the same bytes.
            return unsafe { self.fill(to.address, pattern, width * height) };
        }
        if let Some(byte) = pattern.byte() {
            let stream = self.enter()?;
            // SAFETY: the handle is live, and the caller vouches for the memory.
            return unsafe {
                raw::hipMemset2DAsync(pointer(to.address), to.pitch, byte.into(), width, height, *stream)
            };
        }
        // HIP 6 fills rectangles with bytes only. Fill one row, and double the filled rows by copying them.
        // SAFETY: the row is part of the caller's rectangle.
        unsafe { self.fill(to.address, pattern, width) }?;
        let mut filled = 1;
        while filled < height {
            let next = Rows { address: to.address + (filled * to.pitch) as u64, ..to };
            // SAFETY: both are parts of the caller's rectangle.
            unsafe { self.copy_rows(next, to, width, filled.min(height - filled)) }?;
            filled *= 2;
        }
        Ok(())
    }
}
