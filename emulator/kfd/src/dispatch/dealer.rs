//! Decides which work-group starts next, and where, promising no more than hardware does.
//!
//! A grid's groups are dealt to the dies in turn. Each die starts its own in order, as its multiprocessors have room,
//! and does not wait for the others. All the GPU's queues share that room.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use amdgpu_timing::{Demand, Room};
use parking_lot::Mutex;

use super::Launch;
use crate::model::Model;
use crate::queue::{Exception, Failure, Queue};
use crate::report;

/// How long groups wait for room, with none ending anywhere, before the user hears of it.
const STALL: Duration = Duration::from_secs(5);

/// A GPU's multiprocessors. They are numbered as masks number them, so neighbours are on different dies.
pub struct Multiprocessors(Mutex<State>);

struct State {
    free: Vec<Room>,
    dispatches: u64,
    ended_groups: u64,
}

impl Multiprocessors {
    pub fn new(model: &Model) -> Self {
        let count = model.compute_units() / model.units_per_multiprocessor();
        let free = vec![Room::whole(model.sized_like()); count as usize];
        Self(Mutex::new(State { free, dispatches: 0, ended_groups: 0 }))
    }
}

/// What a resident group holds, until this is dropped.
pub struct Seat<'a> {
    multiprocessors: &'a Multiprocessors,
    pub multiprocessor: usize,
    pub group: u64,
    taken: Room,
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let mut state = self.multiprocessors.0.lock();
        state.free[self.multiprocessor].give_back(self.taken);
        state.ended_groups += 1;
    }
}

/// One die's part in a dispatch.
struct Die {
    next_group: u64,
    /// Those that the queue's mask allows.
    multiprocessors: Vec<usize>,
}

pub struct Dealer<'a> {
    launch: &'a Launch<'a>,
    model: &'a Model,
    multiprocessors: &'a Multiprocessors,
    demand: Demand,
    group_count: u64,
    /// Those that have groups left, the most eager first.
    dies: Mutex<Vec<Die>>,
    /// Whether the first die runs ahead as far as it can, and not only while the others are full.
    is_skewed: bool,
    /// The GPU's count of ended groups, and since when a stalled thread has seen it there.
    stall: Mutex<Option<(u64, Instant)>>,
    has_told: AtomicBool,
}

impl<'a> Dealer<'a> {
    pub fn new(queue: &'a Queue, launch: &'a Launch) -> Result<Self, Failure> {
        let (model, multiprocessors, group_count) = (queue.gpu.model, &queue.gpu.multiprocessors, launch.group_count());
        let refuse = |exception, reason| Failure::new(exception, format!("kernel `{}`: {reason}", launch.name()));
        let demand = Demand::new(model.sized_like(), launch.group_shape(), launch.sgprs());
        if Room::whole(model.sized_like()).take(demand).is_none() {
            return Err(refuse(
                Exception::RegisterCount,
                "no multiprocessor has the registers for a whole group".into(),
            ));
        }
        let (width, die_count) = (model.units_per_multiprocessor(), model.size.dies);
        let die = |die: u32| {
            let own = (die..model.compute_units() / width).step_by(die_count as usize);
            let allowed: Vec<_> =
                own.filter(|number| queue.may_use_unit(number * width)).map(|it| it as usize).collect();
            if allowed.is_empty() {
                let reason = format!("its queue's mask leaves die {die} no compute unit, so group {die} never starts");
                return Err(refuse(Exception::IllegalInstruction, reason));
            }
            Ok(Die { next_group: die.into(), multiprocessors: allowed })
        };
        let mut dies = (0..group_count.min(die_count.into()) as u32).map(die).collect::<Result<Vec<_>, _>>()?;

        let (seed, mut state) = (queue.driver.settings.check, multiprocessors.0.lock());
        // Dispatches that run together each fill a different die first, as is worst for groups that wait.
        let first = seed.map_or(0, |seed| seed.wrapping_add(state.dispatches) % dies.len().max(1) as u64);
        dies.rotate_left(first as usize);
        state.dispatches += 1;
        let (dies, is_skewed, stall, has_told) = (Mutex::new(dies), seed.is_some(), Mutex::default(), false.into());
        Ok(Self { launch, model, multiprocessors, demand, group_count, dies, is_skewed, stall, has_told })
    }

    pub fn has_groups_left(&self) -> bool {
        !self.dies.lock().is_empty()
    }

    /// `None` if no group is left, or none has room.
    pub fn deal(&self) -> Option<Seat<'a>> {
        let mut dies = self.dies.lock();
        if !self.is_skewed {
            dies.sort_unstable_by_key(|die| die.next_group);
        }
        let (index, seat) = dies.iter().enumerate().find_map(|(index, die)| Some((index, self.seat_on(die)?)))?;
        dies[index].next_group = seat.group.saturating_add(self.model.size.dies.into());
        if dies[index].next_group >= self.group_count {
            dies.remove(index);
        }
        Some(seat)
    }

    fn seat_on(&self, die: &Die) -> Option<Seat<'a>> {
        let turn = die.next_group / u64::from(self.model.size.dies) % die.multiprocessors.len() as u64;
        let (before, after) = die.multiprocessors.split_at(turn as usize);
        let mut state = self.multiprocessors.0.lock();
        let room_on = |&number: &usize| Some((number, state.free[number].take(self.demand)?));
        let (multiprocessor, taken) = after.iter().chain(before).find_map(room_on)?;
        Some(Seat { multiprocessors: self.multiprocessors, multiprocessor, group: die.next_group, taken })
    }

    /// For a thread that has found no room, and whose groups all wait. They may be waiting for the host, so that is no
    /// error.
    pub fn note_stall(&self) {
        let Some(group) = self.dies.lock().iter().map(|die| die.next_group).min() else { return };
        let (ended, mut stall) = (self.multiprocessors.0.lock().ended_groups, self.stall.lock());
        stall.take_if(|&mut (seen, _)| seen != ended);
        let (_, since) = *stall.get_or_insert((ended, Instant::now()));
        if since.elapsed() > STALL && !self.has_told.swap(true, Relaxed) {
            let ([x, y, z], seconds) = (self.launch.place(group).id, STALL.as_secs());
            report(format_args!(
                "{}: kernel `{}`: group ({x}, {y}, {z}) has had no room for {seconds} s, and the groups that are \
                 resident only wait; if they wait for it, the kernel never ends",
                self.model.processor,
                self.launch.name()
            ));
        }
    }
}

impl Drop for Dealer<'_> {
    fn drop(&mut self) {
        self.multiprocessors.0.lock().dispatches -= 1;
    }
}
