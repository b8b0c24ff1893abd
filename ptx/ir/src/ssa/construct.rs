//! Puts a kernel into SSA form, by the method of Cytron and others.

use ptx_parser::Op;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::instruction::warp::WarpOp;

use super::{Node, NodeId, NodeKind, Place, Segment, Ssa};
use crate::flow::{self, Flow};
use crate::signature::{Effects, Memory, Ordering};
use crate::{Action, Arena, Function, Id, Instruction, Operand, RegisterId};

impl Ssa {
    pub fn new(mut function: Function) -> Self {
        function.detach_entry();
        function.merge_straight_lines();
        Self::with_same_blocks(function)
    }

    /// Nothing may jump to the function's entry.
    pub fn with_same_blocks(function: Function) -> Self {
        let flow = Flow::of(&function);
        let (dominators, subtrees) = (flow.dominators(), flow.dominator_subtrees());
        let phis = phi_sites(&function, &flow, &dominators);
        let current = vec![None; function.registers.len()];
        let zeros = current.clone();
        let ssa = Self { function, flow, dominators, subtrees, nodes: Arena::default(), definitions: Vec::new() };
        let mut ssa = Renamer { ssa, phis: Vec::new(), current, zeros, undo: Vec::new() }.run(phis);
        ssa.drop_unread_flags();
        ssa
    }

    /// nvcc has every shuffle say whether its lane was in range. Without that, it only moves a value.
    fn drop_unread_flags(&mut self) {
        let mut is_read: Vec<bool> = self.users().iter().map(|users| !users.is_empty()).collect();
        let conditions = self.function.blocks.values().filter_map(|block| block.terminator.register());
        conditions.for_each(|condition| is_read[condition.index()] = true);
        for instruction in self.nodes.values_mut().filter_map(Node::instruction_mut) {
            if let Some(Op::Warp(WarpOp::Shuffle { .. })) = instruction.op()
                && let [result] = instruction.operands_mut().0
                && let Operand::Pair(pair) = result
                && matches!(pair[1], Operand::Register(flag) if !is_read[flag.index()])
            {
                *result = pair[0].clone();
            }
        }
    }
}

/// Moves each store to the frame down to where something could notice, so that it does not divide a segment.
fn delay_local_stores(instructions: Vec<Instruction>) -> Vec<Instruction> {
    let (mut order, mut delayed) = (Vec::new(), Vec::new());
    for instruction in instructions {
        let effects = instruction.effects();
        if effects == Effects::store(Memory::Local, Ordering::Weak) {
            delayed.push(instruction);
            continue;
        }
        if !effects.is_movable() || matches!(effects.reads, Some(Memory::Local | Memory::Generic)) {
            order.append(&mut delayed);
        }
        order.push(instruction);
    }
    order.append(&mut delayed);
    order
}

/// For each block, the registers that need a phi there. Some of those may be dead.
fn phi_sites(function: &Function, flow: &Flow, dominators: &[flow::Node]) -> Vec<Vec<RegisterId>> {
    let mut frontiers = vec![Vec::new(); flow.len()];
    for &join in flow.order().iter().filter(|&&node| flow.predecessors(node).len() > 1) {
        for &predecessor in flow.predecessors(join) {
            let mut block = predecessor;
            while block != dominators[join] && frontiers[block].last() != Some(&join) {
                frontiers[block].push(join);
                block = dominators[block];
            }
        }
    }
    let mut writers = vec![Vec::new(); function.registers.len()];
    for &block in flow.order() {
        let instructions = &function.blocks[Id::new(block)].instructions;
        instructions.iter().for_each(|at| at.for_each_written(|register| writers[register.index()].push(block)));
    }
    let mut sites = vec![Vec::new(); flow.len()];
    let registers = function.registers.ids().zip(writers).zip(function.assigned_once());
    for ((register, mut pending), _) in registers.filter(|(_, is_assigned_once)| !is_assigned_once) {
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block] {
                if sites[join].last() != Some(&register) {
                    sites[join].push(register);
                    pending.push(join);
                }
            }
        }
    }
    sites
}

struct Renamer {
    ssa: Ssa,
    /// For each block, its phis and the registers that they stand for.
    phis: Vec<Vec<(RegisterId, NodeId)>>,
    /// The value that each register has here.
    current: Vec<Option<RegisterId>>,
    /// The value that each register has before it is written.
    zeros: Vec<Option<RegisterId>>,
    undo: Vec<(RegisterId, Option<RegisterId>)>,
}

