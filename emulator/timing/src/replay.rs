//! One wave's way through its trace, and its memory operations in flight.

use amdgpu_isa::{COUNTERS, Counter};

use crate::cost::Work;
use crate::family::{BRANCH_LATENCY, Family};
use crate::meter::AccessCycles;
use crate::schedule::Op;
use crate::trace::Trace;

/// The most operations that a wave can have in flight on any counter.
const MAX_IN_FLIGHT: usize = 63;
const RING: usize = MAX_IN_FLIGHT + 1;

/// When a counter's latest operations are complete. They count as complete in order.
struct InFlight {
    done: [u64; RING],
    issued: usize,
}

impl InFlight {
    /// When no more than `limit` are left.
    #[inline(always)]
    fn drained_to(&self, limit: usize) -> u64 {
        if limit < self.issued.min(RING) { self.done[(self.issued - 1 - limit) % RING] } else { 0 }
    }
}

pub struct Replay<'code> {
    trace: Trace<'code>,
    next_block: usize,
    next_access: usize,
    /// What is left of the current block.
    ops: &'code [Op],
    /// By [`Counter`].
    in_flight: [InFlight; COUNTERS],
}

impl<'code> Replay<'code> {
    pub fn new() -> Self {
        let in_flight = [const { InFlight { done: [0; _], issued: 0 } }; _];
        Self { trace: Trace::default(), next_block: 0, next_access: 0, ops: &[], in_flight }
    }

    pub fn restart(&mut self, trace: Trace<'code>) {
        (self.trace, self.next_block, self.next_access) = (trace, 0, 0);
        self.in_flight.iter_mut().for_each(|counter| counter.issued = 0);
    }

    /// Moves past branches and waits to the next op that needs the machine, and adds their time to `ready`.
    #[inline(always)]
    pub fn advance(&mut self, ready: &mut u64) -> Option<&'code Op> {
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
                Work::Idle => {}
                Work::Wait(limits) => {
                    for (counter, limit) in self.in_flight.iter().zip(limits) {
                        *ready = limit.map_or(0, |limit| counter.drained_to(limit.into())).max(*ready);
                    }
                }
                _ => return Some(op),
            }
            *ready += u64::from(op.cycles);
        }
    }

    #[inline(always)]
    pub fn next_access(&mut self) -> AccessCycles {
        self.next_access += 1;
        self.trace.accesses[self.next_access - 1]
    }

    /// Counts an operation. Returns when the counter has room for it, before which the wave cannot go on.
    #[inline(always)]
    pub fn count(&mut self, counter: Counter, done: u64, family: &Family) -> u64 {
        let in_flight = &mut self.in_flight[counter as usize];
        in_flight.done[in_flight.issued % RING] = done.max(in_flight.drained_to(0));
        in_flight.issued += 1;
        in_flight.drained_to(if counter == Counter::Lds { family.lds_in_flight } else { MAX_IN_FLIGHT })
    }
}
