//! An instantiated graph: a snapshot that can be changed, and what is worked out from it for launches.

use std::sync::Arc;

use cuda_api::*;
use hip_backend::loan::Loan;
use hip_backend::{Event, EventOptions, Ticket};
use parking_lot::Mutex;

use super::kernels::Chains;
use super::memory::Footprint;
use super::plan::Mismatch;
use super::schedule::Schedule;
use super::{Condition, Graph, Plan, Reference, Work, known};
use crate::Driver;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::registry::unique_id;
use crate::stream::{Operation, Stream};

pub struct Executable {
    driver: &'static Driver,
    pub handle: CUgraphExec,
    pub id: u64,
    pub flags: u64,
    state: Mutex<State>,
}

struct State {
    plan: Plan,
    footprint: Footprint,
    /// Made by the first launch after a change.
    prepared: Option<Prepared>,
    chains: Chains,
    /// The user objects that each launch holds.
    references: Vec<Arc<[Reference]>>,
    /// Launches of one executable never overlap.
    latest: Option<Latest>,
}

struct Prepared {
    schedule: Schedule,
    conditions: Vec<Arc<Condition>>,
}

struct Latest {
    context: u64,
    stream: u64,
    end: Arc<Event>,
}

/// What launches still need that no executable has any more, each with the end of the last such launch.
#[derive(Default)]
pub struct Retired(Mutex<Vec<(Arc<Event>, Prepared)>>);

impl Retired {
    pub fn sweep(&self) {
        let is_over = |(end, _): &mut (Arc<Event>, Prepared)| !matches!(end.is_done(), Ok(false));
        let over: Vec<_> = self.0.lock().extract_if(.., is_over).collect();
        drop(over);
    }
}

impl Driver {
    pub fn instantiate(&'static self, graph: &Graph, flags: u64) -> Result<Arc<Executable>> {
        self.graphs.retired.sweep();
        let plan = Plan::new(graph)?;
        let mut sole = graph.sole_executable.lock();
        if self.executable(*sole).is_ok() {
            let reason = "a graph with allocation, free or conditional nodes has one executable at a time";
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, reason));
        }
        let is_sole = plan.works().any(|work| work.is_memory() || matches!(work, Work::Conditional(_)));
        let (footprint, prepared, chains, references, latest) = Default::default();
        let mut state = State { plan, footprint, prepared, chains, references, latest };
        state.survey();
        // The launch is most likely to be in this context.
        if let Ok(context) = self.current_context() {
            state.prepare(self, &context)?.schedule.lower()?;
        }
        let (id, state) = (unique_id(), Mutex::new(state));
        let executable =
            self.graphs.executables.insert(|handle| Executable { driver: self, handle, id, flags, state })?;
        if is_sole {
            *sole = executable.handle;
        }
        Ok(executable)
    }

    pub fn executable(&self, handle: CUgraphExec) -> Result<Loan<Executable>> {
        known(self.graphs.executables.lend(handle))
    }

    pub fn destroy_executable(&self, handle: CUgraphExec) -> Result<()> {
        known(self.graphs.executables.remove(handle))?.state.lock().retire(self);
        Ok(())
    }
}

