//! Numbers that depend on nothing but a thread's place in its block, and the arithmetic that computes them.

use std::iter::successors;
use std::rc::Rc;

use ptx_parser::{Axis, ScalarType, SpecialRegister};

use super::thread_values::low_bits;
use super::{Place, Ssa, untyped};
use crate::{Operand, RegisterId};

/// A number for each thread, by its linear index. It holds one period, whose length is a power of two.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Table(Rc<[u64]>);

impl Table {
    /// `period` is a power of two.
    pub fn new(period: usize, entry: impl FnMut(usize) -> u64) -> Self {
        let entries: Vec<u64> = (0..period).map(entry).collect();
        let mut period = entries.as_slice();
        while let (low, high) = period.split_at(period.len() / 2)
            && low == high
        {
            period = low;
        }
        Self(period.into())
    }

    pub fn constant(value: u64) -> Self {
        Self(Rc::new([value]))
    }

    pub fn period(&self) -> usize {
        self.0.len()
    }

    pub fn at(&self, thread: usize) -> u64 {
        self.0[thread % self.0.len()]
    }

    pub fn entries(&self) -> impl Iterator<Item = u64> {
        self.0.iter().copied()
    }

    pub fn as_constant(&self) -> Option<u64> {
        (self.period() == 1).then(|| self.0[0])
    }

    pub fn map(&self, function: impl Fn(u64) -> u64) -> Self {
        Self::new(self.period(), |thread| function(self.at(thread)))
    }

    pub fn zip(&self, other: &Self, function: impl Fn(u64, u64) -> u64) -> Self {
        Self::new(self.period().max(other.period()), |thread| function(self.at(thread), other.at(thread)))
    }

    /// Takes the least entry, as a signed number of `bits` bits, from all of them.
    pub fn without_least(&self, bits: u32) -> (Self, i64) {
        let signed = |entry: u64| (entry << (64 - bits)).cast_signed() >> (64 - bits);
        let least = self.entries().map(signed).fold(i64::MAX, i64::min);
        (self.map(|entry| low_bits(entry.wrapping_sub(least.cast_unsigned()), bits)), least)
    }

    /// Whether each aligned run of this many threads has one number.
    pub fn is_uniform_in(&self, threads: usize) -> bool {
        self.0.chunks(threads).all(|run| run.iter().all(|&entry| entry == run[0]))
    }

    /// The low bits in which all entries agree.
    pub fn common_low_bits(&self) -> u32 {
        self.entries().fold(0, |differing, entry| differing | entry ^ self.0[0]).trailing_zeros()
    }

    /// The table as a polynomial in the bits of the index: for each set of bits, what it contributes when all are set.
    /// `without` is the inverse of the operation that combines contributions.
    fn polynomial(&self, without: impl Fn(u64, u64) -> u64) -> Vec<Monomial> {
        let mut weights = self.0.to_vec();
        for bit in (0..self.period().ilog2()).map(|bit| 1 << bit) {
            for set in (0..self.period()).filter(|set| set & bit != 0) {
                weights[set] = without(weights[set], weights[set ^ bit]);
            }
        }
        (0..).zip(weights).filter(|&(_, weight)| weight != 0).map(|(bits, weight)| Monomial { bits, weight }).collect()
    }
}

#[derive(Clone, Copy)]
struct Monomial {
    bits: u64,
    weight: u64,
}

/// One operand of the sum, or exclusive or, that computes a table.
enum Summand {
    Constant(u64),
    /// `((index & mask) >> shift) * factor`
    Field {
        mask: u64,
        shift: u32,
        factor: u64,
    },
    /// `weight`, if all of `bits` are set.
    Conditional(Monomial),
}

impl Summand {
    /// Makes one field of the single bits whose weights are in proportion to them.
    fn gather(monomials: impl IntoIterator<Item = Monomial>) -> Vec<Self> {
        let mut summands = Vec::new();
        for monomial @ Monomial { bits, weight } in monomials {
            let field = summands.iter_mut().find_map(|summand| match summand {
                Self::Field { mask, shift, factor } if (bits >> *shift).wrapping_mul(*factor) == weight => Some(mask),
                _ => None,
            });
            match (bits.count_ones(), field) {
                (0, _) => summands.push(Self::Constant(weight)),
                (1, Some(mask)) => *mask |= bits,
                (1, None) => summands.push(Self::Field { mask: bits, shift: bits.ilog2(), factor: weight }),
                _ => summands.push(Self::Conditional(monomial)),
            }
        }
        summands
    }
}

/// An exclusive or can only take fields whose factor is a power of two, as others would carry.
fn with_single_bits(monomial: Monomial) -> Vec<Monomial> {
    let weights = (0..64).map(|bit| monomial.weight & 1 << bit).filter(|&weight| weight != 0);
    if monomial.bits.count_ones() == 1 {
        weights.map(|weight| Monomial { weight, ..monomial }).collect()
    } else {
        vec![monomial]
    }
}

