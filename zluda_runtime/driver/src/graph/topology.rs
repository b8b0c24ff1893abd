//! A graph's nodes and edges. A node is known by its index, which is never reused.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cuda_api::*;

use super::Work;
use crate::error::{Error, Result, ensure};

#[derive(Clone, Default)]
pub struct Topology {
    vertices: BTreeMap<u32, Vertex>,
    /// By target, and then by a serial number that counts up as edges are added.
    incoming: BTreeMap<(u32, u64), Dependency>,
    /// The serial numbers, by source and target.
    outgoing: BTreeMap<(u32, u32), u64>,
    next_index: u32,
    next_serial: u64,
    has_memory_nodes: bool,
}

#[derive(Clone)]
pub struct Vertex {
    pub handle: CUgraphNode,
    pub work: Work,
}

#[derive(Clone, Copy)]
pub struct Dependency {
    pub on: u32,
    /// Edge data can only let a kernel start early. It is kept to be read back, and every edge is honoured in full.
    pub edge: CUgraphEdgeData,
}

impl Dependency {
    pub fn plain(on: u32) -> Self {
        Self { on, edge: CUgraphEdgeData::default() }
    }

    pub fn is_plain(&self) -> bool {
        (self.edge.from_port, self.edge.to_port, self.edge.type_) == (0, 0, 0)
    }
}

impl Topology {
    pub fn vertices(&self) -> impl Iterator<Item = (u32, &Vertex)> {
        self.vertices.iter().map(|(&index, vertex)| (index, vertex))
    }

    pub fn vertex(&self, index: u32) -> Result<&Vertex> {
        self.vertices.get(&index).ok_or(Error::InvalidValue)
    }

    pub fn vertex_mut(&mut self, index: u32) -> Result<&mut Vertex> {
        self.vertices.get_mut(&index).ok_or(Error::InvalidValue)
    }

    /// Each edge, as its target and what that depends on.
    pub fn edges(&self) -> impl Iterator<Item = (u32, Dependency)> {
        self.incoming.iter().map(|(&(to, _), &dependency)| (to, dependency))
    }

    /// In the order that the edges were added.
    pub fn dependencies(&self, to: u32) -> impl Iterator<Item = Dependency> {
        self.incoming.range((to, 0)..=(to, u64::MAX)).map(|(_, &dependency)| dependency)
    }

    /// The edges from a node, as [`Self::edges`] gives them.
    pub fn dependents(&self, on: u32) -> impl Iterator<Item = (u32, Dependency)> {
        let edges = self.outgoing.range((on, 0)..=(on, u32::MAX));
        edges.filter_map(|(&(_, to), &serial)| Some((to, *self.incoming.get(&(to, serial))?)))
    }

    /// Allocation and free nodes are never removed.
    pub fn has_memory_nodes(&self) -> bool {
        self.has_memory_nodes
    }

    pub fn next_index(&self) -> u32 {
        self.next_index
    }

    pub fn check_dependencies(&self, after: &[Dependency]) -> Result<()> {
        let mut indices: Vec<u32> = after.iter().map(|dependency| dependency.on).collect();
        indices.sort_unstable();
        ensure(indices.array_windows().all(|[a, b]| a != b))?;
        indices.into_iter().try_for_each(|index| self.vertex(index).map(drop))
    }

    /// The dependencies must have been [checked](Self::check_dependencies).
    pub fn push(&mut self, handle: CUgraphNode, work: Work, after: Vec<Dependency>) {
        self.has_memory_nodes |= work.is_memory();
        self.vertices.insert(self.next_index, Vertex { handle, work });
        after.into_iter().for_each(|dependency| self.add_edge(self.next_index, dependency));
        self.next_index += 1;
    }

    pub fn remove(&mut self, index: u32) -> Result<Vertex> {
        let edges = self.dependencies(index).map(|dependency| (index, dependency)).chain(self.dependents(index));
        edges.collect::<Vec<_>>().into_iter().try_for_each(|(to, dependency)| self.disconnect(to, dependency))?;
        self.vertices.remove(&index).ok_or(Error::InvalidValue)
    }

    pub fn connect(&mut self, to: u32, dependency: Dependency) -> Result<()> {
        self.vertex(dependency.on).and(self.vertex(to))?;
        ensure(to != dependency.on && !self.outgoing.contains_key(&(dependency.on, to)))?;
        self.add_edge(to, dependency);
        Ok(())
    }

    fn add_edge(&mut self, to: u32, dependency: Dependency) {
        self.incoming.insert((to, self.next_serial), dependency);
        self.outgoing.insert((dependency.on, to), self.next_serial);
        self.next_serial += 1;
    }

    pub fn disconnect(&mut self, to: u32, dependency: Dependency) -> Result<()> {
        let serial = self.outgoing.remove(&(dependency.on, to)).ok_or(Error::InvalidValue)?;
        self.incoming.remove(&(to, serial));
        Ok(())
    }

    /// An order that respects the edges and otherwise that in which nodes were added; none if there is a cycle.
    pub fn order(&self) -> Option<Vec<u32>> {
        if self.outgoing.keys().all(|(from, to)| from < to) {
            return Some(self.vertices.keys().copied().collect());
        }
        let mut waiting = vec![0; self.next_index as usize];
        self.edges().for_each(|(to, _)| waiting[to as usize] += 1);
        let mut ready: BinaryHeap<_> =
            self.vertices.keys().filter(|&&index| waiting[index as usize] == 0).map(|&index| Reverse(index)).collect();
        let mut order = Vec::with_capacity(self.vertices.len());
        while let Some(Reverse(index)) = ready.pop() {
            order.push(index);
            for (dependent, _) in self.dependents(index) {
                waiting[dependent as usize] -= 1;
                if waiting[dependent as usize] == 0 {
                    ready.push(Reverse(dependent));
                }
            }
        }
        (order.len() == self.vertices.len()).then_some(order)
    }

    /// Whether every node from `first` on is one of `ends`, or comes before one.
    pub fn all_lead_to(&self, first: u32, ends: &[Dependency]) -> bool {
        let mut reached = vec![false; self.next_index as usize];
        let mut pending = ends.to_vec();
        while let Some(Dependency { on, .. }) = pending.pop() {
            if !std::mem::replace(&mut reached[on as usize], true) {
                pending.extend(self.dependencies(on));
            }
        }
        self.vertices.range(first..).all(|(&index, _)| reached[index as usize])
    }
}
