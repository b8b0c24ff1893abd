//! Integers, mostly addresses, in another layout. Only the terms that are not understood have to change lanes.

use ptx_parser::ScalarType;

use super::fragment::{Layout, Source};
use super::gather::Gatherer;
use crate::flow::Node;
use crate::ssa::{Affine, Divergence, Place, Table, Term, low_bits, untyped};
use crate::{Operand, RegisterId};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Sum {
    pub bits: u32,
    pub terms: Vec<Addend>,
    pub table: Table,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Addend {
    term: Term,
    /// `None` if the term is uniform.
    layout: Option<Layout>,
    /// It is zero in the lanes whose value lacks the term.
    factor: Table,
}

impl Gatherer<'_> {
    /// `sums` has one sum for each value of the layout.
    pub fn sum(&self, sums: &[Affine], layout: &Layout, bits: u32) -> Sum {
        let mut terms: Vec<&Term> = sums.iter().flat_map(|sum| &sum.terms).map(|(term, _)| term).collect();
        terms.sort_unstable();
        terms.dedup();
        let addend = |term: &Term| {
            let factor = |sum: &Affine| sum.terms.iter().find(|(own, _)| own == term).map_or(0, |&(_, factor)| factor);
            self.addend(term.clone(), layout, layout.table(|source| factor(&sums[source.value()])))
        };
        let table = layout.apply(&sums.iter().map(|sum| &sum.table).collect::<Vec<_>>());
        Sum {
            bits,
            terms: terms.into_iter().map(addend).filter(|addend| addend.factor != Table::constant(0)).collect(),
            table,
        }
    }

    pub fn addend(&self, term: Term, layout: &Layout, factor: Table) -> Addend {
        let kept_bits = match term {
            Term::Value(value) if self.facts.is_uniform(value) => None,
            Term::Value(value) if self.facts.divergences.value(value) <= Divergence::Warp => Some(32),
            Term::Value(_) => Some(63),
            Term::Variable(_) | Term::Induction(..) => None,
        };
        Addend { term, layout: kept_bits.map(|kept| layout.map(|source| Source::new(0, source.lane() & kept))), factor }
    }

    /// These values as one sum, if that is simpler than they are.
    pub fn sum_of_values(&mut self, values: &[RegisterId], layout: &Layout) -> Option<Sum> {
        let bits = Some(self.ssa.ty(values[0]).bits()).filter(|bits| matches!(bits, 32 | 64))?;
        let sums: Vec<Affine> = values.iter().map(|&value| self.affines.value(self.ssa, value, bits)).collect();
        let is_itself = values.len() == 1 && sums[0].terms.iter().any(|(term, _)| *term == Term::Value(values[0]));
        let is_simpler = !is_itself && sums.iter().all(|sum| sum.terms == sums[0].terms);
        let sum = is_simpler.then(|| self.sum(&sums, layout, bits))?;
        (sum.terms.iter().filter(|addend| addend.layout.is_some()).count() <= 1).then_some(sum)
    }

    pub fn add_up(&mut self, Sum { bits, terms, table }: &Sum, block: Node) -> RegisterId {
        let (bits, ty, place) = (*bits, untyped(*bits), Place::on_demand(block));
        // The uniform part first, where scalar instructions can add it up.
        let mut terms: Vec<&Addend> = terms.iter().collect();
        terms.sort_by_key(|addend| addend.layout.is_some() || addend.factor.period() > 1);
        let mut total = self.tabulate(&Table::constant(0), bits, block);
        for Addend { term, layout, factor } in terms {
            let value = match *term {
                Term::Variable(variable) => {
                    self.ssa.compute(&format!("mov.u{bits}"), ty, [Operand::variable(variable)], place)
                }
                Term::Value(value) => {
                    let layout = layout.clone().unwrap_or_else(|| Layout::identity(self.core.lanes()));
                    let value = self.gather(&[value], &layout, block);
                    self.resize(value, ty, place)
                }
                Term::Induction(value, ref start) => {
                    let value = self.in_thread_layout(value, block);
                    let sources = [self.resize(value, ty, place), self.tabulate(start, bits, block)];
                    self.ssa.compute(&format!("sub.u{bits}"), ty, sources.map(Operand::from), place)
                }
            };
            let sources = [value, self.tabulate(factor, bits, block), total].map(Operand::from);
            total = self.ssa.compute(&format!("mad.lo.u{bits}"), ty, sources, place);
        }
        let sources = [total, self.tabulate(&table.map(|entry| low_bits(entry, bits)), bits, block)];
        self.ssa.compute(&format!("add.u{bits}"), ty, sources.map(Operand::from), place)
    }

    fn resize(&mut self, value: RegisterId, ty: ScalarType, place: Place) -> RegisterId {
        let (from, to) = (self.ssa.ty(value).bits(), ty.bits());
        if from == to { value } else { self.ssa.compute(&format!("cvt.u{to}.u{from}"), ty, [value.into()], place) }
    }
}
