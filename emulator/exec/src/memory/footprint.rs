//! Tells the timing model where an access is about to go.

use amdgpu_isa::{Access, AccessOp, Address, Delivery};
use amdgpu_timing::{AccessCycles, Footprint, Meter};

use super::buffer::Descriptor;
use super::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::lanes::{LANES, each_lane};
use crate::scalar::ScalarSource;
use crate::wave::Wave;

/// A word for each lane.
type Words = [u32; 64];

struct Probe<'a> {
    access: &'a Access,
    wave: &'a Wave,
    lanes: usize,
}

#[target_feature(enable = "avx2")]
pub fn measure(access: &Access, wave: &Wave, meter: &mut Meter) -> AccessCycles {
    let probe = Probe { access, wave, lanes: wave.config().size.lanes() };
    let (active, offset) = (wave.exec(), access.offset as u32);
    let base = |scalar: Option<u8>| scalar.map_or(0, |scalar| wave.sgpr(scalar)).wrapping_add(offset);
    let mut cycles = AccessCycles::default();
    match access.address {
        Address::Lds { vector } => {
            // An offset moves all lanes alike, so the second access has the conflicts of the first.
            let accesses = if access.second_offset.is_some() { 2 } else { 1 };
            cycles.lds = accesses * meter.lds(&probe.footprint(&probe.plus(Some(vector), offset), active));
        }
        Address::Global { vector, scalar } => {
            cycles.memory = meter.memory(&probe.footprint(&probe.plus(Some(vector), base(scalar)), active));
        }
        Address::Scratch { vector, scalar } => {
            cycles.memory = probe.scratch(&probe.plus(vector, base(scalar)), active, meter);
        }
        Address::Flat { vector } => {
            let (low, high) = (probe.plus(Some(vector), offset), wave.whole_vgpr(vector + 1));
            let within = |aperture: u64| lanes_where(active, |lane| u64::from(high[lane]) == aperture >> 32);
            let (shared, private) = (within(LDS_APERTURE), within(SCRATCH_APERTURE));
            cycles.lds = meter.lds(&probe.footprint(&low, shared));
            cycles.memory = meter.memory(&probe.footprint(&low, active & !(shared | private)))
                + probe.scratch(&low, private, meter);
        }
        Address::Buffer { descriptor, index, vector, scalar } => {
            let (descriptor, offsets) = (Descriptor::read(wave, descriptor), probe.plus(vector, offset));
            let scalar = ScalarSource::new(scalar, false).read(wave);
            cycles.memory = if descriptor.is_per_lane() {
                probe.scratch(&offsets, active, meter)
            } else {
                let indices = probe.plus(index, 0);
                let in_range =
                    |lane| descriptor.available(index.map(|_| indices[lane]), u64::from(offsets[lane]), scalar) > 0;
                let address = |lane| descriptor.address(indices[lane], offsets[lane], scalar) as u32;
                meter.memory(&probe.footprint(&std::array::from_fn(address), lanes_where(active, in_range)))
            };
        }
    }
    if access.delivery == Delivery::Lds {
        let bytes = if access.bytes <= 4 { 4 } else { 16 };
        let addresses: Words = std::array::from_fn(|lane| bytes * lane as u32);
        let op = AccessOp::Store { high_half: false };
        cycles.lds = meter.lds(&Footprint { bytes, op, ..probe.footprint(&addresses, active) });
    }
    cycles
}

#[inline(always)]
fn lanes_where(active: u64, test: impl Fn(usize) -> bool) -> u64 {
    each_lane(active).fold(0, |lanes, lane| lanes | u64::from(test(lane)) << lane)
}

impl Probe<'_> {
    #[inline(always)]
    fn plus(&self, vector: Option<u16>, uniform: u32) -> Words {
        let mut words = [uniform; _];
        if let Some(vector) = vector {
            for (half, words) in words.as_chunks_mut::<LANES>().0[..self.wave.halves()].iter_mut().enumerate() {
                let register = self.wave.lanes(half, vector);
                (0..LANES).for_each(|lane| words[lane] = register[lane].wrapping_add(uniform));
            }
        }
        words
    }

    #[inline(always)]
    fn footprint<'b>(&self, addresses: &'b Words, active: u64) -> Footprint<'b> {
        Footprint { addresses: &addresses[..self.lanes], active, bytes: self.access.bytes, op: self.access.op }
    }

    /// The lanes are interleaved word by word, so each word of the access lies in lines of its own.
    #[inline(always)]
    fn scratch(&self, offsets: &Words, active: u64, meter: &mut Meter) -> u16 {
        let place = |lane: usize| (offsets[lane] & !3).wrapping_mul(self.lanes as u32).wrapping_add(4 * lane as u32);
        let words = self.access.bytes.div_ceil(4) as u16;
        words * meter.memory(&Footprint { bytes: 4, ..self.footprint(&std::array::from_fn(place), active) })
    }
}
