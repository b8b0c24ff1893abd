//! Tells when a wave spins: it reads a few words again and again, finds them the same, and touches nothing else.

use super::Touch;
use crate::memory::Regions;

/// The most words that one spin can watch.
const WORDS: usize = 4;
/// The rounds that make a loop a spin.
const ROUNDS: u32 = 8;

#[derive(Clone, Copy, Default)]
struct Poll {
    pc: u64,
    address: u64,
    /// From its second round on, as most reads have none.
    value: Option<[u8; 16]>,
    rounds: u32,
}

#[derive(Clone, Copy)]
pub struct Sighting {
    /// The wave may not have seen this value before.
    pub is_news: bool,
    /// It has been spinning on the word until now.
    pub follows_spin: bool,
}

#[derive(Default)]
pub struct Polls {
    recent: [Poll; WORDS],
    count: usize,
}

impl Polls {
    pub fn clear(&mut self) {
        self.count = 0;
    }

    #[inline]
    pub fn note(&mut self, &Touch { pc, address, bytes, .. }: &Touch, regions: &mut Regions) -> Sighting {
        let Some(poll) = self.recent[..self.count].iter_mut().find(|poll| poll.pc == pc && poll.address == address)
        else {
            self.count %= WORDS;
            self.recent[self.count] = Poll { pc, address, ..Poll::default() };
            self.count += 1;
            return Sighting { is_news: true, follows_spin: false };
        };
        let mut value = [0; 16];
        // The access itself reports a bad address.
        let _ = regions.read(address, &mut value[..bytes.min(16) as usize]);
        let sighting =
            Sighting { is_news: poll.value.replace(value) != Some(value), follows_spin: poll.rounds >= ROUNDS };
        poll.rounds = if sighting.is_news { 0 } else { poll.rounds.saturating_add(1) };
        sighting
    }
}
