//! Tells the timing model where an access is about to go.

use std::array;

use amdgpu_isa::{Access, AccessOp, Address, Delivery};
use amdgpu_timing::{AccessCycles, Footprint, Meter, Trace};

use super::buffer::Descriptor;
use super::{LDS_APERTURE, SCRATCH_APERTURE};
use crate::lanes::{LANES, each_lane};
use crate::scalar::ScalarSource;
use crate::wave::Wave;

#[target_feature(enable = "avx2")]
pub fn trace_access(access: &Access, wave: &Wave, meter: &mut Meter, trace: &mut Trace) {
    trace.access(measure(access, wave, meter));
}

/// Nearly every access is one of the first two kinds, whose addresses need no copying.
#[inline]
#[target_feature(enable = "avx2")]
fn measure(access: &Access, wave: &Wave, meter: &mut Meter) -> AccessCycles {
    let halves = wave.halves();
    let register = |vector| [&wave.lanes(0, vector).0, &wave.lanes(halves - 1, vector).0];
    let all =
        Footprint { base: access.offset as u32, offsets: &[], active: wave.exec(), bytes: access.bytes, op: access.op };
    match access.address {
        Address::Lds { vector } => {
            // An offset moves all lanes alike, so the second access has the conflicts of the first.
            let accesses = if access.second_offset.is_some() { 2 } else { 1 };
            let lds = accesses * meter.lds(Footprint { offsets: &register(vector)[..halves], ..all });
            AccessCycles { lds, memory: 0 }
        }
        Address::Global { vector, scalar } if access.delivery != Delivery::Lds => {
            let base = all.base.wrapping_add(scalar.map_or(0, |scalar| wave.sgpr(scalar)));
            AccessCycles {
                lds: 0,
                memory: meter.memory(Footprint { base, offsets: &register(vector)[..halves], ..all }),
            }
        }
        _ => Probe { wave, meter, all }.measure(access),
    }
}

/// Measures some lanes of an access, at addresses that it works out.
struct Probe<'a> {
    wave: &'a Wave,
    meter: &'a mut Meter,
    all: Footprint<'a>,
}

impl Probe<'_> {
    #[inline(never)]
    #[target_feature(enable = "avx2")]
    fn measure(&mut self, access: &Access) -> AccessCycles {
        let (wave, active) = (self.wave, self.all.active);
        let values = |vector: Option<u16>| vector.map_or([0; _], |vector| wave.whole_vgpr(vector));
        let offsets = |vector: Option<u16>, scalar: Option<u8>| {
            let uniform = scalar.map_or(0, |scalar| wave.sgpr(scalar)).wrapping_add_signed(access.offset);
            values(vector).map(|offset| offset.wrapping_add(uniform))
        };
        let mut cycles = AccessCycles::default();
        match access.address {
            Address::Lds { vector } => cycles.lds = self.lds(&offsets(Some(vector), None), active),
            Address::Global { vector, scalar } => cycles.memory = self.global(&offsets(Some(vector), scalar), active),
            Address::Scratch { vector, scalar } => cycles.memory = self.scratch(&offsets(vector, scalar), active),
            Address::Flat { vector } => {
                let (low, high) = (offsets(Some(vector), None), values(Some(vector + 1)));
                let within = |aperture: u64| lanes_where(active, |lane| u64::from(high[lane]) == aperture >> 32);
                let (shared, private) = (within(LDS_APERTURE), within(SCRATCH_APERTURE));
                cycles.lds = self.lds(&low, shared);
                cycles.memory = self.global(&low, active & !(shared | private)) + self.scratch(&low, private);
            }
            Address::Buffer { descriptor, index, vector, scalar } => {
                let (descriptor, offsets) = (Descriptor::read(wave, descriptor), offsets(vector, None));
                cycles.memory = if descriptor.is_per_lane() {
                    self.scratch(&offsets, active)
                } else {
                    let (indices, scalar) = (values(index), ScalarSource::new(scalar, false).read(wave));
                    let available =
                        |lane: usize| descriptor.available(index.map(|_| indices[lane]), offsets[lane].into(), scalar);
                    let address = |lane| descriptor.address(indices[lane], offsets[lane], scalar) as u32;
                    self.global(&array::from_fn(address), lanes_where(active, |lane| available(lane) > 0))
                };
            }
        }
        if access.delivery == Delivery::Lds {
            (self.all.op, self.all.bytes) =
                (AccessOp::Store { high_half: false }, if access.bytes <= 4 { 4 } else { 16 });
            cycles.lds = self.lds(&array::from_fn(|lane| self.all.bytes * lane as u32), active);
        }
        cycles
    }

    #[inline(always)]
    fn lds(&mut self, addresses: &[u32; 64], active: u64) -> u16 {
        self.meter.lds(Footprint { base: 0, offsets: &split(addresses)[..self.wave.halves()], active, ..self.all })
    }

    #[inline(always)]
    fn global(&mut self, addresses: &[u32; 64], active: u64) -> u16 {
        self.memory(addresses, active, self.all.bytes)
    }

    /// The lanes are interleaved word by word, so each word of the access lies in lines of its own.
    #[inline(always)]
    fn scratch(&mut self, offsets: &[u32; 64], active: u64) -> u16 {
        let lanes = self.wave.config().size.lanes() as u32;
        let place = |lane: usize| (offsets[lane] & !3).wrapping_mul(lanes).wrapping_add(4 * lane as u32);
        self.all.bytes.div_ceil(4) as u16 * self.memory(&array::from_fn(place), active, 4)
    }

    #[inline(always)]
    fn memory(&mut self, addresses: &[u32; 64], active: u64, bytes: u32) -> u16 {
        let offsets = &split(addresses)[..self.wave.halves()];
        self.meter.memory(Footprint { base: 0, offsets, active, bytes, ..self.all })
    }
}

#[inline(always)]
fn split(words: &[u32; 64]) -> [&[u32; LANES]; 2] {
    [0, 1].map(|half| &words.as_chunks().0[half])
}

#[inline(always)]
fn lanes_where(active: u64, test: impl Fn(usize) -> bool) -> u64 {
    each_lane(active).fold(0, |lanes, lane| lanes | u64::from(test(lane)) << lane)
}
