//! Buffer descriptors: where they point and how far they reach.

use amdgpu_isa::Arch;

use crate::wave::Wave;

pub struct Descriptor {
    words: [u32; 4],
    arch: Arch,
}

impl Descriptor {
    pub fn read(wave: &Wave, first: u8) -> Self {
        Self { words: [0, 1, 2, 3].map(|word| wave.sgpr(first + word)), arch: wave.arch }
    }

    pub fn base(&self) -> u64 {
        u64::from(self.words[0]) | u64::from(self.words[1] & 0xffff) << 32
    }

    fn stride(&self) -> u64 {
        (self.words[1] >> 16 & 0x3fff).into()
    }

    #[inline]
    pub fn address(&self, index: u32, offset: u32, scalar_offset: u64) -> u64 {
        self.base() + scalar_offset + u64::from(index) * self.stride() + u64::from(offset)
    }

    fn records(&self) -> u64 {
        self.words[2].into()
    }

    /// In bytes, as a scalar load sees it.
    pub fn size(&self) -> u64 {
        self.records() * self.stride().max(1)
    }

    /// Whether the lanes are interleaved or offset by their number, as they are in scratch.
    pub fn is_per_lane(&self) -> bool {
        self.words[1] >> if self.arch.major() >= 11 { 30 } else { 31 } != 0 || self.words[3] >> 23 & 1 != 0
    }

    /// How many bytes are in range from `offset` within record `index`.
    pub fn available(&self, index: Option<u32>, offset: u64, scalar_offset: u64) -> u64 {
        let in_record = |bytes: u64| if u64::from(index.unwrap_or(0)) < self.records() { bytes } else { 0 };
        let rule = match self.arch.is_gfx9() {
            true if index.is_some() && self.stride() != 0 => 0,
            true => 3,
            false => self.words[3] >> 28 & 3,
        };
        match rule {
            0 => in_record(self.stride().saturating_sub(offset)),
            1 => in_record(u64::MAX),
            2 if self.records() == 0 => 0,
            2 => u64::MAX,
            _ => self.records().saturating_sub(offset + scalar_offset),
        }
    }
}
