//! Takes an integer apart into a sum: multiples of values that are not understood, and a [`Table`].

use ptx_parser::instruction::bits::{BitsOp, Direction, Logic};
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::integer::{IntegerOp, Product, ProductPart};
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, StateSpace};
use rustc_hash::FxHashMap;

use super::thread_values::low_bits;
use super::{Divergence, Divergences, NodeKind, Ssa, Table, ThreadValues};
use crate::{Address, Arena, Base, Operand, RegisterId, Storage, Variable, VariableId};

/// A longer sum would cost more to compute again than it could save.
const MOST_TERMS: usize = 4;

/// All arithmetic is modulo the width that was asked for.
#[derive(Clone, Debug)]
pub struct Affine {
    /// Each with its factor, in order.
    pub terms: Vec<(Term, u64)>,
    /// So many low bits of the sum of the terms are zero.
    pub zeros: u32,
    pub table: Table,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    /// Its address.
    Variable(VariableId),
    /// The low bits of a value that is at least as wide.
    Value(RegisterId),
    /// A value less a table, which leaves it the same in all threads that run together.
    Induction(RegisterId, Table),
}

impl Affine {
    fn table(table: Table) -> Self {
        Self { terms: Vec::new(), zeros: 64, table }
    }

    fn term(term: Term, zeros: u32) -> Self {
        Self { terms: vec![(term, 1)], zeros, table: Table::constant(0) }
    }

    fn plus(mut self, other: Self) -> Self {
        for (term, factor) in other.terms {
            match self.terms.binary_search_by(|(known, _)| known.cmp(&term)) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(factor),
                Err(index) => self.terms.insert(index, (term, factor)),
            }
        }
        Self {
            terms: self.terms,
            zeros: self.zeros.min(other.zeros),
            table: self.table.zip(&other.table, u64::wrapping_add),
        }
    }

    fn times(mut self, factor: u64) -> Self {
        self.terms.iter_mut().for_each(|(_, own)| *own = own.wrapping_mul(factor));
        let table = self.table.map(|entry| entry.wrapping_mul(factor));
        Self { terms: self.terms, zeros: (self.zeros + factor.trailing_zeros()).min(64), table }
    }

    fn cut(mut self, bits: u32) -> Self {
        self.terms.iter_mut().for_each(|(_, factor)| *factor = low_bits(*factor, bits));
        self.terms.retain(|&(_, factor)| factor != 0);
        Self { table: self.table.map(|entry| low_bits(entry, bits)), ..self }
    }

    /// The low bits that are zero in every thread.
    fn alignment(&self) -> u32 {
        self.table.entries().map(u64::trailing_zeros).fold(self.zeros, u32::min)
    }
}

/// Finds sums on demand, and remembers them.
pub struct Affines<'a> {
    variables: &'a Arena<Variable>,
    tables: &'a ThreadValues,
    divergences: &'a Divergences,
    /// The threads that run together.
    scope: Divergence,
    known: FxHashMap<(RegisterId, u32), Affine>,
}

impl<'a> Affines<'a> {
    pub fn new(
        variables: &'a Arena<Variable>,
        tables: &'a ThreadValues,
        divergences: &'a Divergences,
        scope: Divergence,
    ) -> Self {
        Self { variables, tables, divergences, scope, known: FxHashMap::default() }
    }

    /// The low `bits` bits of an address that has at least as many, and names no element of a variable.
    pub fn address(&mut self, ssa: &Ssa, Address { base, offset }: Address, bits: u32) -> Affine {
        let base = match base {
            Base::Zero => Affine::table(Table::constant(0)),
            Base::Register(register) => self.value(ssa, register, bits),
            Base::Variable(id) | Base::Element(id, _) => {
                Affine::term(Term::Variable(id), self.variables[id].least_alignment().trailing_zeros())
            }
        };
        base.plus(Affine::table(Table::constant(offset as u64))).cut(bits)
    }

    /// The low `bits` bits of a value that has at least as many.
    pub fn value(&mut self, ssa: &Ssa, value: RegisterId, bits: u32) -> Affine {
        if let Some(table) = self.tables.get(value) {
            return Affine::table(table.clone()).cut(bits);
        }
        if let Some(known) = self.known.get(&(value, bits)) {
            return known.clone();
        }
        // Also the answer meanwhile, should a phi lead back here.
        self.known.insert((value, bits), Affine::term(Term::Value(value), 0));
        let sum = match self.expand(ssa, value, bits) {
            Some(sum) if sum.terms.len() <= MOST_TERMS => sum.cut(bits),
            long => Affine::term(Term::Value(value), long.map_or(0, |sum| sum.alignment())),
        };
        self.known.insert((value, bits), sum.clone());
        sum
    }

    fn operand(&mut self, ssa: &Ssa, operand: &Operand, bits: u32) -> Option<Affine> {
        match *operand {
            Operand::Register(register) => (ssa.ty(register).bits() >= bits).then(|| self.value(ssa, register, bits)),
            Operand::AddressOf(address @ Address { base: Base::Variable(id), .. }) => {
                (self.variables[id].storage != Storage::Frame).then(|| self.address(ssa, address, bits))
            }
            _ => self.tables.operand(operand).map(|table| Affine::table(table).cut(bits)),
        }
    }

