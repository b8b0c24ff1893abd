//! Finds the generic addresses that can only point into one state space.
//!
//! An access through such an address needs no flat instruction, which cannot take a scalar base, waits on two counters,
//! and makes some atomics test the address. LLVM cannot find them, because PTX computes addresses as integers.
//!
//! The analysis ignores control flow: a register is described by all that is ever written to it.

use ptx_parser::instruction::bits::{BitsOp, Direction, Logic};
use ptx_parser::instruction::compare::CompareOp;
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::integer::IntegerOp;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, StateSpace};

use crate::convergence::StepKind;
use crate::signature::Memory;
use crate::{Action, Address, Base, Function, Instruction, Operand, Program};

/// What a 64-bit value may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    /// Nothing has been seen to write it.
    Unset,
    /// A number or a global address. Whatever comes from the host is one.
    Plain,
    /// A generic address in the window of shared or local memory.
    Window(StateSpace),
    Unknown,
}

use Content::{Plain, Unknown, Unset, Window};

impl Content {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Unset, only) | (only, Unset) => only,
            _ if self == other => self,
            _ => Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Unset, _) | (_, Unset) => Unset,
            (Plain, only) | (only, Plain) => only,
            _ => Unknown,
        }
    }

    /// As an operand of arithmetic that makes no sense for an address in a window.
    fn as_number(self) -> Self {
        if matches!(self, Window(_)) { Unknown } else { self }
    }
}

pub(crate) fn infer(program: &mut Program) {
    for function in program.functions.values_mut() {
        let contents = Contents::of(function).registers;
        for (register, content) in function.registers.values_mut().zip(contents) {
            register.points_into = match content {
                Plain => Some(StateSpace::Global),
                Window(space) => Some(space),
                Unset | Unknown => None,
            };
        }
    }
}

struct Contents {
    registers: Vec<Content>,
}

impl Contents {
    fn of(function: &Function) -> Self {
        let is_wide = |register: crate::RegisterId| function.registers[register].ty.bits() >= 64;
        let registers = function.registers.ids().map(|register| if is_wide(register) { Unset } else { Plain });
        let mut contents = Self { registers: registers.collect() };
        let mut changed = true;
        let merge = |contents: &mut Self, register: crate::RegisterId, content| {
            let known = &mut contents.registers[register.index()];
            is_wide(register) && std::mem::replace(known, known.or(content)) != *known
        };
        for parameter in &function.parameters {
            parameter.for_each_register(&mut |register| _ = merge(&mut contents, register, Unknown));
        }
        let order = function.reverse_postorder();
        while std::mem::take(&mut changed) {
            for instruction in order.iter().flat_map(|&block| &function.blocks[block].instructions) {
                let content = contents.result(instruction);
                instruction.for_each_written(|register| changed |= merge(&mut contents, register, content));
            }
        }
        contents
    }

    fn operand(&self, operand: &Operand) -> Content {
        match *operand {
            Operand::Register(register) | Operand::AddressOf(Address { base: Base::Register(register), .. }) => {
                self.registers[register.index()]
            }
            // A large constant may be what lifts the upper half of an address back into place.
            Operand::Immediate(_) if operand.as_integer().is_some_and(|bits| bits as i64 >= 1 << 32) => Unknown,
            // In its own space, a variable's address is global or a mere offset.
            Operand::Immediate(_) | Operand::AddressOf(_) => Plain,
            _ => Unknown,
        }
    }

    fn result(&self, instruction: &Instruction) -> Content {
        let of = |operand| self.operand(operand);
        let numbers = |operands: &[Operand]| {
            operands.iter().map(|operand| self.operand(operand).as_number()).fold(Plain, Content::plus)
        };
        let op = match &instruction.action {
            Action::Ptx { op, .. } => op,
            Action::Copy { from: from @ Operand::Register(_), .. } => return of(from),
            // A register gets back what it had, whatever else its slot is used for.
            Action::Step(step) if step.kind == StepKind::Carry => return Unset,
            _ => return Unknown,
        };
        let effects = instruction.effects();
        match (op, instruction.operands().1) {
            (Op::Memory(MemoryOp::Move { lanes: 1, .. }), [a]) => of(a),
            (Op::Memory(MemoryOp::ToGeneric(space @ (StateSpace::Shared | StateSpace::Local))), _) => Window(*space),
            (Op::Memory(MemoryOp::ToGeneric(_) | MemoryOp::FromGeneric(_)), _) => Plain,
            _ if effects.reads == Some(Memory::Constant) => Plain,
            (Op::Memory(MemoryOp::Load(access)), _) if access.ty.bits() < 64 => Plain,
            _ if !effects.is_lane_wise() => Unknown,
            (Op::Convert(ConvertOp::Integer { from, .. }), [a]) => {
                if from.bits() < 64 {
                    Plain
                } else {
                    of(a)
                }
            }
            (Op::Compare(CompareOp::Select(_)), [a, b, _]) => of(a).or(of(b)),
            (Op::Integer(IntegerOp::Add { .. }), [a, b]) => of(a).plus(of(b)),
            (Op::Integer(IntegerOp::Subtract { .. }), [a, b]) => of(a).plus(of(b).as_number()),
            (Op::Integer(IntegerOp::MultiplyAdd { .. }), [factors @ .., c]) => numbers(factors).plus(of(c)),
            (Op::Bits(BitsOp::Logic(Logic::And, _)), [a, mask]) if is_alignment_mask(mask) => of(a),
            (Op::Bits(BitsOp::Shift(Direction::Left, _)), [_, count]) if count.as_integer().is_none_or(|n| n >= 32) => {
                Unknown
            }
            (Op::Integer(_) | Op::Bits(BitsOp::Logic(..) | BitsOp::Not(_) | BitsOp::Shift(..)), all) => numbers(all),
            _ => Unknown,
        }
    }
}

fn is_alignment_mask(operand: &Operand) -> bool {
    operand.as_integer().is_some_and(|bits| bits.leading_ones() >= 32)
}
