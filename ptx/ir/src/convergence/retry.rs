//! Proves that a loop round a compare-and-swap waits for nobody.
//!
//! It does not if it ends as soon as the swap succeeds, and expects what it last found at the same address. A round
//! then fails only because another thread's write came in between, and a thread that is left alone gets through. A lock
//! expects a value of its own choosing, and a semaphore may go round again after a success.

use ptx_parser::Op;
use ptx_parser::instruction::atomic::{AtomicOp, Operation, Update};
use ptx_parser::instruction::bits::{BitsOp, Logic};
use ptx_parser::instruction::compare::{CompareOp, Comparison, Relation};
use ptx_parser::instruction::memory::MemoryOp;
use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::Outline;
use crate::flow::{LoopId, Node};
use crate::ssa::{self, NodeKind, Ssa};
use crate::{Address, Base, Instruction, Operand, RegisterId, Terminator};

/// How many instructions may compute an address anew in each round.
const DEEPEST_ADDRESS: u32 = 6;

pub fn is_proved(outline: &Outline, id: LoopId) -> bool {
    let flow = outline.flow();
    let head = flow.loops()[id].head;
    let latches = || flow.predecessors(head).iter().copied().filter(|&from| flow.contains(id, from));
    let is_in_each_round = |&&block: &&Node| {
        flow.enclosing(block).next() == Some(id) && latches().all(|latch| outline.ssa.dominates(block, latch))
    };
    let instructions = flow.members(id).iter().filter(is_in_each_round).flat_map(|&block| outline.instructions(block));
    instructions.filter_map(Swap::of).any(|swap| {
        let [success, failure] = [true, false].map(|succeeds| Round::follow(outline, id, swap, succeeds));
        let expected = outline.ssa.node(swap.expected);
        let expects_what_it_found = match &expected.kind {
            NodeKind::Phi { incoming, .. } if expected.place.block() == head => {
                failure.merged(head, incoming) == Some(Known::Value(swap.found))
            }
            NodeKind::Instruction(load) if flow.contains(id, expected.place.block()) => {
                matches!(load.op(), Some(Op::Memory(MemoryOp::Load(access))) if access.lanes == 1)
                    && location(&outline.ssa, &load.operands().1[0]) == location(&outline.ssa, swap.address)
            }
            _ => false,
        };
        let mut stays = true;
        swap.address.for_each_register(&mut |value| stays &= is_invariant(&outline.ssa, id, value, DEEPEST_ADDRESS));
        stays && expects_what_it_found && latches().all(|latch| !success.edges.contains(&(latch, head)))
    })
}

#[derive(Clone, Copy)]
struct Swap<'a> {
    address: &'a Operand,
    expected: RegisterId,
    found: RegisterId,
}

impl<'a> Swap<'a> {
    fn of(instruction: &'a Instruction) -> Option<Self> {
        let Op::Atomic(AtomicOp::Update(Update { operation: Operation::CompareExchange, .. })) = instruction.op()?
        else {
            return None;
        };
        match instruction.operands() {
            (&[Operand::Register(found)], &[ref address, Operand::Register(expected), ..]) => {
                Some(Self { address, expected, found })
            }
            _ => None,
        }
    }
}

/// An address as it was before any conversion between state spaces.
fn location(ssa: &Ssa, address: &Operand) -> Operand {
    if let Operand::Memory(Address { base: Base::Register(base), offset }) = *address
        && let Some(conversion) = ssa.instruction(base)
        && let Some(Op::Memory(MemoryOp::ToGeneric(_) | MemoryOp::FromGeneric(_))) = conversion.op()
        && let Some(base) = conversion.operands().1[0].as_base()
    {
        return location(ssa, &Operand::Memory(Address { base, offset }));
    }
    address.clone()
}

fn is_invariant(ssa: &Ssa, id: LoopId, value: RegisterId, depth: u32) -> bool {
    let is_recomputed = |instruction: &Instruction| {
        instruction.effects().is_lane_wise()
            && instruction.reads().into_iter().all(|source| is_invariant(ssa, id, source, depth - 1))
    };
    !ssa.flow.contains(id, ssa.place(value).block()) || depth > 0 && ssa.instruction(value).is_some_and(is_recomputed)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    Constant(u64),
    /// It equals this one.
    Value(RegisterId),
}

