//! Work that has its place in a stream but cannot go to HIP yet, because the host must first decide or wait.
//!
//! A thread of ours hands it over, and whatever follows it waits here too: in its stream, behind its events, and by the
//! default stream's rules. So HIP never holds work that waits for something submitted later. That would deadlock, since
//! streams share copy engines, and each of those works in the order of submission.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use crate::error::released;
use crate::stream::Identity;
use crate::{Result, Stream, threads};

/// Stands for a deferred job. When it is done HIP has the job's work, which may not have run yet.
#[derive(Clone, Default)]
pub struct Ticket(Arc<OnceLock<()>>);

impl Ticket {
    pub fn is_done(&self) -> bool {
        self.0.get().is_some()
    }

    pub fn wait(&self) {
        self.0.wait();
    }
}

struct Job {
    after: Vec<Ticket>,
    run: Box<dyn FnOnce() + Send>,
    ticket: Ticket,
}

/// It exists until its last job is done.
struct Backlog {
    stream: Identity,
    jobs: VecDeque<Job>,
    last: Ticket,
}

struct Table {
    backlogs: Vec<Backlog>,
    /// HIP never frees what it keeps for a thread, so threads are used again.
    idle_workers: Vec<Sender<Identity>>,
}

static TABLE: Mutex<Table> = Mutex::new(Table { backlogs: Vec::new(), idle_workers: Vec::new() });
/// Spares every call the lock while there is no backlog.
static ANY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static SERVED: Cell<Option<Identity>> = const { Cell::new(None) };
}

fn table() -> MutexGuard<'static, Table> {
    threads::lock(&TABLE)
}

/// Whether the calling thread is running a deferred job.
pub fn is_deferred_job() -> bool {
    SERVED.get().is_some()
}

#[inline]
pub(crate) fn is_empty() -> bool {
    !ANY.load(Ordering::Acquire)
}

/// The last job of each backlog that `wanted` picks.
fn last_jobs(wanted: impl Fn(Identity) -> bool) -> Vec<Ticket> {
    if is_empty() {
        return Vec::new();
    }
    table().backlogs.iter().filter(|backlog| wanted(backlog.stream)).map(|backlog| backlog.last.clone()).collect()
}

/// Waits until HIP has all that is deferred in these streams. A job skips that, as the rest may be waiting for it.
pub(crate) fn catch_up(wanted: impl Fn(Identity) -> bool) {
    last_jobs(|stream| !is_deferred_job() && wanted(stream)).iter().for_each(Ticket::wait);
}

impl Stream {
    /// The deferred jobs that its next work must follow. A job has had its turn, in its own stream and with others.
    fn jobs_ahead(&self) -> Vec<Ticket> {
        let own = self.identity();
        last_jobs(|other| match SERVED.get() {
            Some(served) => other == own && served != own,
            None => other == own || other.takes_turns_with(own),
        })
    }

    /// Whether work for it must be [deferred](Self::defer), or wait until it has [caught up](Self::catch_up).
    #[inline]
    pub fn has_backlog(&self) -> bool {
        !is_empty() && !self.jobs_ahead().is_empty()
    }

    #[inline]
    pub fn catch_up(&self) {
        if !is_empty() {
            self.jobs_ahead().iter().for_each(Ticket::wait);
        }
    }

    /// Runs `job` on another thread once HIP has all the stream's earlier work. It may wait, and what it gives to this
    /// stream comes before all later work. It must not panic.
    pub fn defer(&self, job: impl FnOnce() + Send + 'static) -> Result<Ticket> {
        self.defer_after(None, job)
    }

    /// Makes a call to HIP in the stream's order and after `first`: now if possible, else deferred.
    pub(crate) fn in_order(
        &self,
        first: Option<Ticket>,
        call: impl FnOnce(&Self) -> Result<()> + Send + 'static,
    ) -> Result<Option<Ticket>> {
        let first = first.filter(|ticket| !ticket.is_done());
        if first.is_none() && !self.has_backlog() {
            return call(self).map(|()| None);
        }
        // Only a lost device fails such a call, and the next wait reports that.
        let stream = self.share();
        self.defer_after(first, move || released(call(&stream))).map(Some)
    }

    fn defer_after(&self, first: Option<Ticket>, job: impl FnOnce() + Send + 'static) -> Result<Ticket> {
        let (stream, ticket) = (self.identity(), Ticket::default());
        let mut after = self.jobs_ahead();
        after.extend(first);
        let job = Job { after, run: Box::new(job), ticket: ticket.clone() };
        if SERVED.get() == Some(stream) {
            job.run().0.get_or_init(|| ());
            return Ok(ticket);
        }
        let mut table = table();
        if let Some(backlog) = table.backlogs.iter_mut().find(|backlog| backlog.stream == stream) {
            backlog.jobs.push_back(job);
            backlog.last = ticket.clone();
        } else {
            let worker = table.idle_workers.pop().map_or_else(start_worker, Ok)?;
            table.backlogs.push(Backlog { stream, jobs: VecDeque::from([job]), last: ticket.clone() });
            ANY.store(true, Ordering::Release);
            // A worker never hangs up.
            _ = worker.send(stream);
        }
        Ok(ticket)
    }
}

impl Job {
    fn run(self) -> Ticket {
        self.after.iter().for_each(Ticket::wait);
        (self.run)();
        self.ticket
    }
}

fn start_worker() -> Result<Sender<Identity>> {
    let (sender, streams) = channel();
    let own = sender.clone();
    threads::spawn(move || {
        for stream in streams {
            SERVED.set(Some(stream));
            let mut finished = None;
            while let Some(job) = next_job(stream, finished, &own) {
                finished = Some(job.run());
            }
        }
    })?;
    Ok(sender)
}

/// A ticket is marked under the lock, so that whoever waited for the last one finds the backlog gone.
fn next_job(stream: Identity, finished: Option<Ticket>, worker: &Sender<Identity>) -> Option<Job> {
    let mut table = table();
    finished.inspect(|ticket| _ = ticket.0.set(()));
    let index = table.backlogs.iter().position(|backlog| backlog.stream == stream)?;
    let job = table.backlogs[index].jobs.pop_front();
    if job.is_none() {
        table.backlogs.swap_remove(index);
        table.idle_workers.push(worker.clone());
        ANY.store(!table.backlogs.is_empty(), Ordering::Release);
    }
    job
}
