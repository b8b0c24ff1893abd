//! Graphs, as a model of our own. HIP never sees a capture.
//!
//! A node holds the same checked [`Operation`](crate::stream::Operation) that a stream would have submitted. So
//! whatever works in a stream works in a graph, and a kernel's first use may compile, allocate and copy in the middle
//! of a capture. An executable has a `plan`, whose nodes `placement` spreads over `lanes`, and a `schedule` submits
//! them.

mod capture;
mod conditional;
mod dot;
mod edges;
mod executable;
mod kernels;
mod lanes;
mod memory;
mod placement;
mod plan;
mod schedule;
mod topology;
mod user_object;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_api::*;
use hip_backend::loan::{Lasting, Loan};
use parking_lot::{Mutex, MutexGuard};
use rustc_hash::FxHashMap;

pub use capture::Captures;
use conditional::Condition;
pub use conditional::{Conditional, Conditions};
pub use executable::Executable;
use executable::Retired;
use lanes::Lanes;
use memory::Arena;
pub use memory::{Allocation, Allocations, Region};
use plan::Plan;
pub use topology::{Dependency, Topology};
pub use user_object::{Reference, UserObject};
pub use work::{Given, Task, Work};

use crate::Driver;
use crate::error::{Error, Result};
use crate::registry::{Registry, unique_id};

pub struct Graphs {
    /// A node's handle is that of a part of its graph, by its index.
    graphs: Registry<CUgraph, Graph, Lasting>,
    executables: Registry<CUgraphExec, Executable, Lasting>,
    user_objects: Registry<CUuserObject, UserObject>,
    pub captures: Captures,
    pub allocations: Allocations,
    pub conditions: Conditions,
    pub retired: Retired,
    lanes: Lanes,
}

impl Default for Graphs {
    fn default() -> Self {
        let (executables, user_objects, captures, allocations, conditions, retired, lanes) = Default::default();
        let graphs = Registry::with_parts();
        Self { graphs, executables, user_objects, captures, allocations, conditions, retired, lanes }
    }
}

pub struct Graph {
    driver: &'static Driver,
    pub handle: CUgraph,
    pub id: u64,
    /// The graph of a child node, or a body of a conditional one, lives and dies with that node.
    is_child: AtomicBool,
    topology: Mutex<Topology>,
    references: Mutex<Vec<Reference>>,
    conditions: Mutex<Vec<Arc<Condition>>>,
    /// Locked before the topology.
    arena: Mutex<Arena>,
    /// If it is a clone, its nodes by their originals.
    clones: Mutex<FxHashMap<CUgraphNode, CUgraphNode>>,
    /// Its latest executable, if it may have only one.
    sole_executable: Mutex<CUgraphExec>,
}

/// The names of a node that has been added.
#[derive(Clone, Copy)]
pub struct Node {
    pub handle: CUgraphNode,
    /// Counts up in the order that the graph's nodes were added.
    pub index: u32,
}

/// CUDA calls a bad graph handle an invalid value.
fn unknown() -> Error {
    Error::invalid("the graph object is unknown, or was destroyed")
}

#[inline(always)]
fn known<T>(found: Result<T>) -> Result<T> {
    found.map_err(|_| unknown())
}

impl Driver {
    pub fn create_graph(&'static self) -> Result<Arc<Graph>> {
        Graph::new(self, false)
    }

    pub fn graph(&self, handle: CUgraph) -> Result<Arc<Graph>> {
        known(self.graphs.graphs.get(handle))
    }

    /// Runs `action` on a node's graph, its locked topology, and the node's index there.
    #[inline(always)]
    pub fn with_node<T>(
        &self,
        handle: CUgraphNode,
        action: impl FnOnce(&Graph, &mut Topology, u32) -> Result<T>,
    ) -> Result<T> {
        let (graph, index) = self.graph_of(handle).ok_or_else(unknown)?;
        let mut topology = graph.topology();
        topology.get(index).ok_or_else(unknown)?;
        action(&graph, &mut topology, index)
    }

    #[inline(always)]
    fn graph_of(&self, node: CUgraphNode) -> Option<(Loan<Graph>, u32)> {
        let (graph, index) = self.graphs.graphs.owner_of(node.0)?;
        Some((self.graphs.graphs.find(graph)?, index))
    }

    pub fn node_work(&self, handle: CUgraphNode) -> Result<Work> {
        self.with_node(handle, |_, topology, index| Ok(topology.vertex(index)?.work.clone()))
    }

    /// Has `read` give the program a node's parameters, which may point into its work.
    #[inline(always)]
    pub fn show_node_work(&self, handle: CUgraphNode, read: impl FnOnce(&Work) -> Result<()>) -> Result<()> {
        let shown_before = self.with_node(handle, |_, topology, index| {
            let vertex = topology.vertex_mut(index)?;
            read(&vertex.work).map(|()| vertex.show())
        });
        // Work ends outside the lock, since that may call the program.
        shown_before.map(drop)
    }

