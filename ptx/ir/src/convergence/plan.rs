//! Decides which parts of a kernel need the scheduler, and which of those first get a test at run time.
//!
//! Each conflict claims some blocks, and claims grow into regions with a single entry.

use std::cell::OnceCell;

use super::conflicts::{Conflict, Finder, Need};
use super::outline::{Outline, Traits};
use super::teams::Teams;
use super::uniformity::Shape;
use crate::flow::{Flow, Node};
use crate::ssa::ThreadValues;

pub struct Plan {
    pub regions: Vec<Region>,
    /// See [`Finder::ordered_branches`].
    pub ordered_branches: Vec<Node>,
    /// How many conflicts the regions settle.
    pub conflicts: usize,
}

/// Blocks that are entered only at the first, and that no other region has.
pub struct Region {
    pub nodes: Vec<Node>,
    /// The back edges on which a lane gives the others a turn.
    pub yields: Vec<(Node, Node)>,
    /// The region runs as it stands while lanes agree at these branches. With none, it is scheduled from its entry.
    pub guards: Vec<Node>,
    /// The size of the groups that must agree.
    pub guarded_lanes: u32,
}

pub struct Planner<'a> {
    outline: &'a Outline<'a>,
    finder: Finder<'a>,
    wave: u32,
    /// Kept for all plans, which must then agree on whether the block's shape is known.
    thread_tables: OnceCell<ThreadValues>,
}

impl<'a> Planner<'a> {
    pub fn new(outline: &'a Outline<'a>, wave: u32) -> Self {
        Self { outline, finder: Finder::new(outline, wave), wave, thread_tables: OnceCell::new() }
    }

    /// Lanes that a scheduler runs at different times can load different values from one address, and then disagree at
    /// more branches. So planning goes on until it has allowed for its own regions.
    pub fn plan(&self, shape: Shape) -> Plan {
        let mut staggered = vec![false; self.outline.flow().len()];
        loop {
            let teams = Teams::new(self.outline, shape, &staggered, &self.thread_tables);
            let conflicts = self.finder.conflicts(&teams);
            let regions = self.regions(&conflicts);
            let needs_in =
                |nodes: &[Node]| conflicts.iter().filter(|at| nodes.contains(&at.branch)).collect::<Vec<_>>();
            let found = regions.iter().flat_map(|nodes| self.staggered(nodes, &needs_in(nodes), &teams));
            let more: Vec<Node> = found.filter(|&node| !staggered[node]).collect();
            if more.is_empty() {
                let regions = regions.into_iter().map(|nodes| self.region(&needs_in(&nodes), nodes, &teams)).collect();
                let ordered_branches = self.finder.ordered_branches(&teams);
                return Plan { regions, ordered_branches, conflicts: conflicts.len() };
            }
            more.into_iter().for_each(|node| staggered[node] = true);
        }
    }

    /// With a single entry, a region stands in the graph like one block, so lanes join around it as they did before.
    fn regions(&self, conflicts: &[Conflict]) -> Vec<Vec<Node>> {
        let (flow, dominators) = (self.outline.flow(), &self.outline.ssa.dominators);
        let subtrees = flow.dominator_subtrees();
        let mut regions: Vec<Vec<Node>> = Vec::new();
        for conflict in conflicts {
            let mut nodes = [&conflict.claim[..], &[conflict.branch]].concat();
            loop {
                let mut entry = nodes[0];
                for &node in &nodes {
                    while !subtrees[entry].contains(&subtrees[node].start) {
                        entry = dominators[entry];
                    }
                }
                let inside = flow.flood(nodes, Flow::predecessors, |node| node == entry);
                nodes = flow.order().iter().copied().filter(|&node| inside[node]).collect();
                let size = nodes.len();
                nodes.extend(regions.extract_if(.., |other| other.iter().any(|&node| inside[node])).flatten());
                if nodes.len() == size {
                    break;
                }
            }
            regions.push(nodes);
        }
        regions
    }