impl Ssa {
    /// Adds the instructions that compute a table, in a block of this shape.
    pub fn tabulate(&mut self, table: &Table, bits: u32, shape: Option<[u32; 3]>, place: Place) -> RegisterId {
        let (ty, number) = (untyped(bits), |value| Operand::integer(low_bits(value, bits)));
        if let Some(value) = table.as_constant() {
            return self.compute(&format!("mov{ty}"), ty, [number(value)], place);
        }
        if bits < 32 {
            let word = self.tabulate(table, 32, shape, place).into();
            return match bits {
                1 => self.compute("setp.ne.b32", ty, [word, number(0)], place),
                _ => self.compute("cvt.u16.u32", ty, [word], place),
            };
        }
        let sum = Summand::gather(table.polynomial(u64::wrapping_sub));
        let exclusive = Summand::gather(table.polynomial(|a, b| a ^ b).into_iter().flat_map(with_single_bits));
        let (combine, summands) = if exclusive.len() < sum.len() { ("xor.b", exclusive) } else { ("add.u", sum) };
        let index = self.index_for_loop(shape.filter(|_| table.period() > 32), place);
        let index = if bits == 64 { self.compute("cvt.u64.u32", ty, [index.into()], place) } else { index };
        let mut apply =
            |name: &str, a: Operand, b| Operand::from(self.compute(&format!("{name}{bits}"), ty, [a, b], place));
        let mut total = None;
        // The constant comes last, so that tables which differ in nothing else share the rest.
        for summand in summands.into_iter().rev() {
            let operand = match summand {
                Summand::Constant(value) => number(value),
                Summand::Field { mask, shift, factor } => {
                    let masked = apply("and.b", index.into(), number(mask));
                    let field = apply("shr.u", masked, number(shift.into()));
                    apply("mul.lo.u", field, number(factor))
                }
                // The sum carries past the highest of the bits only if all are set.
                Summand::Conditional(Monomial { bits: set, weight }) => {
                    let top = set.ilog2() + 1;
                    let masked = apply("and.b", index.into(), number(set));
                    let carried = apply("add.u", masked, number((1 << top) - set));
                    let flag = apply("shr.u", carried, number(top.into()));
                    apply("mul.lo.u", flag, number(weight))
                }
            };
            total = Some(match total {
                Some(total) => apply(combine, total, operand),
                None => operand,
            });
        }
        self.compute(&format!("mov{ty}"), ty, [total.expect("a table that is not constant has a summand")], place)
    }

    /// Hides the thread's index from LLVM in an outer loop. To take a table out of that would save little time, and
    /// hold a register through all the inner ones.
    fn index_for_loop(&mut self, shape: Option<[u32; 3]>, place: Place) -> RegisterId {
        let (block, flow) = (place.block(), &self.flow);
        let outer = flow.enclosing(block).find(|&id| flow.loops().iter().any(|other| other.parent == Some(id)));
        let mut above = successors(Some(block), |&at| Some(self.dominators[at]).filter(|&next| next != at));
        let Some(home) = outer.and_then(|outer| above.find(|&at| flow.enclosing(at).next() == Some(outer))) else {
            return self.thread_index(shape, place);
        };
        let place = if home == block { place } else { Place::on_demand(home) };
        let index = self.thread_index(shape, place);
        self.hide(index, true, place)
    }

    /// The thread's linear index or, without a shape, its low five bits.
    fn thread_index(&mut self, shape: Option<[u32; 3]>, place: Place) -> RegisterId {
        let mut read = |register| self.compute("mov.u32", ScalarType::U32, [Operand::Special(register)], place);
        let Some(shape) = shape else { return read(SpecialRegister::Lane) };
        let [x, y, z] = Axis::ALL.map(|axis| read(SpecialRegister::ThreadIndex(axis)));
        let strides = [(y, shape[1], shape[0]), (z, shape[2], shape[0] * shape[1])];
        strides.into_iter().filter(|&(_, size, _)| size > 1).fold(x, |sum, (index, _, stride)| {
            let sources = [index.into(), Operand::integer(stride.into()), sum.into()];
            self.compute("mad.lo.u32", ScalarType::U32, sources, place)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ssa::ThreadValues;
    use crate::{Function, Instruction, Terminator};

    /// What the instructions for a table give in each thread.
    fn computed(table: &Table, bits: u32, shape: [u32; 3]) -> Option<Table> {
        let mut function = Function::default();
        function.add_block(Vec::new(), Terminator::Return);
        let (mut ssa, place) = (Ssa::new(function), Place::start_of(0));
        let value = ssa.tabulate(table, bits, Some(shape), place);
        // Or nothing would need it.
        ssa.add_instruction(Instruction::ptx("st.b32", vec![Operand::integer(0), value.into()], 0), place);
        ThreadValues::new(&ssa, Some(shape)).get(value).cloned()
    }

    #[test]
    fn a_table_is_computed_in_every_width_and_shape_of_block() {
        let entries: [fn(u64) -> u64; 7] = [
            |_| u64::MAX,
            |thread| thread / 4 * 144 + thread % 4 * 2 + 7,
            |thread| (thread * 16) ^ (thread / 8 % 8 * 16),
            |thread| 5_u64.wrapping_sub(3 * thread),
            |thread| (thread % 32 == 31).into(),
            |thread| thread % 3,
            |thread| (thread + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(thread as u32),
        ];
        for (number, entry) in entries.into_iter().enumerate() {
            for shape in [[32, 1, 1], [64, 1, 1], [32, 4, 1], [16, 4, 1], [8, 4, 4]] {
                for bits in [1, 16, 32, 64] {
                    let threads = shape.iter().product::<u32>() as usize;
                    let table = Table::new(threads, |thread| low_bits(entry(thread as u64), bits));
                    assert_eq!(computed(&table, bits, shape), Some(table), "table {number}, {bits} bits, {shape:?}");
                }
            }
        }
    }
}
