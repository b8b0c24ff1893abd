//! The time of a whole dispatch.

use std::collections::BTreeMap;

use amdgpu_isa::Arch;
use parking_lot::Mutex;
use serde::Serialize;

use crate::capacity::GroupShape;
use crate::family::{Family, SIMDS};
use crate::multiprocessor::Multiprocessor;
use crate::tally::{ByPipeline, Tally};
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    pub cycles: u64,
    /// The mean over the GPU's copies of each pipeline, so that it compares with `cycles`.
    pub busy: ByPipeline,
    pub executed: ByPipeline,
    /// How many groups fit on a multiprocessor at once.
    pub resident_groups: u32,
}

/// The groups that one multiprocessor is dealt.
struct Share<'code> {
    multiprocessor: Multiprocessor<'code>,
    next_group: u64,
    /// Those that the host finished before their turn.
    early: BTreeMap<u64, Vec<Trace<'code>>>,
    tally: Tally,
    dropped: u64,
}

/// Groups are dealt to the multiprocessors in turn, and start on each in order.
pub struct Timeline<'code> {
    family: &'static Family,
    resident_groups: u32,
    shares: Vec<Mutex<Share<'code>>>,
}

impl<'code> Timeline<'code> {
    pub fn new(arch: Arch, compute_units: u32, shape: GroupShape) -> Self {
        let family = Family::of(arch);
        let resident_groups = shape.resident_groups(family);
        let share = |next_group| {
            let multiprocessor = Multiprocessor::new(family, resident_groups);
            Mutex::new(Share {
                multiprocessor,
                next_group,
                early: BTreeMap::new(),
                tally: Tally::default(),
                dropped: 0,
            })
        };
        let multiprocessors = u64::from(compute_units).div_ceil(family.compute_units as u64);
        Self { family, resident_groups, shares: (0..multiprocessors).map(share).collect() }
    }

    /// Takes the waves of a finished group. Groups may come in any order, from any thread.
    pub fn add(&self, group: u64, mut traces: Vec<Trace<'code>>) {
        let stride = self.shares.len() as u64;
        let share = &mut *self.shares[(group % stride) as usize].lock();
        for trace in &traces {
            share.tally += trace.tally;
            share.dropped += trace.dropped;
        }
        if group != share.next_group {
            share.early.insert(group, traces);
            return;
        }
        loop {
            share.multiprocessor.start(traces);
            share.next_group += stride;
            let Some(next) = share.early.remove(&share.next_group) else { return };
            traces = next;
        }
    }

    pub fn finish(self) -> Report {
        let count = self.shares.len() as u64;
        let (mut cycles, mut tally) = (0, Tally::default());
        for share in self.shares.into_iter().map(Mutex::into_inner) {
            // What the traces had no room for is taken to run at the same pace as the rest.
            let executed = u128::from(share.tally.executed.total());
            let replayed = (executed - u128::from(share.dropped)).max(1);
            cycles = cycles.max((u128::from(share.multiprocessor.finish()) * executed / replayed) as u64);
            tally += share.tally;
        }
        let (simds, units) = (count * SIMDS as u64, count * self.family.compute_units as u64);
        let ByPipeline { vector, scalar, matrix, lds, memory } = tally.busy;
        let [vector, scalar, matrix] = [vector, scalar, matrix].map(|cycles| cycles.div_ceil(simds));
        let [lds, memory] = [lds, memory].map(|cycles| cycles.div_ceil(units));
        let busy = ByPipeline { vector, scalar, matrix, lds, memory };
        Report { cycles, busy, executed: tally.executed, resident_groups: self.resident_groups }
    }
}
