//! A map of the pages of coherent host memory, for a GPU whose atomics do not reach them.
//!
//! It starts with a `u64` for each region of 4 GiB, and one for all addresses beyond those. Each says how far the
//! region's bitmap is from the empty one, which comes next. So a map of zeros has no pages.

pub const PAGE_BITS: u32 = 12;
pub const REGION_BITS: u32 = 32;
pub const REGIONS: u64 = 1 << 15;

/// A bitmap has `u32` words, whose lowest bit is their first page.
pub const BITMAP_BYTES: u64 = 1 << (REGION_BITS - PAGE_BITS - 3);
pub const EMPTY_BITMAP: u64 = 8 * (REGIONS + 1);
pub const MAP_BYTES: u64 = EMPTY_BITMAP + BITMAP_BYTES;
