//! An executable's snapshot of a graph and of all the graphs inside it, and how another graph's nodes pair with it.

use std::sync::Arc;

use cuda_api::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Condition, Graph, Reference, Work};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// The first is [`Plan::TOP`].
    pub parts: Vec<Part>,
    indices: FxHashMap<CUgraphNode, usize>,
}

/// A node. Its numbers are places in the plan's lists.
pub struct Step {
    handle: CUgraphNode,
    pub work: Work,
    pub enabled: bool,
    /// In the order that the edges were added.
    pub after: SmallVec<[usize; 2]>,
    /// The graphs that the node owns.
    pub children: Vec<usize>,
}

/// One graph.
pub struct Part {
    /// Its steps, in an order that respects the edges.
    pub order: Vec<usize>,
    /// Those that nothing depends on, in the order they were added.
    pub exits: Vec<usize>,
    pub references: Arc<[Reference]>,
    pub conditions: Vec<Arc<Condition>>,
}

/// Why a graph cannot update an executable.
pub struct Mismatch {
    pub reason: CUgraphExecUpdateResult,
    pub node: CUgraphNode,
    /// Its dependency that is to blame, if one is.
    pub from: CUgraphNode,
}

/// For each step and each part of a new plan, its place in the old one.
struct Pairs {
    steps: Vec<Option<usize>>,
    /// Whether each old step has a partner.
    taken: Vec<bool>,
    parts: Vec<(usize, usize)>,
}

impl Plan {
    pub const TOP: usize = 0;

    pub fn new(graph: &Graph) -> Result<Self> {
        let mut plan = Self::default();
        plan.add(graph).map(|_| plan)
    }

    fn add(&mut self, graph: &Graph) -> Result<usize> {
        let (topology, first) = (graph.topology(), self.steps.len());
        let order = topology.order().ok_or_else(|| Error::invalid("the graph has a cycle"))?;
        let mut places = vec![0; topology.next_index() as usize];
        self.steps.reserve(order.len());
        self.indices.reserve(order.len());
        for (node, vertex) in topology.vertices() {
            let (handle, work) = (vertex.handle, vertex.work.clone());
            places[node as usize] = self.steps.len();
            self.indices.insert(handle, self.steps.len());
            self.steps.push(Step { handle, work, enabled: true, after: SmallVec::new(), children: Vec::new() });
        }
        let place = |node: u32| places[node as usize];
        let mut is_exit = vec![true; order.len()];
        for (to, dependency) in topology.edges() {
            self.steps[place(to)].after.push(place(dependency.on));
            is_exit[place(dependency.on) - first] = false;
        }
        self.parts.push(Part {
            order: order.into_iter().map(place).collect(),
            exits: (first..self.steps.len()).filter(|step| is_exit[step - first]).collect(),
            references: graph.references.lock().as_slice().into(),
            conditions: graph.conditions.lock().clone(),
        });
        let part = self.parts.len() - 1;
        for (node, vertex) in topology.vertices().filter(|(_, vertex)| !vertex.work.children().is_empty()) {
            let children = vertex.work.children().iter().map(|child| self.add(child)).collect::<Result<_>>()?;
            self.steps[place(node)].children = children;
        }
        Ok(part)
    }

    pub fn find(&self, node: CUgraphNode) -> Result<usize> {
        self.indices.get(&node).copied().ok_or_else(|| Error::invalid("the node is not in the executable"))
    }

    pub fn works(&self) -> impl Iterator<Item = &Work> + Clone {
        self.steps.iter().map(|step| &step.work)
    }

    /// Exchanges the parameters of one part for those of a plan of the same shape. Nodes stay enabled or not.
    pub fn update(&mut self, part: usize, fresh: &mut Self) -> std::result::Result<(), Mismatch> {
        let mut pairs =
            Pairs { steps: vec![None; fresh.steps.len()], taken: vec![false; self.steps.len()], parts: Vec::new() };
        self.pair(part, fresh, Self::TOP, &mut pairs)?;
        for (new, old) in fresh.steps.iter_mut().zip(pairs.steps).filter_map(|(new, old)| Some((new, old?))) {
            std::mem::swap(&mut self.steps[old].work, &mut new.work);
        }
        for (old, new) in pairs.parts {
            std::mem::swap(&mut self.parts[old].references, &mut fresh.parts[new].references);
            std::mem::swap(&mut self.parts[old].conditions, &mut fresh.parts[new].conditions);
        }
        Ok(())
    }

    /// Pairs as CUDA does: the exits in the order they were added, and from them the dependencies in their edges'
    /// order.
    fn pair(
        &self,
        part: usize,
        fresh: &Self,
        fresh_part: usize,
        pairs: &mut Pairs,
    ) -> std::result::Result<(), Mismatch> {
        let handle = |step: Option<usize>| step.map_or(CUgraphNode::NULL, |step| fresh.steps[step].handle);
        let unless = |same: bool, reason, node, from| {
            if same { Ok(()) } else { Err(Mismatch { reason, node: handle(node), from: handle(from) }) }
        };
        let shape = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        let (old, new) = (&self.parts[part], &fresh.parts[fresh_part]);
        unless(old.order.len() == new.order.len(), shape, None, None)?;
        unless(old.exits.len() == new.exits.len(), shape, new.exits.iter().rev().nth(old.exits.len()).copied(), None)?;
        pairs.parts.push((part, fresh_part));

        // Each is an old step, a new one, and the new step whose dependency that is.
        let mut pending: Vec<_> = old.exits.iter().zip(&new.exits).map(|(&old, &new)| (old, new, None)).collect();
        while let Some((old_index, index, dependent)) = pending.pop() {
            if pairs.steps[index] == Some(old_index) {
                continue;
            }
            let are_single = pairs.steps[index].is_none() && !std::mem::replace(&mut pairs.taken[old_index], true);
            unless(are_single, shape, dependent, Some(index))?;
            pairs.steps[index] = Some(old_index);
            let (old, new, node) = (&self.steps[old_index], &fresh.steps[index], Some(index));
            unless(old.after.len() == new.after.len(), shape, node, None)?;
            unless(old.work.kind() == new.work.kind(), CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, node, None)?;
            unless(
                old.children.len() == new.children.len(),
                CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED,
                node,
                None,
            )?;
            old.children.iter().zip(&new.children).try_for_each(|(&old, &new)| self.pair(old, fresh, new, pairs))?;
            pending.extend(old.after.iter().zip(&new.after).rev().map(|(&old, &new)| (old, new, node)));
        }
        Ok(())
    }
}
