//! The 64-byte kernel descriptor, as LLVM's "User Guide for AMDGPU Backend" defines it.

use std::ops::Range;

use amdgpu_isa::{Arch, WaveSize};

use crate::memory::{AddressSpace, BadAddress};

/// Code for firmware that cannot preload arguments comes first, and is skipped.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// What a kernel can ask to find in its first scalar registers. They are packed in this order.
#[derive(Clone, Copy)]
pub enum UserSgpr {
    ScratchDescriptor,
    DispatchPointer,
    QueuePointer,
    ArgumentPointer,
    DispatchId,
    FlatScratchBase,
    ScratchSize,
}

pub struct Descriptor {
    /// The address of the kernel's symbol.
    pub code: u64,
    rsrc1: u32,
    rsrc2: u32,
    /// The code properties, and above them the preload specification.
    properties: u32,
    arch: Arch,
}

fn bits(word: u32, first: u32, count: u32) -> u32 {
    word >> first & ((1 << count) - 1)
}

impl Descriptor {
    pub fn read(space: &AddressSpace, address: u64, arch: Arch) -> Result<Self, BadAddress> {
        let mut words = [[0; 4]; 16];
        space.read(address, words.as_flattened_mut())?;
        let words = words.map(u32::from_le_bytes);
        let code = address.wrapping_add(u64::from(words[4]) | u64::from(words[5]) << 32);
        Ok(Self { code, rsrc1: words[12], rsrc2: words[13], properties: words[14], arch })
    }

    pub fn entry(&self) -> u64 {
        self.code.wrapping_add(if self.preloaded_words().is_empty() { 0 } else { PRELOAD_PROLOGUE_BYTES })
    }

    pub fn wave_size(&self) -> WaveSize {
        if !self.arch.is_gfx9() && bits(self.properties, 10, 1) != 0 { WaveSize::Wave32 } else { WaveSize::Wave64 }
    }

    pub fn vgprs(&self) -> u32 {
        let granule = if self.arch.has_unified_registers() || self.wave_size() == WaveSize::Wave32 { 8 } else { 4 };
        (bits(self.rsrc1, 0, 6) + 1) * granule
    }

    /// Only gfx9 counts them.
    pub fn sgprs(&self) -> u32 {
        (bits(self.rsrc1, 6, 4) + 1) * 8
    }

    /// Whether a group's waves are spread over both compute units of a work-group processor.
    pub fn spans_two_units(&self) -> bool {
        self.arch.major() >= 10 && bits(self.rsrc1, 29, 1) != 0
    }

    /// The first value of the MODE register.
    pub fn mode(&self) -> u32 {
        let rounding_and_denormals = bits(self.rsrc1, 12, 8);
        let fp16_overflow = bits(self.rsrc1, 26, 1) << 23;
        // gfx12 dropped these two modes, and gave their bits other meanings.
        let clamp_and_ieee = bits(self.rsrc1, 21, 1) << 8 | bits(self.rsrc1, 23, 1) << 9;
        rounding_and_denormals | fp16_overflow | if self.arch.major() < 12 { clamp_and_ieee } else { 0 }
    }

    pub fn user_sgprs(&self) -> impl Iterator<Item = UserSgpr> {
        use UserSgpr::*;
        [ScratchDescriptor, DispatchPointer, QueuePointer, ArgumentPointer, DispatchId, FlatScratchBase, ScratchSize]
            .into_iter()
            .filter(|&sgpr| bits(self.properties, sgpr as u32, 1) != 0)
    }

    /// The words of the arguments that follow the user registers.
    pub fn preloaded_words(&self) -> Range<u32> {
        let first = bits(self.properties, 23, 9);
        first..first + bits(self.properties, 16, 7)
    }

    /// Where the registers that differ from wave to wave begin. Some GPUs need padding before them.
    pub fn first_system_sgpr(&self) -> usize {
        bits(self.rsrc2, 1, 5) as usize
    }

    pub fn wants_group_id(&self, dimension: usize) -> bool {
        bits(self.rsrc2, 7 + dimension as u32, 1) != 0
    }

    pub fn wants_group_info(&self) -> bool {
        bits(self.rsrc2, 10, 1) != 0
    }

    pub fn wants_scratch_offset(&self) -> bool {
        !self.arch.has_architected_scratch() && bits(self.rsrc2, 0, 1) != 0
    }

    /// How many of a work-item's three ids the kernel wants.
    pub fn item_ids(&self) -> usize {
        (bits(self.rsrc2, 11, 2) as usize + 1).min(3)
    }
}
