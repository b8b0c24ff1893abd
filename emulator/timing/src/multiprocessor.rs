//! Replays the waves that one multiprocessor holds, in order of time.
//!
//! Each SIMD gives a free arithmetic pipeline to the oldest wave that is ready for it. Taking turns instead would keep
//! equal groups in step, so that all would wait for memory at once. The LDS and memory pipelines are queues.

use std::collections::VecDeque;

use amdgpu_isa::{COUNTERS, Counter, WaveSize};

use crate::cost::{Arithmetic, PORTS, Work};
use crate::family::{BARRIER_LATENCY, BRANCH_LATENCY, Family, LDS_LATENCY, MEMORY_LATENCY, SCALAR_LOAD_LATENCY, SIMDS};
use crate::meter::AccessCycles;
use crate::schedule::{LONGEST_RUN, Op};
use crate::trace::Trace;

/// The most operations that a wave can have in flight on a counter other than the LDS's.
const MAX_IN_FLIGHT: usize = 63;
const NEVER: u64 = u64::MAX;
/// Stands for the port of an op that needs none. It is always free.
const NO_PORT: usize = PORTS;

/// What each group of a dispatch takes from a multiprocessor.
#[derive(Clone, Copy)]
pub struct GroupShape {
    pub waves: u32,
    pub wave_size: WaveSize,
    pub vgprs: u32,
    pub lds_bytes: u32,
}

impl GroupShape {
    pub(crate) fn resident_groups(&self, family: &Family) -> u32 {
        let vgprs = (self.vgprs * self.wave_size.lanes() as u32 / family.lanes).next_multiple_of(family.vgpr_granule);
        let waves = SIMDS as u32 * family.waves_per_simd.min(family.vgprs_per_simd / vgprs.max(1));
        let by_lds = family.lds_bytes / self.lds_bytes.next_multiple_of(family.lds_granule).max(1);
        let by_barriers = if self.waves > 1 { family.barriers } else { u32::MAX };
        (waves / self.waves).min(by_lds).min(by_barriers).max(1)
    }
}

/// A wave's place in its trace, and its operations in flight.
#[derive(Default)]
struct Replay<'code> {
    trace: Trace<'code>,
    next_block: usize,
    next_access: usize,
    /// What is left of the current block.
    ops: &'code [Op],
    /// When each will be complete, by [`Counter`], oldest first.
    in_flight: [VecDeque<u64>; COUNTERS],
}

impl<'code> Replay<'code> {
    /// Moves past branches and waits to the next op that needs the machine, and adds their time to `ready`.
    #[inline(always)]
    fn advance(&mut self, ready: &mut u64) -> Option<&'code Op> {
        loop {
            let Some((op, rest)) = self.ops.split_first() else {
                let block = *self.trace.blocks.get(self.next_block)?;
                let previous = self.trace.blocks[..self.next_block].last();
                if previous.is_some_and(|previous| previous.addresses.end != block.addresses.start) {
                    *ready += u64::from(BRANCH_LATENCY);
                }
                (self.ops, self.next_block) = (&block.ops, self.next_block + 1);
                continue;
            };
            self.ops = rest;
            match op.work {
                Work::Idle => *ready += u64::from(op.cycles),
                Work::Wait(limits) => {
                    for (counter, limit) in limits.into_iter().enumerate() {
                        limit.inspect(|&limit| self.wait(counter, limit.into(), ready));
                    }
                    *ready += u64::from(op.cycles);
                }
                _ => return Some(op),
            }
        }
    }

    #[inline(always)]
    fn wait(&mut self, counter: usize, limit: usize, ready: &mut u64) {
        while self.in_flight[counter].len() > limit {
            *ready = self.in_flight[counter].pop_front().map_or(*ready, |done| done.max(*ready));
        }
    }

    /// A full counter holds the wave up.
    #[inline(always)]
    fn count(&mut self, counter: Counter, done: u64, family: &Family, ready: &mut u64) {
        self.in_flight[counter as usize].push_back(done);
        self.wait(counter as usize, if counter == Counter::Lds { family.lds_in_flight } else { MAX_IN_FLIGHT }, ready);
    }
}

