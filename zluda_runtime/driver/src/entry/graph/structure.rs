//! Graphs and their edges.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::ptr::{null, null_mut};

use cuda_api::*;

use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out, slice};
use crate::graph::{Dependency, Graph, Topology};

pub fn cuGraphCreate(call: Call, graph: Out<CUgraph>, flags: u32) -> Result<()> {
    ensure(flags == 0)?;
    graph.give(call.driver.create_graph()?.handle)
}

pub fn cuGraphClone(call: Call, clone: Out<CUgraph>, graph: CUgraph) -> Result<()> {
    clone.give(call.graph(graph)?.duplicate()?.handle)
}

pub fn cuGraphDestroy(call: Call, graph: CUgraph) -> Result<()> {
    call.graph(graph)?.destroy()
}

pub fn cuGraphDestroyNode(call: Call, node: CUgraphNode) -> Result<()> {
    call.destroy_node(node)
}

pub fn cuGraphNodeFindInClone(call: Call, found: Out<CUgraphNode>, node: CUgraphNode, clone: CUgraph) -> Result<()> {
    found.give(call.graph(clone)?.find_clone_of(node)?)
}

pub fn cuGraphNodeGetType(call: Call, node: CUgraphNode, kind: Out<CUgraphNodeType>) -> Result<()> {
    call.with_node(node, |_, topology, index| kind.give(topology.vertex(index)?.work.kind()))
}

pub fn cuGraphGetId(call: Call, graph: CUgraph, id: Out<u32>) -> Result<()> {
    id.give(call.graph(graph)?.id as u32)
}

pub fn cuGraphNodeGetContainingGraph(call: Call, node: CUgraphNode, graph: Out<CUgraph>) -> Result<()> {
    call.with_node(node, |owner, _, _| graph.give(owner.handle))
}

pub fn cuGraphNodeGetLocalId(call: Call, node: CUgraphNode, id: Out<u32>) -> Result<()> {
    call.with_node(node, |_, _, index| id.give(index))
}

pub fn cuGraphNodeGetToolsId(call: Call, node: CUgraphNode, id: Out<u64>) -> Result<()> {
    call.with_node(node, |graph, _, index| id.give(graph.id << 32 | u64::from(index)))
}

pub fn cuGraphDebugDotPrint(call: Call, graph: CUgraph, path: &CStr, flags: u32) -> Result<()> {
    let text = call.graph(graph)?.to_dot(flags != 0).map_err(|_| Error::OutOfMemory)?;
    std::fs::write(OsStr::from_bytes(path.to_bytes()), text)
        .map_err(|error| Error::refused(CUDA_ERROR_OPERATING_SYSTEM, format!("cannot write {path:?}: {error}")))
}

/// Answers a query for a list: its length if `to` is null, else as much as fits, and blanks after that.
///
/// # Safety
/// `to` must be null or have room for `room` elements.
pub(super) unsafe fn fill<T: Default>(to: *mut T, room: usize, items: impl IntoIterator<Item = T>) {
    let items = items.into_iter().chain(std::iter::repeat_with(T::default));
    for (index, item) in items.take(if to.is_null() { 0 } else { room }).enumerate() {
        // SAFETY: the caller's promise.
        unsafe { to.add(index).write_unaligned(item) };
    }
}

/// Answers a query for nodes or edges. Each row is an edge's source, its target, and its data.
///
/// # Safety
/// Each array must be null or have room for `count` elements.
#[inline(always)]
unsafe fn list(
    rows: impl Iterator<Item = (CUgraphNode, CUgraphNode, Dependency)> + Clone,
    (from, to, data): (*mut CUgraphNode, *mut CUgraphNode, *mut CUgraphEdgeData),
    count: &mut usize,
) -> Result<()> {
    let length = rows.clone().count();
    if from.is_null() && to.is_null() {
        *count = length;
        return ensure(data.is_null());
    }
    if data.is_null() && !rows.clone().all(|row| row.2.is_plain()) {
        return Err(Error::refused(CUDA_ERROR_LOSSY_QUERY, "the edges have data, and there is no place for it"));
    }
    // SAFETY: the caller's promise.
    unsafe {
        fill(from, *count, rows.clone().map(|row| row.0));
        fill(to, *count, rows.clone().map(|row| row.1));
        fill(data, *count, rows.map(|row| row.2.edge));
    }
    *count = length.min(*count);
    Ok(())
}

fn rows(
    topology: &Topology,
    edges: impl Iterator<Item = (u32, Dependency)> + Clone,
) -> impl Iterator<Item = (CUgraphNode, CUgraphNode, Dependency)> + Clone {
    edges.filter_map(|(to, edge)| Some((topology.get(edge.on)?.handle, topology.get(to)?.handle, edge)))
}

unsafe fn list_nodes(graph: &Graph, roots_only: bool, nodes: *mut CUgraphNode, count: &mut usize) -> Result<()> {
    let row = |handle| (handle, handle, Dependency::plain(0));
    let topology = graph.topology();
    let wanted = topology.vertices().filter(|&(index, _)| !roots_only || topology.dependencies(index).next().is_none());
    // SAFETY: the program gave the array's length.
    unsafe { list(wanted.map(|(_, vertex)| row(vertex.handle)), (nodes, null_mut(), null_mut()), count) }
}

