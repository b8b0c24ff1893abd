//! Compiles into the cache on cores that the program is not waiting for.
//!
//! Nothing ever waits for this work. It has workers of its own, at a low priority, and its results reach the program
//! only through the cache. So it can be dropped at any moment, as it is when the program ends.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use ptx_abi::{cores, wire};

use crate::worker::TICK;
use crate::{Ahead, Compiler, Settings, spawn};

/// A worker can take a gigabyte, and a machine may run one program for each of its GPUs.
const MAX_WORKERS: usize = 4;

/// A program that looks up more kernels than this at once is listing them, and will launch few.
const MAX_GUESSES: usize = 64;

/// Most programs launch a kernel as soon as they have looked it up, which withdraws the guess.
const GUESS_DELAY: Duration = Duration::from_millis(20);

/// Tuned code is made after this even on a busy machine. By then most programs have compiled what they need first.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Quick code is running in its place.
    Needed,
    Guess,
}

pub struct Background {
    compiler: Compiler,
    max_threads: usize,
    needs_idle_core: bool,
    queues: Mutex<Queues>,
    needed: Condvar,
}

#[derive(Default)]
struct Queues {
    needed: VecDeque<Job>,
    guesses: VecDeque<Job>,
    threads: usize,
}

struct Job {
    work: Box<dyn FnOnce(&Compiler) + Send>,
    task: Task,
    urgency: Urgency,
    added: Instant,
}

/// Work that was given to the [`Background`].
#[derive(Clone, Default)]
pub struct Task(Arc<AtomicBool>);

impl Task {
    /// Whether it has ended, well or not, or was withdrawn or dropped.
    pub fn is_over(&self) -> bool {
        self.0.load(Ordering::Acquire)
    }

    /// Has no effect on work that has begun.
    pub fn withdraw(&self) {
        self.0.store(true, Ordering::Release);
    }
}

impl Background {
    /// `None` if it is turned off, or there is no second core or no cache.
    pub fn new(settings: &Settings) -> Option<Arc<Self>> {
        let max_workers = NonZeroUsize::new((settings.max_workers.get() - 1).min(MAX_WORKERS))?;
        (settings.ahead != Ahead::Never && settings.cache_folder.is_some()).then(|| {
            let compiler =
                Compiler::with_argument(Settings { max_workers, ..settings.clone() }, Some(wire::BACKGROUND));
            Arc::new(Self {
                compiler,
                max_threads: max_workers.get(),
                needs_idle_core: settings.ahead == Ahead::WhenIdle,
                queues: Mutex::default(),
                needed: Condvar::new(),
            })
        })
    }

    pub fn add(self: &Arc<Self>, urgency: Urgency, work: impl FnOnce(&Compiler) + Send + 'static) -> Task {
        let task = Task::default();
        let job = Job { work: Box::new(work), task: task.clone(), urgency, added: Instant::now() };
        let mut queues = self.queues.lock();
        if urgency == Urgency::Needed {
            queues.needed.push_back(job);
            self.needed.notify_one();
        } else {
            queues.guesses.retain(|job| !job.task.is_over());
            if queues.guesses.len() == MAX_GUESSES {
                queues.guesses.pop_front().inspect(|job| job.task.withdraw());
            }
            queues.guesses.push_back(job);
        }
        if queues.threads < self.max_threads {
            let this = Arc::clone(self);
            match spawn::quiet_thread(move || this.serve()) {
                Ok(()) => queues.threads += 1,
                Err(_) => task.withdraw(),
            }
        }
        task
    }

    fn serve(&self) {
        while let Some(Job { work, task, urgency, added }) = self.next() {
            let is_wanted = || !task.is_over() && self.compiler.keeps_code();
            while urgency == Urgency::Needed && is_wanted() && added.elapsed() < LONGEST_DEFERRAL && !self.has_core() {
                thread::sleep(TICK);
            }
            if is_wanted() && (urgency == Urgency::Needed || self.has_core()) {
                work(&self.compiler);
            }
            task.withdraw();
        }
    }

    /// The worker will take the place of this thread.
    fn has_core(&self) -> bool {
        !self.needs_idle_core || cores::spare().is_none_or(|spare| spare >= 0)
    }

    /// `None` ends the thread.
    fn next(&self) -> Option<Job> {
        let mut queues = self.queues.lock();
        loop {
            if let Some(job) = queues.needed.pop_front() {
                return Some(job);
            }
            match queues.guesses.front().map(|job| job.added + GUESS_DELAY) {
                Some(start) if Instant::now() < start => _ = self.needed.wait_until(&mut queues, start),
                Some(_) => return queues.guesses.pop_front(),
                None => {
                    queues.threads -= 1;
                    return None;
                }
            }
        }
    }
}