/// One round of the loop, given how its swap turns out.
struct Round<'a> {
    outline: &'a Outline<'a>,
    swap: Swap<'a>,
    known: FxHashMap<RegisterId, Known>,
    /// Those that may be taken.
    edges: FxHashSet<(Node, Node)>,
}

impl<'a> Round<'a> {
    fn follow(outline: &'a Outline<'a>, id: LoopId, swap: Swap<'a>, succeeds: bool) -> Self {
        let flow = outline.flow();
        let mut round = Self { outline, swap, known: FxHashMap::default(), edges: FxHashSet::default() };
        for &block in flow.members(id) {
            let is_head = flow.predecessors(block).iter().any(|&from| flow.closed_by(from, block).is_some());
            let is_reached = flow.predecessors(block).iter().any(|&from| round.edges.contains(&(from, block)));
            if !is_reached && block != flow.loops()[id].head {
                continue;
            }
            for node in outline.nodes(block) {
                let [result] = node.results()[..] else { continue };
                let known = match &node.kind {
                    NodeKind::Phi { incoming, .. } => round.merged(block, incoming).filter(|_| !is_head),
                    _ if result == swap.found => succeeds.then(|| round.value(swap.expected)),
                    NodeKind::Instruction(instruction) => round.result(instruction, outline.ssa.ty(result).bits()),
                };
                round.known.extend(known.map(|known| (result, known)));
            }
            let successors = match *outline.terminator(block) {
                Terminator::Branch { condition, then, otherwise } => match round.value(condition) {
                    Known::Constant(truth) => vec![if truth == 0 { otherwise } else { then }],
                    Known::Value(_) => vec![then, otherwise],
                },
                ref other => other.successors(),
            };
            round.edges.extend(successors.into_iter().map(|next| (block, next.index())));
        }
        round
    }

    fn value(&self, value: RegisterId) -> Known {
        self.known.get(&value).copied().unwrap_or(Known::Value(value))
    }

    fn operand(&self, operand: &Operand) -> Option<Known> {
        match *operand {
            Operand::Register(value) => Some(self.value(value)),
            _ => self.outline.lane_tables.constant(operand).map(Known::Constant),
        }
    }

    /// What a phi is, if all the edges that may be taken agree.
    fn merged(&self, block: Node, incoming: &[RegisterId]) -> Option<Known> {
        let edges = incoming.iter().zip(self.outline.flow().predecessors(block));
        let mut values = edges.filter(|&(_, &from)| self.edges.contains(&(from, block))).map(|at| self.value(*at.0));
        values.next().filter(|&first| values.all(|other| other == first))
    }

    fn result(&self, instruction: &Instruction, bits: u32) -> Option<Known> {
        let sources: Vec<Known> = instruction.operands().1.iter().map(|at| self.operand(at)).collect::<Option<_>>()?;
        let outcomes = [self.swap.found, self.swap.expected].map(|value| self.value(value));
        match (instruction.op()?, &sources[..]) {
            (Op::Compare(CompareOp::SetPredicate(Comparison { relation, combine: None, ty, .. })), &[a, b])
                if matches!(relation, Relation::Equal | Relation::NotEqual)
                    && (a == b || !ty.is_float() && (outcomes == [a, b] || outcomes == [b, a])) =>
            {
                Some(Known::Constant(((a == b) == (*relation == Relation::Equal)).into()))
            }
            (Op::Compare(CompareOp::Select(_)), &[a, b, Known::Constant(truth)]) => {
                Some(if truth == 0 { b } else { a })
            }
            (Op::Bits(BitsOp::Logic(Logic::And, _)), _) if sources.contains(&Known::Constant(0)) => {
                Some(Known::Constant(0))
            }
            (Op::Bits(BitsOp::Logic(Logic::Or, _)), _) if bits == 1 && sources.contains(&Known::Constant(1)) => {
                Some(Known::Constant(1))
            }
            (Op::Memory(MemoryOp::Move { ty, lanes: 1 }), &[Known::Constant(value)]) if !ty.is_float() => {
                Some(Known::Constant(if bits == 1 { (value != 0).into() } else { ssa::low_bits(value, bits) }))
            }
            (op, _) => {
                let constant = |known: &Known| if let Known::Constant(value) = known { Some(*value) } else { None };
                let result = ssa::evaluate(op, &sources.iter().map(constant).collect::<Option<Vec<_>>>()?, bits)?;
                Some(Known::Constant(ssa::low_bits(result, bits)))
            }
        }
    }
}
