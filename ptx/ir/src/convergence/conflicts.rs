//! Finds the branches that a wave cannot simply run side by side.
//!
//! Lowered directly, the sides of a divergent branch run one after the other, in an order that LLVM chooses, and lanes
//! that reach a join stand still until all have. That goes wrong only if the lanes that run need something of those
//! that stand: a *conflict*. A branch has none if it is proved uniform, or if the program would hang on an NVIDIA GPU
//! unless it were.

use std::cell::LazyCell;

use super::WARP;
use super::outline::{Outline, Traits};
use super::split::{Split, Turn, side_bit};
use super::teams::Teams;
use crate::flow::{Flow, Node};

/// What the lanes that run may need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// That the others come to a meeting within the warp.
    Team,
    /// That they come to a barrier, or exit.
    Barrier,
    /// That they write something.
    Signal,
}

#[derive(Debug, PartialEq)]
pub struct Conflict {
    pub branch: Node,
    pub need: Need,
    /// The blocks on the paths from the branch to all that is needed.
    pub claim: Vec<Node>,
}

pub struct Finder<'a> {
    outline: &'a Outline<'a>,
    flow: &'a Flow,
    wave: u32,
    /// What may follow each block, as far as a meeting that needs the whole warp.
    next: Vec<Traits>,
    /// What no lane gets past while another of its wave spins.
    gates: Traits,
    /// What may follow each block, as far as one of those.
    unhindered: Vec<Traits>,
}

/// No lane gets past one of these while another of its warp waits at any other meeting.
const WARP_GATES: Traits = Traits::BARRIER.union(Traits::WHOLE_WARP);

impl<'a> Finder<'a> {
    pub fn new(outline: &'a Outline<'a>, wave: u32) -> Self {
        let (flow, gates) = (outline.flow(), if wave == WARP { WARP_GATES } else { Traits::BARRIER });
        let [next, unhindered] = [WARP_GATES, gates].map(|end| flow.ahead(&outline.own, |at| outline.has(at, end)));
        Self { outline, flow, wave, next, gates, unhindered }
    }

    pub fn conflicts(&self, teams: &Teams) -> Vec<Conflict> {
        let mut conflicts = Vec::new();
        for &branch in self.flow.order().iter().filter(|&&branch| teams.may_split(branch, self.wave)) {
            let split = self.outline.split(branch);
            let claims = [
                (Need::Team, self.teams(branch, split, teams)),
                (Need::Barrier, self.barriers(branch, split, teams)),
                (Need::Barrier, self.last_stores(branch, split)),
                (Need::Signal, self.signals(branch, split)),
            ];
            let claims = claims.into_iter().filter_map(|(need, claim)| Some((need, claim?)));
            conflicts.extend(claims.map(|(need, claim)| Conflict { branch, need, claim }));
        }
        conflicts
    }

    fn during(&self, turn: &Turn) -> Traits {
        turn.runs.nodes(self.flow).iter().map(|&node| self.outline.own[node]).collect()
    }

    /// The blocks on paths from `branch` to one that is `wanted`. Paths end at a block with one of the traits `end`.
    fn paths(&self, branch: Node, end: Traits, wanted: impl Fn(Node) -> bool) -> Vec<Node> {
        let (flow, outline) = (self.flow, self.outline);
        let reached = flow.flood([branch], Flow::successors, |node| outline.has(node, end));
        let goals = flow.order().iter().copied().filter(|&node| reached[node] && wanted(node));
        let is_open = |node: Node| reached[node] && (wanted(node) || !outline.has(node, end));
        let leads = flow.flood(goals, Flow::predecessors, |node| !is_open(node));
        flow.order().iter().copied().filter(|&node| leads[node] && is_open(node)).collect()
    }

    /// A meeting within a warp may have to be held with another of its kind, or with itself in a later round of a loop.
    /// Its lanes are then out of step until the next barrier.
    ///
    /// Only the first such meeting counts, and only if the other lanes can come to its like before they stop at a gate.
    fn teams(&self, branch: Node, split: &Split, teams: &Teams) -> Option<Vec<Node>> {
        let (flow, outline) = (self.flow, self.outline);
        let up_to_gates = |from: Vec<Node>| flow.flood(from, Flow::successors, |node| outline.has(node, WARP_GATES));
        let is_first = LazyCell::new(|| up_to_gates(vec![branch]));
        let awaits = |turn: &Turn| {
            let offered = turn.rivals().map(|rival| self.next[rival]).collect::<Traits>() & Traits::IN_WARP;
            let is_offered =
                |site: Node| !outline.has(site, Traits::ALIGNED) || up_to_gates(turn.rivals().collect())[site];
            let sites = turn.runs.nodes(flow).iter().copied().filter(|&site| outline.has(site, offered));
            sites.into_iter().any(|site| is_first[site] && teams.may_part(branch, site) && is_offered(site))
        };
        let claim = || self.paths(branch, Traits::BARRIER, |node| outline.has(node, Traits::IN_WARP));
        split.turns.iter().any(awaits).then(claim)
    }