impl Executable {
    pub fn launch(&self, stream: &Arc<Stream>) -> Result<()> {
        stream.captures().forbid(stream)?;
        let mut state = self.state.lock();
        state.prepare(self.driver, &stream.context)?;
        let State { footprint, prepared: Some(prepared), references, latest, .. } = &mut *state else { return Ok(()) };
        let frees_first = self.flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0) != 0;
        let mut awaited = Vec::new();
        self.driver.graphs.allocations.launch(footprint, stream, frees_first, || {
            if let Some(latest) = latest.as_ref().filter(|latest| latest.stream != stream.id) {
                stream.hip.wait(&latest.end)?;
            }
            prepared.conditions.iter().try_for_each(|condition| stream.in_order(condition, Condition::reset))?;
            awaited = prepared.schedule.submit(stream)?;
            if !references.is_empty() {
                let held = references.clone();
                stream.enqueue(Operation::Host(Arc::new(move |_| drop(held.clone()))))?;
            }
            Latest::record(latest, stream)
        })?;
        drop(state);
        awaited.iter().for_each(Ticket::wait);
        if self.driver.launches_block { stream.synchronize() } else { Ok(()) }
    }

    /// Does ahead of time what the next launch in the stream would have to.
    pub fn upload(&self, stream: &Arc<Stream>) -> Result<()> {
        stream.captures().forbid(stream)?;
        let mut state = self.state.lock();
        state.prepare(self.driver, &stream.context)?.schedule.lower()?;
        self.driver.graphs.allocations.upload(&state.footprint, stream)
    }

    /// Takes the parameters of a graph that has the same shape.
    pub fn update(&self, graph: &Graph) -> Result<Option<Mismatch>> {
        self.update_part(|_| Ok(Plan::TOP), Plan::new(graph)?)
    }

    fn update_part(&self, part: impl FnOnce(&Plan) -> Result<usize>, mut fresh: Plan) -> Result<Option<Mismatch>> {
        // `fresh` outlives the lock. It may end with the last reference to a user object, whose destructor then runs.
        let mut state = self.state.lock();
        let part = part(&state.plan)?;
        if let Err(mismatch) = state.plan.update(part, &mut fresh) {
            return Ok(Some(mismatch));
        }
        if !state.keeps_schedule() {
            state.retire(self.driver);
        }
        state.survey();
        Ok(None)
    }

    pub fn work(&self, node: CUgraphNode) -> Result<Work> {
        let plan = &self.state.lock().plan;
        Ok(plan.steps[plan.find(node)?].work.clone())
    }

    pub fn set_work(&self, node: CUgraphNode, work: Work) -> Result<()> {
        if let Work::Child(child) = &work {
            let fresh = Plan::new(child);
            work.discard();
            let part = |plan: &Plan| {
                let step = &plan.steps[plan.find(node)?];
                ensure(matches!(step.work, Work::Child(_))).map(|()| step.children[0])
            };
            let mismatch = self.update_part(part, fresh?)?;
            return mismatch.map_or(Ok(()), |_| Err(Error::invalid("the child graph has another shape")));
        }
        work.discard();
        let mut state = self.state.lock();
        let index = state.plan.find(node)?;
        state.plan.steps[index].work.replace(work.clone())?;
        let is_taken = match (&work, &mut state.prepared) {
            (Work::Run(task), Some(prepared)) => prepared.schedule.replace(index, task),
            _ => false,
        };
        if !is_taken {
            state.retire(self.driver);
        }
        Ok(())
    }

    /// Reads, or first sets, whether a node runs.
    pub fn enabled(&self, node: CUgraphNode, set: Option<bool>) -> Result<bool> {
        let mut state = self.state.lock();
        let index = state.plan.find(node)?;
        let step = &mut state.plan.steps[index];
        let kinds = [CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_MEMSET];
        ensure(kinds.contains(&step.work.kind()))?;
        let enabled = set.unwrap_or(step.enabled);
        if std::mem::replace(&mut step.enabled, enabled) != enabled {
            state.retire(self.driver);
        }
        Ok(enabled)
    }
}

impl State {
    /// Finds what the plan's graphs hold on to.
    fn survey(&mut self) {
        let references = self.plan.parts.iter().map(|part| &part.references);
        self.references = references.filter(|references| !references.is_empty()).cloned().collect();
        self.footprint = Footprint::new(self.plan.works());
    }

    /// After an update: gives the schedule the plan's kernels, and says whether that was all that it needs.
    fn keeps_schedule(&mut self) -> bool {
        let Some(Prepared { schedule, conditions }) = &mut self.prepared else { return false };
        let has_conditions = !conditions.is_empty() || self.plan.parts.iter().any(|part| !part.conditions.is_empty());
        let is_kernel = |work: &Work| work.task().is_some_and(|task| task.launch().is_some());
        !has_conditions
            && self.plan.works().all(is_kernel)
            && self
                .plan
                .works()
                .enumerate()
                .all(|(step, work)| matches!(work, Work::Run(task) if schedule.replace(step, task)))
    }

    fn prepare(&mut self, driver: &Driver, context: &Arc<Context>) -> Result<&Prepared> {
        if self.prepared.as_ref().is_some_and(|prepared| prepared.schedule.context().id != context.id) {
            self.retire(driver);
        }
        let prepared = match self.prepared.take() {
            Some(prepared) => prepared,
            None => {
                self.chains.restart();
                let conditions = self.plan.parts.iter().flat_map(|part| &part.conditions).cloned().collect();
                Prepared { schedule: Schedule::new(&self.plan, Plan::TOP, context, &mut self.chains)?, conditions }
            }
        };
        Ok(self.prepared.insert(prepared))
    }

    /// Gives up what was prepared, once the launches so far have ended.
    fn retire(&mut self, driver: &Driver) {
        if let (Some(prepared), Some(latest)) = (self.prepared.take(), &self.latest) {
            driver.graphs.retired.0.lock().push((Arc::clone(&latest.end), prepared));
            driver.graphs.retired.sweep();
        }
    }
}

impl Latest {
    fn record(latest: &mut Option<Self>, stream: &Stream) -> Result<()> {
        let context = &stream.context;
        let end = match latest.take() {
            Some(last) if last.context == context.id && Arc::strong_count(&last.end) == 1 => last.end,
            _ => Arc::new(Event::new(context.device.hip, EventOptions::default())?),
        };
        Ok(stream.hip.record(&latest.insert(Self { context: context.id, stream: stream.id, end }).end)?)
    }
}
