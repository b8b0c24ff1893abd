//! Scalar loads.

use amdgpu_isa::{Place, ScalarLoad};

use super::Regions;
use super::buffer::Descriptor;
use crate::scalar::ScalarSource;
use crate::stop::FaultKind;
use crate::wave::{Wave, slot};

pub struct ScalarLoadStep {
    load: ScalarLoad,
    register_offset: ScalarSource,
}

impl ScalarLoadStep {
    pub fn new(load: &ScalarLoad) -> Self {
        Self { load: load.clone(), register_offset: ScalarSource::new(load.register_offset, false) }
    }

    /// The address, and how many bytes are read from it.
    #[inline]
    pub fn reach(&self, wave: &Wave) -> (u64, u32) {
        let load = &self.load;
        let offset = self.register_offset.read(wave).wrapping_add_signed(load.offset.into());
        let (base, available) = if load.buffer {
            let descriptor = Descriptor::read(wave, load.base);
            (descriptor.base(), descriptor.size().saturating_sub(offset))
        } else {
            (wave.sgpr_pair(load.base), u64::MAX)
        };
        // The address's low bits are ignored, not honoured.
        let address = base.wrapping_add(offset) & !(u64::from(load.bytes.min(4)) - 1);
        (address, available.min(load.bytes.into()) as u32)
    }

    pub fn run(&self, wave: &mut Wave, regions: &mut Regions) -> Result<(), FaultKind> {
        let (load, (address, count), mut bytes) = (&self.load, self.reach(wave), [0; 64]);
        regions.read(address, &mut bytes[..count as usize])?;

        let (first, count) = match load.dst {
            Place::Sgpr(first) => (first, load.bytes.div_ceil(4) as usize),
            _ => (slot::SINK, 1),
        };
        let registers = &mut wave.sgprs[usize::from(first)..][..count];
        for (register, word) in registers.iter_mut().zip(bytes.as_chunks().0) {
            *register = u32::from_le_bytes(*word);
        }
        if load.signed {
            let unused = 32 - 8 * load.bytes;
            registers[0] = ((registers[0] << unused) as i32 >> unused) as u32;
        }
        Ok(())
    }
}
