//! The calls that launch a graph: its nodes in their lanes, and the events between those.

use std::sync::Arc;

use cuda_api::CU_GRAPH_NODE_TYPE_HOST;
use hip_backend::{Event, EventOptions, Ticket};
use rustc_hash::FxHashMap;

use super::kernels::{Chains, Kernels};
use super::lanes::Taken;
use super::placement::{Entry, Placement};
use super::{Conditional, Plan, Task, Work};
use crate::context::Context;
use crate::error::Result;
use crate::launch::Launch;
use crate::stream::{Operation, PendingHostFunction, Stream};

pub struct Schedule {
    /// The first is the launch's own stream.
    lanes: Vec<Arc<Context>>,
    /// Each with its lane.
    actions: Vec<(usize, Action)>,
    /// Some node may wait for other work, or for the program.
    has_waiters: bool,
    /// Some of HIP's graphs wait for host functions, so they must be avoided before a host node is even submitted.
    _host_nodes: Option<PendingHostFunction>,
    /// By step, the action of each kernel that is in a row, and its place there.
    rows: FxHashMap<usize, (usize, usize)>,
}

enum Action {
    /// Has these lanes follow the earlier work of the launch's stream.
    Fork(Event, Vec<usize>),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    /// What comes next follows a node that may wait.
    NoteWait,
    Kernels(Arc<Kernels>),
    Run(Arc<Task>, Timing),
    Choose(Arc<Choice>),
}

/// When a task goes to HIP.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Timing {
    Now,
    /// A small copy from pageable memory, which is read during the launch, as on NVIDIA's driver.
    Staged,
    /// A cooperative launch, which must not [wait in their common queue](Stream::may_be_held_up).
    Cooperative,
    /// When all before it has ended, and the launch waits for that. NVIDIA's does for other copies with pageable
    /// memory.
    Awaited,
}

struct Choice {
    node: Arc<Conditional>,
    bodies: Vec<Schedule>,
}

impl Schedule {
    /// For a launch of one part of a plan in a stream of `home`.
    pub fn new(plan: &Plan, part: usize, home: &Arc<Context>, chains: &mut Chains) -> Result<Self> {
        let Placement { lanes, entries, joins } = Placement::new(plan, part, home);
        let lanes: Vec<_> = lanes.into_iter().map(|lane| lane.context).collect();
        let event = |lane: usize| Event::new(lanes[lane].device.hip, EventOptions::default());
        let mut marks = vec![None; entries.len()];
        for &index in entries.iter().flat_map(|entry| &entry.waits).chain(&joins) {
            if marks[index].is_none() {
                marks[index] = Some(Arc::new(event(entries[index].lane)?));
            }
        }
        let wait_for = |&index: &usize| marks[index].clone().map(Action::Wait);

        let mut actions = Actions::new(lanes.len());
        let mut has_started = vec![false; lanes.len()];
        let starts_alone =
            |entry: &&Entry| !std::mem::replace(&mut has_started[entry.lane], true) && entry.waits.is_empty();
        let forks: Vec<usize> =
            entries.iter().filter(starts_alone).map(|entry| entry.lane).filter(|&lane| lane != 0).collect();
        if !forks.is_empty() {
            actions.push(0, Action::Fork(event(0)?, forks));
        }

        let work_of = |entry: &Entry| &plan.steps[entry.step].work;
        let mut tasks = entries.iter().filter_map(|entry| work_of(entry).task());
        let awaits = tasks.any(|task| timing(&task.operation, false) == Timing::Awaited);
        for (entry, mark) in entries.iter().zip(&marks) {
            entry.waits.iter().filter_map(wait_for).for_each(|wait| actions.push(entry.lane, wait));
            match work_of(entry) {
                Work::Run(task) if task.launch().is_some_and(Launch::can_be_chained) => {
                    actions.chain(entry, task, chains)
                }
                Work::Run(task) => {
                    if entry.may_be_held_up {
                        actions.push(entry.lane, Action::NoteWait);
                    }
                    actions.push(entry.lane, Action::Run(Arc::clone(task), timing(&task.operation, awaits)));
                }
                Work::Conditional(node) => {
                    let schedule = |&body: &usize| Self::new(plan, body, &lanes[entry.lane], chains);
                    let bodies = plan.steps[entry.step].children.iter().map(schedule).collect::<Result<_>>()?;
                    actions.push(entry.lane, Action::Choose(Arc::new(Choice { node: Arc::clone(node), bodies })));
                }
                _ => {}
            }
            mark.iter().for_each(|mark| actions.push(entry.lane, Action::Record(Arc::clone(mark))));
        }
        joins.iter().filter_map(wait_for).for_each(|wait| actions.push(0, wait));
        let has_waiters = entries.iter().any(|entry| work_of(entry).may_wait());
        let has_host_nodes = entries.iter().any(|entry| work_of(entry).kind() == CU_GRAPH_NODE_TYPE_HOST);
        let _host_nodes = has_host_nodes.then(PendingHostFunction::begin);
        Ok(Self { lanes, actions: actions.list, has_waiters, _host_nodes, rows: actions.rows })
    }

