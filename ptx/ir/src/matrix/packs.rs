//! Picks the values that live in the layout of the core's sums.
//!
//! A pack is one value for each line of a grid, as a column of sums is. Where a program treats all rows alike, as it
//! does when it scales, masks or reduces them, the results of a pack are a pack too. Packs grow from the products in
//! both directions, as in superword-level parallelism. Any choice is right; a poor one costs exchanges.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Core;
use super::cores::Tiling;
use super::fragment::Values;
use super::grids::Grid;
use super::isomorphism::Facts;
use super::strips::Strip;
use crate::ssa::{NodeId, Ssa};
use crate::{Arena, Id, RegisterId};

/// For each value that comes from a product, the longest chain of such values that leads to it within its segment.
/// Values of one depth cannot depend on each other, so one instruction may make them all.
pub struct Depths(Vec<Option<u32>>);

impl Depths {
    pub fn new(ssa: &Ssa, strips: &[Strip]) -> Self {
        let (users, mut depths) = (ssa.users(), vec![None; ssa.function.registers.len()]);
        let mut pending: Vec<_> = strips.iter().flat_map(|strip| &strip.cells).flat_map(|cell| cell.after).collect();
        while let Some(value) = pending.pop() {
            if depths[value.index()].replace(0).is_none() {
                pending.extend(users[value.index()].iter().flat_map(|&user| ssa.nodes[user].results()));
            }
        }
        for node in ssa.in_order().into_iter().map(|id| &ssa.nodes[id]).filter(|node| node.instruction().is_some()) {
            let near = node.reads().into_iter().filter(|&value| ssa.place(value).segment == node.place.segment);
            let depth = near.filter_map(|value| depths[value.index()]).max().map_or(0, |deepest| deepest + 1);
            node.results()
                .into_iter()
                .for_each(|result| depths[result.index()].iter_mut().for_each(|own| *own = depth));
        }
        Self(depths)
    }

    pub fn get(&self, value: RegisterId) -> Option<u32> {
        *self.0.get(value.index())?
    }
}

pub type PackId = Id<Pack>;

pub struct Pack {
    pub values: Values,
    /// The registers that hold them, in the layouts of [`Tiling::sums`], as each is made.
    pub words: Vec<Option<RegisterId>>,
}

#[derive(Default)]
pub struct Packs {
    pub all: Arena<Pack>,
    /// Each value's pack, and its place there.
    members: FxHashMap<RegisterId, (PackId, usize)>,
}

impl Packs {
    pub fn grow(ssa: &Ssa, tiling: Tiling, grids: &[Grid], depths: &Depths, facts: Facts) -> Self {
        let mut grower =
            Grower { ssa, tiling, depths, facts, users: ssa.users(), packs: Self::default(), fresh: VecDeque::new() };
        let grids = || grids.iter().filter(|grid| grid.core != Core::Scalar);
        grids().flat_map(|grid| grid.columns(|cell| cell.after)).for_each(|sums| grower.add(sums));
        for grid in grids() {
            let tiles = (0..grid.left[0].len()).map(|tile| grid.left.iter().map(|line| line[tile]).collect());
            grid.columns(|cell| cell.before).chain(tiles).for_each(|values| grower.grow_backwards(values));
        }
        while let Some(values) = grower.fresh.pop_front() {
            grower.grow_forwards(&values);
        }
        grower.packs
    }

    pub fn find(&self, value: RegisterId) -> Option<(PackId, usize)> {
        self.members.get(&value).copied()
    }

    pub fn contains(&self, value: RegisterId) -> bool {
        self.members.contains_key(&value)
    }
}

struct Grower<'a> {
    ssa: &'a Ssa,
    tiling: Tiling,
    depths: &'a Depths,
    facts: Facts<'a>,
    users: Vec<Vec<NodeId>>,
    packs: Packs,
    /// The packs whose users have yet to be looked at.
    fresh: VecDeque<Values>,
}

impl Grower<'_> {
    fn add(&mut self, values: Values) {
        let id = self.packs.all.push(Pack { values: values.clone(), words: vec![None; self.tiling.words()] });
        self.packs.members.extend(values.iter().enumerate().map(|(place, &value)| (value, (id, place))));
        self.fresh.push_back(values);
    }

    /// The operands of these values, if they can become a pack.
    fn operands(&self, values: &[RegisterId]) -> Option<Vec<Values>> {
        let level = |value| Some((self.ssa.place(value).segment, self.depths.get(value)?));
        // A uniform value is the same in every layout, and addresses read it as it is.
        let first = level(values[0]).filter(|_| !values.iter().any(|&value| self.facts.is_uniform(value)))?;
        let is_free = |(place, &value): (usize, &RegisterId)| {
            level(value) == Some(first) && !self.packs.contains(value) && !values[..place].contains(&value)
        };
        values.iter().enumerate().all(is_free).then(|| Some(self.facts.isomorphism(self.ssa, values)?.operands))?
    }

    fn grow_backwards(&mut self, values: Values) {
        let mut pending = vec![values];
        while let Some(values) = pending.pop() {
            if let Some(operands) = self.operands(&values) {
                pending.extend(operands);
                self.add(values);
            }
        }
    }

    fn grow_forwards(&mut self, pack: &[RegisterId]) {
        for first in self.results_of_users(pack[0]) {
            let partners = (1..pack.len()).map(|place| self.partner(first, pack, place));
            if let Some(values) = [Some(first)].into_iter().chain(partners).collect() {
                self.grow_backwards(values);
            }
        }
    }

    fn results_of_users(&self, value: RegisterId) -> Vec<RegisterId> {
        let results = self.users[value.index()].iter().flat_map(|&user| self.ssa.nodes[user].results());
        results.filter(|&result| !self.packs.contains(result)).collect()
    }

    /// The value that is to the pack's member at `place` as `first` is to its first.
    fn partner(&self, first: RegisterId, pack: &[RegisterId], place: usize) -> Option<RegisterId> {
        let agrees = |pair: &Values| match [pair[0], pair[1]].map(|value| self.packs.find(value)) {
            [Some((own, 0)), Some(other)] if other == (own, place) => true,
            found => found == [None, None] || pair[0] == pair[1],
        };
        let mut candidates = self.results_of_users(pack[place]).into_iter().filter(|&other| {
            self.operands(&[first, other]).is_some_and(|operands| {
                operands.iter().all(agrees) && operands.iter().any(|pair| **pair == [pack[0], pack[place]])
            })
        });
        // A row's maximum meets every sum of the row. Which belong together shows once those sums are packs.
        let is_open = |value: RegisterId| self.depths.get(value).is_some() && !self.packs.contains(value);
        let chosen = candidates.next()?;
        let is_certain =
            candidates.all(|other| other == chosen) || !self.ssa.node(first).reads().into_iter().any(is_open);
        is_certain.then_some(chosen)
    }
}