#[derive(Clone, Copy)]
struct Wave<'code> {
    /// When its op could start, if the port were free. [`NEVER`] at a barrier.
    ready: u64,
    port: usize,
    /// `None` if only its end is left.
    op: Option<&'code Op>,
    replay: usize,
    group: usize,
}

impl<'code> Wave<'code> {
    #[inline(always)]
    fn go_on(&mut self, mut ready: u64, replay: &mut Replay<'code>) {
        self.op = replay.advance(&mut ready);
        self.ready = ready;
        self.port =
            if let Some(Op { work: Work::Arithmetic(work), .. }) = self.op { work.port as usize } else { NO_PORT };
    }
}

#[derive(Default)]
struct Simd<'code> {
    /// Oldest first.
    waves: Vec<Wave<'code>>,
    free: [u64; PORTS + 1],
    /// The wave that starts an op next.
    next: usize,
}

impl Simd<'_> {
    /// Picks the next wave, and returns when it starts.
    #[inline(always)]
    fn arbitrate(&mut self) -> u64 {
        let (mut earliest, mut next) = (NEVER, 0);
        for (index, wave) in self.waves.iter().enumerate() {
            let start = wave.ready.max(self.free[wave.port]);
            (earliest, next) = std::hint::select_unpredictable(start < earliest, (start, index), (earliest, next));
        }
        self.next = next;
        earliest
    }

    /// Returns the time before which the wave cannot go on.
    #[inline(always)]
    fn occupy(&mut self, work: &Arithmetic, now: u64) -> u64 {
        let mut ready = now;
        for (free, busy) in self.free.iter_mut().zip(work.busy) {
            // Hardware interleaves what is a run here, so a wave need not wait for one in a port that it only shares.
            let start = now.max(*free);
            ready = ready.max(if busy == 0 { 0 } else { start.saturating_sub(LONGEST_RUN.into()) });
            *free = if busy == 0 { *free } else { start + u64::from(busy) };
        }
        ready
    }
}

/// A queue that serves one access at a time.
#[derive(Clone, Copy, Default)]
struct Pipeline {
    free: u64,
}

impl Pipeline {
    /// Returns when the result is there.
    #[inline(always)]
    fn serve(&mut self, now: u64, cycles: u32, latency: u32) -> u64 {
        if cycles == 0 {
            return now;
        }
        self.free = self.free.max(now) + u64::from(cycles);
        self.free + u64::from(latency)
    }
}

#[derive(Clone, Copy, Default)]
struct Group {
    live: usize,
    at_barrier: usize,
}

pub struct Multiprocessor<'code> {
    family: &'static Family,
    now: u64,
    simds: [Simd<'code>; SIMDS],
    /// When each SIMD next starts an op.
    starts: [u64; SIMDS],
    /// Those of each compute unit.
    lds: [Pipeline; 2],
    memory: [Pipeline; 2],
    /// One for each group that fits.
    groups: Vec<Group>,
    replays: Vec<Replay<'code>>,
    spare_replays: Vec<usize>,
}

impl<'code> Multiprocessor<'code> {
    pub fn new(family: &'static Family, resident_groups: u32) -> Self {
        Self {
            family,
            now: 0,
            simds: Default::default(),
            starts: [NEVER; _],
            lds: Default::default(),
            memory: Default::default(),
            groups: vec![Group::default(); resident_groups as usize],
            replays: Vec::new(),
            spare_replays: Vec::new(),
        }
    }

    /// Runs until there is room, and starts the group then. Each wave goes to the SIMD that has the fewest.
    pub fn start(&mut self, traces: Vec<Trace<'code>>) {
        let vacant = self.groups.iter().position(|group| group.live == 0);
        let group = vacant.or_else(|| self.finish_a_group()).unwrap_or(0);
        self.groups[group] = Group { live: traces.len(), at_barrier: 0 };
        for trace in traces {
            let index = self.spare_replays.pop().unwrap_or_else(|| {
                self.replays.push(Replay::default());
                self.replays.len() - 1
            });
            let replay = &mut self.replays[index];
            (replay.trace, replay.next_block, replay.next_access) = (trace, 0, 0);
            let mut wave = Wave { ready: 0, port: NO_PORT, op: None, replay: index, group };
            wave.go_on(self.now, replay);
            // Alternating between the compute units, which have an LDS and a memory pipeline each.
            let simd = [0, 2, 1, 3].into_iter().min_by_key(|&simd| self.simds[simd].waves.len()).unwrap_or(0);
            self.simds[simd].waves.push(wave);
        }
        self.arbitrate_all();
    }

