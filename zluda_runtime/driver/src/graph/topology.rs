//! A graph's nodes and edges. A node is known by its index, which is never reused.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use cuda_api::*;
use smallvec::SmallVec;

use super::Work;
use super::edges::Edges;
use crate::error::{Error, Result, ensure};

#[derive(Clone, Default)]
pub struct Topology {
    /// By index. One that was removed leaves a gap.
    vertices: Vec<Option<Box<Vertex>>>,
    next_serial: u64,
    /// Allocation and free nodes are never removed.
    has_memory_nodes: bool,
}

#[derive(Clone)]
pub struct Vertex {
    pub handle: CUgraphNode,
    pub work: Work,
    /// By a serial number that counts up as edges are added.
    incoming: Edges<u64, Dependency>,
    /// The serial numbers, by target.
    outgoing: Edges<u32, u64>,
    /// The program has been given pointers into the work, or else into the earlier work that is kept for it.
    is_shown: bool,
    shown: Option<Work>,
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

impl Vertex {
    /// Keeps its work alive until it is next shown, and gives up what was kept before. CUDA says that pointers into a
    /// node last until the node is changed, but programs such as llama.cpp read its parameters once, and then edit and
    /// set them again and again.
    pub fn show(&mut self) -> Option<Work> {
        self.is_shown = true;
        self.shown.take()
    }

    /// See [`Work::replace`].
    pub fn replace(&mut self, work: Work) -> Result<Work> {
        let old = self.work.replace(work)?;
        if mem::take(&mut self.is_shown) {
            self.shown = Some(old.clone());
        }
        Ok(old)
    }
}

impl Topology {
    pub fn vertices(&self) -> impl Iterator<Item = (u32, &Vertex)> + Clone {
        self.vertices.iter().zip(0..).filter_map(|(vertex, index)| Some((index, vertex.as_deref()?)))
    }

    #[inline]
    pub fn get(&self, index: u32) -> Option<&Vertex> {
        self.vertices.get(index as usize)?.as_deref()
    }

    #[inline]
    pub fn vertex(&self, index: u32) -> Result<&Vertex> {
        if let Some(vertex) = self.get(index) { Ok(vertex) } else { Err(Error::InvalidValue) }
    }

    #[inline]
    pub fn vertex_mut(&mut self, index: u32) -> Result<&mut Vertex> {
        if let Some(Some(vertex)) = self.vertices.get_mut(index as usize) {
            Ok(vertex)
        } else {
            Err(Error::InvalidValue)
        }
    }

    /// Each edge, as its target and what that depends on.
    pub fn edges(&self) -> impl Iterator<Item = (u32, Dependency)> + Clone {
        self.vertices().flat_map(|(to, vertex)| vertex.incoming.iter().map(move |(_, dependency)| (to, dependency)))
    }

    /// In the order that the edges were added.
    pub fn dependencies(&self, to: u32) -> impl Iterator<Item = Dependency> + Clone {
        self.get(to).into_iter().flat_map(|vertex| vertex.incoming.iter()).map(|(_, dependency)| dependency)
    }

    /// The edges from a node, as [`Self::edges`] gives them.
    pub fn dependents(&self, on: u32) -> impl Iterator<Item = (u32, Dependency)> + Clone {
        let edges = self.get(on).into_iter().flat_map(|vertex| vertex.outgoing.iter());
        edges.filter_map(|(to, serial)| Some((to, self.get(to)?.incoming.get(serial)?)))
    }

    /// Addresses were given out on the strength of the order of a graph with such nodes, so it can only grow.
    pub fn check_unpinned(&self) -> Result<()> {
        if self.has_memory_nodes {
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "the graph has allocation or free nodes"));
        }
        Ok(())
    }

    pub fn next_index(&self) -> u32 {
        self.vertices.len() as u32
    }

    pub fn check_dependencies(&self, after: &[Dependency]) -> Result<()> {
        let mut indices: SmallVec<[u32; 4]> = after.iter().map(|dependency| dependency.on).collect();
        indices.sort_unstable();
        ensure(indices.array_windows().all(|[a, b]| a != b))?;
        indices.into_iter().try_for_each(|index| self.vertex(index).map(drop))
    }

    pub fn push(&mut self, handle: CUgraphNode, work: Work, after: &[Dependency]) -> Result<()> {
        self.check_dependencies(after)?;
        self.has_memory_nodes |= work.is_memory();
        let (index, (incoming, outgoing)) = (self.next_index(), Default::default());
        self.vertices.push(Some(Box::new(Vertex { handle, work, incoming, outgoing, is_shown: false, shown: None })));
        after.iter().try_for_each(|&dependency| self.connect(index, dependency))
    }

    pub fn remove(&mut self, index: u32) -> Result<Box<Vertex>> {
        let Some(vertex) = self.vertices.get_mut(index as usize).and_then(Option::take) else {
            return Err(Error::InvalidValue);
        };
        for (_, dependency) in vertex.incoming.iter() {
            self.vertex_mut(dependency.on)?.outgoing.remove(index);
        }
        for (to, serial) in vertex.outgoing.iter() {
            self.vertex_mut(to)?.incoming.remove(serial);
        }
        Ok(vertex)
    }

    pub fn connect(&mut self, to: u32, dependency: Dependency) -> Result<()> {
        let serial = self.next_serial;
        ensure(to != dependency.on && self.get(to).is_some())?;
        let outgoing = &mut self.vertex_mut(dependency.on)?.outgoing;
        ensure(outgoing.get(to).is_none())?;
        outgoing.insert(to, serial);
        self.vertex_mut(to)?.incoming.insert(serial, dependency);
        self.next_serial += 1;
        Ok(())
    }

    pub fn disconnect(&mut self, to: u32, dependency: Dependency) -> Result<()> {
        let serial = self.vertex_mut(dependency.on)?.outgoing.remove(to).ok_or(Error::InvalidValue)?;
        self.vertex_mut(to)?.incoming.remove(serial);
        Ok(())
    }

    /// An order that respects the edges and otherwise that in which nodes were added; none if there is a cycle.
    pub fn order(&self) -> Option<Vec<u32>> {
        let indices = || self.vertices().map(|(index, _)| index);
        if self.edges().all(|(to, dependency)| dependency.on < to) {
            return Some(indices().collect());
        }
        let mut waiting = vec![0; self.vertices.len()];
        self.edges().for_each(|(to, _)| waiting[to as usize] += 1);
        let mut ready: BinaryHeap<_> = indices().filter(|&index| waiting[index as usize] == 0).map(Reverse).collect();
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
        (order.len() == indices().count()).then_some(order)
    }

    /// Whether every node from `first` on is one of `ends`, or comes before one.
    pub fn all_lead_to(&self, first: u32, ends: &[Dependency]) -> bool {
        let mut reached = vec![false; self.vertices.len()];
        let mut pending = ends.to_vec();
        while let Some(Dependency { on, .. }) = pending.pop() {
            if !mem::replace(&mut reached[on as usize], true) {
                pending.extend(self.dependencies(on));
            }
        }
        self.vertices().all(|(index, _)| index < first || reached[index as usize])
    }
}
