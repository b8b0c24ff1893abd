//! What a wave can address: global memory, which the caller maps, and the work-group's LDS.

mod access;
mod atomic;
mod buffer;
mod delivery;
mod footprint;
mod groups;
mod regions;
mod scalar_load;
mod transfer;

pub(crate) use self::access::AccessStep;
pub(crate) use self::buffer::Descriptor;
pub(crate) use self::delivery::{DeliveryStep, LdsWrites};
pub(crate) use self::footprint::trace_access;
pub(crate) use self::regions::Regions;
pub(crate) use self::scalar_load::ScalarLoadStep;
use crate::stop::FaultKind;
use crate::wave::garbage;

type Result<T = ()> = std::result::Result<T, Box<FaultKind>>;

/// Flat addresses from here up, for 4 GiB, reach the work-group's LDS.
pub const LDS_APERTURE: u64 = 1 << 48;
/// Flat addresses from here up, for 4 GiB, reach the lane's scratch.
pub const SCRATCH_APERTURE: u64 = 2 << 48;

/// A run of GPU addresses that is contiguous in the host.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    /// The first GPU address.
    pub start: u64,
    pub len: u64,
    /// Where `start` lies in the host.
    pub host: *mut u8,
    pub writable: bool,
    /// Atomic operations on it read, but do not write.
    pub loses_atomics: bool,
    /// The model of the caches lets every access to it pass them, whatever the instruction asks for.
    pub is_uncached: bool,
}

/// The GPU's address space.
///
/// # Safety
/// A returned region must contain the address, and stay readable (and writable, if it says so) for as long as the
/// [`Processor`](crate::Processor) that asked for it runs waves without `forget_regions` being called.
/// `host` must be congruent to `start` modulo 8, so that aligned atomics stay aligned.
pub unsafe trait Memory {
    fn region(&self, address: u64) -> Option<Region>;
}

/// A work-group's local data share.
#[derive(Default)]
pub struct Lds {
    words: Vec<u64>,
}

impl Lds {
    /// Hardware allocates in blocks, and checks accesses against the rounded size.
    const GRANULE: usize = 512;

    pub fn new(bytes: usize) -> Self {
        let mut lds = Self::default();
        lds.reset(bytes);
        lds
    }

    /// Resizes the share and fills it with garbage, for a new work-group.
    pub fn reset(&mut self, bytes: usize) {
        self.words.clear();
        let count = bytes.next_multiple_of(Self::GRANULE) as u32 / 8;
        self.words.extend((0..count).map(|word| u64::from(garbage(word)) * 0x1_0000_0001));
    }

    fn len(&self) -> u64 {
        8 * self.words.len() as u64
    }

    fn word_mut(&mut self, address: u32) -> Option<&mut [u8; 4]> {
        // SAFETY: these are the bytes of `words`, which stays borrowed, and any bits are valid for both types.
        let bytes = unsafe { std::slice::from_raw_parts_mut(self.as_mut_ptr(), self.len() as usize) };
        bytes.get_mut(address as usize..)?.first_chunk_mut()
    }

    fn as_mut_ptr(&mut self) -> *mut u8 {
        self.words.as_mut_ptr().cast()
    }
}
