//! Takes an integer apart into a sum: multiples of values that are not understood, and a [`Table`].

mod emit;
mod phis;

use ptx_parser::instruction::bits::{BitsOp, Direction, Logic};
use ptx_parser::instruction::compare::CompareOp;
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::integer::{IntegerOp, Product, ProductPart};
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, ScalarType, StateSpace};
use rustc_hash::FxHashMap;

use self::phis::{Drift, Stage};
use super::thread_values::low_bits;
use super::{Divergence, Divergences, NodeKind, Ssa, Table, ThreadValues};
use crate::{Address, Arena, Base, Id, Operand, RegisterId, Storage, Variable, VariableId};

/// A longer sum would cost more to compute again than it could save.
const MOST_TERMS: usize = 5;

/// All arithmetic is modulo the width that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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
    /// A value, cut or extended with zeros.
    Value(RegisterId),
    /// A value, extended with its sign.
    Signed(RegisterId),
    /// How far a loop has advanced its pointers.
    Drift(Id<Drift>),
    Stage(Id<Stage>),
}

impl Term {
    /// `None` for the terms that are uniform by their nature.
    pub fn value(&self) -> Option<RegisterId> {
        match *self {
            Self::Value(value) | Self::Signed(value) => Some(value),
            Self::Variable(_) | Self::Drift(_) | Self::Stage(_) => None,
        }
    }

    pub fn map_value(&self, function: impl FnOnce(RegisterId) -> RegisterId) -> Self {
        match *self {
            Self::Value(value) => Self::Value(function(value)),
            Self::Signed(value) => Self::Signed(function(value)),
            Self::Variable(_) | Self::Drift(_) | Self::Stage(_) => self.clone(),
        }
    }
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

    /// Takes the least entry out of the table.
    pub fn without_constant(self, bits: u32) -> (Self, i64) {
        let (table, constant) = self.table.without_least(bits);
        (Self { table, ..self }, constant)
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
    drifts: Arena<Drift>,
    stages: Arena<Stage>,
    /// The phi for each drift or stage that has been needed.
    phis: FxHashMap<Term, RegisterId>,
}

impl<'a> Affines<'a> {
    pub fn new(
        variables: &'a Arena<Variable>,
        tables: &'a ThreadValues,
        divergences: &'a Divergences,
        scope: Divergence,
    ) -> Self {
        Self {
            variables,
            tables,
            divergences,
            scope,
            known: FxHashMap::default(),
            drifts: Arena::default(),
            stages: Arena::default(),
            phis: FxHashMap::default(),
        }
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
        let most_terms = if self.is_uniform(value) { 1 } else { MOST_TERMS };
        let is_short = |sum: &Affine| {
            sum.terms.iter().filter(|(term, _)| !matches!(term, Term::Variable(_))).count() <= most_terms
        };
        let sum = match self.expand(ssa, value, bits) {
            Some(sum) if is_short(&sum) => sum.cut(bits),
            Some(long) => Affine::term(Term::Value(value), long.alignment()),
            None => Affine::term(Term::Value(value), self.alignment_of_choice(ssa, value, bits).unwrap_or(0)),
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

    /// The low bits that are zero in whatever a phi or a selection picks, as in the offset of a pipeline's stage.
    fn alignment_of_choice(&mut self, ssa: &Ssa, value: RegisterId, bits: u32) -> Option<u32> {
        let choices = match &ssa.node(value).kind {
            NodeKind::Phi { incoming, .. } => incoming.iter().map(|&value| value.into()).collect(),
            NodeKind::Instruction(at) if matches!(at.op(), Some(Op::Compare(CompareOp::Select(_)))) => {
                at.operands().1[..2].to_vec()
            }
            NodeKind::Instruction(_) => return None,
        };
        choices.iter().map(|choice| Some(self.operand(ssa, choice, bits)?.alignment())).min()?
    }

    fn expand(&mut self, ssa: &Ssa, value: RegisterId, bits: u32) -> Option<Affine> {
        let instruction = match &ssa.node(value).kind {
            NodeKind::Phi { incoming, .. } => {
                return self.induction(ssa, value, incoming, bits).or_else(|| self.staged(ssa, value, incoming, bits));
            }
            NodeKind::Instruction(instruction) => instruction,
        };
        let ([Operand::Register(_)], sources) = instruction.operands() else { return None };
        let tables = self.tables;
        let factor = |index: usize, ty: ScalarType| Some(extend(tables.constant(&sources[index])?, ty));
        // Its own sum, if it has all the bits that are wanted, and otherwise one term.
        let mut typed = |index: usize, ty: Option<ScalarType>| match (ty.filter(|ty| ty.bits() < bits), &sources[index])
        {
            (None, source) => self.operand(ssa, source, bits),
            (Some(ty), source) if let Some(table) = tables.operand(source) => {
                Some(Affine::table(table.map(|entry| extend(entry, ty))))
            }
            (Some(ty), &Operand::Register(source)) if ssa.ty(source).bits() == ty.bits() => {
                Some(Affine::term(if ty.is_signed() { Term::Signed(source) } else { Term::Value(source) }, 0))
            }
            (Some(_), _) => None,
        };
        if let Op::Integer(IntegerOp::Multiply(product) | IntegerOp::MultiplyAdd { product, saturate: false }) =
            *instruction.op()?
        {
            let Product { ty, part, narrow: false } = product else { return None };
            let is_whole =
                part == ProductPart::Low && ty.bits() >= bits || part == ProductPart::Wide && 2 * ty.bits() >= bits;
            let (index, factor) =
                factor(1, ty).map(|it| (0, it)).or(factor(0, ty).map(|it| (1, it))).filter(|_| is_whole)?;
            let product = typed(index, Some(ty))?.times(factor);
            return Some(if sources.len() == 2 { product } else { product.plus(typed(2, None)?) });
        }
        if let Op::Convert(ConvertOp::Integer { to, from, saturate: false }) = *instruction.op()? {
            return typed(0, Some(from)).filter(|_| to.bits() >= bits);
        }
        let mut source = |index: usize| typed(index, None);
        match *instruction.op()? {
            Op::Memory(MemoryOp::Move { ty, lanes: 1 }) if ty.bits() >= bits && !ty.is_float() => source(0),
            Op::Memory(MemoryOp::ToGeneric(space) | MemoryOp::FromGeneric(space))
                if space == StateSpace::Global || space == StateSpace::Shared && bits <= 32 =>
            {
                source(0)
            }
            Op::Integer(IntegerOp::Add { ty, saturate: false }) if ty.bits() >= bits => {
                Some(source(0)?.plus(source(1)?))
            }
            Op::Integer(IntegerOp::Subtract { ty, saturate: false }) if ty.bits() >= bits => {
                Some(source(0)?.plus(source(1)?.times(u64::MAX)))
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

    fn is_uniform(&self, value: RegisterId) -> bool {
        self.divergences.value(value) <= self.scope
    }
}

/// The low bits of `value`, extended as a `ty`.
fn extend(value: u64, ty: ScalarType) -> u64 {
    let unused = 64 - ty.bits();
    if ty.is_signed() {
        ((value << unused).cast_signed() >> unused).cast_unsigned()
    } else {
        low_bits(value, ty.bits())
    }
}
