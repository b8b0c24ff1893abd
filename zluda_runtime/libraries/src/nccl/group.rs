//! The calls that a thread has made since `ncclGroupStart`.

use std::cell::RefCell;
use std::mem::{ManuallyDrop, take};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::thread;

use rocm_libraries::raw::rccl;

use super::batch::{self, Batch};
use super::change::{self, Change};
use super::communicator::Communicator;
use super::ending::{self, Ending};
use super::status::{Progress, explained};
use crate::prelude::*;

#[derive(Default)]
pub struct Group {
    pub changes: Vec<Change>,
    batches: Vec<Batch>,
    pub endings: Vec<Ending>,
    /// The first call that was refused, which cancels the others.
    refusal: Option<Error>,
}

#[derive(Default)]
struct Open {
    depth: usize,
    group: Group,
}

thread_local! {
    /// It has no destructor, so it still serves those that run at exit. Outside a group it owns nothing.
    static OPEN: RefCell<ManuallyDrop<Open>> = RefCell::default();
}

pub fn start() {
    OPEN.with_borrow_mut(|open| open.depth += 1);
}

/// Gives the group if that was the outermost level.
pub fn close() -> Result<Option<Group>> {
    OPEN.with_borrow_mut(|open| {
        open.depth = open.depth.checked_sub(1).ok_or(Error::Misuse("no group has been started"))?;
        Ok((open.depth == 0).then(|| take(&mut open.group)))
    })
}

/// Makes a call a part of the thread's group, or a group of its own.
pub fn add(call: impl FnOnce(&mut Group) -> Result) -> Result<Progress> {
    let mut open = OPEN.with_borrow_mut(|open| take(&mut **open));
    let outcome = call(&mut open.group).inspect_err(|error| _ = open.group.refusal.get_or_insert(error.clone()));
    if open.depth == 0 {
        return open.group.run();
    }
    OPEN.with_borrow_mut(|place| **place = open);
    outcome.map(|()| Progress::Done)
}

impl Group {
    pub fn batch_of(&mut self, communicator: Arc<Communicator>) -> &mut Batch {
        match self.batches.iter().position(|batch| Arc::ptr_eq(&batch.communicator, &communicator)) {
            Some(index) => &mut self.batches[index],
            None => self.batches.push_mut(Batch::new(communicator)),
        }
    }

    pub fn run(mut self) -> Result<Progress> {
        let endings = take(&mut self.endings);
        if endings.is_empty() && self.goes_to_background() {
            return self.run_in_background();
        }
        let (made, outcome) = (self.made(), self.perform(|| ()));
        settle(&made, &outcome);
        outcome.and(ending::end(endings).map_err(explained)).map(|()| Progress::Done)
    }

    /// Runs all but the transfers, and has RCCL estimate those.
    pub fn simulate(mut self, info: &mut rccl::ncclSimInfo_t) -> Result<Progress> {
        let batches = take(&mut self.batches);
        let progress = self.run()?;
        if batches.is_empty() { Ok(progress) } else { batch::estimate(&batches, info).map(|()| progress) }
    }

    /// Transfers that have their connections are only launched, which is done sooner than a thread is started.
    fn goes_to_background(&self) -> bool {
        self.refusal.is_none()
            && self.subjects().all(|communicator| !communicator.is_blocking)
            && (!self.changes.is_empty() || self.batches.iter().any(Batch::may_connect))
            && !self.batches.iter().any(Batch::is_bound_to_thread)
    }

    fn run_in_background(self) -> Result<Progress> {
        // A program that finds a parent done may use the child at once, and then start another call with either. So
        // each is settled once, and the new ones first.
        let (made, mut affected) = (self.made(), self.made());
        for subject in self.subjects() {
            if !affected.iter().any(|known| Arc::ptr_eq(known, subject)) {
                affected.push(Arc::clone(subject));
            }
        }
        let (sender, answers) = channel();
        spawn(move || {
            let mut has_returned = false;
            let outcome = self.perform(|| {
                affected.iter().for_each(|communicator| communicator.set_progress(Ok(Progress::UnderWay)));
                has_returned = sender.send(Ok(Progress::UnderWay)).is_ok();
            });
            settle(if has_returned { &affected } else { &made }, &outcome);
            _ = sender.send(outcome.map(|()| Progress::Done));
        })?;
        answers.recv().unwrap_or(Err(Error::Panicked))
    }

    /// `has_begun` is called before the first wait for other ranks, unless something has failed by then.
    fn perform(self, has_begun: impl FnOnce()) -> Result {
        self.refusal.map_or(Ok(()), Err)?;
        change::apply(&self.changes, has_begun).and_then(|()| batch::submit(self.batches)).map_err(explained)
    }

    fn subjects(&self) -> impl Iterator<Item = &Arc<Communicator>> {
        self.changes.iter().map(Change::subject).chain(self.batches.iter().map(|batch| &batch.communicator))
    }

    fn made(&self) -> Vec<Arc<Communicator>> {
        self.changes.iter().filter_map(Change::made).cloned().collect()
    }
}

fn settle(communicators: &[Arc<Communicator>], outcome: &Result) {
    communicators.iter().for_each(|communicator| communicator.set_progress(outcome.clone().map(|()| Progress::Done)));
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result {
    let started = thread::Builder::new().name("carmine-nccl".into()).spawn(work);
    Ok(started.map(drop).map_err(|error| rocm_libraries::Error::Hip(error.into()))?)
}

/// Makes calls as one group of RCCL's.
pub fn together(calls: impl FnOnce() -> Result) -> Result {
    // SAFETY: it takes nothing.
    enclose(calls, || unsafe { rccl::ncclGroupEnd() })
}

/// The same, with another way to end the group.
pub fn enclose(calls: impl FnOnce() -> Result, end: impl FnOnce() -> rocm_libraries::Result) -> Result {
    // SAFETY: it takes nothing.
    unsafe { rccl::ncclGroupStart() }?;
    calls().and(end().map_err(Error::from))
}
