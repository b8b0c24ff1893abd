//! Tells the model of the caches what an instruction is about to do.

use amdgpu_isa::{Access, AccessOp, Address, Arch, CacheAction, Control, Counter, Instruction, Kind, Scope};

use super::lines::{LINE_BYTES, Piece};
use super::{Caches, Result, Touch};
use crate::lanes::{LANES, Lanes, each_lane};
use crate::memory::{Descriptor, LDS_APERTURE, Regions, ScalarLoadStep};
use crate::scalar::ScalarSource;
use crate::vector::active_halves;
use crate::wave::Wave;

/// A counter's field cannot say more, so this much means no wait.
const ANY_NUMBER: u8 = 63;

enum Event {
    Access(Box<Access>),
    ScalarLoad(Box<ScalarLoadStep>, Scope),
    Fence(CacheAction),
    /// Until no more than so many stores are under way.
    Wait(u8),
    /// The barrier of global wave sync, which does the work of a flag.
    GridBarrier,
}

pub struct CacheStep {
    event: Event,
    /// Whether it takes a place in the counter that stores use.
    is_counted: bool,
}

impl CacheStep {
    /// `None` if the instruction means nothing to the caches.
    pub fn new(instruction: &Instruction, arch: Arch) -> Option<Self> {
        let counter = if arch.is_gfx9() { Counter::Vector } else { Counter::Store };
        let event = match &instruction.kind {
            Kind::Access(Access { address: Address::Lds { .. }, .. }) => return None,
            Kind::Access(access) => Event::Access(Box::new(access.clone())),
            Kind::ScalarLoad(load) => Event::ScalarLoad(Box::new(ScalarLoadStep::new(load)), load.scope),
            Kind::Control(Control::Fence { action, .. }) => Event::Fence(*action),
            Kind::Control(Control::Wait(wait)) => {
                Event::Wait(wait.limits(arch)[counter as usize].filter(|&limit| limit < ANY_NUMBER)?)
            }
            Kind::Control(Control::End) => Event::Wait(0),
            Kind::Control(Control::GlobalSync { .. }) => Event::GridBarrier,
            _ => return None,
        };
        Some(Self { event, is_counted: Counter::of(&instruction.kind, arch) == Some(counter) })
    }

    #[target_feature(enable = "avx2")]
    pub fn run(&self, pc: u64, wave: &Wave, caches: &mut Caches, regions: &mut Regions) -> Result {
        let number = wave.slot as usize;
        if self.is_counted {
            caches.stores.count(number);
        }
        match self.event {
            Event::Fence(action) => caches.fence(number, action),
            Event::Wait(outstanding) => caches.stores.wait(number, outstanding),
            Event::GridBarrier => caches.stores.show_progress(),
            Event::Access(_) | Event::ScalarLoad(..) => {
                let mut reach = Reach { pieces: std::mem::take(&mut caches.pieces), first: None, is_one_word: true };
                reach.pieces.clear();
                let outcome = self.access(pc, wave, &mut reach, caches, regions);
                caches.pieces = reach.pieces;
                return outcome;
            }
        }
        Ok(())
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn access(&self, pc: u64, wave: &Wave, reach: &mut Reach, caches: &mut Caches, regions: &mut Regions) -> Result {
        let number = wave.slot as usize;
        match &self.event {
            Event::ScalarLoad(load, scope) => {
                let (address, bytes) = load.reach(wave);
                reach.add(address, bytes.into());
                let touch = Touch { pc, address, bytes, scope: *scope, pieces: &reach.pieces };
                caches.load(number, caches.scalar_cache(), &touch, regions)
            }
            Event::Access(access) => {
                active_halves(wave.exec()).for_each(|(half, active)| reach.add_lanes(access, wave, half, active));
                let Some(address) = reach.first else { return Ok(()) };
                let is_uncached = regions.find(address, false).is_ok_and(|region| region.is_uncached);
                let scope = if is_uncached { Scope::Device } else { access.scope };
                let touch = Touch { pc, address, bytes: access.bytes, scope, pieces: &reach.pieces };
                match access.op {
                    AccessOp::Load { .. } => return caches.load(number, caches.vector_cache(number), &touch, regions),
                    AccessOp::Atomic(..) => return caches.update(number, &touch, access.dst.is_some(), regions),
                    AccessOp::Store { .. } => caches.store(number, &touch, reach.is_one_word),
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// The global memory that an instruction touches.
struct Reach {
    pieces: Vec<Piece>,
    first: Option<u64>,
    /// All its lanes have the first one's address.
    is_one_word: bool,
}

impl Reach {
    #[inline]
    fn add(&mut self, mut address: u64, bytes: u64) {
        // The LDS and scratch lie above all global memory.
        if address >= LDS_APERTURE {
            return;
        }
        self.is_one_word &= *self.first.get_or_insert(address) == address;
        let end = address + bytes;
        while address < end {
            let (line, offset) = (address & !(LINE_BYTES - 1), address % LINE_BYTES);
            let count = (end - address).min(LINE_BYTES - offset);
            let bytes = u64::MAX >> (LINE_BYTES - count) << offset;
            match self.pieces.last_mut() {
                Some(last) if last.line == line => last.bytes |= bytes,
                _ => self.pieces.push(Piece { line, bytes }),
            }
            address += count;
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn add_lanes(&mut self, access: &Access, wave: &Wave, half: usize, active: u32) {
        let (offset, bytes) = (i64::from(access.offset), u64::from(access.bytes));
        let (vector, scalar) = match access.address {
            Address::Global { vector, scalar } => (vector, scalar),
            Address::Flat { vector } => (vector, None),
            Address::Buffer { .. } => return self.add_buffer_lanes(access, wave, half, active),
            Address::Lds { .. } | Address::Scratch { .. } => return,
        };
        let [low, high] = wave.pair(half, vector);
        let base = |lane: usize| scalar.map_or(u64::from(high[lane]) << 32, |scalar| wave.sgpr_pair(scalar));
        let address = |lane: usize| base(lane).wrapping_add(low[lane].into()).wrapping_add_signed(offset);
        let has_stride = |stride: u32| {
            let starts = Lanes::from_fn(|lane| low[lane].wrapping_sub(stride * lane as u32));
            active == u32::MAX && starts.all_within(low[0], 0) && (scalar.is_some() || high.all_within(high[0], 0))
        };
        if has_stride(access.bytes) {
            self.add(address(0), bytes * LANES as u64);
            self.is_one_word = false;
        } else if has_stride(0) {
            self.add(address(0), bytes);
        } else {
            each_lane(active).for_each(|lane| self.add(address(lane), bytes));
        }
    }

    fn add_buffer_lanes(&mut self, access: &Access, wave: &Wave, half: usize, active: u32) {
        let Address::Buffer { descriptor, index, vector, scalar } = access.address else { return };
        let (descriptor, scalar) = (Descriptor::read(wave, descriptor), ScalarSource::new(scalar, false).read(wave));
        if descriptor.is_per_lane() {
            return;
        }
        for lane in each_lane(active) {
            let [index, offset] = [index, vector].map(|register| register.map(|it| wave.lanes(half, it)[lane]));
            let offset = offset.unwrap_or(0).wrapping_add_signed(access.offset);
            if descriptor.available(index, offset.into(), scalar) >= access.bytes.into() {
                self.add(descriptor.address(index.unwrap_or(0), offset, scalar), access.bytes.into());
            }
        }
    }
}
