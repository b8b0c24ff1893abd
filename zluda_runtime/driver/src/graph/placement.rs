//! Spreads a graph's nodes over lanes, each of which will be a stream. Child graphs are spread with their parent.
//!
//! Independent nodes may share a lane, as long as the earlier one ends by itself. But a node is never put where it
//! would follow one that [may wait](Work::may_wait) and that it does not depend on: it might be what that one waits
//! for.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Plan, Work};
use crate::context::Context;
use crate::log;

/// The lanes that a graph gets for speed alone. HIP's own graphs have as many.
const LANES_FOR_SPEED: usize = 4;

/// As many kernels as an NVIDIA GPU runs at once.
const MAX_LANES: usize = 128;

pub struct Placement {
    /// The first is the launch's own stream.
    pub lanes: Vec<Lane>,
    /// The nodes that do something, in an order that respects the edges.
    pub entries: Vec<Entry>,
    /// The entries that the first lane waits for at the end.
    pub joins: Vec<usize>,
}

pub struct Lane {
    pub context: Arc<Context>,
    last: Option<usize>,
}

pub struct Entry {
    pub step: usize,
    pub lane: usize,
    /// The entries of other lanes that it must be made to wait for.
    pub waits: Vec<usize>,
    /// It comes after a node that may wait.
    pub may_be_held_up: bool,
    /// It and all that has ended when it ends.
    history: History,
    /// The latest entry of its lane, up to itself, that may wait.
    waiter: Option<usize>,
}

/// A set of entries that holds all that comes before each, given as the latest in each lane.
#[derive(Clone, Default)]
struct History(SmallVec<[Option<usize>; LANES_FOR_SPEED]>);

impl History {
    fn latest(&self, lane: usize) -> Option<usize> {
        self.0.get(lane).copied().flatten()
    }

    fn entries(&self) -> impl Iterator<Item = usize> {
        self.0.iter().copied().flatten()
    }

    fn add(&mut self, lane: usize, entry: Option<usize>) {
        self.0.resize(self.0.len().max(lane + 1), None);
        self.0[lane] = self.0[lane].max(entry);
    }

    fn join(mut self, other: &Self) -> Self {
        other.0.iter().enumerate().for_each(|(lane, &entry)| self.add(lane, entry));
        self
    }
}

impl Placement {
    /// For a launch of one part of a plan in a stream of `home`.
    pub fn new(plan: &Plan, part: usize, home: &Arc<Context>) -> Self {
        let lanes = vec![Lane { context: Arc::clone(home), last: None }];
        let mut placement = Self { lanes, entries: Vec::new(), joins: Vec::new() };
        let end = placement.add_part(plan, part, &History::default());
        placement.joins = placement.waits_for(0, &end);
        placement
    }

    /// Gives what has ended when the part ends.
    fn add_part(&mut self, plan: &Plan, part: usize, start: &History) -> History {
        let part = &plan.parts[part];
        let first = part.order.iter().copied().min().unwrap_or(0);
        let mut ends = vec![History::default(); part.order.len()];
        let after = |steps: &[usize], ends: &[History]| {
            steps.iter().fold(start.clone(), |history, &step| history.join(&ends[step - first]))
        };
        for &index in &part.order {
            let step = &plan.steps[index];
            let before = after(&step.after, &ends);
            ends[index - first] = match &step.work {
                Work::Child(_) => self.add_part(plan, step.children[0], &before),
                Work::Run(_) | Work::Conditional(_) if step.enabled => self.add_entry(index, &step.work, &before),
                _ => before,
            };
        }
        after(&part.exits, &ends)
    }

    fn add_entry(&mut self, step: usize, work: &Work, before: &History) -> History {
        let (index, lane) = (self.entries.len(), self.choose_lane(work, before));
        let waits = self.waits_for(lane, before);
        let previous = self.lanes[lane].last.replace(index).map(|last| &self.entries[last]);
        let mut history = previous.map(|entry| entry.history.clone()).unwrap_or_default().join(before);
        let may_be_held_up = history.entries().any(|entry| self.entries[entry].waiter.is_some());
        history.add(lane, Some(index));
        let waiter = work.may_wait().then_some(index).or(previous.and_then(|entry| entry.waiter));
        self.entries.push(Entry { step, lane, waits, may_be_held_up, history: history.clone(), waiter });
        history
    }

    fn choose_lane(&mut self, work: &Work, before: &History) -> usize {
        let context = work.context();
        let lanes = || {
            let suits = move |lane: &Lane| context.is_none_or(|context| context.id == lane.context.id);
            self.lanes.iter().enumerate().filter(move |(_, lane)| suits(lane)).map(|(index, lane)| (lane.last, index))
        };
        if let Some((_, lane)) = lanes().find(|&(last, lane)| last <= before.latest(lane)) {
            return lane;
        }
        let is_harmless = |&(last, _): &(Option<usize>, usize)| {
            let mut ahead = last.iter().flat_map(|&last| self.entries[last].history.entries());
            ahead.all(|entry| self.entries[entry].waiter <= before.latest(self.entries[entry].lane))
        };
        let shared = match lanes().count() {
            ..LANES_FOR_SPEED => None,
            LANES_FOR_SPEED..MAX_LANES => lanes().filter(is_harmless).min(),
            _ => lanes().filter(is_harmless).min().or_else(|| {
                log::tell_once(format!("a graph has over {MAX_LANES} branches that may wait; the rest run after them"));
                lanes().min()
            }),
        };
        shared.map(|(_, lane)| lane).unwrap_or_else(|| {
            let context = Arc::clone(context.unwrap_or(&self.lanes[0].context));
            self.lanes.push(Lane { context, last: None });
            self.lanes.len() - 1
        })
    }

    /// The fewest entries that a lane must wait for, to come after all of `wanted`.
    fn waits_for(&self, lane: usize, wanted: &History) -> Vec<usize> {
        let mut known = self.lanes[lane].last.map(|last| self.entries[last].history.clone()).unwrap_or_default();
        let mut latest_first: SmallVec<[usize; LANES_FOR_SPEED]> = wanted.entries().collect();
        latest_first.sort_unstable_by(|a, b| b.cmp(a));
        let mut waits = Vec::new();
        for index in latest_first {
            let entry = &self.entries[index];
            if known.latest(entry.lane) < Some(index) {
                known = known.join(&entry.history);
                waits.push(index);
            }
        }
        waits
    }
}