    /// Does ahead of time what the first launch would have to.
    pub fn lower(&self) -> Result<()> {
        self.actions.iter().try_for_each(|(_, action)| match action {
            Action::Kernels(kernels) => kernels.lower(),
            Action::Choose(choice) => choice.bodies.iter().try_for_each(Self::lower),
            _ => Ok(()),
        })
    }

    /// Gives a step another task if that changes nothing else, and says whether it has.
    pub fn replace(&mut self, step: usize, task: &Arc<Task>) -> bool {
        self.rows.get(&step).is_some_and(|&(action, place)| match &mut self.actions[action].1 {
            Action::Kernels(kernels) => Arc::make_mut(kernels).replace(place, task),
            _ => false,
        })
    }

    pub fn context(&self) -> &Context {
        &self.lanes[0]
    }

    /// Gives the deferred jobs that the launch must wait for.
    pub fn submit(&self, home: &Arc<Stream>) -> Result<Vec<Ticket>> {
        let awaited = self.submit_to_lanes(home)?;
        if self.has_waiters {
            home.note_wait();
        }
        Ok(awaited)
    }

    fn submit_to_lanes(&self, home: &Arc<Stream>) -> Result<Vec<Ticket>> {
        if self.lanes.len() == 1 {
            return self.submit_to(std::slice::from_ref(home));
        }
        let mut taken = Taken::new(home);
        let mut streams = vec![Arc::clone(home)];
        for context in &self.lanes[1..] {
            streams.push(taken.take(context)?);
        }
        // A job cannot defer work in its own stream.
        if !(hip_backend::is_deferred_job() && self.defers()) {
            return self.submit_to(&streams);
        }
        let stand_in = taken.take(&home.context)?;
        home.context.order(&home.hip, &stand_in.hip)?;
        streams[0] = Arc::clone(&stand_in);
        let awaited = self.submit_to(&streams)?;
        home.context.order(&stand_in.hip, &home.hip).map(|()| awaited)
    }

    fn defers(&self) -> bool {
        let defers = |action: &Action| match action {
            Action::Run(_, timing) => *timing != Timing::Now,
            _ => matches!(action, Action::Choose(_)),
        };
        self.actions.iter().any(|(_, action)| defers(action))
    }

