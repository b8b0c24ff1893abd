//! The checking mode's model of the caches.
//!
//! Waves always get the latest value here, so a missing invalidation, write-back, wait or cache bit would go unseen.
//! This keeps what hardware's caches could hold instead ([`lines`]) and the stores that could still be on their way
//! ([`stores`]). Racy programs read old values too, and may. So a read is reported only if the wave spins on it, or if
//! the write is ordered before it, by a barrier or by a flag ([`flags`]) that the code shows to be one.
//!
//! Each group has caches of its own, which are empty when it starts. That keeps all but the flags free of locks.

mod flags;
mod lines;
mod polls;
mod step;
mod stores;

use std::sync::Arc;

use amdgpu_isa::{Arch, CacheAction, Scope};

pub use self::flags::Flags;
use self::flags::{Handover, Signal};
use self::lines::{Cache, Piece};
use self::polls::{Polls, Sighting};
pub(crate) use self::step::CacheStep;
use self::stores::Stores;
use crate::memory::Regions;
use crate::stop::{Fault, FaultKind};

type Result = std::result::Result<(), Box<FaultKind>>;

/// How many of the latest hand-overs with something missing a group or a flag remembers.
const HANDOVERS: usize = 8;

/// Why hardware could give a read an old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Staleness {
    #[error("the wave has synchronised with a write to it, but not invalidated {0}")]
    NotInvalidated(&'static str),
    #[error("the wave spins on it in {0}, and so may never see it change")]
    SpinsInCache(&'static str),
    #[error("the writer synchronised without waiting for its store")]
    NotAwaited,
    #[error("the writer synchronised without writing its die's L2 back")]
    NotWrittenBack,
    #[error("another group spins on it, but the store stays in its die's L2")]
    FlagStaysInDie,
}

fn stale(address: u64, cause: Staleness, store: Option<u64>) -> Result {
    Err(FaultKind::Stale { address, cause, store }.into())
}

/// A wave between two of its group's barriers.
#[derive(Clone, Copy)]
struct Moment {
    wave: usize,
    round: u32,
}

impl Moment {
    /// Whether a barrier or the order of one wave puts it before a moment that came later.
    fn precedes(self, later: Self) -> bool {
        self.wave == later.wave || self.round != later.round
    }
}

/// What the model needs of one instruction's access.
struct Touch<'a> {
    pc: u64,
    /// That of the first active lane, which alone can be a flag.
    address: u64,
    bytes: u32,
    scope: Scope,
    pieces: &'a [Piece],
}

#[derive(Default)]
struct WaveState {
    polls: Polls,
    has_polled: bool,
    /// It has done nothing since a fence for the whole GPU, so its next write is meant as a flag.
    has_fenced: bool,
    /// What came with the word that it has just read. A fence would show that word to be a flag.
    offered: Vec<Arc<Handover>>,
}

/// One work-group's view of global memory. It can be restarted as any group of its dispatch.
pub struct Caches<'a> {
    flags: &'a Flags,
    group: u64,
    is_followed: bool,
    round: u32,
    /// The vector cache of each compute unit that it spans, and then the scalar cache.
    near: Vec<Cache>,
    cluster: Option<Cache>,
    stores: Stores,
    waves: Vec<WaveState>,
    /// Other groups' stores that it has a right to see, and may not.
    accepted: Vec<(Arc<Handover>, Moment)>,
    pieces: Vec<Piece>,
}

impl<'a> Caches<'a> {
    pub fn new(flags: &'a Flags, arch: Arch, spans_two_units: bool) -> Self {
        let radeon = !arch.is_gfx9();
        let vector = || Cache::new(if radeon { "the L0" } else { "the L1" });
        let units = 1 + usize::from(spans_two_units);
        Self {
            flags,
            group: 0,
            is_followed: false,
            round: 0,
            near: (0..units).map(|_| vector()).chain([Cache::new("the scalar cache")]).collect(),
            cluster: (radeon || arch.has_dies()).then(|| Cache::new(if radeon { "the L1" } else { "its die's L2" })),
            stores: Stores::new(arch.has_dies(), spans_two_units),
            waves: Vec::new(),
            accepted: Vec::new(),
            pieces: Vec::new(),
        }
    }

