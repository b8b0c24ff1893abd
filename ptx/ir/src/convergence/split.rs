//! What a wave does after a branch on which its lanes disagree.
//!
//! A wave runs blocks in the order of the [`Flow`], each once, with the lanes that have reached it; the other lanes
//! stand at later blocks. Lanes that go round a loop again stand at its end until the rest of it has run. Following
//! this from one branch finds what runs while the lanes are apart, and where they come together again. Unlike
//! post-dominators, it can forget the lanes that leave for good, as after a bounds check.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::flow::{Flow, LoopId, Node};

/// A set of the branch's successors, one bit each. Those from the 64th on share bits, which only makes more overlap.
pub type Sides = u64;

/// Where some lanes stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stand {
    /// For lanes that are about to repeat a loop, its head.
    pub node: Node,
    pub sides: Sides,
    pub repeats: Option<LoopId>,
}

/// A block, or the remaining rounds of a loop, run by some lanes while others stand elsewhere.
pub struct Turn {
    pub runs: Stand,
    pub others: SmallVec<[Stand; 2]>,
}

pub struct Split {
    pub turns: Vec<Turn>,
    /// The blocks that lanes of different sides enter.
    pub joins: Vec<Node>,
    /// Where the lanes that are left go on together.
    pub meeting: Option<Stand>,
}

impl Split {
    /// Lanes are forgotten on entering a block that is not `relevant`.
    pub fn follow(flow: &Flow, branch: Node, relevant: impl Fn(Node) -> bool) -> Self {
        let mut walk = Walk { flow, relevant, stands: BTreeMap::new(), joins: Vec::new() };
        for (side, &next) in flow.successors(branch).iter().enumerate() {
            walk.cross(branch, next, side_bit(side));
        }
        let mut turns = Vec::new();
        while let Some((_, runs)) = walk.stands.pop_first() {
            if walk.stands.is_empty() {
                return Self { turns, joins: walk.joins, meeting: Some(runs) };
            }
            turns.push(Turn { runs, others: walk.stands.values().copied().collect() });
            for &node in runs.nodes(flow) {
                let leaves = |&&next: &&Node| runs.repeats.is_none_or(|id| !flow.contains(id, next));
                flow.successors(node).iter().filter(leaves).for_each(|&next| walk.cross(node, next, runs.sides));
            }
        }
        Self { turns, joins: walk.joins, meeting: None }
    }

    /// The blocks that run while the lanes are apart. Those in loops may come more than once.
    pub fn apart<'a>(&'a self, flow: &'a Flow) -> impl Iterator<Item = Node> {
        self.turns.iter().flat_map(|turn| turn.runs.nodes(flow)).copied()
    }

    /// Whether the lanes of one side cannot avoid a block that is `wanted` before they join others or return.
    pub fn leads_to(&self, flow: &Flow, side: Node, wanted: impl Fn(Node) -> bool) -> bool {
        let reached = flow.flood([side], Flow::successors, &wanted);
        let escapes = |at| self.joins.contains(&at) || flow.successors(at).is_empty() && !wanted(at);
        !flow.order().iter().any(|&at| reached[at] && escapes(at))
    }

    /// The turns from which no path leads to the [`meeting`](Self::meeting).
    pub fn stray_turns<'a>(&'a self, flow: &'a Flow) -> impl Iterator<Item = &'a Turn> {
        let mut leads: FxHashSet<Node> = self.meeting.iter().map(|meeting| meeting.node).collect();
        self.turns.iter().rev().filter(move |turn| {
            let mut next = turn.runs.nodes(flow).iter().flat_map(|&node| flow.successors(node));
            let is_stray = !next.any(|next| leads.contains(next));
            leads.extend((!is_stray).then_some(turn.runs.node));
            is_stray
        })
    }
}

pub fn side_bit(side: usize) -> Sides {
    1 << (side % 64)
}

impl Turn {
    /// Where lanes may stand that took another side than some of those that run.
    pub fn rivals(&self) -> impl Iterator<Item = Node> {
        self.others.iter().filter(|other| (other.sides | self.runs.sides).count_ones() > 1).map(|other| other.node)
    }
}

impl Stand {
    /// What these lanes run in their turn.
    pub fn nodes<'a>(&'a self, flow: &'a Flow) -> &'a [Node] {
        self.repeats.map_or(std::slice::from_ref(&self.node), |id| flow.members(id))
    }
}

struct Walk<'a, F> {
    flow: &'a Flow,
    relevant: F,
    /// By place. The end of a loop follows its last block, and that of an inner loop comes first.
    stands: BTreeMap<(usize, usize), Stand>,
    joins: Vec<Node>,
}

impl<F: Fn(Node) -> bool> Walk<'_, F> {
    fn cross(&mut self, from: Node, node: Node, sides: Sides) {
        if !(self.relevant)(node) {
            return;
        }
        let repeats = self.flow.closed_by(from, node);
        let place = match repeats {
            Some(id) => (self.flow.last_place(id), usize::MAX - self.flow.loops()[id].depth),
            None => (self.flow.place(node), 0),
        };
        let stand = self.stands.entry(place).or_insert(Stand { node, sides, repeats });
        if stand.sides != sides {
            stand.sides |= sides;
            self.joins.push(node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::flow::tests::flow;

    fn follow(edges: &[&[Node]], branch: Node, relevant: impl Fn(Node) -> bool) -> (Vec<Node>, Option<Node>) {
        let flow = flow(edges);
        let split = Split::follow(&flow, branch, relevant);
        (split.apart(&flow).collect(), split.meeting.map(|stand| stand.node))
    }

    #[test]
    fn both_sides_run_apart_until_they_join() {
        assert_eq!(follow(&[&[1, 2], &[3], &[3], &[]], 0, |_| true), (vec![1, 2], Some(3)));
    }

    #[test]
    fn lanes_that_leave_a_loop_wait_for_all_its_rounds() {
        assert_eq!(follow(&[&[1], &[2], &[1, 3], &[]], 2, |_| true), (vec![1, 2], Some(3)));
    }

    #[test]
    fn an_early_exit_does_not_keep_the_others_apart() {
        let edges: &[&[Node]] = &[&[1, 2], &[2, 4], &[3], &[4], &[]];
        assert_eq!(follow(edges, 0, |_| true), (vec![1, 2, 3], Some(4)));
        assert_eq!(follow(edges, 0, |node| node != 4), (vec![1], Some(2)));
    }
}
