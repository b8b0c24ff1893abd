//! What one wave did, as far as its time depends on it.

use crate::meter::AccessCycles;
use crate::schedule::Schedule;
use crate::tally::Tally;

/// A wave that spins could fill the host's memory, so no more blocks and accesses than this are kept.
const MAX_ENTRIES: usize = 1 << 17;

#[derive(Default)]
pub struct Trace<'code> {
    pub(crate) blocks: Vec<&'code Schedule>,
    /// One for each access in `blocks`.
    pub(crate) accesses: Vec<AccessCycles>,
    /// Of all that the wave did, kept or not.
    pub(crate) tally: Tally,
    /// The instructions that were not kept.
    pub(crate) dropped: u64,
}

impl<'code> Trace<'code> {
    /// Hands the trace over, and leaves room for one like it.
    pub fn take(&mut self) -> Self {
        let (blocks, accesses) = (Vec::with_capacity(self.blocks.len()), Vec::with_capacity(self.accesses.len()));
        std::mem::replace(self, Self { blocks, accesses, ..Self::default() })
    }

    /// The block's accesses must follow.
    #[inline]
    pub fn enter(&mut self, block: &'code Schedule) {
        self.tally += block.tally;
        if self.blocks.len() + self.accesses.len() < MAX_ENTRIES {
            self.blocks.push(block);
        } else {
            self.dropped += block.tally.executed.total();
        }
    }

    #[inline]
    pub fn access(&mut self, cycles: AccessCycles) {
        self.tally.busy.lds += u64::from(cycles.lds);
        self.tally.busy.memory += u64::from(cycles.memory);
        if self.dropped == 0 {
            self.accesses.push(cycles);
        }
    }
}
