//! Runs one kernel dispatch: `launch` says how its waves start, `dealer` when and where its work-groups do, `group`
//! runs the waves of one, and `scheduler` shares the groups among host threads.

mod dealer;
mod descriptor;
mod grid_barrier;
mod group;
mod launch;
mod pool;
mod scheduler;
mod stats;
mod symbols;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use amdgpu_timing::Timeline;

use crate::queue::{Halt, Queue};
pub use dealer::Multiprocessors;
pub use launch::{Launch, Packet};
pub use pool::WavePool;
pub use stats::Stats;

/// Counts over all of the process's GPUs.
#[derive(Default)]
pub struct Dispatches {
    started: AtomicU64,
    finished: AtomicU64,
}

impl Dispatches {
    /// The number of the latest to start, if any is running.
    pub fn latest_while_busy(&self) -> Option<u64> {
        Some(self.started.load(Relaxed)).filter(|&started| started > self.finished.load(Relaxed))
    }
}

/// `asked_for_scratch` says whether the dispatch has had to wait for the runtime.
pub fn run(queue: &Queue, launch: &Launch, asked_for_scratch: bool) -> Result<(), Halt> {
    queue.driver.dispatches.started.fetch_add(1, Relaxed);
    let (code, model) = (queue.gpu.code(), &queue.gpu.model);
    let timeline =
        queue.driver.stats.as_ref().map(|_| Timeline::new(model.arch, model.compute_units(), launch.group_shape()));
    let outcome = scheduler::run(queue, launch, &code, timeline.as_ref());
    let timing = timeline.map(Timeline::finish);
    queue.driver.dispatches.finished.fetch_add(1, Relaxed);
    let instructions = outcome?;
    if let (Some(stats), Some(timing)) = (&queue.driver.stats, timing) {
        stats.record(queue.gpu, launch, instructions, timing, asked_for_scratch);
    }
    Ok(())
}
