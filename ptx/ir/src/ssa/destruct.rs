//! Takes a kernel out of SSA form.

use super::{NodeId, NodeKind, Ssa};
use crate::{Function, Id, Instruction};

impl Ssa {
    pub fn finish(mut self) -> Function {
        // A phi's value travels in a register of its own, which nothing reads but the phi, so no edge needs splitting.
        let mut departures = Vec::new();
        for id in self.schedule() {
            let block = self.nodes[id].place.block();
            let instruction = match &self.nodes[id].kind {
                NodeKind::Instruction(instruction) => instruction.clone(),
                NodeKind::Phi { result, incoming } => {
                    let carrier = self.function.registers.push(self.function.registers[*result]);
                    let edges = self.flow.predecessors(block).iter().zip(incoming);
                    departures.extend(edges.map(|(&from, &value)| (from, Instruction::copy(carrier, value, 0))));
                    Instruction::copy(*result, carrier, 0)
                }
            };
            self.function.blocks[Id::new(block)].instructions.push(instruction);
        }
        for (block, copy) in departures {
            self.function.blocks[Id::new(block)].instructions.push(copy);
        }
        self.function
    }

    /// Goes by the nodes' places, except that each follows those of its block that it reads.
    pub fn schedule(&self) -> Vec<NodeId> {
        let mut order = self.in_order();
        let mut is_started = vec![false; self.nodes.len()];
        let mut pending: Vec<(NodeId, bool)> = order.drain(..).rev().map(|id| (id, false)).collect();
        while let Some((id, is_ready)) = pending.pop() {
            let node = &self.nodes[id];
            if is_ready {
                order.push(id);
            } else if !std::mem::replace(&mut is_started[id.index()], true) {
                pending.push((id, true));
                let reads = if node.instruction().is_some() { node.reads() } else { Vec::new() };
                let here = reads.into_iter().rev().filter(|&value| self.place(value).block() == node.place.block());
                pending.extend(here.map(|value| (self.definition(value), false)));
            }
        }
        order
    }
}
