//! Sums that go through a phi. What differs between its edges becomes one uniform term, with a phi of its own.

use ptx_parser::Op;
use ptx_parser::instruction::integer::IntegerOp;

use super::{Affine, Affines, Term};
use crate::ssa::{Place, Ssa, untyped};
use crate::{Id, Operand, RegisterId, flow};

/// The part of a sum that depends on the way into a block, and is uniform, as the offset of a pipeline's stage is.
#[derive(PartialEq)]
pub struct Stage {
    block: flow::Node,
    bits: u32,
    /// For each edge.
    parts: Vec<Affine>,
}

/// What a loop has added to a phi since it was entered, if that is the same in all threads that run together.
#[derive(PartialEq)]
pub struct Drift {
    head: flow::Node,
    bits: u32,
    /// For each edge to the head, the steps that it adds, or `None` for the way in.
    steps: Vec<Option<Vec<Operand>>>,
}

impl Affines<'_> {
    /// A pointer that all threads advance alike is what it started as, plus a drift.
    pub(super) fn induction(
        &mut self,
        ssa: &Ssa,
        phi: RegisterId,
        incoming: &[RegisterId],
        bits: u32,
    ) -> Option<Affine> {
        let head = ssa.place(phi).block();
        let is_together = self.enter_together(ssa, head);
        let steps: Vec<_> = incoming.iter().map(|&value| self.steps(ssa, value, phi)).collect();
        let mut starts = incoming.iter().zip(&steps).filter(|(_, steps)| steps.is_none());
        let ((&start, _), None, true) = (starts.next()?, starts.next(), is_together && !self.is_uniform(phi)) else {
            return None;
        };
        let step_zeros = |step: &Operand| self.operand(ssa, step, bits).map_or(0, |sum| sum.alignment());
        let zeros = steps.iter().flatten().flatten().map(step_zeros).fold(64, u32::min);
        let id = self.drifts.intern(Drift { head, bits: ssa.ty(phi).bits(), steps });
        Some(self.value(ssa, start, bits).plus(Affine::term(Term::Drift(id), zeros)))
    }

    /// A pointer into a variable, whichever way it comes. Several such then share one phi.
    pub(super) fn staged(&mut self, ssa: &Ssa, phi: RegisterId, incoming: &[RegisterId], bits: u32) -> Option<Affine> {
        let mut sums = Vec::new();
        for &value in incoming {
            let sum = self.value(ssa, value, bits);
            let has = |test: &dyn Fn(&Term) -> bool| sum.terms.iter().any(|(term, _)| test(term));
            (has(&|term| matches!(term, Term::Variable(_))) && !has(&|term| term.value() == Some(phi))).then_some(())?;
            sums.push(sum);
        }
        self.merge(ssa, ssa.place(phi).block(), sums, bits)
    }

    /// One sum for those of all the edges to a block, if they differ only in what is uniform.
    pub fn merge(&mut self, ssa: &Ssa, block: flow::Node, sums: Vec<Affine>, bits: u32) -> Option<Affine> {
        let variables = sums[0].terms.iter().filter(|(term, _)| matches!(term, Term::Variable(_)));
        let common = Affine { terms: variables.cloned().collect(), ..sums[0].clone() };
        let zeros = sums.iter().map(|sum| sum.zeros).fold(64, u32::min);
        let parts: Vec<_> = sums
            .into_iter()
            .map(|sum| Affine { zeros: 0, ..sum.plus(common.clone().times(u64::MAX)).cut(bits) })
            .collect();
        let is_uniform = |part: &Affine| {
            part.table.period() == 1
                && part.terms.iter().filter_map(|(term, _)| term.value()).all(|at| self.is_uniform(at))
        };
        if !self.enter_together(ssa, block) || !parts.iter().all(is_uniform) {
            return None;
        }
        let zeros = parts.iter().map(|part| part.table.at(0).trailing_zeros()).fold(zeros, u32::min);
        let stage = Term::Stage(self.stages.intern(Stage { block, bits, parts }));
        Some(common.plus(Affine::term(stage, zeros)))
    }

    fn enter_together(&self, ssa: &Ssa, block: flow::Node) -> bool {
        ssa.flow
            .predecessors(block)
            .iter()
            .chain([&block])
            .all(|&block| self.divergences.of_present(block) <= self.scope)
    }

    /// The uniform steps that lead from `phi` to `value`, if nothing else does.
    fn steps(&self, ssa: &Ssa, mut value: RegisterId, phi: RegisterId) -> Option<Vec<Operand>> {
        let is_step = |operand: &Operand| match *operand {
            Operand::Register(register) => self.is_uniform(register),
            _ => operand.as_integer().is_some(),
        };
        let mut steps = Vec::new();
        while value != phi {
            let instruction = ssa.instruction(value)?;
            let Op::Integer(IntegerOp::Add { ty, saturate: false }) = instruction.op()? else { return None };
            match instruction.operands().1 {
                [Operand::Register(earlier), step] | [step, Operand::Register(earlier)]
                    if is_step(step) && ty.bits() == ssa.ty(phi).bits() =>
                {
                    steps.push(step.clone());
                    value = *earlier;
                }
                _ => return None,
            }
        }
        Some(steps)
    }

    pub(super) fn stage(&mut self, ssa: &mut Ssa, id: Id<Stage>) -> RegisterId {
        if let Some(&phi) = self.phis.get(&Term::Stage(id)) {
            return phi;
        }
        let Stage { block, bits, ref parts } = self.stages[id];
        let (phi, edges) = (ssa.add_phi(untyped(bits), block), ssa.flow.predecessors(block).to_vec());
        self.phis.insert(Term::Stage(id), phi);
        let parts = parts.clone().into_iter().zip(edges);
        let incoming = parts.map(|(part, from)| self.add_up(ssa, &part, bits, Place::on_demand(from))).collect();
        ssa.set_incoming(phi, incoming);
        phi
    }

    pub(super) fn drift(&mut self, ssa: &mut Ssa, id: Id<Drift>) -> RegisterId {
        let Drift { head, bits, ref steps } = self.drifts[id];
        *self.phis.entry(Term::Drift(id)).or_insert_with(|| {
            let (ty, phi) = (untyped(bits), ssa.add_phi(untyped(bits), head));
            let edges = ssa.flow.predecessors(head).to_vec().into_iter().map(Place::on_demand).zip(steps);
            let advance = |(place, steps): (Place, &Option<Vec<Operand>>)| match steps {
                Some(steps) => steps
                    .iter()
                    .fold(phi, |sum, step| ssa.compute(&format!("add.u{bits}"), ty, [sum.into(), step.clone()], place)),
                None => ssa.compute(&format!("mov{ty}"), ty, [Operand::integer(0)], place),
            };
            let incoming = edges.map(advance).collect();
            ssa.set_incoming(phi, incoming);
            phi
        })
    }
}
