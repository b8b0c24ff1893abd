//! A kernel in static single assignment form, for the passes that follow values rather than registers.
//!
//! Each register is written by one [`Node`], and copies are gone. A pass adds nodes and says only roughly where they
//! belong; [`Ssa::finish`] drops what is unused, orders the rest, and turns phis back into copies.

mod affine;
mod bytes;
mod construct;
mod destruct;
mod divergence;
mod table;
mod thread_values;

use std::ops::Range;

pub use affine::{Affine, Affines, Term};
pub use bytes::{Byte, Bytes};
pub use divergence::{Divergence, Divergences};
use ptx_parser::ScalarType;
pub use table::Table;
pub use thread_values::{ThreadValues, evaluate, low_bits};

use crate::flow::{self, Flow};
use crate::matrix::FragmentOp;
use crate::{Arena, Function, Id, Instruction, Operand, RegisterId, selects};

pub type NodeId = Id<Node>;

pub struct Ssa {
    /// Has the registers and the terminators. Its blocks are empty until [`Ssa::finish`].
    pub function: Function,
    pub flow: Flow,
    pub dominators: Vec<flow::Node>,
    subtrees: Vec<Range<usize>>,
    pub nodes: Arena<Node>,
    /// By register.
    definitions: Vec<Option<NodeId>>,
}

pub struct Node {
    pub kind: NodeKind,
    pub place: Place,
}

pub enum NodeKind {
    Instruction(Instruction),
    /// `incoming` follows the order of [`Flow::predecessors`].
    Phi {
        result: RegisterId,
        incoming: Vec<RegisterId>,
    },
}

/// The latest place for a node. It goes earlier if a node before it needs its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub segment: Segment,
    index: u32,
    /// Orders the nodes that have been put after one instruction.
    step: u32,
}

/// An instruction that cannot move, and those after it that can. All loads of a segment see the same memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Segment {
    pub block: flow::Node,
    /// The index of its first instruction.
    start: u32,
}

impl Segment {
    pub fn start(self) -> Place {
        Place { segment: self, index: self.start, step: 0 }
    }

    pub fn end(self) -> Place {
        Place { segment: self, index: u32::MAX, step: 0 }
    }
}

impl Place {
    pub fn start_of(block: flow::Node) -> Self {
        Segment { block, start: 0 }.start()
    }

    /// Just before the first use in `block`, or at its end.
    pub fn on_demand(block: flow::Node) -> Self {
        Segment { block, start: u32::MAX }.end()
    }

    /// After everything at this place.
    pub fn next(self) -> Self {
        Self { step: self.step + 1, ..self }
    }

    pub fn block(self) -> flow::Node {
        self.segment.block
    }
}

impl Node {
    pub fn instruction(&self) -> Option<&Instruction> {
        match &self.kind {
            NodeKind::Instruction(instruction) => Some(instruction),
            NodeKind::Phi { .. } => None,
        }
    }

    pub fn instruction_mut(&mut self) -> Option<&mut Instruction> {
        match &mut self.kind {
            NodeKind::Instruction(instruction) => Some(instruction),
            NodeKind::Phi { .. } => None,
        }
    }

    pub fn reads(&self) -> Vec<RegisterId> {
        match &self.kind {
            NodeKind::Instruction(instruction) => instruction.reads(),
            NodeKind::Phi { incoming, .. } => incoming.clone(),
        }
    }

    pub fn results(&self) -> Vec<RegisterId> {
        match &self.kind {
            NodeKind::Instruction(instruction) => instruction.written(),
            NodeKind::Phi { result, .. } => vec![*result],
        }
    }

    /// Replaces what [`reads`](Self::reads) lists.
    pub fn set_reads(&mut self, values: Vec<RegisterId>) {
        match &mut self.kind {
            NodeKind::Instruction(instruction) => {
                let mut values = values.into_iter();
                instruction.for_each_read_mut(|register| *register = values.next().expect("each read has a value"));
            }
            NodeKind::Phi { incoming, .. } => *incoming = values,
        }
    }

    /// Whether it must run even if nothing reads its results.
    pub fn is_pinned(&self) -> bool {
        self.instruction().is_some_and(|instruction| !instruction.effects().is_movable())
    }
}

impl Ssa {
    /// Adds a node, which from now on defines its results.
    pub fn add(&mut self, kind: NodeKind, place: Place) -> NodeId {
        let id = self.nodes.push(Node { kind, place });
        self.definitions.resize(self.function.registers.len(), None);
        self.nodes[id].results().into_iter().for_each(|result| self.definitions[result.index()] = Some(id));
        id
    }

    pub fn add_instruction(&mut self, instruction: Instruction, place: Place) -> NodeId {
        self.add(NodeKind::Instruction(instruction), place)
    }

    /// Adds a phi that has yet to get its operands, which may depend on it.
    pub fn add_phi(&mut self, ty: ScalarType, block: flow::Node) -> RegisterId {
        let result = self.function.add_register(ty);
        self.add(NodeKind::Phi { result, incoming: Vec::new() }, Place::start_of(block));
        result
    }

