//! Replays the waves that one multiprocessor holds, in order of time.
//!
//! Each SIMD gives a free arithmetic pipeline to the oldest wave that is ready for it. Taking turns instead would keep
//! equal groups in step, so that all would wait for memory at once. The LDS and memory pipelines are queues.

use amdgpu_isa::Counter;

use crate::cost::{Arithmetic, PORTS, Work};
use crate::family::{BARRIER_LATENCY, Family, LDS_LATENCY, MEMORY_LATENCY, SCALAR_LOAD_LATENCY, SIMDS};
use crate::meter::AccessCycles;
use crate::replay::Replay;
use crate::schedule::{LONGEST_RUN, Op};
use crate::trace::Trace;

const NEVER: u64 = u64::MAX >> 8;
/// Stands for the port of an op that needs none. It is always free.
const NO_PORT: usize = PORTS;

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
        // The place in the low bits breaks a tie, and spares the loop a branch.
        let key = |(index, wave): (usize, &Wave)| wave.ready.max(self.free[wave.port]) << 8 | index as u64;
        let first = self.waves.iter().enumerate().map(key).fold(u64::MAX, u64::min);
        self.next = first as u8 as usize;
        first >> 8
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
    /// Returns when the result is there. An access that issues a little after `now` may use the cycles between.
    #[inline(always)]
    fn serve(&mut self, now: u64, issued: u64, cycles: u32, latency: u32) -> u64 {
        if cycles == 0 {
            return issued;
        }
        self.free = self.free.max(now) + u64::from(cycles);
        self.free.max(issued + u64::from(cycles)) + u64::from(latency)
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
                self.replays.push(Replay::new());
                self.replays.len() - 1
            });
            let replay = &mut self.replays[index];
            replay.restart(trace);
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
        let mut wave = simd.waves[simd.next];
        let Some(mut op) = wave.op else {
            simd.waves.remove(simd.next);
            self.spare_replays.push(wave.replay);
            self.groups[wave.group].live -= 1;
            self.open_barrier(wave.group);
            return (self.groups[wave.group].live == 0).then_some(wave.group);
        };
        let (replay, lds, memory) = (&mut self.replays[wave.replay], &mut self.lds[unit], &mut self.memory[unit]);
        let mut issued = now;
        loop {
            let held_until = match op.work {
                Work::Arithmetic(ref work) => simd.occupy(work, now),
                Work::Access { counter, flat } => {
                    let AccessCycles { lds: in_lds, memory: in_memory } = replay.next_access();
                    let from_lds = lds.serve(now, issued, in_lds.into(), LDS_LATENCY);
                    let done = from_lds.max(memory.serve(now, issued, in_memory.into(), MEMORY_LATENCY));
                    let also = if flat { replay.count(Counter::Lds, done, family) } else { 0 };
                    replay.count(counter, done, family).max(also)
                }
                Work::Exchange { cycles } => {
                    replay.count(Counter::Lds, lds.serve(now, issued, cycles, LDS_LATENCY), family)
                }
                Work::ScalarLoad => replay.count(Counter::Scalar, issued + u64::from(SCALAR_LOAD_LATENCY), family),
                Work::Fence => replay.count(Counter::Vector, issued + u64::from(MEMORY_LATENCY), family),
                Work::Barrier => {
                    simd.waves[simd.next].ready = NEVER;
                    self.groups[wave.group].at_barrier += 1;
                    self.open_barrier(wave.group);
                    return None;
                }
                Work::Wait(_) | Work::Idle => now,
            };
            wave.go_on(held_until.max(issued + u64::from(op.cycles)), replay);
            // Accesses that follow closely go in the same step, which saves the host an arbitration for each.
            match wave.op {
                Some(next @ Op { work: Work::Access { .. } | Work::ScalarLoad, .. })
                    if wave.ready <= now + u64::from(LONGEST_RUN) =>
                {
                    (op, issued) = (next, wave.ready);
                }
                _ => break,
            }
        }
        simd.waves[simd.next] = wave;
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