    /// `s_barrier` counts waves, so a wave must not reach it in two parts.
    fn barriers(&self, branch: Node, split: &Split, teams: &Teams) -> Option<Vec<Node>> {
        let (flow, outline) = (self.flow, self.outline);
        let divides = |turn: &Turn| {
            self.during(turn).contains(Traits::BARRIER)
                && turn.rivals().any(|rival| outline.ever[rival].contains(Traits::BARRIER))
        };
        if !split.turns.iter().any(divides) {
            return None;
        }
        let concerned = if teams.may_split(branch, WARP) { Traits::MEETS } else { Traits::BARRIER };
        let sites: Vec<Node> = split.apart(flow).filter(|&node| outline.has(node, concerned)).collect();
        let is_brief = self.is_balanced(branch, split) && sites.iter().all(|&site| outline.has(site, Traits::BARRIER));
        Some(if is_brief { sites } else { self.paths(branch, Traits::empty(), |node| outline.has(node, concerned)) })
    }

    /// Whether all lanes pass equally many barriers before they join, and so are in step for those that follow.
    fn is_balanced(&self, branch: Node, split: &Split) -> bool {
        let mut passed = vec![None; self.flow.len()];
        let cross = |passed: &mut [Option<u32>], from: Node, count: u32| {
            let mut next = self.flow.successors(from).iter().filter(|&&next| self.outline.matters(next));
            next.all(|&next| *passed[next].get_or_insert(count) == count)
        };
        cross(&mut passed, branch, 0)
            && split.meeting.is_some_and(|meeting| meeting.sides.count_ones() > 1)
            && split.turns.iter().all(|turn| {
                let (node, barrier) = (turn.runs.node, self.during(turn).intersects(Traits::BARRIER));
                let count = passed[node].unwrap_or(0) + u32::from(barrier);
                if turn.runs.repeats.is_some() { !barrier } else { cross(&mut passed, node, count) }
            })
    }

    /// A barrier waits for the lanes that exit, so it must not be run ahead of what they store on their way out.
    fn last_stores(&self, branch: Node, split: &Split) -> Option<Vec<Node>> {
        let ahead = |node: Node, traits| self.outline.ever[node].contains(traits);
        let is_leaving = |node: Node| !ahead(node, Traits::BARRIER) && ahead(node, Traits::PUBLISHES);
        let owes = |a: Node, b: Node| ahead(a, Traits::BARRIER) && is_leaving(b);
        let mut pairs = split.turns.iter().flat_map(|turn| turn.rivals().map(|rival| (turn.runs.node, rival)));
        let is_last_store = |node| self.outline.has(node, Traits::PUBLISHES) && is_leaving(node);
        let claim =
            pairs.any(|(a, b)| owes(a, b) || owes(b, a)).then(|| self.paths(branch, Traits::BARRIER, is_last_store));
        claim.filter(|claim| !claim.is_empty())
    }

    /// Lanes may spin on something that standing lanes have yet to write.
    fn signals(&self, branch: Node, split: &Split) -> Option<Vec<Node>> {
        let (flow, outline) = (self.flow, self.outline);
        if !outline.ever[branch].contains(Traits::WAIT) {
            return None;
        }
        let waits = split.turns.iter().filter(|turn| self.during(turn).contains(Traits::WAIT));
        let waiting = waits.fold(0, |sides, turn| sides | turn.runs.sides);
        let signals = |node: Node| self.unhindered[node].contains(Traits::SIGNAL);
        let mut sides = flow.successors(branch).iter().enumerate();
        let is_starved = sides.any(|(side, &next)| waiting & !side_bit(side) != 0 && signals(next));
        // Nothing puts a block that does not lead to a wait before it.
        let is_overtaken = split.meeting.is_some_and(|rest| outline.ever[rest.node].contains(Traits::WAIT))
            && split.stray_turns(flow).any(|turn| self.during(turn).contains(Traits::SIGNAL));
        if !is_starved && !is_overtaken {
            return None;
        }
        let mut claim = self.paths(branch, self.gates, |node| outline.has(node, Traits::SIGNAL));
        let apart = split.apart(flow).filter(|&node| is_starved && outline.has(node, Traits::WAIT));
        claim.extend(apart.filter_map(|head| flow.enclosing(head).next()).flat_map(|id| flow.members(id)));
        Some(claim).filter(|claim| !claim.is_empty())
    }

    /// The branches that must stay behind the stores that precede them. LLVM could otherwise move a store into the side
    /// that skips the wait or barrier which needs it.
    pub fn ordered_branches(&self, teams: &Teams) -> Vec<Node> {
        let (flow, outline) = (self.flow, self.outline);
        let mut ordered = Vec::new();
        for (need, gift) in [(Traits::WAIT, Traits::SIGNAL), (Traits::BARRIER, Traits::PUBLISHES)] {
            let stores = flow.order().iter().copied().filter(|&node| outline.has(node, gift));
            let follows_store = flow.flood(stores, Flow::successors, |node| outline.has(node, Traits::BARRIER));
            let is_ahead = |node: Node| outline.ever[node].contains(need);
            let may_skip = |&node: &Node| is_ahead(node) && !flow.successors(node).iter().copied().all(is_ahead);
            for &branch in flow.order().iter().filter(|&&at| is_ahead(at) && teams.may_split(at, self.wave)) {
                let apart = || outline.split(branch).apart(flow);
                let holds_wait = need == Traits::WAIT && apart().any(|node| outline.has(node, need));
                let deciding = apart().chain([branch]).filter(may_skip).chain(holds_wait.then_some(branch));
                ordered.extend(deciding.filter(|&node| follows_store[node]));
            }
        }
        ordered.sort_unstable();
        ordered.dedup();
        ordered
    }
}