    fn submit_to(&self, streams: &[Arc<Stream>]) -> Result<Vec<Ticket>> {
        let mut awaited = Vec::new();
        for (lane, action) in &self.actions {
            let stream = &streams[*lane];
            match action {
                Action::Fork(..) if stream.hip.is_clear() => {}
                Action::Fork(start, lanes) => {
                    stream.hip.record(start)?;
                    lanes.iter().try_for_each(|&lane| streams[lane].hip.wait(start))?;
                }
                Action::Record(event) => stream.hip.record(event)?,
                Action::Wait(event) => stream.hip.wait(event)?,
                Action::NoteWait => {
                    // A deferred wait for the stream would take the note back.
                    stream.note_wait();
                    stream.in_order(&Arc::new(()), |(), stream| {
                        stream.note_wait();
                        Ok(())
                    })?;
                }
                Action::Kernels(kernels) => stream.in_order(kernels, Kernels::submit)?,
                Action::Run(task, timing) => awaited.extend(run(task, *timing, stream)?),
                Action::Choose(choice) => {
                    let choice = Arc::clone(choice);
                    stream.defer(move |stream| choice.run(stream))?;
                }
            }
        }
        Ok(awaited)
    }
}

/// A list of actions in the making, in which kernels that follow one another in a lane become one.
struct Actions {
    list: Vec<(usize, Action)>,
    /// By lane.
    latest: Vec<Option<usize>>,
    rows: FxHashMap<usize, (usize, usize)>,
}

impl Actions {
    fn new(lanes: usize) -> Self {
        Self { list: Vec::new(), latest: vec![None; lanes], rows: FxHashMap::default() }
    }

    fn push(&mut self, lane: usize, action: Action) {
        self.latest[lane] = Some(self.list.len());
        self.list.push((lane, action));
    }

    fn chain(&mut self, entry: &Entry, task: &Arc<Task>, chains: &mut Chains) {
        let place = match self.latest[entry.lane].map(|latest| (latest, &mut self.list[latest].1)) {
            Some((latest, Action::Kernels(kernels))) => (latest, Arc::make_mut(kernels).push(task)),
            _ => {
                self.push(entry.lane, Action::Kernels(Arc::new(chains.next_row(task))));
                (self.list.len() - 1, 0)
            }
        };
        self.rows.insert(entry.step, place);
    }
}

/// If the graph `awaits` a copy, that may write what an upload reads.
fn timing(operation: &Operation, awaits: bool) -> Timing {
    // NVIDIA's driver stages 2 MiB, and waits for this many.
    const TOO_LARGE: usize = 16 << 20;
    match operation {
        Operation::Copy(copy) if copy.is_from_pageable_to_gpu() && copy.shape().1.bytes() < TOO_LARGE && !awaits => {
            Timing::Staged
        }
        Operation::Copy(copy) if copy.is_pageable() => Timing::Awaited,
        Operation::Launch(launch) if launch.mode.cooperative => Timing::Cooperative,
        _ => Timing::Now,
    }
}

/// Gives the deferred job that the launch must wait for, if there is one.
fn run(task: &Arc<Task>, timing: Timing, stream: &Arc<Stream>) -> Result<Option<Ticket>> {
    stream.note(&task.operation);
    match (&task.operation, timing) {
        (Operation::Record(_) | Operation::Wait(_), _) => task.operation.submit(stream)?,
        (Operation::Copy(copy), Timing::Staged) => stream.upload(copy)?,
        (_, Timing::Now | Timing::Staged) => stream.in_order(task, Task::submit)?,
        (_, Timing::Cooperative) if !stream.may_be_held_up() => stream.in_order(task, Task::submit)?,
        (_, Timing::Cooperative | Timing::Awaited) => {
            let task = Arc::clone(task);
            let ticket = stream.defer(move |stream| stream.synchronize().and_then(|()| task.submit(stream)))?;
            return Ok(Some(ticket).filter(|_| timing == Timing::Awaited));
        }
    }
    Ok(None)
}

impl Choice {
    /// A deferred job.
    fn run(&self, stream: &Arc<Stream>) -> Result<()> {
        while let Some(body) = self.bodies.get(self.node.choose(stream)?) {
            body.submit(stream)?;
            if !self.node.repeats() {
                break;
            }
        }
        Ok(())
    }
}
