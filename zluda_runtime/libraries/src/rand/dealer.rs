//! XORWOW, MRG32k3a and Philox, which deal their values from a fixed number of subsequences in turn.
//!
//! Each of these lanes has a state on the GPU. A turn gives one group: a value, a pair of normal ones, or any four of
//! Philox's. How many words that takes depends on the distribution, so lanes drift apart until the next restart.

use rocm_libraries::Queue;

use super::distribution::{Distribution, Request};
use super::{KERNELS, jumps};
use crate::driver;
use crate::module::covering;
use crate::owned::Buffer;
use crate::prelude::*;

/// What tells the lanes' seeds apart in the seeded ordering.
const SEED_STEP: u64 = 3_133_713;
const PHILOX_GROUP: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Engine {
    Xorwow,
    Mrg32k3a,
    Philox,
}

pub struct Dealer {
    engine: Engine,
    states: Buffer,
    seed: u64,
    /// Where a restart begins. Each finished group adds one, also Philox's groups of four.
    offset: u64,
    ordering: curandOrdering_t,
    /// `None` until the states are made.
    next: Option<Turn>,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Turn {
    lanes: u32,
    lane: u32,
    /// How many values of its group an earlier call has had.
    taken: u32,
}

#[repr(C)]
struct Seeding {
    states: *mut c_void,
    jumps: *const u32,
    seed: u64,
    seed_step: u64,
    position: u64,
    lanes: u32,
    turn: u32,
}

#[repr(C)]
struct Deal {
    request: Request,
    states: *mut c_void,
    seed: u64,
    turn: Turn,
}

impl Engine {
    fn name(self) -> &'static str {
        match self {
            Self::Xorwow => "xorwow",
            Self::Mrg32k3a => "mrg32k3a",
            Self::Philox => "philox",
        }
    }

    fn lanes(self, ordering: curandOrdering_t) -> u32 {
        match (self, ordering) {
            (Self::Xorwow, _) | (Self::Mrg32k3a, CURAND_ORDERING_PSEUDO_LEGACY) => 4096,
            (Self::Mrg32k3a, _) => 81920,
            (Self::Philox, _) => 65536,
        }
    }

    fn group(self, distribution: &Distribution) -> usize {
        match (self, distribution) {
            (Self::Philox, _) => PHILOX_GROUP,
            (_, Distribution::Normal(_) | Distribution::LogNormal(_)) => 2,
            _ => 1,
        }
    }
}

impl Dealer {
    pub fn new(engine: Engine) -> Result<Self> {
        let ordering = CURAND_ORDERING_PSEUDO_DEFAULT;
        let state = if engine == Engine::Philox { size_of::<u64>() } else { size_of::<[u32; 8]>() };
        let states = Buffer::new(engine.lanes(ordering) as usize * state)?;
        Ok(Self { engine, states, seed: 0, offset: 0, ordering, next: None })
    }

    pub fn set_seed(&mut self, seed: u64) {
        self.next.take_if(|_| seed != self.seed);
        self.seed = seed;
    }

    pub fn set_offset(&mut self, offset: u64) {
        (self.offset, self.next) = (offset, None);
    }

    /// The dynamic ordering depends on the GPU, so the default will do for it.
    pub fn set_ordering(&mut self, ordering: curandOrdering_t) -> Result {
        ensure(match ordering {
            CURAND_ORDERING_PSEUDO_SEEDED => self.engine == Engine::Xorwow,
            other => other != CURAND_ORDERING_QUASI_DEFAULT && other.name().is_some(),
        })?;
        self.next.take_if(|_| ordering != self.ordering);
        self.ordering = ordering;
        Ok(())
    }

    pub fn restart(&mut self, stream: CUstream) -> Result {
        self.seed_lanes(stream).map(|turn| self.next = Some(turn))
    }

    fn seed_lanes(&self, stream: CUstream) -> Result<Turn> {
        let Self { engine, seed, offset, ordering, .. } = *self;
        let (lanes, states) = (engine.lanes(ordering), self.states.address());
        let group = if engine == Engine::Philox { PHILOX_GROUP as u64 } else { 1 };
        let (position, turn) = (offset / group / u64::from(lanes), (offset / group % u64::from(lanes)) as u32);
        let jumps = match engine {
            Engine::Xorwow => jumps::xorwow(position),
            Engine::Mrg32k3a => jumps::mrg32k3a(position),
            Engine::Philox => Vec::new(),
        };
        let seed_step = if ordering == CURAND_ORDERING_PSEUDO_SEEDED { SEED_STEP } else { 0 };
        let kernel = format!("carmine_rand_{}_seed", engine.name());
        let work = move |queue: &mut Queue, target: &_| {
            let seeding = Seeding { states, jumps: queue.upload(&jumps)?, seed, seed_step, position, lanes, turn };
            // SAFETY: there is a state for each lane, and a jump for each bit of a lane's number.
            unsafe { KERNELS.launch(target, &kernel, covering(lanes as usize), &seeding) }
        };
        driver::enqueue(stream, false, Box::new(work))?;
        Ok(Turn { lanes, lane: turn, taken: (offset % group) as u32 })
    }

    /// # Safety
    /// There must be room for the values on the GPU.
    pub unsafe fn generate(
        &mut self,
        stream: CUstream,
        distribution: Distribution,
        values: *mut c_void,
        count: usize,
    ) -> Result {
        let group = self.engine.group(&distribution);
        if self.engine != Engine::Philox && !count.is_multiple_of(group) {
            return Err(Error::InvalidSize);
        }
        let turn = self.next.map_or_else(|| self.seed_lanes(stream), Ok)?;
        let (kernel, states, seed) = (distribution.kernel(self.engine.name()), self.states.address(), self.seed);
        let (end, lanes) = (turn.taken as usize + count, turn.lanes as usize);
        let work = move |queue: &mut Queue, target: &_| {
            let deal = Deal { request: distribution.request(values, count, queue)?, states, seed, turn };
            // SAFETY: the caller's promise, and there is a state for each lane.
            unsafe { KERNELS.launch(target, &kernel, covering(end.div_ceil(group).min(lanes)), &deal) }
        };
        driver::enqueue(stream, false, Box::new(work))?;
        let lane = (turn.lane as usize + end / group) % lanes;
        self.next = Some(Turn { lane: lane as u32, taken: (end % group) as u32, ..turn });
        self.offset = self.offset.wrapping_add((end / group) as u64);
        Ok(())
    }
}
