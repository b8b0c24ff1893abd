//! One thread's cache of address translations.

use super::{Memory, Region};
use crate::stop::FaultKind;

const EMPTY: Region =
    Region { start: 0, len: 0, host: std::ptr::null_mut(), writable: false, loses_atomics: false, is_uncached: false };

pub struct Regions<'a> {
    memory: &'a dyn Memory,
    cached: [Region; 16],
    /// The entry that the next miss replaces.
    victim: usize,
}

impl<'a> Regions<'a> {
    pub fn new(memory: &'a dyn Memory) -> Self {
        Self { memory, cached: [EMPTY; 16], victim: 0 }
    }

    pub fn forget(&mut self) {
        *self = Self::new(self.memory);
    }

    #[inline(always)]
    pub fn find(&mut self, address: u64, write: bool) -> Result<Region, FaultKind> {
        let cached = self.cached.iter().find(|region| address.wrapping_sub(region.start) < region.len);
        let region = cached.copied().or_else(|| self.fetch(address));
        region.filter(|region| region.writable || !write).ok_or(FaultKind::BadAddress { address, write })
    }

    #[cold]
    fn fetch(&mut self, address: u64) -> Option<Region> {
        let region = self.memory.region(address)?;
        self.cached[self.victim] = region;
        self.victim = (self.victim + 1) % self.cached.len();
        Some(region)
    }

    /// Where one byte lies in the host.
    pub fn locate(&mut self, address: u64, write: bool) -> Result<*mut u8, FaultKind> {
        let region = self.find(address, write)?;
        Ok(region.host.wrapping_add((address - region.start) as usize))
    }

    /// Fills `bytes` from consecutive addresses, which may span regions.
    #[inline]
    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), FaultKind> {
        let mut done = 0;
        while done < bytes.len() {
            let address = address.wrapping_add(done as u64);
            let region = self.find(address, false)?;
            let offset = address - region.start;
            let count = (bytes.len() - done).min((region.len - offset) as usize);
            // SAFETY: the source is inside a readable region, and the destination inside `bytes`.
            unsafe { region.host.add(offset as usize).copy_to_nonoverlapping(bytes[done..].as_mut_ptr(), count) };
            done += count;
        }
        Ok(())
    }

    pub fn read_word(&mut self, address: u64) -> Result<u32, FaultKind> {
        let mut bytes = [0; 4];
        self.read(address, &mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }
}
