//! A group's latest stores, and how far each is sure to have got.
//!
//! A store reaches the L2 once its wave has waited for it. On a GPU of several dies, the others see it only after a
//! write-back, unless its cache bits send it further.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Moment;
use super::flags::{Handover, KeptInDie, Progress};
use super::lines::Piece;

/// How many of the latest are followed, counting each line.
const FOLLOWED: usize = 64;

#[derive(Clone, Copy)]
pub struct Store {
    pub piece: Piece,
    pub pc: u64,
    pub moment: Moment,
    /// Its place among the group's stores, counting from 1.
    pub serial: u64,
    /// And among the operations that its wave's counter has counted.
    number: u64,
    pub needs_write_back: bool,
}

/// A wave's counter of stores, which on gfx9 counts loads too.
#[derive(Clone, Copy, Default)]
struct Counter {
    issued: u64,
    completed: u64,
    /// The number of a write-back that is under way, and the serial of the last store that it covers.
    write_back: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Stores {
    has_dies: bool,
    spans_two_units: bool,
    latest: VecDeque<Store>,
    counters: Vec<Counter>,
    serial: u64,
    /// The serials of the last stores before the latest barrier, the latest wait, and the latest finished write-back.
    before_barrier: u64,
    before_wait: u64,
    written_back: u64,
    /// Those that were still on their way at the latest barrier, if that matters.
    late: Vec<Store>,
    /// Once other groups have been told of stores.
    shown: Option<Arc<Mutex<Progress>>>,
}

impl Stores {
    pub fn new(has_dies: bool, spans_two_units: bool) -> Self {
        Self { has_dies, spans_two_units, ..Self::default() }
    }

    pub fn reset(&mut self, waves: usize) {
        self.latest.clear();
        self.late.clear();
        self.counters.clear();
        self.counters.resize(waves, Counter::default());
        self.shown = None;
    }

    #[inline]
    pub fn count(&mut self, wave: usize) {
        self.counters[wave].issued += 1;
    }

    #[inline]
    pub fn add(&mut self, piece: Piece, pc: u64, moment: Moment, writes_through: bool) {
        if self.latest.len() == FOLLOWED {
            self.latest.pop_front();
        }
        self.serial += 1;
        let (number, needs_write_back) = (self.counters[moment.wave].issued, self.has_dies && !writes_through);
        self.latest.push_back(Store { piece, pc, moment, serial: self.serial, number, needs_write_back });
    }

    pub fn write_back(&mut self, wave: usize) {
        let counter = &mut self.counters[wave];
        counter.write_back = Some((counter.issued, self.serial));
    }

    #[inline]
    pub fn wait(&mut self, wave: usize, outstanding: u8) {
        let counter = &mut self.counters[wave];
        counter.completed = counter.completed.max(counter.issued.saturating_sub(outstanding.into()));
        self.before_wait = self.serial;
        if let Some((_, covered)) = counter.write_back.take_if(|&mut (number, _)| number <= counter.completed) {
            self.written_back = self.written_back.max(covered);
        }
    }

    /// One compute unit keeps all its waves' accesses in order, so only two need a wait before a barrier.
    pub fn pass_barrier(&mut self) {
        let has_new = std::mem::replace(&mut self.before_barrier, self.serial) != self.serial;
        if !self.spans_two_units {
            self.before_wait = self.serial;
        } else if has_new || !self.late.is_empty() {
            self.late = self.latest.iter().filter(|store| !self.has_arrived(store)).copied().collect();
        }
    }

    fn has_arrived(&self, store: &Store) -> bool {
        store.number <= self.counters[store.moment.wave].completed
            || !self.spans_two_units && store.serial <= self.before_barrier
    }

    /// A store to the piece that the other compute unit made before a barrier, and had not waited for.
    #[inline]
    pub fn late_for(&self, wave: usize, piece: Piece) -> Option<&Store> {
        self.late.iter().find(|store| store.piece.overlaps(piece) && (store.moment.wave ^ wave) & 1 != 0)
    }

    /// The stores before this moment that another group could miss, if there are any.
    pub fn hand_over(&mut self, group: u64, now: Moment, is_fenced: bool) -> Option<Arc<Handover>> {
        let is_missing = |store: &&Store| match store.needs_write_back {
            true => store.serial > self.written_back,
            false => !self.has_arrived(store),
        };
        let stores: Vec<_> =
            self.latest.iter().filter(|it| it.moment.precedes(now)).filter(is_missing).copied().collect();
        (!stores.is_empty()).then(|| Arc::new(Handover { group, is_fenced, stores, progress: self.progress() }))
    }

    pub fn latest_if_kept_in_die(&mut self) -> Option<KeptInDie> {
        let store = *self.latest.back().filter(|store| store.needs_write_back)?;
        Some(KeptInDie { store, progress: self.progress() })
    }

    fn progress(&mut self) -> Arc<Mutex<Progress>> {
        self.shown.get_or_insert_default().clone()
    }

    /// Before anything that could be a flag. A reader may go by that one, and not by the flag that came too early.
    #[inline]
    pub fn show_progress(&self) {
        if let Some(shown) = &self.shown {
            let mut shown = shown.lock();
            (shown.awaited, shown.written_back) = (self.before_wait, self.written_back);
        }
    }

    /// Returns a store that another group has spun on, and that was never written back.
    pub fn end_group(&mut self) -> Option<Store> {
        self.shown.take()?.lock().end(self.written_back)
    }
}