impl Renamer {
    fn run(mut self, sites: Vec<Vec<RegisterId>>) -> Ssa {
        for (block, registers) in sites.into_iter().enumerate() {
            let phis = registers.into_iter().map(|register| (register, self.add_phi(register, block))).collect();
            self.phis.push(phis);
        }
        let mut preorder = self.ssa.flow.order().to_vec();
        preorder.sort_unstable_by_key(|&block| self.ssa.subtrees[block].start);
        // The dominators of the block in hand, each with the length that `undo` had before it.
        let mut open: Vec<(flow::Node, usize)> = Vec::new();
        for block in preorder {
            while let Some((_, length)) = open.pop_if(|(outer, _)| !self.ssa.dominates(*outer, block)) {
                self.undo.drain(length..).rev().for_each(|(register, value)| self.current[register.index()] = value);
            }
            open.push((block, self.undo.len()));
            self.rename(block);
        }
        self.ssa.function.blocks.values_mut().for_each(|unreachable| unreachable.instructions.clear());
        self.ssa
    }

    fn add_phi(&mut self, register: RegisterId, block: flow::Node) -> NodeId {
        let result = self.like(register);
        let incoming = vec![result; self.ssa.flow.predecessors(block).len()];
        self.ssa.add(NodeKind::Phi { result, incoming }, Place::start_of(block))
    }

    fn rename(&mut self, block: flow::Node) {
        for (register, phi) in self.phis[block].clone() {
            self.set(register, self.ssa.nodes[phi].results()[0]);
        }
        let mut segment = Place::start_of(block).segment;
        let instructions = std::mem::take(&mut self.ssa.function.blocks[Id::new(block)].instructions);
        let mut renamed = Vec::new();
        for mut instruction in instructions {
            instruction.for_each_read_mut(|register| *register = self.get(*register));
            if let Some((to, from)) = self.plain_copy(&instruction) {
                self.set(to, from);
                continue;
            }
            instruction.for_each_written_mut(|register| {
                let value = self.like(*register);
                self.set(std::mem::replace(register, value), value);
            });
            renamed.push(instruction);
        }
        for (index, instruction) in (1..).zip(delay_local_stores(renamed)) {
            if !instruction.effects().is_movable() {
                segment = Segment { block, start: index };
            }
            self.ssa.add_instruction(instruction, Place { segment, index, step: 0 });
        }

        let mut terminator = std::mem::take(&mut self.ssa.function.blocks[Id::new(block)].terminator);
        terminator.register_mut().into_iter().for_each(|register| *register = self.get(*register));
        self.ssa.function.blocks[Id::new(block)].terminator = terminator;
        for next in self.ssa.flow.successors(block).to_vec() {
            let edge = self.ssa.flow.predecessors(next).iter().take_while(|&&from| from != block).count();
            for (register, phi) in self.phis[next].clone() {
                let value = self.get(register);
                if let NodeKind::Phi { incoming, .. } = &mut self.ssa.nodes[phi].kind {
                    incoming[edge] = value;
                }
            }
        }
    }

    fn plain_copy(&self, instruction: &Instruction) -> Option<(RegisterId, RegisterId)> {
        let bits = |register| self.ssa.ty(register).bits();
        let (&[Operand::Register(to)], &[Operand::Register(from)]) = instruction.operands() else { return None };
        let is_whole = match instruction.action {
            Action::Ptx { op: Op::Memory(MemoryOp::Move { ty, .. }), .. } => ty.bits() == bits(to),
            ref other => matches!(other, Action::Copy { .. }),
        };
        (is_whole && bits(to) == bits(from)).then_some((to, from))
    }

    fn like(&mut self, register: RegisterId) -> RegisterId {
        self.ssa.function.registers.push(self.ssa.function.registers[register])
    }

    fn set(&mut self, register: RegisterId, value: RegisterId) {
        self.undo.push((register, self.current[register.index()].replace(value)));
    }

    fn get(&mut self, register: RegisterId) -> RegisterId {
        self.current[register.index()].or(self.zeros[register.index()]).unwrap_or_else(|| {
            let zero = self.like(register);
            self.ssa.add_instruction(Instruction::copy(zero, Operand::integer(0), 0), Place::start_of(0));
            *self.zeros[register.index()].insert(zero)
        })
    }
}
