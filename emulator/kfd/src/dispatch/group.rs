//! One work-group: its LDS, and its waves, which take turns on one host thread and meet at barriers.

use amdgpu_exec::{Caches, Fault, FaultKind, Lds, Processor, Stop, Wave};
use amdgpu_timing::{Timeline, Trace};
use fastrand::Rng;

use super::dealer::Seat;
use super::grid_barrier::Round;
use super::launch::{Launch, Place};
use crate::memory::{Access, BadAddress};
use crate::queue::{Exception, Failure, Queue};

/// The instructions that a wave runs before the next has its turn.
const WAVE_SLICE: u64 = 1024;
/// In checking mode slices vary, from this length up.
const SHORTEST_SLICE: u64 = 16;
/// The instructions after which a group offers the thread to others.
const GROUP_SLICE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    AtBarrier,
    AtGridBarrier(Round),
    Ended,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Busy,
    /// Every wave that could run went to sleep or polls, so the group is probably waiting for another.
    Waiting,
    Finished,
}

pub struct Turn {
    pub activity: Activity,
    pub instructions: u64,
}

/// It can be restarted as any group of its dispatch.
pub struct Group<'a, 'code> {
    queue: &'a Queue,
    launch: &'a Launch<'a>,
    place: Place,
    /// Until its last wave has ended.
    seat: Option<Seat<'a>>,
    lds: Lds,
    /// In checking mode.
    caches: Option<Caches<'a>>,
    waves: Vec<(Wave, State)>,
    /// One for each wave, if the dispatch is timed.
    traces: Vec<Trace<'code>>,
    timeline: Option<&'a Timeline<'code>>,
    order: Vec<usize>,
    /// In checking mode. It is seeded by the group's number, so that it does not matter which thread runs the group.
    shuffle: Option<Rng>,
}

impl<'a, 'code> Group<'a, 'code> {
    pub fn new(queue: &'a Queue, launch: &'a Launch, timeline: Option<&'a Timeline<'code>>, seat: Seat<'a>) -> Self {
        let waves = (0..launch.waves_per_group()).map(|_| (queue.gpu.waves.take(launch.wave_config()), State::Ended));
        let (place, waves) = (launch.place(seat.group), waves.collect());
        let traces = timeline.map_or(Vec::new(), |_| (0..launch.waves_per_group()).map(|_| Trace::default()).collect());
        let caches = || Caches::new(&launch.flags, queue.gpu.model.arch, launch.spans_two_units());
        let (lds, caches, order) = (Lds::default(), queue.driver.settings.check.map(|_| caches()), Vec::new());
        let mut group =
            Self { queue, launch, place, seat: None, lds, caches, waves, traces, timeline, order, shuffle: None };
        group.restart(seat);
        group
    }

    pub fn restart(&mut self, seat: Seat<'a>) {
        self.place = self.launch.place(seat.group);
        self.lds.reset(self.launch.packet.lds_bytes as usize);
        self.shuffle = self.queue.driver.settings.check.map(|seed| Rng::with_seed(seed.rotate_left(32) ^ seat.group));
        self.order.clear();
        self.order.extend(0..self.launch.waves_at(&self.place));
        if let Some(caches) = &mut self.caches {
            caches.start_group(seat.group, self.order.len());
        }
        for (index, (wave, state)) in self.waves.iter_mut().enumerate().take(self.order.len()) {
            self.launch.start_wave(wave, &self.place, seat.multiprocessor as u32, index);
            *state = State::Ready;
        }
        self.seat = Some(seat);
    }

    pub fn take_turn(&mut self, processor: &mut Processor<'code, '_>) -> Result<Turn, Failure> {
        let mut instructions = 0;
        let activity = loop {
            let all_slept = self.run_each_wave(processor, &mut instructions)?;
            if self.all_in(&[State::AtBarrier, State::Ended]) {
                if self.all_in(&[State::Ended]) {
                    self.finish()?;
                    break Activity::Finished;
                }
                // Waves that have ended no longer count for a barrier.
                let waiting = self.waves.iter_mut().filter(|(_, state)| *state == State::AtBarrier);
                waiting.for_each(|(_, state)| *state = State::Ready);
                self.caches.iter_mut().for_each(Caches::pass_barrier);
            }
            if all_slept {
                break Activity::Waiting;
            }
            if instructions >= GROUP_SLICE {
                break Activity::Busy;
            }
        };
        Ok(Turn { activity, instructions })
    }

