//! Kernel nodes that follow one another in a lane. A long row of them is launched as one of HIP's graphs.

use std::sync::Arc;

use hip_backend::{Chain, Dispatch};
use parking_lot::Mutex;

use super::Task;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::memory::Foreign;
use crate::registry::unique_id;
use crate::stream::{PendingHostFunction, Stream};

/// Making a chain costs about this many launches of its kernels. A row that has lost its chain waits as long for a new
/// one, in case its length keeps changing.
const CHAIN_COST: usize = 8;

/// A chain is made anew after this many changes for each kernel, since HIP keeps the arguments of all.
const CHANGES_KEPT: usize = 64;

#[derive(Clone)]
pub struct Kernels {
    /// Each is a launch that [can be chained](Launch::can_be_chained).
    tasks: Vec<Arc<Task>>,
    /// Stands for these very tasks, so that a launch need not compare them.
    version: u64,
    /// A deferred launch may still have an earlier form of the row, so the chain is adjusted by whoever launches it.
    lowered: Arc<Mutex<Lowered>>,
}

/// The chains of an executable, in the order of their rows. They outlast a schedule, since the next will be much alike.
#[derive(Default)]
pub struct Chains {
    all: Vec<Arc<Mutex<Lowered>>>,
    used: usize,
}

#[derive(Default)]
struct Lowered {
    chain: Option<Chain>,
    /// What the chain launches.
    tasks: Vec<Arc<Task>>,
    version: u64,
    /// [`Foreign::exists`] as it was when their code was chosen.
    foreign: bool,
    changes: usize,
    /// How many launches to make without a chain.
    delay: usize,
}

impl Chains {
    /// For a new schedule.
    pub fn restart(&mut self) {
        self.all.truncate(std::mem::take(&mut self.used));
    }

    pub fn next_row(&mut self, first: &Arc<Task>) -> Kernels {
        self.used += 1;
        self.all.resize_with(self.all.len().max(self.used), Arc::default);
        Kernels { tasks: vec![Arc::clone(first)], version: unique_id(), lowered: Arc::clone(&self.all[self.used - 1]) }
    }
}

impl Kernels {
    /// For a row that has not been launched yet. Gives its place there.
    pub fn push(&mut self, task: &Arc<Task>) -> usize {
        self.tasks.push(Arc::clone(task));
        self.tasks.len() - 1
    }

    /// Exchanges a task, if the new one could have stood in its place. Says whether it could.
    pub fn replace(&mut self, place: usize, task: &Arc<Task>) -> bool {
        let traits = |task: &Task| {
            task.launch().map(|launch| (launch.function.context().id, launch.can_be_chained(), launch.may_wait()))
        };
        let fits = traits(task) == traits(&self.tasks[place]);
        if fits {
            (self.tasks[place], self.version) = (Arc::clone(task), unique_id());
        }
        fits
    }

    /// Does ahead of time what the first launch would have to.
    pub fn lower(&self) -> Result<()> {
        if self.tasks.len() < Chain::shortest() { Ok(()) } else { self.lowered.lock().adjust(self) }
    }

    pub fn submit(&self, stream: &Stream) -> Result<()> {
        if self.tasks.len() >= Chain::shortest() {
            let mut lowered = self.lowered.lock();
            lowered.adjust(self)?;
            // A host function that is waiting may be waiting for this launch.
            let is_safe = |chain: &&Chain| !chain.needs_host_thread() || !PendingHostFunction::exists();
            if let Some(chain) = lowered.chain.as_ref().filter(is_safe) {
                return Ok(chain.launch(&stream.hip)?);
            }
        }
        self.tasks.iter().try_for_each(|task| task.submit(stream))
    }
}

impl Lowered {
    /// Makes the chain launch the row's tasks, or leaves none.
    fn adjust(&mut self, row: &Kernels) -> Result<()> {
        let home = |tasks: &[Arc<Task>]| launch_of(&tasks[0]).map(|launch| launch.function.context().device.hip);
        let (tasks, foreign) = (&row.tasks[..], Foreign::exists());
        if self.chain.is_some() && (self.version, self.foreign) == (row.version, foreign) {
            return Ok(());
        }
        if self.chain.is_some() && (self.tasks.len() != tasks.len() || home(&self.tasks)? != home(tasks)?) {
            *self = Self { delay: CHAIN_COST, ..Self::default() };
        } else if self.changes > CHANGES_KEPT * tasks.len() {
            *self = Self::default();
        }
        match &mut self.chain {
            Some(chain) => {
                let has_other_code = |launch: &Launch| foreign != self.foreign && launch.depends_on_foreign_memory();
                for (place, (old, new)) in self.tasks.iter_mut().zip(tasks).enumerate() {
                    if Arc::ptr_eq(old, new) && foreign == self.foreign {
                        continue;
                    }
                    let launch = launch_of(new)?;
                    if !launch.does_the_same_as(launch_of(old)?) || has_other_code(launch) {
                        chain.replace(place, &dispatch_of(new)?)?;
                        self.changes += 1;
                    }
                    *old = Arc::clone(new);
                }
            }
            None if self.delay > 0 => self.delay -= 1,
            None if tasks.iter().any(|task| task.launch().is_some_and(Launch::awaits_tuning)) => {}
            None => {
                let launches = tasks.iter().map(|task| dispatch_of(task)).collect::<Result<Vec<_>>>()?;
                (self.chain, self.delay) = (Chain::new(home(tasks)?, &launches)?, CHAIN_COST);
                self.tasks = if self.chain.is_some() { tasks.to_vec() } else { Vec::new() };
            }
        }
        (self.version, self.foreign) = (row.version, foreign);
        Ok(())
    }
}

fn launch_of(task: &Task) -> Result<&Launch> {
    task.launch().ok_or(Error::InvalidValue)
}

fn dispatch_of(task: &Task) -> Result<Dispatch<'_>> {
    launch_of(task)?.as_dispatch()
}