pub unsafe fn cuGraphGetNodes(call: Call, graph: CUgraph, nodes: *mut CUgraphNode, count: &mut usize) -> Result<()> {
    // SAFETY: the arguments are passed on as they came.
    unsafe { list_nodes(&*call.graph(graph)?, false, nodes, count) }
}

pub unsafe fn cuGraphGetRootNodes(
    call: Call,
    graph: CUgraph,
    nodes: *mut CUgraphNode,
    count: &mut usize,
) -> Result<()> {
    // SAFETY: the arguments are passed on as they came.
    unsafe { list_nodes(&*call.graph(graph)?, true, nodes, count) }
}

pub unsafe fn cuGraphGetEdges_v2(
    call: Call,
    graph: CUgraph,
    from: *mut CUgraphNode,
    to: *mut CUgraphNode,
    data: *mut CUgraphEdgeData,
    count: &mut usize,
) -> Result<()> {
    ensure(from.is_null() == to.is_null())?;
    let graph = call.graph(graph)?;
    let topology = graph.topology();
    // SAFETY: the program gave the arrays' length.
    unsafe { list(rows(&topology, topology.edges()), (from, to, data), count) }
}

pub unsafe fn cuGraphNodeGetDependencies_v2(
    call: Call,
    node: CUgraphNode,
    nodes: *mut CUgraphNode,
    data: *mut CUgraphEdgeData,
    count: &mut usize,
) -> Result<()> {
    call.with_node(node, |_, topology, index| {
        let rows = rows(topology, topology.dependencies(index).map(move |edge| (index, edge)));
        // SAFETY: the program gave the arrays' length.
        unsafe { list(rows, (nodes, null_mut(), data), count) }
    })
}

pub unsafe fn cuGraphNodeGetDependentNodes_v2(
    call: Call,
    node: CUgraphNode,
    nodes: *mut CUgraphNode,
    data: *mut CUgraphEdgeData,
    count: &mut usize,
) -> Result<()> {
    // SAFETY: the program gave the arrays' length.
    call.with_node(node, |_, topology, index| unsafe {
        list(rows(topology, topology.dependents(index)), (null_mut(), nodes, data), count)
    })
}

/// Reads a list of a graph's nodes, with the data of the edges from them if there is any.
///
/// # Safety
/// Each array must be null or have `count` elements.
pub(super) unsafe fn dependencies(
    graph: &Graph,
    nodes: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
) -> Result<Vec<Dependency>> {
    // SAFETY: the caller's promise.
    let (nodes, data) = unsafe { (slice(nodes, count)?, slice(data, if data.is_null() { 0 } else { count })?) };
    let dependency = |(position, &node)| {
        let edge: CUgraphEdgeData = data.get::<usize>(position).copied().unwrap_or_default();
        ensure(edge.reserved == [0; 5] && CUgraphDependencyType(edge.type_.into()).name().is_some())?;
        Ok(Dependency { on: graph.index_of(node)?, edge })
    };
    nodes.iter().enumerate().map(dependency).collect()
}

pub unsafe fn cuGraphAddDependencies_v2(
    call: Call,
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
) -> Result<()> {
    let graph = call.graph(graph)?;
    // SAFETY: the program gave the arrays' length.
    let (from, to) = unsafe { (dependencies(&graph, from, data, count)?, dependencies(&graph, to, null(), count)?) };
    to.iter().zip(from).try_for_each(|(to, from)| graph.topology().connect(to.on, from))
}

pub unsafe fn cuGraphRemoveDependencies_v2(
    call: Call,
    graph: CUgraph,
    from: *const CUgraphNode,
    to: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
) -> Result<()> {
    let graph = call.graph(graph)?;
    graph.topology().check_unpinned()?;
    // SAFETY: the program gave the arrays' length.
    let (from, to) = unsafe { (dependencies(&graph, from, data, count)?, dependencies(&graph, to, null(), count)?) };
    to.iter().zip(from).try_for_each(|(to, from)| graph.topology().disconnect(to.on, from))
}

/// Defines the forms from before edges had data: `$old` is `$new` with a null pointer before the last argument.
macro_rules! without_edge_data {
    ($($old:ident($($parameter:ident: $ty:ty),*; $last:ident: $last_ty:ty) = $new:ident;)*) => {$(
        pub unsafe fn $old(call: Call, $($parameter: $ty,)* $last: $last_ty) -> Result<()> {
            // SAFETY: the arguments are passed on as they came.
            unsafe { $new(call, $($parameter,)* null_mut(), $last) }
        }
    )*};
}

type Nodes = *mut CUgraphNode;

without_edge_data! {
    cuGraphGetEdges(graph: CUgraph, from: Nodes, to: Nodes; count: &mut usize) = cuGraphGetEdges_v2;
    cuGraphNodeGetDependencies(node: CUgraphNode, nodes: Nodes; count: &mut usize) = cuGraphNodeGetDependencies_v2;
    cuGraphNodeGetDependentNodes(node: CUgraphNode, nodes: Nodes; count: &mut usize) = cuGraphNodeGetDependentNodes_v2;
    cuGraphAddDependencies(graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode; count: usize)
        = cuGraphAddDependencies_v2;
    cuGraphRemoveDependencies(graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode; count: usize)
        = cuGraphRemoveDependencies_v2;
}
