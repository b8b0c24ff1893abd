//! Shares the work-groups of a dispatch among host threads, so that all which a GPU would hold at once make progress.
//!
//! The queue's own thread begins alone, which is all that a small dispatch needs. Each thread that has worked for a
//! while brings in another. Groups start in order. A thread runs one at a time, for the sake of its caches; but when
//! its groups sleep or fail to finish, they may be waiting for one that has not started, so it takes on as many again
//! and runs them in turn, up to the number that fit on the GPU.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::Duration;

use amdgpu_exec::{Code, Processor};
use amdgpu_timing::Timeline;
use parking_lot::Mutex;

use super::Launch;
use super::group::{Activity, Group};
use crate::memory::View;
use crate::model::WAVES_PER_COMPUTE_UNIT;
use crate::queue::{Exception, Failure, Halt, Queue};

/// The instructions that a thread runs before it starts another. They take longer than starting it does.
const RECRUIT_AFTER: u64 = 20_000;
/// The instructions that a thread runs without finishing a group before it takes on more.
const PATIENCE: u64 = 100_000;
/// A thread whose groups all wait rests after so many rounds, and leaves the core to what they wait for.
const ROUNDS_BEFORE_REST: u32 = 32;
const REST: Duration = Duration::from_micros(100);

struct Dispatch<'a, 'code> {
    queue: &'a Queue,
    launch: &'a Launch<'a>,
    code: &'code Code,
    timeline: Option<&'a Timeline<'code>>,
    group_count: u64,
    next_group: AtomicU64,
    /// How many more groups fit, beyond the one that each thread may always have.
    room: AtomicUsize,
    threads_left: AtomicUsize,
    instructions: AtomicU64,
    halted: AtomicBool,
    halt: Mutex<Option<Halt>>,
}

/// Returns the number of instructions executed.
pub fn run<'code>(
    queue: &Queue,
    launch: &Launch,
    code: &'code Code,
    timeline: Option<&Timeline<'code>>,
) -> Result<u64, Halt> {
    let resident_groups = queue.gpu.model.compute_units() * WAVES_PER_COMPUTE_UNIT / launch.waves_per_group();
    let dispatch = Dispatch {
        queue,
        launch,
        code,
        timeline,
        group_count: launch.group_count(),
        next_group: AtomicU64::new(0),
        room: AtomicUsize::new(resident_groups as usize - 1),
        threads_left: AtomicUsize::new(queue.driver.settings.threads - 1),
        instructions: AtomicU64::new(0),
        halted: AtomicBool::new(false),
        halt: Mutex::new(None),
    };
    thread::scope(|scope| dispatch.take_part(scope));
    dispatch.halt.into_inner().map_or(Ok(dispatch.instructions.into_inner()), Err)
}

fn take_one(counter: &AtomicUsize) -> bool {
    counter.try_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok()
}

impl<'code> Dispatch<'_, 'code> {
    fn take_part<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        // A bug in the emulator must end the dispatch, or the program would wait for ever.
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.work(scope))).unwrap_or_else(|_| {
            let message = format!("kernel `{}`: the emulator itself failed", self.launch.name());
            Err(Failure::new(Exception::IllegalInstruction, message).into())
        });
        if let Err(halt) = outcome {
            self.halt.lock().get_or_insert(halt);
            self.halted.store(true, Relaxed);
        }
    }

    fn work<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) -> Result<(), Halt> {
        let view = View::new(&self.queue.gpu.space);
        let mut processor = Processor::new(self.code, &view);
        let mut groups = Vec::from_iter(self.start_group());
        let (mut instructions, mut recruit_at, mut grow_at, mut idle_rounds) = (0, RECRUIT_AFTER, PATIENCE, 0);

        while !groups.is_empty() && !self.halted.load(Relaxed) {
            self.queue.check_alive()?;
            view.refresh(|| processor.forget_regions());
            let mut all_wait = true;
            for index in (0..groups.len()).rev() {
                let turn = groups[index].take_turn(&mut processor)?;
                instructions += turn.instructions;
                all_wait &= turn.activity == Activity::Waiting;
                if turn.activity == Activity::Finished {
                    self.retire(&mut groups, index);
                    grow_at = instructions + PATIENCE;
                }
            }
            if instructions >= recruit_at {
                self.recruit(scope);
                recruit_at = instructions + RECRUIT_AFTER;
            }
            if all_wait || instructions >= grow_at {
                self.grow(&mut groups);
                grow_at = instructions + PATIENCE;
            }
            idle_rounds = if all_wait { idle_rounds + 1 } else { 0 };
            if idle_rounds == ROUNDS_BEFORE_REST {
                idle_rounds = 0;
                thread::sleep(REST);
            }
        }
        self.instructions.fetch_add(instructions, Relaxed);
        Ok(())
    }

    fn claim(&self) -> Option<u64> {
        Some(self.next_group.fetch_add(1, Relaxed)).filter(|&number| number < self.group_count)
    }

    fn start_group(&self) -> Option<Group<'_, 'code>> {
        self.claim().map(|number| Group::new(self.queue, self.launch, self.timeline, number))
    }

    fn has_unclaimed(&self) -> bool {
        self.next_group.load(Relaxed) < self.group_count
    }

    /// Only a thread's last group is replaced, so that it returns to running one at a time.
    fn retire(&self, groups: &mut Vec<Group>, index: usize) {
        if groups.len() > 1 {
            groups.remove(index);
            self.room.fetch_add(1, Relaxed);
        } else if let Some(number) = self.claim() {
            groups[index].restart(number);
        } else {
            groups.clear();
        }
    }

    fn grow<'a>(&'a self, groups: &mut Vec<Group<'a, 'code>>) {
        for _ in 0..groups.len() {
            if !self.has_unclaimed() || !take_one(&self.room) {
                return;
            }
            groups.extend(self.start_group());
        }
    }

    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        if self.has_unclaimed() && take_one(&self.threads_left) {
            // Without another thread the dispatch only takes longer.
            let _ = thread::Builder::new().name("gpu-waves".into()).spawn_scoped(scope, || self.take_part(scope));
        }
    }
}