    pub fn start_group(&mut self, number: u64, waves: usize) {
        (self.group, self.is_followed, self.round) = (number, self.flags.wants_next_group(), 0);
        self.near.iter_mut().chain(&mut self.cluster).for_each(Cache::clear);
        self.stores.reset(waves);
        self.waves.clear();
        self.waves.resize_with(waves, WaveState::default);
        self.accepted.clear();
    }

    /// Otherwise the group's accesses go unchecked, to save time.
    pub(crate) fn is_followed(&self) -> bool {
        self.is_followed
    }

    pub fn pass_barrier(&mut self) {
        self.round += 1;
        self.stores.pass_barrier();
    }

    /// An error comes with the number of its wave.
    pub fn end_group(&mut self) -> std::result::Result<(), (usize, Fault)> {
        let Some(store) = self.stores.end_group() else { return Ok(()) };
        let kind = FaultKind::Stale { address: store.piece.start(), cause: Staleness::FlagStaysInDie, store: None };
        Err((store.moment.wave, Fault { pc: store.pc, kind }))
    }

    /// Whether, since the last call, the wave has spun on a word that others can change.
    pub fn has_polled(&mut self, wave: usize) -> bool {
        std::mem::take(&mut self.waves[wave].has_polled)
    }

    fn now(&self, wave: usize) -> Moment {
        Moment { wave, round: self.round }
    }

    fn scalar_cache(&self) -> usize {
        self.near.len() - 1
    }

    /// Neighbouring waves are taken to be on different compute units.
    fn vector_cache(&self, wave: usize) -> usize {
        wave & (self.scalar_cache() - 1)
    }

    /// `near` is the cache that it goes to first.
    fn load(&mut self, wave: usize, near: usize, touch: &Touch, regions: &mut Regions) -> Result {
        let (now, sighting) = (self.now(wave), self.waves[wave].polls.note(touch, regions));
        if touch.scope == Scope::Device {
            self.read_flag(wave, touch, sighting, regions)?;
        } else if near != self.scalar_cache() {
            self.waves[wave].has_fenced = false;
            self.waves[wave].offered.clear();
        }
        for &piece in touch.pieces {
            self.check_stores(piece, touch.scope, now)?;
            let found = lines::read(&mut self.near[near], self.cluster.as_mut(), piece, touch.scope, regions);
            let Some((line, cache)) = found else { continue };
            if let Some(address) = line.outdated(piece.bytes & line.owed_to(now), regions) {
                return stale(address, Staleness::NotInvalidated(cache), None);
            }
            if let Some(address) = line.outdated(if sighting.follows_spin { piece.bytes } else { 0 }, regions) {
                return stale(address, Staleness::SpinsInCache(cache), None);
            }
        }
        Ok(())
    }

    /// Whether a store that is ordered before the load could have failed to arrive.
    #[inline]
    fn check_stores(&self, piece: Piece, scope: Scope, now: Moment) -> Result {
        if let Some(store) = self.stores.late_for(now.wave, piece) {
            return stale(piece.start(), Staleness::NotAwaited, Some(store.pc));
        }
        // A load that passes the caches may be an atomic one, which only the writer's fence puts in any order.
        let binds = |(handover, since): &&(Arc<Handover>, Moment)| {
            since.precedes(now) && (scope == Scope::Unit || handover.is_fenced)
        };
        match self.accepted.iter().filter(binds).find_map(|(handover, _)| handover.missing(piece)) {
            Some((store, cause)) => stale(piece.start(), cause, Some(store.pc)),
            None => Ok(()),
        }
    }