    /// Gives a node new parameters of the same kind.
    pub fn set_node_work(&self, handle: CUgraphNode, work: Work) -> Result<()> {
        let replaced = self.with_node(handle, |_, topology, index| topology.vertex_mut(index)?.replace(work.clone()));
        replaced.as_ref().unwrap_or(&work).discard();
        replaced.map(drop)
    }

    pub fn destroy_node(&self, handle: CUgraphNode) -> Result<()> {
        let removed = self.with_node(handle, |_, topology, index| {
            topology.check_unpinned()?;
            topology.remove(index)
        })?;
        removed.work.discard();
        Ok(())
    }
}

impl Graph {
    fn new(driver: &'static Driver, is_child: bool) -> Result<Arc<Self>> {
        let (id, is_child) = (unique_id(), is_child.into());
        let (topology, references, conditions, arena, clones, sole_executable) = Default::default();
        driver.graphs.graphs.insert(|handle| Self {
            driver,
            handle,
            id,
            is_child,
            topology,
            references,
            conditions,
            arena,
            clones,
            sole_executable,
        })
    }

    fn is_child(&self) -> bool {
        self.is_child.load(Ordering::Relaxed)
    }

    pub fn topology(&self) -> MutexGuard<'_, Topology> {
        self.topology.lock()
    }

    /// The position of one of this graph's nodes.
    pub fn index_of(&self, node: CUgraphNode) -> Result<u32> {
        self.driver.with_node(node, |graph, _, index| match graph.id == self.id {
            true => Ok(index),
            false => Err(Error::invalid("the node is in another graph")),
        })
    }

    pub fn add(&self, work: Work, after: &[Dependency]) -> Result<Node> {
        if work.is_memory() && self.is_child() {
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "a child graph cannot allocate or free"));
        }
        if work.children().iter().any(|child| child.holds(self)) {
            return Err(Error::invalid("a graph cannot be moved into itself"));
        }
        let admit = |allocation: &Arc<Allocation>| {
            self.topology().check_dependencies(after)?;
            self.admit_free(allocation)
        };
        let frees_own = work.frees().map_or(Ok(false), admit)?;
        let node = self.insert(work.clone(), after).inspect_err(|_| work.discard())?;
        work.frees().filter(|_| frees_own).inspect(|allocation| self.arena.lock().release(allocation, node.index));
        work.children().iter().for_each(|child| child.is_child.store(true, Ordering::Relaxed));
        Ok(node)
    }

    fn holds(&self, other: &Self) -> bool {
        let inside = |work: &Work| work.children().iter().any(|child| child.holds(other));
        self.id == other.id || self.topology().vertices().any(|(_, vertex)| inside(&vertex.work))
    }

    fn insert(&self, work: Work, after: &[Dependency]) -> Result<Node> {
        let mut topology = self.topology();
        let index = topology.next_index();
        let handle = CUgraphNode(self.driver.graphs.graphs.part_of(self.handle, index)?);
        topology.push(handle, work, after).map(|()| Node { handle, index })
    }

    pub fn duplicate(&self) -> Result<Arc<Self>> {
        self.copy(false)
    }

    /// The copy that a child node holds.
    pub fn duplicate_as_child(&self) -> Result<Arc<Self>> {
        self.copy(true)
    }

    /// The work of a child node that takes this very graph over, once the node is added.
    pub fn into_work(self: Arc<Self>) -> Result<Work> {
        if self.is_child() { Err(Error::invalid("the graph belongs to a node already")) } else { Ok(Work::Child(self)) }
    }

    fn copy(&self, is_child: bool) -> Result<Arc<Self>> {
        let original = self.topology().clone();
        original.check_unpinned()?;
        let copy = Self::new(self.driver, is_child)?;
        copy.references.lock().clone_from(&self.references.lock());
        let fill = || {
            let mut indices = FxHashMap::default();
            for (index, vertex) in original.vertices() {
                let node = copy.insert(vertex.work.duplicate()?, &[])?;
                copy.clones.lock().insert(vertex.handle, node.handle);
                indices.insert(index, node.index);
            }
            original.edges().try_for_each(|(to, dependency)| {
                copy.topology().connect(indices[&to], Dependency { on: indices[&dependency.on], ..dependency })
            })
        };
        fill().inspect_err(|_| copy.dissolve())?;
        Ok(copy)
    }

    pub fn find_clone_of(&self, original: CUgraphNode) -> Result<CUgraphNode> {
        let clone = self.clones.lock().get(&original).copied().ok_or(Error::InvalidValue)?;
        self.index_of(clone).map(|_| clone)
    }

    pub fn destroy(&self) -> Result<()> {
        if self.is_child() || self.driver.graphs.captures.is_building(self) {
            return Err(Error::refused(CUDA_ERROR_ILLEGAL_STATE, "the graph belongs to a node or a capture"));
        }
        self.dissolve();
        Ok(())
    }

    /// Ends its handle and those of all that is in it.
    fn dissolve(&self) {
        let _ = self.driver.graphs.graphs.remove(self.handle);
        let topology = std::mem::take(&mut *self.topology());
        topology.vertices().for_each(|(_, vertex)| vertex.work.discard());
    }
}
