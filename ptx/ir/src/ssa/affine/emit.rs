//! Turns sums back into instructions.

use super::{Affine, Affines, Term};
use crate::ssa::{Place, Ssa, Table, untyped};
use crate::{Operand, RegisterId};

impl Affines<'_> {
    /// Adds the instructions that compute a sum.
    pub fn add_up(&mut self, ssa: &mut Ssa, sum: &Affine, bits: u32, place: Place) -> RegisterId {
        let terms = sum.terms.iter().map(|(term, factor)| (term.clone(), Table::constant(*factor)));
        self.add_products(ssa, terms.collect(), &sum.table, bits, place)
    }

    /// The same, with a factor for each thread.
    pub fn add_products(
        &mut self,
        ssa: &mut Ssa,
        mut terms: Vec<(Term, Table)>,
        table: &Table,
        bits: u32,
        place: Place,
    ) -> RegisterId {
        // The uniform part first, where scalar instructions can add it up.
        terms.sort_by_key(|(term, factor)| {
            term.value().is_some_and(|value| !self.is_uniform(value)) || factor.period() > 1
        });
        let (ty, shape) = (untyped(bits), self.tables.shape);
        let mut total = Operand::integer(0);
        for (term, factor) in terms {
            let (value, sign) = match term {
                Term::Variable(id) => (ssa.compute(&format!("mov.u{bits}"), ty, [Operand::variable(id)], place), 'u'),
                Term::Value(value) => (value, 'u'),
                Term::Signed(value) => (value, 's'),
                Term::Drift(id) => (self.drift(ssa, id), 'u'),
                Term::Stage(id) => (self.stage(ssa, id), 'u'),
            };
            let value =
                ssa.compute(&format!("cvt.{sign}{bits}.{sign}{}", ssa.ty(value).bits()), ty, [value.into()], place);
            let sources = [value.into(), ssa.tabulate(&factor, bits, shape, place).into(), total];
            total = ssa.compute(&format!("mad.lo.u{bits}"), ty, sources, place).into();
        }
        let sources = [total, ssa.tabulate(table, bits, shape, place).into()];
        ssa.compute(&format!("add.u{bits}"), ty, sources, place)
    }
}
