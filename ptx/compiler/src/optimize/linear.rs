//! An integer or address as a constant plus multiples of other values, in arithmetic that wraps.

use inkwell::values::InstructionOpcode as Opcode;

use crate::llvm::{Facts, Node};

/// Beyond this many operations a value stays whole, which bounds the time that is spent on each.
const MOST_STEPS: usize = 48;

/// How a value that is narrower than the sum is widened. A wider one is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Widening {
    None,
    Zero,
    Sign,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term<'c> {
    pub node: Node<'c>,
    pub widening: Widening,
    pub factor: i64,
}

#[derive(Clone, Debug)]
pub struct Linear<'c> {
    bits: u32,
    pub terms: Vec<Term<'c>>,
    pub constant: i64,
    /// The instructions that compute it from the terms.
    pub steps: Vec<Node<'c>>,
}

impl<'c> Linear<'c> {
    /// `bits` is 32 or 64, and the width of `node`. A pointer that is not made from an integer becomes a term.
    pub fn of(node: Node<'c>, bits: u32) -> Self {
        let mut sum = Self { bits, terms: Vec::new(), constant: 0, steps: Vec::new() };
        sum.add(Term { node, widening: Widening::None, factor: 1 });
        let wrap = |number: i64| number << (64 - bits) >> (64 - bits);
        sum.constant = wrap(sum.constant);
        sum.terms.iter_mut().for_each(|term| term.factor = wrap(term.factor));
        sum.terms.retain(|term| term.factor != 0);
        sum
    }

    /// How many low bits are zero in every term.
    pub fn trailing_zeros(&self, facts: &Facts) -> u32 {
        let of = |term: &Term| {
            term.factor.trailing_zeros() + term.node.integer_bits().map_or(0, |_| facts.trailing_zeros(term.node))
        };
        self.terms.iter().map(of).fold(self.bits, u32::min)
    }

    /// The constant that it adds up to with `other`, if their terms cancel.
    pub fn constant_sum(&self, other: &Self) -> Option<i64> {
        let is_cancelled = |term: &Term| other.terms.contains(&Term { factor: term.factor.wrapping_neg(), ..*term });
        let cancel = self.terms.len() == other.terms.len() && self.terms.iter().all(is_cancelled);
        cancel.then_some(self.constant.wrapping_add(other.constant) << (64 - self.bits) >> (64 - self.bits))
    }

    fn add(&mut self, term: Term<'c>) {
        if let Some(constant) = widened_constant(term.node, term.widening) {
            self.constant = self.constant.wrapping_add(constant.wrapping_mul(term.factor));
        } else if let Some(parts) = self.parts(term).filter(|_| self.steps.len() < MOST_STEPS) {
            self.steps.push(term.node);
            parts.into_iter().for_each(|part| self.add(part));
        } else if let Some(same) = self.terms.iter_mut().find(|it| (it.node, it.widening) == (term.node, term.widening))
        {
            same.factor = same.factor.wrapping_add(term.factor);
        } else {
            self.terms.push(term);
        }
    }

    fn parts(&self, Term { node, widening, factor }: Term<'c>) -> Option<Vec<Term<'c>>> {
        let part = |index, times: i64| Term { node: node.operand(index), widening, factor: factor.wrapping_mul(times) };
        let (opcode, instruction) = (node.opcode()?, node.instruction());
        let source_bits = || node.operand(0).integer_bits();
        // Widening passes through an operation only if that cannot wrap.
        let is_exact = || match widening {
            Widening::None => true,
            Widening::Zero => instruction.get_no_unsigned_wrap_flag() == Ok(true),
            Widening::Sign => instruction.get_no_signed_wrap_flag() == Ok(true),
        };
        Some(match opcode {
            Opcode::Add if is_exact() => vec![part(0, 1), part(1, 1)],
            Opcode::Or if instruction.get_disjoint_flag() == Ok(true) => vec![part(0, 1), part(1, 1)],
            Opcode::Sub if is_exact() => vec![part(0, 1), part(1, -1)],
            Opcode::Mul if is_exact() => vec![part(0, widened_constant(node.operand(1), widening)?)],
            Opcode::Shl if is_exact() => vec![part(0, 1i64.checked_shl(node.operand(1).constant()?.try_into().ok()?)?)],
            Opcode::IntToPtr if source_bits()? == self.bits => vec![part(0, 1)],
            Opcode::GetElementPtr if node.as_offset()?.1.integer_bits()? == self.bits => vec![part(0, 1), part(1, 1)],
            Opcode::Trunc if widening == Widening::None && source_bits()? <= 64 => vec![part(0, 1)],
            Opcode::ZExt | Opcode::SExt if source_bits()? >= self.bits => vec![part(0, 1)],
            Opcode::ZExt if source_bits()? == 32 => vec![Term { widening: Widening::Zero, ..part(0, 1) }],
            Opcode::SExt if source_bits()? == 32 => vec![Term { widening: Widening::Sign, ..part(0, 1) }],
            _ => return None,
        })
    }
}

fn widened_constant(node: Node, widening: Widening) -> Option<i64> {
    node.constant().map(|constant| if widening == Widening::Zero { i64::from(constant as u32) } else { constant })
}
