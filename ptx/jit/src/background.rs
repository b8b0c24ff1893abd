//! Compiles into the cache on cores that the program is not waiting for.
//!
//! Nothing ever waits for this work. It has workers of its own, at a low priority, and its results reach the program
//! only through the cache. So it can be dropped at any moment, as it is when the program ends.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use ptx_abi::wire;

use crate::{Compiler, Settings, spawn};

/// A worker can take a gigabyte, and a machine may run one program for each of its GPUs.
const MAX_WORKERS: usize = 4;

/// A program that looks up more kernels than this at once is listing them, and will launch few.
const MAX_GUESSES: usize = 64;

/// Most programs launch a kernel as soon as they have looked it up, which withdraws the guess.
const GUESS_DELAY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Quick code is running in its place.
    Needed,
    Guess,
}

pub struct Background {
    compiler: Compiler,
    max_threads: usize,
    queues: Mutex<Queues>,
    needed: Condvar,
}

#[derive(Default)]
struct Queues {
    needed: VecDeque<Job>,
    guesses: VecDeque<(Instant, Job)>,
    threads: usize,
}

struct Job {
    work: Box<dyn FnOnce(&Compiler) + Send>,
    task: Task,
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
        (settings.compiles_ahead && settings.cache_folder.is_some()).then(|| {
            let compiler =
                Compiler::with_argument(Settings { max_workers, ..settings.clone() }, Some(wire::BACKGROUND));
            Arc::new(Self {
                compiler,
                max_threads: max_workers.get(),
                queues: Mutex::default(),
                needed: Condvar::new(),
            })
        })
    }

    pub fn add(self: &Arc<Self>, urgency: Urgency, work: impl FnOnce(&Compiler) + Send + 'static) -> Task {
        let task = Task::default();
        let job = Job { work: Box::new(work), task: task.clone() };
        let mut queues = self.queues.lock();
        if urgency == Urgency::Needed {
            queues.needed.push_back(job);
            self.needed.notify_one();
        } else {
            queues.guesses.retain(|(_, job)| !job.task.is_over());
            if queues.guesses.len() == MAX_GUESSES {
                queues.guesses.pop_front().inspect(|(_, job)| job.task.withdraw());
            }
            queues.guesses.push_back((Instant::now() + GUESS_DELAY, job));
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
        while let Some(Job { work, task }) = self.next() {
            if !task.is_over() && self.compiler.keeps_code() {
                work(&self.compiler);
            }
            task.withdraw();
        }
    }

    /// `None` ends the thread.
    fn next(&self) -> Option<Job> {
        let mut queues = self.queues.lock();
        loop {
            if let Some(job) = queues.needed.pop_front() {
                return Some(job);
            }
            match queues.guesses.front() {
                Some(&(start, _)) if Instant::now() < start => _ = self.needed.wait_until(&mut queues, start),
                Some(_) => return queues.guesses.pop_front().map(|(_, job)| job),
                None => {
                    queues.threads -= 1;
                    return None;
                }
            }
        }
    }
}
