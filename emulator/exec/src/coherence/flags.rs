//! What the words that could be flags carry from one work-group to another.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::lines::Piece;
use super::stores::Store;
use super::{HANDOVERS, Staleness};

/// With more words than this, the table starts afresh.
const MOST_WORDS: usize = 4096;

/// While no group of a dispatch has reached out to others, only so many are followed at first, and then one in so many.
const SAMPLE: u64 = 16;

/// What has become of a group's stores since it told others of them. The numbers are serials.
#[derive(Default)]
pub struct Progress {
    pub awaited: u64,
    pub written_back: u64,
    /// Once the group has ended, all that it ever wrote back.
    written_back_in_all: Option<u64>,
    /// A store that another group has spun on.
    wanted: Option<Store>,
}

impl Progress {
    /// Returns a store that another group has spun on in vain.
    pub fn end(&mut self, written_back: u64) -> Option<Store> {
        self.written_back_in_all = Some(written_back);
        self.abandoned()
    }

    fn abandoned(&self) -> Option<Store> {
        self.wanted.filter(|store| self.written_back_in_all.is_some_and(|covered| covered < store.serial))
    }
}

/// The stores that came before a flag, and that its reader could miss.
pub struct Handover {
    pub group: u64,
    /// The flag came straight after a fence.
    pub is_fenced: bool,
    pub stores: Vec<Store>,
    pub progress: Arc<Mutex<Progress>>,
}

impl Handover {
    pub fn missing(&self, piece: Piece) -> Option<(&Store, Staleness)> {
        let store = self.stores.iter().rfind(|store| store.piece.overlaps(piece))?;
        let progress = self.progress.lock();
        match store.needs_write_back {
            true => (store.serial > progress.written_back).then_some((store, Staleness::NotWrittenBack)),
            false => (store.serial > progress.awaited).then_some((store, Staleness::NotAwaited)),
        }
    }
}

/// The store of a flag that no other die sees until it is written back.
#[derive(Clone)]
pub struct KeptInDie {
    pub store: Store,
    pub progress: Arc<Mutex<Progress>>,
}

impl KeptInDie {
    /// Returns the store if its group has ended without a write-back. Otherwise that group finds out when it ends.
    pub fn await_write_back(self) -> Option<Store> {
        let mut progress = self.progress.lock();
        progress.wanted = Some(self.store);
        progress.abandoned()
    }
}

/// The latest write to a word.
#[derive(Clone, Default)]
pub struct Signal {
    pub group: u64,
    pub is_fenced: bool,
    /// An atomic update passes on those of the writes before it.
    pub handovers: Vec<Arc<Handover>>,
    pub kept_in_die: Option<KeptInDie>,
}

/// Those of one dispatch, by address.
#[derive(Default)]
pub struct Flags {
    signals: Mutex<FxHashMap<u64, Signal>>,
    /// Spares the lock while no write has had anything to tell.
    is_used: AtomicBool,
    has_traffic: AtomicBool,
    started_groups: AtomicU64,
}

impl Flags {
    /// Whether the group that starts now is worth following. Those of a grid nearly always do alike.
    pub(super) fn wants_next_group(&self) -> bool {
        let started = self.started_groups.fetch_add(1, Relaxed);
        started < SAMPLE || started.is_multiple_of(SAMPLE) || self.has_traffic.load(Relaxed)
    }

    /// Some group has done what it could synchronise with another by.
    pub(super) fn note_traffic(&self) {
        // A store alone would take the host's cache line from the other threads each time.
        if !self.has_traffic.load(Relaxed) {
            self.has_traffic.store(true, Relaxed);
        }
    }

    /// It comes before the write itself, so a reader that sees the write finds it.
    pub(super) fn write(&self, address: u64, mut signal: Signal, is_update: bool) {
        if signal.is_fenced || !signal.handovers.is_empty() || signal.kept_in_die.is_some() {
            self.is_used.store(true, Relaxed);
        } else if !self.is_used.load(Relaxed) {
            return;
        }
        let mut signals = self.signals.lock();
        if signals.len() == MOST_WORDS {
            signals.clear();
        }
        let latest = signals.entry(address).or_default();
        if is_update {
            let kept = latest.handovers.len().saturating_sub(HANDOVERS - 1)..;
            signal.handovers.splice(..0, latest.handovers.drain(kept));
        }
        *latest = signal;
    }

    /// `None` if there is nothing to learn from another group.
    pub(super) fn read(&self, address: u64, reader: u64) -> Option<Signal> {
        let signals = self.is_used.load(Relaxed).then(|| self.signals.lock())?;
        signals.get(&address).filter(|signal| signal.group != reader).cloned()
    }
}
