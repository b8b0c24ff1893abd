//! Drops `.satfinite` from integer products whose sums cannot be near overflow. Triton asks for it on all of them, and
//! to clamp after every product costs more than the products do.
//!
//! Sums that start from constants are bounded by the products that have led to them. A loop that adds to them is
//! copied: the first copy does not clamp, and hands over to the second after as many rounds as are safe.

use std::collections::BTreeMap;

use ptx_parser::instruction::matrix::{Element, MatrixOp, Multiply};
use ptx_parser::{Op, ScalarType};
use rustc_hash::FxHashMap;

use crate::flow::{Flow, LoopId, Node};
use crate::ssa::{NodeKind, Ssa, ThreadValues};
use crate::{Action, BlockId, Function, Id, Instruction, Operand, RegisterId, Terminator};

const LIMIT: u64 = i32::MAX as u64;

/// The kernel must have no scheduler, whose regions a copy would break.
pub fn drop_needless_clamps(kernel: Function) -> Function {
    if !kernel.instructions().filter_map(integer_product).any(|op| op.saturate) {
        return kernel;
    }
    let mut ssa = Ssa::new(kernel);
    let tables = ThreadValues::new(&ssa, None);
    let mut by_loop = BTreeMap::<Option<LoopId>, Vec<_>>::new();
    for id in ssa.in_order() {
        if ssa.nodes[id].instruction().and_then(integer_product).is_some_and(|op| op.saturate) {
            by_loop.entry(ssa.flow.enclosing(ssa.nodes[id].place.block()).next()).or_default().push(id);
        }
    }
    let mut limited = Vec::new();
    for (own_loop, products) in by_loop {
        let mut search =
            Search { ssa: &ssa, tables: &tables, own_loop, known: FxHashMap::default(), carried: Vec::new() };
        let sums = products.iter().flat_map(|&id| ssa.nodes[id].results());
        let Some(bound) = search.of_round(sums.collect()).filter(|&bound| bound <= LIMIT) else { continue };
        match own_loop.filter(|_| !search.carried.is_empty()) {
            Some(id)
                if ssa.flow.loops().iter().all(|other| other.parent != Some(id))
                    && !ssa.flow.loops()[id].irreducible =>
            {
                limited.push((ssa.flow.members(id).to_vec(), LIMIT / bound));
            }
            Some(_) => {}
            None => products.into_iter().for_each(|id| ssa.nodes[id].instruction_mut().into_iter().for_each(unclamp)),
        }
    }
    let mut kernel = ssa.finish();
    limited.into_iter().for_each(|(blocks, rounds)| copy_loop(&mut kernel, &blocks, rounds));
    kernel
}

struct Search<'a> {
    ssa: &'a Ssa,
    tables: &'a ThreadValues,
    own_loop: Option<LoopId>,
    known: FxHashMap<RegisterId, Option<u64>>,
    /// What the loop's back edges bring to the sums that have been looked at.
    carried: Vec<RegisterId>,
}

impl Search<'_> {
    /// A bound on these sums in the loop's first round. No round adds more than that.
    fn of_round(&mut self, sums: Vec<RegisterId>) -> Option<u64> {
        let mut bound = self.greatest(sums.into_iter().map(Operand::from))?;
        let mut next = 0;
        while let Some(&sum) = self.carried.get(next) {
            (bound, next) = (bound.max(self.of(sum)?), next + 1);
        }
        Some(bound)
    }

    fn greatest(&mut self, mut operands: impl Iterator<Item = Operand>) -> Option<u64> {
        operands.try_fold(0, |bound: u64, operand| match (self.tables.operand(&operand), operand) {
            (Some(table), _) => {
                Some(table.entries().map(|entry| (entry as i32).unsigned_abs().into()).fold(bound, u64::max))
            }
            (None, Operand::Register(value)) => Some(bound.max(self.of(value)?)),
            (None, _) => None,
        })
    }

    fn of(&mut self, value: RegisterId) -> Option<u64> {
        if let Some(&known) = self.known.get(&value) {
            return known;
        }
        let (ssa, node) = (self.ssa, self.ssa.node(value));
        let bound = match &node.kind {
            NodeKind::Instruction(instruction) => integer_product(instruction).and_then(|op| {
                let before = self.greatest(instruction.operands().1[2].elements().iter().cloned())?;
                Some(before + u64::from(op.shape.k) * magnitude(op.a) * magnitude(op.b))
            }),
            NodeKind::Phi { incoming, .. } => {
                let edges = ssa
                    .flow
                    .predecessors(node.place.block())
                    .iter()
                    .map(|&from| ssa.flow.closed_by(from, node.place.block()));
                let (back, forward): (Vec<_>, Vec<_>) =
                    edges.zip(incoming.iter().copied()).partition(|(closed, _)| closed.is_some());
                let is_own = back.iter().all(|&(closed, _)| closed == self.own_loop);
                self.carried.extend(back.into_iter().map(|(_, sum)| sum));
                is_own.then(|| self.greatest(forward.into_iter().map(|(_, sum)| sum.into())))?
            }
        };
        *self.known.entry(value).or_insert(bound)
    }
}

fn magnitude(element: Element) -> u64 {
    1 << (element.bits() - u32::from(matches!(element, Element::S4 | Element::S8)))
}

fn integer_product(instruction: &Instruction) -> Option<Multiply> {
    let &Op::Matrix(MatrixOp::Multiply(op)) = instruction.op()? else { return None };
    op.a.is_integer().then_some(op)
}

fn unclamp(instruction: &mut Instruction) {
    if let Action::Ptx { op: Op::Matrix(MatrixOp::Multiply(op)), .. } = &mut instruction.action {
        op.saturate &= !op.a.is_integer();
    }
}

/// Leaves the loop in `blocks`, whose head is the first, unclamped, and has it go on in a copy after so many rounds.
fn copy_loop(kernel: &mut Function, blocks: &[Node], rounds: u64) {
    let (flow, head) = (Flow::of(kernel), Id::new(blocks[0]));
    let copies: FxHashMap<BlockId, BlockId> = blocks
        .iter()
        .map(|&block| (Id::new(block), kernel.blocks.push(kernel.blocks[Id::new(block)].clone())))
        .collect();
    for (&original, &copy) in &copies {
        kernel.blocks[original].instructions.iter_mut().for_each(unclamp);
        kernel.blocks[copy]
            .terminator
            .successors_mut()
            .into_iter()
            .for_each(|next| *next = copies.get(next).copied().unwrap_or(*next));
    }
    let (left, is_safe) = (kernel.add_register(ScalarType::U32), kernel.add_register(ScalarType::Pred));
    let count = vec![
        Instruction::ptx("sub.u32", vec![left.into(), left.into(), Operand::integer(1)], 0),
        Instruction::ptx("setp.ne.u32", vec![is_safe.into(), left.into(), Operand::integer(0)], 0),
    ];
    let latch =
        kernel.add_block(count, Terminator::Branch { condition: is_safe, then: head, otherwise: copies[&head] });
    let entry = kernel.add_block(vec![Instruction::copy(left, Operand::integer(rounds), 0)], Terminator::Jump(head));
    for &from in flow.predecessors(blocks[0]) {
        let way = if blocks.contains(&from) { latch } else { entry };
        kernel.blocks[Id::new(from)]
            .terminator
            .successors_mut()
            .into_iter()
            .filter(|next| **next == head)
            .for_each(|next| *next = way);
    }
}
