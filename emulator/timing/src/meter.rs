//! From the addresses of an access to its cycles: bank conflicts in the LDS, and cache lines in memory.

use amdgpu_isa::{AccessOp, Arch};

use crate::family::Family;

/// How long one instruction occupies each of the two pipelines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AccessCycles {
    pub lds: u16,
    pub memory: u16,
}

/// A word for each of 32 lanes.
type Half = [u32; 32];

/// Where the lanes of a wave read or write. Only the low 32 bits of an address count.
#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    pub base: u32,
    /// One for a wave32, and two for a wave64.
    pub offsets: &'a [&'a Half],
    pub active: u64,
    pub bytes: u32,
    pub op: AccessOp,
}

#[derive(Clone, Copy)]
enum Space {
    Lds,
    Memory,
}

/// All that an access's cycles depend on.
#[derive(Clone, Default)]
struct Remembered {
    /// From [`Footprint::kind`], which is never 0.
    kind: u32,
    active: u64,
    /// Counted from the word or line of the first active lane.
    addresses: [Half; 2],
    cycles: u16,
}

const REMEMBERED_BITS: u32 = 8;

/// Counting takes longer than the access does, and code repeats a few patterns, so it remembers them.
pub struct Meter {
    family: &'static Family,
    remembered: Vec<Remembered>,
}

impl Meter {
    pub fn new(arch: Arch) -> Self {
        Self { family: Family::of(arch), remembered: Vec::new() }
    }

    #[inline(always)]
    pub fn lds(&mut self, footprint: Footprint) -> u16 {
        self.cycles(Space::Lds, footprint, 4)
    }

    #[inline(always)]
    pub fn memory(&mut self, footprint: Footprint) -> u16 {
        self.cycles(Space::Memory, footprint, self.family.line_bytes)
    }

    #[inline(always)]
    fn cycles(&mut self, space: Space, mut footprint: Footprint, alignment: u32) -> u16 {
        if footprint.active == 0 {
            return 0;
        }
        let first = footprint.address(footprint.active.trailing_zeros() as usize);
        footprint.base = footprint.base.wrapping_sub(first & !(alignment - 1));
        let kind = footprint.kind(space);
        let mix = |hash: u32, lane| (hash.rotate_left(9) ^ footprint.address(lane)).wrapping_mul(0x9e37_79b1);
        let place = ([1, 6, 31].into_iter().fold(kind << 20, mix) >> (32 - REMEMBERED_BITS)) as usize;
        match self.remembered.get(place) {
            Some(known) if known.kind == kind && known.active == footprint.active && footprint.is(&known.addresses) => {
                known.cycles
            }
            _ => self.count(space, &footprint, place),
        }
    }

    #[inline(never)]
    fn count(&mut self, space: Space, footprint: &Footprint, place: usize) -> u16 {
        self.remembered.resize(1 << REMEMBERED_BITS, Remembered::default());
        let entry = &mut self.remembered[place];
        for (addresses, offsets) in entry.addresses.iter_mut().zip(footprint.offsets) {
            *addresses = offsets.map(|offset| offset.wrapping_add(footprint.base));
        }
        (entry.kind, entry.active) = (footprint.kind(space), footprint.active);
        entry.cycles = match space {
            Space::Lds => lds_cycles(footprint, self.family),
            Space::Memory => memory_cycles(footprint, self.family),
        } as u16;
        entry.cycles
    }
}

impl Footprint<'_> {
    #[inline(always)]
    fn lanes(&self) -> u32 {
        32 * self.offsets.len() as u32
    }

    #[inline(always)]
    fn address(&self, lane: usize) -> u32 {
        self.offsets[lane / 32][lane % 32].wrapping_add(self.base)
    }

    #[inline(always)]
    fn kind(&self, space: Space) -> u32 {
        let op = match self.op {
            AccessOp::Load { .. } => 0,
            AccessOp::Store { .. } => 1,
            AccessOp::Atomic(..) => 2,
        };
        (self.lanes() + self.bytes) << 3 | op << 1 | space as u32
    }

    #[inline(always)]
    fn is(&self, addresses: &[Half; 2]) -> bool {
        // Plain loops, which are inlined and so get the caller's vector instructions.
        let mut difference = 0;
        for (offsets, addresses) in self.offsets.iter().zip(addresses) {
            for lane in 0..32 {
                difference |= offsets[lane].wrapping_add(self.base) ^ addresses[lane];
            }
        }
        difference == 0
    }

    /// Lists the numbers of the words or lines that these lanes touch, each once if `distinct`.
    fn list_units(&self, lanes: u64, unit_bytes: u32, distinct: bool, units: &mut Vec<u32>) {
        let (shift, mut lanes) = (unit_bytes.trailing_zeros(), lanes & self.active);
        units.clear();
        while lanes != 0 {
            let address = self.address(lanes.trailing_zeros() as usize);
            lanes &= lanes - 1;
            let count = ((address & (unit_bytes - 1)) + self.bytes).div_ceil(unit_bytes);
            units.extend((0..count).map(|unit| address.wrapping_add(unit << shift) >> shift));
        }
        if distinct {
            units.sort_unstable();
            units.dedup();
        }
    }
}

/// The lanes are served in phases that could just fill the banks. A phase lasts as long as its busiest bank needs.
fn lds_cycles(footprint: &Footprint, family: &Family) -> u32 {
    // Lanes share a word that they read or write, but take turns to update one.
    let shared = !matches!(footprint.op, AccessOp::Atomic(..));
    let mut words = Vec::with_capacity(128);
    let mut phase = |lanes: u64| {
        footprint.list_units(lanes, 4, shared, &mut words);
        let mut words_in_bank = [0_u8; 64];
        words.iter().for_each(|word| words_in_bank[(word & (family.banks - 1)) as usize] += 1);
        u32::from(words_in_bank.into_iter().fold(1, u8::max))
    };
    if footprint.bytes > 8 && matches!(footprint.op, AccessOp::Load { .. }) {
        let half = |first| family.wide_read_phases.iter().map(move |&lanes| u64::from(lanes) << first);
        (0..footprint.lanes()).step_by(32).flat_map(half).map(phase).sum()
    } else {
        let width = family.banks / footprint.bytes.div_ceil(4).next_power_of_two();
        (0..footprint.lanes()).step_by(width as usize).map(|first| phase(u64::MAX >> (64 - width) << first)).sum()
    }
}

/// Whole lines move between the cache and memory, and whole registers between the cache and the wave.
fn memory_cycles(footprint: &Footprint, family: &Family) -> u32 {
    let mut lines = Vec::with_capacity(128);
    footprint.list_units(u64::MAX, family.line_bytes, true, &mut lines);
    let register_bytes = footprint.lanes() * footprint.bytes.max(4);
    let cycles = (lines.len() as u32 * family.line_bytes).max(register_bytes).div_ceil(family.memory_bytes_per_cycle);
    if let AccessOp::Atomic(..) = footprint.op { cycles.max(footprint.active.count_ones()) } else { cycles }
}
