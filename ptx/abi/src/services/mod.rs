//! The host's half of what a context provides to its kernels: faults, printed output and the heap.
//!
//! Whatever the host reads lies in pinned host memory, which kernels write with plain stores; whatever needs atomics
//! lies in device memory. So checking and draining call nothing in HIP, are safe while other kernels run, and work
//! without PCIe atomics. All of this memory starts as zeros. The device's half is in `ptx/compiler/device`.

mod format;
pub mod host_pages;
mod output;

use std::num::NonZero;

use serde::{Deserialize, Serialize};

pub use output::{Message, drain, output_bytes};

/// Where one context's services are, as the device sees them. Those that a kernel does not use may be 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Addresses {
    /// Coherent pinned host memory: a `u32` for a [`Fault`], and at [`FAULT_ANSWER_OFFSET`] one for the host's answer.
    pub fault: u64,
    /// Coherent pinned host memory of a size that [`output_bytes`] gave: see [`drain`].
    pub output: u64,
    pub output_bytes: u64,
    /// A `u64` in device memory, by which threads share out the output.
    pub output_cursor: u64,
    /// Device memory of a size that [`heap_bytes`] gave.
    pub heap: u64,
    pub heap_bytes: u64,
    /// The directory of texture and surface objects: see [`PAGE_LENGTH`](crate::texture::PAGE_LENGTH).
    pub descriptors: u64,
    /// The number that the device reports.
    pub multiprocessors: u64,
    /// A `u64` in device memory for each, with a bit for each `%warpid` that is taken.
    pub warps: u64,
    /// Device memory: see [`host_pages`].
    pub host_pages: u64,
    /// What [`timer_period`] gave.
    pub timer_period: u64,
}

/// One field of [`Addresses`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Service {
    Fault,
    Output,
    OutputBytes,
    OutputCursor,
    Heap,
    HeapBytes,
    Descriptors,
    Multiprocessors,
    Warps,
    HostPages,
    TimerPeriod,
}

impl Addresses {
    pub(crate) fn get(&self, service: Service) -> u64 {
        match service {
            Service::Fault => self.fault,
            Service::Output => self.output,
            Service::OutputBytes => self.output_bytes,
            Service::OutputCursor => self.output_cursor,
            Service::Heap => self.heap,
            Service::HeapBytes => self.heap_bytes,
            Service::Descriptors => self.descriptors,
            Service::Multiprocessors => self.multiprocessors,
            Service::Warps => self.warps,
            Service::HostPages => self.host_pages,
            Service::TimerPeriod => self.timer_period,
        }
    }
}

pub const FAULT_ANSWER_OFFSET: u32 = 8;

/// Why a kernel gave up. The wave records this and sleeps until the host answers, so that nothing behind it can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Fault {
    /// `trap` or `brkpt`: `CUDA_ERROR_LAUNCH_FAILED`.
    Trap = 1,
    /// `CUDA_ERROR_ASSERT`; the output has the message.
    Assert = 2,
    /// A call through a pointer to no function of that type: `CUDA_ERROR_INVALID_PC`.
    InvalidCall = 3,
    /// A `.trap` access outside a surface: `CUDA_ERROR_ILLEGAL_ADDRESS`.
    IllegalAddress = 4,
    /// A surface access at no multiple of its size: `CUDA_ERROR_MISALIGNED_ADDRESS`.
    MisalignedAddress = 5,
    /// `CUDA_ERROR_ILLEGAL_ADDRESS`
    StackOverflow = 6,
    /// See [`Options::refuses_host_atomics`](crate::Options): `CUDA_ERROR_INVALID_ADDRESS_SPACE`.
    HostAtomic = 7,
}

impl Fault {
    /// Decodes the word at [`Addresses::fault`], which is 0 while all is well.
    pub fn from_word(word: u32) -> Self {
        match word {
            2 => Self::Assert,
            3 => Self::InvalidCall,
            4 => Self::IllegalAddress,
            5 => Self::MisalignedAddress,
            6 => Self::StackOverflow,
            7 => Self::HostAtomic,
            _ => Self::Trap,
        }
    }
}

pub const TIMER_FRACTION_BITS: u32 = 32;

/// The nanoseconds between two ticks of a timer, in fixed point.
pub fn timer_period(kilohertz: NonZero<u32>) -> u64 {
    (1_000_000 << TIMER_FRACTION_BITS) / u64::from(kilohertz.get())
}

/// How much memory to set aside so that `malloc` has `limit` bytes, its map of them included.
pub const fn heap_bytes(limit: u64) -> u64 {
    (limit + limit / 128 + 1024).next_multiple_of(4096)
}
