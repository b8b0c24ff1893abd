//! GPU memory: the file that backs it, the runtime's handles to it, and how GPU addresses reach it.
//!
//! The runtime picks every GPU address, and it need not be where the CPU sees the same bytes, if it sees them at all.
//! So each access is translated, and a miss is a GPU fault.

mod allocations;
mod heap;
mod ranges;
mod shared;
mod space;

pub use allocations::{Allocation, Allocations};
pub use heap::{Buffer, Heap, IMPORTED_OFFSETS, Metadata, Origin, Published, anonymous_file};
pub use shared::{Attribute, NO_LOCATION, SharedMemory, is_mapped};
pub use space::{Access, AddressSpace, Backing, BadAddress, Span, View};

pub const PAGE: u64 = 4096;

/// `KFD_IOC_ALLOC_MEM_FLAGS_*`.
pub mod flags {
    pub const VRAM: u32 = 1 << 0;
    /// Host memory that the driver owns.
    pub const GTT: u32 = 1 << 1;
    pub const USER_POINTER: u32 = 1 << 2;
    pub const DOORBELLS: u32 = 1 << 3;
    /// The page through which the CPU flushes its writes to the GPU.
    pub const REGISTERS: u32 = 1 << 4;
    /// What HIP's uncached allocations get. An MI300 caches its own, and keeps that coherent among its dies.
    pub const EXTENDED_COHERENT: u32 = 1 << 24;
    pub const UNCACHED: u32 = 1 << 25;
    pub const COHERENT: u32 = 1 << 26;
    /// The CPU can reach it.
    pub const PUBLIC: u32 = 1 << 29;
    pub const WRITABLE: u32 = 1 << 31;
}
