//! From the addresses of an access to its cycles: bank conflicts in the LDS, and cache lines in memory.

use std::hash::BuildHasher;

use amdgpu_isa::{AccessOp, Arch};
use rustc_hash::FxBuildHasher;

use crate::family::Family;

/// How long one instruction occupies each of the two pipelines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessCycles {
    pub lds: u16,
    pub memory: u16,
}

/// Where the lanes of a wave read or write.
pub struct Footprint<'a> {
    /// The low 32 bits, for each lane of the wave.
    pub addresses: &'a [u32],
    pub active: u64,
    pub bytes: u32,
    pub op: AccessOp,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Space {
    Lds,
    Memory,
}

struct Remembered {
    key: (Space, u64, u32, AccessOp),
    /// The addresses, less a base that makes no difference to the cycles.
    pattern: Vec<u32>,
    cycles: u16,
}

const REMEMBERED: usize = 512;

/// Counting takes longer than the access does, and code repeats a few patterns, so it remembers them.
pub struct Meter {
    family: &'static Family,
    remembered: Vec<Option<Remembered>>,
}

impl Meter {
    pub fn new(arch: Arch) -> Self {
        Self { family: Family::of(arch), remembered: Vec::new() }
    }

    #[inline(always)]
    pub fn lds(&mut self, footprint: &Footprint) -> u16 {
        self.cycles(Space::Lds, footprint, 4)
    }

    #[inline(always)]
    pub fn memory(&mut self, footprint: &Footprint) -> u16 {
        self.cycles(Space::Memory, footprint, self.family.line_bytes)
    }

    #[inline(always)]
    fn cycles(&mut self, space: Space, footprint: &Footprint, alignment: u32) -> u16 {
        let Footprint { addresses, active, bytes, op } = *footprint;
        let Some(first) = addresses.get(active.trailing_zeros() as usize) else { return 0 };
        let base = first & !(alignment - 1);
        let sample = [0, 1, 2, 4, 8, 16, 31].map(|lane| addresses[lane].wrapping_sub(base));
        let (key, place) = ((space, active, bytes, op), FxBuildHasher.hash_one((sample, bytes)) as usize % REMEMBERED);
        if let Some(Some(known)) = self.remembered.get(place) {
            let pairs = addresses.iter().zip(&known.pattern);
            let difference = pairs.fold(0, |bits, (address, offset)| bits | address.wrapping_sub(base) ^ offset);
            if difference == 0 && known.key == key && known.pattern.len() == addresses.len() {
                return known.cycles;
            }
        }
        self.count(space, footprint, base, place)
    }

    #[inline(never)]
    fn count(&mut self, space: Space, footprint: &Footprint, base: u32, place: usize) -> u16 {
        let cycles = match space {
            Space::Lds => lds_cycles(footprint, self.family),
            Space::Memory => memory_cycles(footprint, self.family),
        } as u16;
        self.remembered.resize_with(REMEMBERED, || None);
        let mut pattern = self.remembered[place].take().map(|old| old.pattern).unwrap_or_default();
        pattern.clear();
        pattern.extend(footprint.addresses.iter().map(|address| address.wrapping_sub(base)));
        let key = (space, footprint.active, footprint.bytes, footprint.op);
        self.remembered[place] = Some(Remembered { key, pattern, cycles });
        cycles
    }
}

impl Footprint<'_> {
    /// The numbers of the units of memory that these lanes touch, each once if `distinct`.
    fn units<'b>(&self, lanes: u64, unit_bytes: u32, distinct: bool, room: &'b mut [u32; 128]) -> &'b [u32] {
        let (shift, mut count) = (unit_bytes.trailing_zeros(), 0);
        let mut lanes = lanes & self.active;
        while lanes != 0 {
            let address = self.addresses[lanes.trailing_zeros() as usize];
            lanes &= lanes - 1;
            for unit in address >> shift..=address.saturating_add(self.bytes - 1) >> shift {
                if !distinct || count == 0 || room[count - 1] != unit {
                    room[count] = unit;
                    count += 1;
                }
            }
        }
        if distinct && !room[..count].is_sorted() {
            room[..count].sort_unstable();
            let sorted = std::mem::replace(&mut count, 1);
            for index in 1..sorted {
                room[count] = room[index];
                count += usize::from(room[index] != room[count - 1]);
            }
        }
        &room[..count]
    }
}

/// The lanes are served in phases that could just fill the banks. A phase lasts as long as its busiest bank needs.
fn lds_cycles(footprint: &Footprint, family: &Family) -> u32 {
    let lanes = footprint.addresses.len() as u32;
    // Lanes share a word that they read or write, but take turns to update one.
    let shared = !matches!(footprint.op, AccessOp::Atomic(..));
    let phase = |lanes: u64| {
        let mut words_in_bank = [0; 64];
        for word in footprint.units(lanes, 4, shared, &mut [0; _]) {
            words_in_bank[(word & (family.banks - 1)) as usize] += 1;
        }
        words_in_bank.into_iter().fold(1, u32::max)
    };
    if footprint.bytes > 8 && matches!(footprint.op, AccessOp::Load { .. }) {
        let half = |first| family.wide_read_phases.iter().map(move |&lanes| u64::from(lanes) << first);
        (0..lanes).step_by(32).flat_map(half).map(phase).sum()
    } else {
        let width = family.banks / footprint.bytes.div_ceil(4).next_power_of_two();
        (0..lanes).step_by(width as usize).map(|first| phase(u64::MAX >> (64 - width) << first)).sum()
    }
}

/// Whole lines move between the cache and memory, and whole registers between the cache and the wave.
fn memory_cycles(footprint: &Footprint, family: &Family) -> u32 {
    let lines = footprint.units(u64::MAX, family.line_bytes, true, &mut [0; _]).len() as u32;
    let register_bytes = footprint.addresses.len() as u32 * footprint.bytes.max(4);
    let cycles = (lines * family.line_bytes).max(register_bytes).div_ceil(family.memory_bytes_per_cycle);
    if let AccessOp::Atomic(..) = footprint.op { cycles.max(footprint.active.count_ones()) } else { cycles }
}