    fn read_flag(&mut self, wave: usize, touch: &Touch, sighting: Sighting, regions: &mut Regions) -> Result {
        self.flags.note_traffic();
        if !sighting.is_news {
            self.waves[wave].has_polled |= sighting.follows_spin;
            return Ok(());
        }
        let signal = self.flags.read(touch.address, self.group).unwrap_or_default();
        if sighting.follows_spin || signal.is_fenced {
            let now = self.now(wave);
            self.near.iter_mut().chain(&mut self.cluster).for_each(|cache| cache.owe_all_changes(now, regions));
        }
        if let Some(store) = signal.kept_in_die.filter(|_| sighting.follows_spin).and_then(|it| it.await_write_back()) {
            return stale(touch.address, Staleness::FlagStaysInDie, Some(store.pc));
        }
        let (binding, offered): (Vec<_>, _) =
            signal.handovers.into_iter().partition(|handover| sighting.follows_spin || handover.is_fenced);
        self.waves[wave].offered = offered;
        self.accept(wave, binding);
        Ok(())
    }

    fn accept(&mut self, wave: usize, handovers: Vec<Arc<Handover>>) {
        let (now, group) = (self.now(wave), self.group);
        self.accepted.extend(handovers.into_iter().filter(|it| it.group != group).map(|handover| (handover, now)));
        self.accepted.drain(..self.accepted.len().saturating_sub(HANDOVERS));
    }

    /// On most GPUs an atomic store has no cache bit, so `may_be_flag` says whether it looks like one.
    fn store(&mut self, wave: usize, touch: &Touch, may_be_flag: bool) {
        let (now, writes_through) = (self.now(wave), touch.scope == Scope::Device);
        self.waves[wave].polls.clear();
        self.overwrite(wave, touch);
        let signal = (may_be_flag || writes_through).then(|| self.signal(wave));
        self.waves[wave].has_fenced = false;
        self.waves[wave].offered.clear();
        touch.pieces.iter().for_each(|&piece| self.stores.add(piece, touch.pc, now, writes_through));
        if let Some(signal) = signal {
            self.flags.write(
                touch.address,
                Signal { kept_in_die: self.stores.latest_if_kept_in_die(), ..signal },
                false,
            );
        }
    }

    /// Atomics happen where the whole GPU sees them.
    fn update(&mut self, wave: usize, touch: &Touch, returns: bool, regions: &mut Regions) -> Result {
        self.overwrite(wave, touch);
        if returns {
            let sighting = self.waves[wave].polls.note(touch, regions);
            self.read_flag(wave, touch, sighting, regions)?;
        }
        self.flags.write(touch.address, self.signal(wave), true);
        self.waves[wave].has_fenced = false;
        Ok(())
    }

    /// A write goes through the caches on its own way. The others keep what they have.
    fn overwrite(&mut self, wave: usize, touch: &Touch) {
        let (now, own) = (self.now(wave), self.vector_cache(wave));
        self.stores.show_progress();
        for &piece in touch.pieces {
            self.cluster.iter_mut().for_each(|cache| cache.evict(piece));
            for (index, cache) in self.near.iter_mut().enumerate() {
                if index == own { cache.evict(piece) } else { cache.owe(piece, now) }
            }
            self.accepted.retain(|(handover, _)| handover.missing(piece).is_none());
        }
    }

    /// What the wave's next write would tell one that took it for a flag.
    fn signal(&mut self, wave: usize) -> Signal {
        let is_fenced = self.waves[wave].has_fenced;
        let handovers = self.stores.hand_over(self.group, self.now(wave), is_fenced).into_iter().collect();
        Signal { group: self.group, is_fenced, handovers, kept_in_die: None }
    }

    fn fence(&mut self, wave: usize, action: CacheAction) {
        let emptied = [(self.vector_cache(wave), action.empties_unit), (self.scalar_cache(), action.empties_scalar)];
        emptied.into_iter().filter(|&(_, is_emptied)| is_emptied).for_each(|(cache, _)| self.near[cache].clear());
        if action.writes_back {
            self.stores.write_back(wave);
        }
        if action.empties_cluster {
            self.cluster.iter_mut().for_each(Cache::clear);
            let offered = std::mem::take(&mut self.waves[wave].offered);
            self.accept(wave, offered);
        }
        if action.empties_cluster || action.writes_back {
            self.waves[wave].has_fenced = true;
            self.flags.note_traffic();
        }
    }
}