    fn expand(&mut self, ssa: &Ssa, value: RegisterId, bits: u32) -> Option<Affine> {
        let instruction = match &ssa.node(value).kind {
            NodeKind::Phi { incoming, .. } => return self.induction(ssa, value, incoming, bits),
            NodeKind::Instruction(instruction) => instruction,
        };
        let ([Operand::Register(_)], sources) = instruction.operands() else { return None };
        let tables = self.tables;
        let mut source = |index: usize| self.operand(ssa, &sources[index], bits);
        let scaled = |Product { ty, part, narrow }, a: Affine, b: Affine| {
            let (sum, factor) = if b.terms.is_empty() && b.table.period() == 1 { (a, b) } else { (b, a) };
            let is_plain = !narrow && part != ProductPart::High && ty.bits() >= bits && factor.terms.is_empty();
            Some(sum.times(factor.table.as_constant().filter(|_| is_plain)?))
        };
        match *instruction.op()? {
            Op::Memory(MemoryOp::Move { ty, lanes: 1 }) if ty.bits() >= bits && !ty.is_float() => source(0),
            Op::Memory(MemoryOp::ToGeneric(space) | MemoryOp::FromGeneric(space))
                if space == StateSpace::Global || space == StateSpace::Shared && bits <= 32 =>
            {
                source(0)
            }
            Op::Convert(ConvertOp::Integer { to, from, saturate: false }) if to.bits().min(from.bits()) >= bits => {
                source(0)
            }
            Op::Integer(IntegerOp::Add { ty, saturate: false }) if ty.bits() >= bits => {
                Some(source(0)?.plus(source(1)?))
            }
            Op::Integer(IntegerOp::Subtract { ty, saturate: false }) if ty.bits() >= bits => {
                Some(source(0)?.plus(source(1)?.times(u64::MAX)))
            }
            Op::Integer(IntegerOp::Multiply(product)) => scaled(product, source(0)?, source(1)?),
            Op::Integer(IntegerOp::MultiplyAdd { product, saturate: false }) => {
                Some(scaled(product, source(0)?, source(1)?)?.plus(source(2)?))
            }
            Op::Bits(BitsOp::Shift(Direction::Left, ty)) if ty.bits() >= bits => {
                Some(source(0)?.times(1_u64.checked_shl(tables.constant(&sources[1])?.try_into().ok()?)?))
            }
            // Below the terms, these act on the table alone.
            Op::Bits(BitsOp::Logic(logic @ (Logic::Or | Logic::Xor), ty)) if ty.bits() >= bits => {
                let (a, b) = (source(0)?, source(1)?);
                let (sum, mask) = if b.terms.is_empty() { (a, b) } else { (b, a) };
                let is_below =
                    mask.terms.is_empty() && mask.table.entries().all(|entry| entry.unbounded_shr(sum.zeros) == 0);
                let table = sum.table.zip(&mask.table, |a, b| if logic == Logic::Or { a | b } else { a ^ b });
                is_below.then_some(Affine { table, ..sum })
            }
            _ => None,
        }
    }

    /// A pointer that all threads advance alike keeps the differences that it started with.
    fn induction(&mut self, ssa: &Ssa, phi: RegisterId, incoming: &[RegisterId], bits: u32) -> Option<Affine> {
        let is_together = self.divergences.entry(&ssa.flow, ssa.place(phi).block()) <= self.scope;
        let mut starts = incoming.iter().filter(|&&value| !self.advances(ssa, value, phi));
        let (&start, None, true) = (starts.next()?, starts.next(), is_together && !self.is_uniform(phi)) else {
            return None;
        };
        let Affine { terms, table, .. } = self.value(ssa, start, bits);
        let is_uniform = terms.iter().all(|(term, _)| !matches!(*term, Term::Value(value) if !self.is_uniform(value)));
        is_uniform.then(|| Affine::term(Term::Induction(phi, table.clone()), 0).plus(Affine::table(table)))
    }

    /// Whether `value` is `phi` plus something uniform.
    fn advances(&self, ssa: &Ssa, mut value: RegisterId, phi: RegisterId) -> bool {
        let is_step = |operand: &Operand| match *operand {
            Operand::Register(register) => self.is_uniform(register),
            _ => operand.as_integer().is_some(),
        };
        while value != phi {
            let Some(instruction) = ssa.instruction(value) else { return false };
            value = match (instruction.op(), instruction.operands().1) {
                (Some(Op::Integer(IntegerOp::Add { ty, saturate: false })), [a, b])
                    if ty.bits() == ssa.ty(phi).bits() =>
                {
                    match (a, b) {
                        (&Operand::Register(earlier), step) | (step, &Operand::Register(earlier)) if is_step(step) => {
                            earlier
                        }
                        _ => return false,
                    }
                }
                _ => return false,
            };
        }
        true
    }

    fn is_uniform(&self, value: RegisterId) -> bool {
        self.divergences.value(value) <= self.scope
    }
}