    /// Returns when the last wave ends.
    pub fn finish(mut self) -> u64 {
        while self.finish_a_group().is_some() {}
        self.now
    }

    fn arbitrate_all(&mut self) {
        self.starts = self.simds.each_mut().map(Simd::arbitrate);
    }

    /// `None` if there are none left.
    fn finish_a_group(&mut self) -> Option<usize> {
        loop {
            let (simd, start) = self.starts.into_iter().enumerate().min_by_key(|&(_, start)| start)?;
            if start == NEVER {
                return None;
            }
            self.now = start;
            let finished = self.step(simd);
            self.starts[simd] = self.simds[simd].arbitrate();
            if finished.is_some() {
                return finished;
            }
        }
    }

    /// Starts the SIMD's next op. Returns the wave's group if that was its end.
    #[inline(always)]
    fn step(&mut self, number: usize) -> Option<usize> {
        let (now, family, unit) = (self.now, self.family, number * self.family.compute_units / SIMDS);
        let simd = &mut self.simds[number];
        let Wave { op, replay, group, .. } = simd.waves[simd.next];
        let Some(op) = op else {
            simd.waves.remove(simd.next);
            self.replays[replay].in_flight.iter_mut().for_each(VecDeque::clear);
            self.spare_replays.push(replay);
            self.groups[group].live -= 1;
            self.open_barrier(group);
            return (self.groups[group].live == 0).then_some(group);
        };
        let (replay, mut ready) = (&mut self.replays[replay], now + u64::from(op.cycles));
        match op.work {
            Work::Arithmetic(ref work) => ready = ready.max(simd.occupy(work, now)),
            Work::Access { counter, flat } => {
                let AccessCycles { lds, memory } = replay.trace.accesses[replay.next_access];
                replay.next_access += 1;
                let from_lds = self.lds[unit].serve(now, lds.into(), LDS_LATENCY);
                let done = from_lds.max(self.memory[unit].serve(now, memory.into(), MEMORY_LATENCY));
                replay.count(counter, done, family, &mut ready);
                if flat {
                    replay.count(Counter::Lds, done, family, &mut ready);
                }
            }
            Work::Exchange { cycles } => {
                replay.count(Counter::Lds, self.lds[unit].serve(now, cycles, LDS_LATENCY), family, &mut ready);
            }
            Work::ScalarLoad => replay.count(Counter::Scalar, now + u64::from(SCALAR_LOAD_LATENCY), family, &mut ready),
            Work::Fence => replay.count(Counter::Vector, now + u64::from(MEMORY_LATENCY), family, &mut ready),
            Work::Barrier => {
                simd.waves[simd.next].ready = NEVER;
                self.groups[group].at_barrier += 1;
                self.open_barrier(group);
                return None;
            }
            Work::Wait(_) | Work::Idle => {}
        }
        simd.waves[simd.next].go_on(ready, replay);
        None
    }

    /// Waves that have ended no longer count.
    fn open_barrier(&mut self, group: usize) {
        let Group { live, at_barrier } = &mut self.groups[group];
        if *at_barrier == 0 || at_barrier < live {
            return;
        }
        *at_barrier = 0;
        for wave in self.simds.iter_mut().flat_map(|simd| &mut simd.waves).filter(|wave| wave.group == group) {
            let ready = self.now + u64::from(BARRIER_LATENCY + wave.op.map_or(0, |barrier| barrier.cycles));
            wave.go_on(ready, &mut self.replays[wave.replay]);
        }
        self.arbitrate_all();
    }
}
