//! Memory, in one address space for the host and every device. See docs/memory.md.
//!
//! HIP provides the memory and moves the bytes. What an address is, who owns it and whether a call may touch it is
//! answered from our own [`AddressSpace`], because HIP accepts much that CUDA refuses. So everything that a program can
//! name must be entered there.

mod advice;
mod allocate;
mod copy;
mod fill;
mod foreign;
mod host_pages;
mod ipc;
mod migration;
mod outline;
mod place;
mod pool;
mod pool_sharing;
mod space;
mod staging;
mod virtual_memory;

pub use advice::{Advice, ManagedRange, Prefetch};
pub use allocate::Held;
pub use copy::{Copy, Endpoint, Extent, Layout};
pub use fill::Fill;
pub use foreign::Foreign;
pub use host_pages::HostPages;
pub use ipc::Imports;
pub use outline::Outline;
pub use place::{Place, access_flags};
pub use pool::Pools;
pub use pool_sharing::Sharing;
pub use space::{AddressSpace, Allocation, Found, Kind, Residence};
pub use staging::Staging;
pub use virtual_memory::{GRANULARITY, VirtualMemory};

#[derive(Default)]
pub struct Memory {
    pub space: AddressSpace,
    pub pools: Pools,
    pub virtual_memory: VirtualMemory,
}