    /// The blocks of a region that lanes may run at different times. They fall behind by stopping where others do not,
    /// and catch up at a barrier, unless they may be at different ones.
    fn staggered(&self, nodes: &[Node], conflicts: &[&Conflict], teams: &Teams) -> Vec<Node> {
        let (outline, flow) = (self.outline, self.outline.flow());
        let mut is_open = vec![false; flow.len()];
        let are_in_step = conflicts.iter().all(|conflict| conflict.need != Need::Barrier);
        nodes.iter().for_each(|&node| is_open[node] = !(are_in_step && outline.has(node, Traits::BARRIER)));
        let parts = |&&branch: &&Node| {
            teams.may_split(branch, self.wave)
                && outline.split(branch).apart(flow).any(|at| outline.has(at, Traits::STOPS))
        };
        let sides = nodes.iter().filter(parts).flat_map(|&branch| flow.successors(branch)).copied();
        let reached = flow.flood(sides, Flow::successors, |node| !is_open[node]);
        nodes.iter().copied().filter(|&node| reached[node] && is_open[node]).collect()
    }

    fn region(&self, conflicts: &[&Conflict], nodes: Vec<Node>, teams: &Teams) -> Region {
        let (outline, flow) = (self.outline, self.outline.flow());
        let guarded_lanes = self.independent_lanes(conflicts, &nodes, teams);
        let mut guards = self.guards(conflicts, &nodes, guarded_lanes, teams);
        let is_hopeless = |at: &&Conflict| at.need == Need::Signal || teams.surely_splits(at.branch, guarded_lanes);
        if conflicts.iter().any(is_hopeless) {
            guards.clear();
        }

        // A wait must yield to make progress. A loop that lanes resume in must, or resuming would make it irreducible.
        let stops = |id| flow.members(id).iter().any(|at| outline.has(*at, Traits::STOPS) || guards.contains(at));
        let edges = nodes.iter().flat_map(|&from| flow.successors(from).iter().map(move |&to| (from, to)));
        let yields = edges.filter(|&(from, to)| flow.closed_by(from, to).is_some_and(stops) && nodes.contains(&to));
        Region { yields: yields.collect(), nodes, guards, guarded_lanes }
    }

    /// The size of the groups that need nothing of each other in a region, nor in a loop that its entry heads. Each may
    /// go over to the scheduler alone.
    fn independent_lanes(&self, conflicts: &[&Conflict], nodes: &[Node], teams: &Teams) -> u32 {
        let (outline, flow) = (self.outline, self.outline.flow());
        let own_loop = flow.enclosing(nodes[0]).take(1).filter(|&id| flow.loops()[id].head == nodes[0]);
        let stops = own_loop.flat_map(|id| flow.members(id)).chain(nodes).filter(|&&at| outline.has(at, Traits::STOPS));
        let lanes =
            |&at: &Node| if outline.has(at, Traits::BARRIER | Traits::WAIT) { self.wave } else { teams.tile(at) };
        if conflicts.iter().all(|at| at.need == Need::Team) { stops.map(lanes).fold(1, u32::max) } else { self.wave }
    }

    /// A group goes over to the scheduler whole. So it must also agree at each branch that could part it at a guard.
    fn guards(&self, conflicts: &[&Conflict], nodes: &[Node], lanes: u32, teams: &Teams) -> Vec<Node> {
        let flow = self.outline.flow();
        let mut is_guard = vec![false; flow.len()];
        conflicts.iter().for_each(|conflict| is_guard[conflict.branch] = true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &branch in nodes.iter().rev().filter(|&&branch| teams.may_split(branch, lanes)) {
                if !is_guard[branch] && self.outline.split(branch).apart(flow).any(|node| is_guard[node]) {
                    (is_guard[branch], changed) = (true, true);
                }
            }
        }
        nodes.iter().copied().filter(|&node| is_guard[node]).collect()
    }
}
