//! Follows a property of values through a function, by data and by control.
//!
//! A register depends on what it is computed from. It also depends on a branch if it is written while the branch keeps
//! lanes apart and read after they join. Registers are not in SSA form, and each gets one answer for all its writes:
//! that is exact enough for compiler output, which writes most registers once, and errs on the safe side otherwise.

use rustc_hash::FxHashMap;

use super::outline::{Effect, Outline};
use super::split::Split;
use crate::RegisterId;
use crate::flow::{Flow, Node};
use crate::liveness::{Access, Liveness};

pub struct Dependence<'a> {
    outline: &'a Outline,
    liveness: Liveness,
}

impl<'a> Dependence<'a> {
    pub fn new(outline: &'a Outline) -> Self {
        let liveness = Liveness::new(&outline.flow, outline.registers, |node, visit| {
            for effect in &outline.blocks[node].effects {
                effect.reads.iter().for_each(|&register| visit(Access::Read(register)));
                effect.writes.iter().for_each(|&register| visit(Access::Write(register)));
            }
            outline.blocks[node].condition.into_iter().for_each(|register| visit(Access::Read(register)));
        });
        Self { outline, liveness }
    }

    /// The branches among `nodes` whose condition has a level above the default. `transfer` gives the level of what an
    /// effect writes, from the highest level that it reads. The function's parameters have the level `given`.
    pub fn solve<L: Copy + Ord + Default>(
        &self,
        nodes: &[Node],
        given: L,
        relevant: impl Fn(Node) -> bool,
        transfer: impl Fn(&Effect, L) -> L,
    ) -> Vec<Branch<L>> {
        let Outline { flow, blocks, registers, parameters } = self.outline;
        let mut levels = vec![L::default(); *registers];
        raise(&mut levels, parameters.iter().copied(), given);
        let mut branches: Vec<Option<Branch<L>>> = nodes.iter().map(|_| None).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (&node, branch) in nodes.iter().zip(&mut branches).filter(|&(&node, _)| relevant(node)) {
                for effect in &blocks[node].effects {
                    let read = effect.reads.iter().map(|&register| levels[register]).max().unwrap_or_default();
                    changed |= raise(&mut levels, effect.writes.iter().copied(), transfer(effect, read));
                }
                let level = blocks[node].condition.map_or(L::default(), |register| levels[register]);
                if level > branch.as_ref().map_or(L::default(), |known| known.level) {
                    let split = branch.take().map_or_else(|| Split::follow(flow, node, &relevant), |known| known.split);
                    changed |= raise(&mut levels, self.merged(flow, &split), level);
                    *branch = Some(Branch { node, level, split });
                }
            }
        }
        branches.into_iter().flatten().collect()
    }

    /// For each of these blocks and their successors, the registers that are live at its start and that the blocks
    /// write, in order.
    pub fn carried(&self, nodes: &[Node]) -> FxHashMap<Node, Vec<RegisterId>> {
        let written = nodes.iter().flat_map(|&node| self.outline.blocks[node].writes());
        let mut written: Vec<_> = written.filter(|&register| self.liveness.crosses_blocks(register)).collect();
        written.sort_unstable();
        written.dedup();
        let live_at = |node: Node| {
            let is_live = self.liveness.at_any(&[node]);
            (node, written.iter().copied().filter(|&register| is_live(register)).map(RegisterId::new).collect())
        };
        let mut wanted: Vec<Node> =
            nodes.iter().flat_map(|&node| self.outline.flow.successors(node)).copied().collect();
        wanted.push(nodes[0]);
        wanted.sort_unstable();
        wanted.dedup();
        wanted.into_iter().map(live_at).collect()
    }

    /// The registers whose value at a join tells which way a lane came.
    fn merged(&self, flow: &Flow, split: &Split) -> impl Iterator<Item = usize> {
        let is_live = self.liveness.at_any(&split.joins);
        let apart: Vec<Node> = if split.joins.is_empty() { Vec::new() } else { split.apart(flow).collect() };
        let written = apart.into_iter().flat_map(|node| self.outline.blocks[node].writes());
        written.filter(move |&register| is_live(register))
    }
}

/// A branch whose condition has the property.
pub struct Branch<L> {
    pub node: Node,
    pub level: L,
    pub split: Split,
}

fn raise<L: Copy + Ord>(levels: &mut [L], registers: impl Iterator<Item = usize>, level: L) -> bool {
    let mut changed = false;
    for register in registers {
        changed |= levels[register] < level;
        levels[register] = levels[register].max(level);
    }
    changed
}
