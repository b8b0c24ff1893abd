//! What a block holds while it is resident, beyond what the GPU gives it: device memory for the shared and local memory
//! that do not fit, and a place on a multiprocessor as `%smid` and `%warpid` count them. And the ticket that gives it
//! its `%ctaid`, where the GPU starts blocks out of order.
//!
//! docs/residency.md has the scheme, and `ptx/compiler/device/residency.cpp` the device's half.

use serde::{Deserialize, Serialize};

use crate::{Kernel, Resources, Target};

/// The shared memory that capability 8.6 promises a block.
const PROMISED_SHARED_BYTES: u32 = 99 << 10;

/// CUDA's limit on a thread's local memory, and so on its stack.
pub const MAX_LOCAL_BYTES: u32 = 512 << 10;

/// The stack limit of a new context.
pub const DEFAULT_STACK_BYTES: u32 = 1024;

/// `%nwarpid`, which is the number of bits in a multiprocessor's word of
/// [`Addresses::warps`](crate::services::Addresses).
pub const WARPS_PER_MULTIPROCESSOR: u32 = 64;

/// The LDS through which a block's first thread tells the others what it has drawn or claimed, before the program has
/// a use for it.
const CLAIM_BYTES: u32 = 16;

/// Where a block's shared memory is. Each form suits every launch that those before it do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum SharedForm {
    #[default]
    Lds,
    /// The program's part is in LDS, and the words of Carmine's own barriers are in device memory.
    OwnInMemory,
    /// What the program has beyond the end of LDS is in device memory too, so each access must ask where it goes.
    Split,
}

/// What a dispatch tells its blocks, at the end of its arguments. All addresses are in device memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Residency {
    /// [`Residency::slot_table_bytes`] that are zeros before and after each dispatch, and serve one at a time.
    pub slot_table: u64,
    /// [`Resources::slot_bytes`] for each slot.
    pub memory: u64,
    /// A bit for each place, which all dispatches of a function share.
    pub place_table: u64,
    /// The most blocks that run at once.
    pub slots: u32,
    /// The blocks that all multiprocessors hold together.
    pub places: u32,
    /// The blocks of this dispatch, which may be a part of the launch's grid.
    pub grid: [u32; 3],
}

impl Residency {
    pub const BYTES: u32 = 48;

    /// Two counts of blocks, a bit for each slot, and a count of threads for each slot.
    pub fn slot_table_bytes(slots: u32) -> usize {
        16 + Self::bitmap_bytes(slots) + 4 * slots as usize
    }

    pub fn bitmap_bytes(bits: u32) -> usize {
        8 * bits.div_ceil(64) as usize
    }

    /// Writes it to the end of a packed argument buffer.
    pub fn put(&self, buffer: &mut [u8]) {
        let Self { slot_table, memory, place_table, slots, places, grid: [x, y, z] } = *self;
        let addresses = [slot_table, memory, place_table].into_iter().flat_map(u64::to_le_bytes);
        let bytes = addresses.chain([slots, places, x, y, z].into_iter().flat_map(u32::to_le_bytes));
        let start = buffer.len().saturating_sub(Self::BYTES as usize);
        buffer[start..].iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
    }
}

impl Target {
    /// The most shared memory that a block may ask for, static and dynamic together.
    pub fn max_shared_bytes(self) -> u32 {
        self.lds_bytes().max(PROMISED_SHARED_BYTES)
    }
}

impl SharedForm {
    /// The fastest form for a block that needs so much LDS with Carmine's own words, and so much without.
    pub fn fitting(target: Target, [with_own, without_own]: [u32; 2]) -> Self {
        match target.lds_bytes() {
            lds if with_own <= lds => Self::Lds,
            lds if without_own <= lds => Self::OwnInMemory,
            _ => Self::Split,
        }
    }
}

impl Resources {
    /// The form that a launch with so much dynamic shared memory needs, if it is not that of this code.
    pub fn other_shared_form(&self, target: Target, dynamic: u32) -> Option<SharedForm> {
        let needs = [self.lds_bytes, self.program_shared_bytes].map(|fixed| fixed.saturating_add(dynamic));
        Some(SharedForm::fitting(target, needs)).filter(|&form| form > self.shared_form)
    }

    /// The device memory that a resident block has to itself.
    pub fn slot_bytes(&self, threads: u32) -> u64 {
        u64::from(self.block_memory_bytes) + u64::from(threads) * u64::from(self.thread_memory_bytes)
    }
}

impl Kernel {
    /// The LDS to ask HIP for on top of [`Resources::lds_bytes`], given a launch's dynamic shared memory.
    pub fn dynamic_lds_bytes(&self, dynamic_shared: u32) -> u32 {
        match self.resources.shared_form {
            SharedForm::Split => 0,
            _ if self.uses.residency => dynamic_shared.max(CLAIM_BYTES.saturating_sub(self.resources.lds_bytes)),
            _ => dynamic_shared,
        }
    }
}
