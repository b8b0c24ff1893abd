//! Graphs, as a model of our own. HIP never sees a capture.
//!
//! A node holds the same checked [`Operation`](crate::stream::Operation) that a stream would have submitted. So
//! whatever works in a stream works in a graph, and a kernel's first use may compile, allocate and copy in the middle
//! of a capture. An executable has a `plan`, whose nodes `placement` spreads over `lanes`, and a `schedule` submits
//! them.

mod capture;
mod conditional;
mod dot;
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

#[derive(Default)]
pub struct Graphs {
    graphs: Registry<CUgraph, Graph>,
    nodes: Registry<CUgraphNode, Node>,
    executables: Registry<CUgraphExec, Executable>,
    user_objects: Registry<CUuserObject, UserObject>,
    pub captures: Captures,
    pub allocations: Allocations,
    pub conditions: Conditions,
    pub retired: Retired,
    lanes: Lanes,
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

/// What a node's handle leads to. The node itself is in its graph's topology.
pub struct Node {
    pub handle: CUgraphNode,
    pub graph: CUgraph,
    /// Counts up in the order that the graph's nodes were added.
    pub index: u32,
    /// The work that the program was last given pointers into.
    shown: Mutex<Option<Work>>,
}

/// CUDA calls a bad graph handle an invalid value.
fn known<T>(found: Result<T>) -> Result<T> {
    found.map_err(|_| Error::invalid("the graph object is unknown, or was destroyed"))
}

impl Driver {
    pub fn create_graph(&'static self) -> Result<Arc<Graph>> {
        Graph::new(self, false)
    }

    pub fn graph(&self, handle: CUgraph) -> Result<Arc<Graph>> {
        known(self.graphs.graphs.get(handle))
    }

    pub fn graph_node(&self, handle: CUgraphNode) -> Result<(Arc<Graph>, Arc<Node>)> {
        let node = known(self.graphs.nodes.get(handle))?;
        Ok((self.graph(node.graph)?, node))
    }

    pub fn node_work(&self, handle: CUgraphNode) -> Result<Work> {
        let (graph, node) = self.graph_node(handle)?;
        Ok(graph.topology().vertex(node.index)?.work.clone())
    }

    /// The same, kept alive until it is next shown. CUDA says that pointers into a node last until the node is changed,
    /// but programs such as llama.cpp read its parameters once, and then edit and set them again and again.
    pub fn show_node_work(&self, handle: CUgraphNode) -> Result<Work> {
        let (graph, node) = self.graph_node(handle)?;
        let work = graph.topology().vertex(node.index)?.work.clone();
        *node.shown.lock() = Some(work.clone());
        Ok(work)
    }

    /// Gives a node new parameters of the same kind.
    pub fn set_node_work(&self, handle: CUgraphNode, work: Work) -> Result<()> {
        let (graph, node) = self.graph_node(handle)?;
        let replaced = graph.topology().vertex_mut(node.index)?.work.replace(work.clone());
        replaced.as_ref().unwrap_or(&work).discard();
        replaced.map(drop)
    }

    pub fn destroy_node(&self, handle: CUgraphNode) -> Result<()> {
        let (graph, node) = self.graph_node(handle)?;
        graph.check_unpinned()?;
        self.graphs.nodes.remove(handle)?;
        let removed = graph.topology().remove(node.index)?;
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
        let node = known(self.driver.graphs.nodes.get(node))?;
        if node.graph == self.handle { Ok(node.index) } else { Err(Error::invalid("the node is in another graph")) }
    }

    pub fn add(&self, work: Work, after: Vec<Dependency>) -> Result<Arc<Node>> {
        if work.is_memory() && self.is_child() {
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "a child graph cannot allocate or free"));
        }
        if work.children().iter().any(|child| child.holds(self)) {
            return Err(Error::invalid("a graph cannot be moved into itself"));
        }
        self.topology().check_dependencies(&after).inspect_err(|_| work.discard())?;
        let frees_own = work.frees().map_or(Ok(false), |allocation| self.admit_free(allocation))?;
        let node = self.insert(work.clone(), after).inspect_err(|_| work.discard())?;
        work.frees().filter(|_| frees_own).inspect(|allocation| self.arena.lock().release(allocation, node.index));
        work.children().iter().for_each(|child| child.is_child.store(true, Ordering::Relaxed));
        Ok(node)
    }

    fn holds(&self, other: &Self) -> bool {
        let inside = |work: &Work| work.children().iter().any(|child| child.holds(other));
        self.id == other.id || self.topology().vertices().any(|(_, vertex)| inside(&vertex.work))
    }

    fn insert(&self, work: Work, after: Vec<Dependency>) -> Result<Arc<Node>> {
        let mut topology = self.topology();
        let (graph, index) = (self.handle, topology.next_index());
        let node = self.driver.graphs.nodes.insert(|handle| Node { handle, graph, index, shown: Mutex::default() })?;
        topology.push(node.handle, work, after);
        Ok(node)
    }

    /// Addresses were given out on the strength of this graph's order, so it can only grow.
    pub fn check_unpinned(&self) -> Result<()> {
        if self.topology().has_memory_nodes() {
            return Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "the graph has allocation or free nodes"));
        }
        Ok(())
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
        self.check_unpinned()?;
        let original = self.topology().clone();
        let copy = Self::new(self.driver, is_child)?;
        copy.references.lock().clone_from(&self.references.lock());
        let fill = || {
            let mut indices = FxHashMap::default();
            for (index, vertex) in original.vertices() {
                let node = copy.insert(vertex.work.duplicate()?, Vec::new())?;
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
        for (_, vertex) in topology.vertices() {
            let _ = self.driver.graphs.nodes.remove(vertex.handle);
            vertex.work.discard();
        }
    }
}