    fn finish(&mut self) -> Result<(), Failure> {
        self.seat = None;
        if let Some(timeline) = self.timeline {
            timeline.add(self.place.number, self.traces[..self.order.len()].iter_mut().map(Trace::take).collect());
        }
        let outcome = self.caches.as_mut().map_or(Ok(()), Caches::end_group);
        outcome.map_err(|(wave, Fault { pc, kind })| self.blame(wave, pc, failure_for(kind, self.launch)))
    }

    fn all_in(&self, states: &[State]) -> bool {
        self.waves.iter().all(|(_, state)| states.contains(state))
    }

    /// Returns whether all that ran went to sleep or polled.
    fn run_each_wave(&mut self, processor: &mut Processor<'code, '_>, instructions: &mut u64) -> Result<bool, Failure> {
        if let Some(random) = &mut self.shuffle {
            random.shuffle(&mut self.order);
        }
        let mut all_slept = true;
        for &index in &self.order {
            let (wave, state) = &mut self.waves[index];
            match *state {
                State::Ready => {}
                State::AtGridBarrier(round) if self.launch.grid_barrier.has_ended(round) => *state = State::Ready,
                _ => continue,
            }
            let slice = self.shuffle.as_mut().map_or(WAVE_SLICE, |random| random.u64(SHORTEST_SLICE..=WAVE_SLICE));
            let before = wave.executed();
            let stop = processor.run(wave, &mut self.lds, self.caches.as_mut(), slice, self.traces.get_mut(index));
            *instructions += wave.executed() - before;
            let is_polling = self.caches.as_mut().is_some_and(|caches| caches.has_polled(index));
            all_slept &= stop == Ok(Stop::Sleep) || is_polling;
            match stop {
                Ok(Stop::Yield | Stop::Sleep) => {}
                Ok(Stop::Barrier) => *state = State::AtBarrier,
                // Every arrival repeats the count, so there is nothing to keep.
                Ok(Stop::GwsInit(_)) => {}
                Ok(Stop::GwsBarrier(others)) => *state = State::AtGridBarrier(self.launch.grid_barrier.arrive(others)),
                Ok(Stop::Ended) => *state = State::Ended,
                Ok(Stop::Interrupt(event)) => {
                    self.queue.driver.progress.announce();
                    self.queue.driver.events.interrupt(event);
                }
                Ok(Stop::Trap(number)) => {
                    // The wave has moved past the instruction.
                    let pc = wave.pc() - 4;
                    return Err(self.blame(index, pc, Failure::new(Exception::Trap, format!("s_trap {number}"))));
                }
                Err(Fault { pc, kind }) => return Err(self.blame(index, pc, failure_for(kind, self.launch))),
            }
        }
        Ok(all_slept)
    }

    fn blame(&self, wave: usize, pc: u64, failure: Failure) -> Failure {
        let [x, y, z] = self.place.id;
        failure.within(format_args!("{}, group ({x}, {y}, {z}), wave {wave}", self.launch.locate(pc)))
    }
}

impl Drop for Group<'_, '_> {
    fn drop(&mut self) {
        self.queue.gpu.waves.give_back(self.waves.drain(..).map(|(wave, _)| wave));
    }
}

fn failure_for(kind: FaultKind, launch: &Launch) -> Failure {
    match kind {
        FaultKind::BadAddress { address, write } => {
            BadAddress { address, access: if write { Access::Write } else { Access::Read } }.into()
        }
        FaultKind::Aperture { .. } | FaultKind::Misaligned { .. } => Failure::new(Exception::ApertureViolation, kind),
        FaultKind::Stale { store: Some(store), .. } => {
            Failure::new(Exception::IllegalInstruction, format!("{kind}; the store is at {}", launch.locate(store)))
        }
        FaultKind::Instruction(_) | FaultKind::MissingWait(_) | FaultKind::Stale { .. } => {
            Failure::new(Exception::IllegalInstruction, kind)
        }
    }
}
