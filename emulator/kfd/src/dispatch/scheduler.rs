//! Shares the work-groups of a dispatch among host threads, so that all which a GPU would hold at once make progress.
//!
//! The queue's own thread begins alone, which is all that a small dispatch needs. Each thread that has worked for a
//! while brings in another. A thread runs one group at a time, for the sake of its caches; but when its groups wait or
//! fail to finish, they may be waiting for one that has not started, so it takes on as many again and runs them in
//! turn, for as long as the [`Dealer`] finds room.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use amdgpu_exec::{Code, Processor};
use amdgpu_timing::Timeline;
use parking_lot::Mutex;

use super::Launch;
use super::dealer::Dealer;
use super::group::{Activity, Group};
use crate::memory::View;
use crate::queue::{Exception, Failure, Halt, Queue};
use crate::threads::poll_interval;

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
    dealer: Dealer<'a>,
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
    let dispatch = Dispatch {
        queue,
        launch,
        code,
        timeline,
        dealer: Dealer::new(queue, launch)?,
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
        let mut groups = Vec::new();
        let (mut instructions, mut recruit_at, mut grow_at, mut idle_rounds) = (0, RECRUIT_AFTER, PATIENCE, 0);

        while !self.halted.load(Relaxed) {
            if groups.is_empty() {
                let Some(group) = self.await_group()? else { break };
                groups.push(group);
            }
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
                self.dealer.note_stall();
                thread::sleep(REST);
            }
        }
        self.instructions.fetch_add(instructions, Relaxed);
        Ok(())
    }

    fn start_group(&self) -> Option<Group<'_, 'code>> {
        self.dealer.deal().map(|seat| Group::new(self.queue, self.launch, self.timeline, seat))
    }

    /// `None` once all have started.
    fn await_group(&self) -> Result<Option<Group<'_, 'code>>, Halt> {
        let start = Instant::now();
        while self.dealer.has_groups_left() && !self.halted.load(Relaxed) {
            self.queue.check_alive()?;
            if let Some(group) = self.start_group() {
                return Ok(Some(group));
            }
            thread::sleep(poll_interval(start.elapsed()));
        }
        Ok(None)
    }

    /// Only a thread's last group is replaced, so that it returns to running one at a time.
    fn retire<'a>(&'a self, groups: &mut Vec<Group<'a, 'code>>, index: usize) {
        match (groups.len() == 1).then(|| self.dealer.deal()).flatten() {
            Some(seat) => groups[index].restart(seat),
            None => drop(groups.remove(index)),
        }
    }

    fn grow<'a>(&'a self, groups: &mut Vec<Group<'a, 'code>>) {
        groups.extend((0..groups.len()).map_while(|_| self.start_group()));
    }

    fn recruit<'scope>(&'scope self, scope: &'scope Scope<'scope, '_>) {
        if self.dealer.has_groups_left() && take_one(&self.threads_left) {
            // Without another thread the dispatch only takes longer.
            let _ = thread::Builder::new().name("gpu-waves".into()).spawn_scoped(scope, || self.take_part(scope));
        }
    }
}