    pub fn set_incoming(&mut self, phi: RegisterId, incoming: Vec<RegisterId>) {
        let id = self.definition(phi);
        self.nodes[id].set_reads(incoming);
    }

    /// Removes an instruction that has no results.
    pub fn remove(&mut self, id: NodeId) {
        self.nodes[id].kind = NodeKind::Instruction(Instruction::nothing());
    }

    /// Adds a PTX instruction with one result.
    pub fn compute<const N: usize>(
        &mut self,
        mnemonic: &str,
        ty: ScalarType,
        sources: [Operand; N],
        place: Place,
    ) -> RegisterId {
        let result = self.function.add_register(ty);
        let operands = [result.into()].into_iter().chain(sources).collect();
        self.add_instruction(Instruction::ptx(mnemonic, operands, 0), place);
        result
    }

    pub fn select(
        &mut self,
        condition: RegisterId,
        then: RegisterId,
        otherwise: RegisterId,
        place: Place,
    ) -> RegisterId {
        let result = self.function.add_register(untyped(self.ty(then).bits()));
        let code = selects::select(&mut self.function, result, condition, [then, otherwise]);
        code.into_iter().for_each(|instruction| _ = self.add_instruction(instruction, place));
        result
    }

    /// Adds a [`FragmentOp::Hide`] of a word.
    pub fn hide(&mut self, value: RegisterId, stays: bool, place: Place) -> RegisterId {
        let hidden = self.function.add_register(ScalarType::B32);
        self.add_instruction(FragmentOp::Hide { stays }.with(&[hidden], vec![value.into()], 0), place);
        hidden
    }

    /// Whether the node for this register has been added.
    pub fn is_defined(&self, value: RegisterId) -> bool {
        self.definitions.get(value.index()).is_some_and(Option::is_some)
    }

    pub fn definition(&self, value: RegisterId) -> NodeId {
        self.definitions[value.index()].expect("every value has a definition")
    }

    pub fn node(&self, value: RegisterId) -> &Node {
        &self.nodes[self.definition(value)]
    }

    pub fn instruction(&self, value: RegisterId) -> Option<&Instruction> {
        self.node(value).instruction()
    }

    pub fn place(&self, value: RegisterId) -> Place {
        self.node(value).place
    }

    pub fn ty(&self, value: RegisterId) -> ScalarType {
        self.function.registers[value].ty
    }

    pub fn dominates(&self, a: flow::Node, b: flow::Node) -> bool {
        self.subtrees[a].contains(&self.subtrees[b].start)
    }

    pub fn loop_depth(&self, block: flow::Node) -> usize {
        self.flow.enclosing(block).next().map_or(0, |id| self.flow.loops()[id].depth)
    }

    /// The nodes that are needed, by their places. Until a pass adds nodes on demand, only phis read ahead.
    pub fn in_order(&self) -> Vec<NodeId> {
        let needed = self.needed(|_| false);
        let mut order: Vec<NodeId> = self.nodes.ids().filter(|id| needed[id.index()]).collect();
        order.sort_by_key(|&id| (self.flow.place(self.nodes[id].place.block()), self.nodes[id].place));
        order
    }

    /// For each value, by index, the nodes that read it.
    pub fn users(&self) -> Vec<Vec<NodeId>> {
        let mut users = vec![Vec::new(); self.function.registers.len()];
        for id in self.in_order() {
            self.nodes[id].reads().into_iter().for_each(|value| users[value.index()].push(id));
        }
        users
    }

    /// For each node, by index, whether the kernel's effects depend on it. Paths end at a value that is `replaced`.
    pub fn needed(&self, replaced: impl Fn(RegisterId) -> bool) -> Vec<bool> {
        let mut needed: Vec<bool> = self.nodes.values().map(Node::is_pinned).collect();
        let pinned = self.nodes.values().zip(&needed).filter(|(_, is_pinned)| **is_pinned);
        let conditions =
            self.flow.order().iter().filter_map(|&at| self.function.blocks[Id::new(at)].terminator.register());
        let roots = pinned.flat_map(|(node, _)| node.reads()).chain(conditions).collect();
        self.mark_sources(&mut needed, roots, replaced);
        needed
    }

    /// Marks, by index, the nodes that some values depend on. Paths end at a marked node and at a value that `ends`.
    pub fn mark_sources(&self, marked: &mut [bool], mut pending: Vec<RegisterId>, ends: impl Fn(RegisterId) -> bool) {
        while let Some(value) = pending.pop() {
            if !ends(value) && !std::mem::replace(&mut marked[self.definition(value).index()], true) {
                pending.extend(self.node(value).reads());
            }
        }
    }
}

/// The untyped register type of this width.
pub fn untyped(bits: u32) -> ScalarType {
    match bits {
        1 => ScalarType::Pred,
        2..=16 => ScalarType::B16,
        17..=32 => ScalarType::B32,
        33..=64 => ScalarType::B64,
        _ => ScalarType::B128,
    }
}
