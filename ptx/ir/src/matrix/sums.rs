//! Integers, mostly addresses, in another layout. Only the terms that are not understood have to change lanes.

use super::fragment::{Layout, Source};
use super::gather::Gatherer;
use crate::RegisterId;
use crate::flow::Node;
use crate::ssa::{Affine, Divergence, Place, Table, Term};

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

impl Sum {
    /// `None` unless only the table varies between lanes.
    pub fn into_affine(self) -> Option<Affine> {
        let uniform =
            |Addend { term, layout, factor }| Some((term, factor.as_constant().filter(|_| Option::is_none(&layout))?));
        let mut terms: Vec<_> = self.terms.into_iter().map(uniform).collect::<Option<_>>()?;
        terms.sort_unstable();
        Some(Affine { terms, zeros: 0, table: self.table })
    }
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
        let kept_bits = match term.value().filter(|&value| !self.facts.is_uniform(value)) {
            Some(value) if self.facts.divergences.value(value) <= Divergence::Warp => Some(32),
            varying => varying.and(Some(63)),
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
        let identity = Layout::identity(self.lanes());
        let gathered = |Addend { term, layout, factor }: &Addend| {
            (term.map_value(|value| self.gather(&[value], layout.as_ref().unwrap_or(&identity), block)), factor.clone())
        };
        let terms = terms.iter().map(gathered).collect();
        self.affines.add_products(self.ssa, terms, table, *bits, Place::on_demand(block))
    }
}
