//! The steps that would compute an address, and what they and the present instructions cost.

use inkwell::values::InstructionOpcode as Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::emit::Space;
use crate::gpu::Gpu;
use crate::llvm::{Facts, Node};
use crate::optimize::linear::{Linear, Term, Widening};
use crate::optimize::{ROUNDS, value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StepId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step<'c> {
    /// Cut to `bits`. It changes in this many of the loops round the access.
    Term {
        node: Node<'c>,
        bits: u32,
        loops: u32,
    },
    Constant {
        number: i64,
        bits: u32,
    },
    /// From 32 bits to 64.
    Widen(StepId, Widening),
    Scale(StepId, i64),
    Add(StepId, StepId),
    /// `v_mad_u64_u32` or `v_mad_i64_i32`.
    MultiplyAdd {
        index: StepId,
        widening: Widening,
        factor: i64,
        base: StepId,
    },
}

/// Where a value is computed. Sums are formed in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    loops: u32,
    is_divergent: bool,
}

impl Place {
    fn with(self, other: Self) -> Self {
        Self { loops: self.loops.max(other.loops), is_divergent: self.is_divergent || other.is_divergent }
    }
}

#[derive(Clone, Copy)]
enum Work {
    Free,
    Add,
    Shift,
    Multiply,
    Widen,
    MultiplyAdd,
}

pub struct Planner<'a, 'c> {
    gpu: Gpu,
    facts: &'a Facts<'a>,
    order: FxHashMap<Node<'c>, usize>,
    /// Each once, with its place and width.
    steps: Vec<(Step<'c>, Place, u32)>,
    ids: FxHashMap<Step<'c>, StepId>,
}

impl<'a, 'c> Planner<'a, 'c> {
    pub fn new(gpu: Gpu, facts: &'a Facts<'a>, nodes: &[Node<'c>]) -> Self {
        Self {
            gpu,
            facts,
            order: nodes.iter().copied().zip(0..).collect(),
            steps: Vec::new(),
            ids: FxHashMap::default(),
        }
    }

    pub fn into_steps(self) -> Vec<Step<'c>> {
        self.steps.into_iter().map(|(step, ..)| step).collect()
    }

    /// The last step of an address, and the constant that the access adds to it.
    pub fn plan(&mut self, sum: &Linear<'c>, at: Node<'c>, space: Space) -> Option<(StepId, i64)> {
        let mut terms = sum.terms.clone();
        if terms.iter().any(|term| term.node.integer_bits().is_none()) {
            return None;
        }
        terms.sort_by_key(|term| (self.place(term.node, at), self.order.get(&term.node).copied()));
        if space == Space::Shared {
            return Some((self.narrow_sum(&terms, at)?, sum.constant));
        }
        let (own, shared): (Vec<_>, Vec<_>) = terms.iter().partition(|term| self.facts.is_divergent(term.node));
        if shared.is_empty() || own.is_empty() || !self.fit_a_word(&own) {
            return Some((self.wide_sum(&terms, at)?, sum.constant));
        }
        // The instruction adds a scalar base, an unsigned word from each lane, and a small constant.
        let offset = Some(sum.constant).filter(|it| it.unsigned_abs() < self.gpu.global_offset_limit().into());
        let offset = offset.unwrap_or(sum.constant.rem_euclid(self.gpu.global_offset_limit().into()));
        let mut base = self.wide_sum(&shared, at)?;
        if offset != sum.constant {
            let rest = self.step(Step::Constant { number: sum.constant.wrapping_sub(offset), bits: 64 }, at);
            base = self.step(Step::Add(base, rest), at);
        }
        let own = self.narrow_sum(&own, at)?;
        let own = self.step(Step::Widen(own, Widening::Zero), at);
        Some((self.step(Step::Add(base, own), at), offset))
    }

    /// Whether the terms add up to an unsigned number of 32 bits.
    fn fit_a_word(&self, terms: &[Term<'c>]) -> bool {
        let largest = |term: &Term| {
            let bounds = self.facts.bounds(term.node, None);
            let highest = match *bounds.start() {
                0.. => *bounds.end(),
                _ => (term.widening == Widening::Zero).then_some(u32::MAX.into())?,
            };
            u32::try_from(highest).ok()?.checked_mul(term.factor.try_into().ok()?)
        };
        terms.iter().try_fold(0, |total: u32, term| total.checked_add(largest(term)?)).is_some()
    }

    fn narrow_sum(&mut self, terms: &[Term<'c>], at: Node<'c>) -> Option<StepId> {
        let mut total = None;
        let runs: Vec<_> = terms.chunk_by(|a, b| self.place(a.node, at) == self.place(b.node, at)).collect();
        for run in runs {
            let shift = run.iter().map(|term| term.factor.trailing_zeros()).min()?;
            let mut sum = None;
            for term in run {
                let step = self.term(term.node, 32, at);
                let step = self.scale(step, term.factor >> shift, at);
                sum = Some(self.add(sum, step, at));
            }
            let step = self.scale(sum?, 1 << shift, at);
            total = Some(self.add(total, step, at));
        }
        total
    }

    fn wide_sum(&mut self, terms: &[Term<'c>], at: Node<'c>) -> Option<StepId> {
        let mut total = None;
        for &Term { node, widening, factor } in terms {
            let mut step = self.term(node, if widening == Widening::None { 64 } else { 32 }, at);
            if widening != Widening::None {
                let fits = if widening == Widening::Sign {
                    i32::try_from(factor).is_ok()
                } else {
                    u32::try_from(factor).is_ok()
                };
                if let Some(base) = total.filter(|_| fits && factor != 1 && self.facts.is_divergent(node)) {
                    total = Some(self.step(Step::MultiplyAdd { index: step, widening, factor, base }, at));
                    continue;
                }
                step = self.step(Step::Widen(step, widening), at);
            }
            let step = self.scale(step, factor, at);
            total = Some(self.add(total, step, at));
        }
        total
    }

    fn term(&mut self, node: Node<'c>, bits: u32, at: Node<'c>) -> StepId {
        self.step(Step::Term { node, bits, loops: self.facts.common_loops(node, at) }, at)
    }

    fn scale(&mut self, step: StepId, factor: i64, at: Node<'c>) -> StepId {
        if factor == 1 { step } else { self.step(Step::Scale(step, factor), at) }
    }

    fn add(&mut self, sum: Option<StepId>, step: StepId, at: Node<'c>) -> StepId {
        sum.map_or(step, |sum| self.step(Step::Add(sum, step), at))
    }

    fn step(&mut self, step: Step<'c>, at: Node<'c>) -> StepId {
        let of = |id: StepId| (self.steps[id.0].1, self.steps[id.0].2);
        let (place, bits) = match step {
            Step::Term { node, bits, .. } => (self.place(node, at), bits),
            Step::Constant { bits, .. } => (Place::default(), bits),
            Step::Widen(narrow, _) => (of(narrow).0, 64),
            Step::Scale(step, _) => of(step),
            Step::Add(a, b) | Step::MultiplyAdd { base: a, index: b, .. } => (of(a).0.with(of(b).0), of(a).1),
        };
        *self.ids.entry(step).or_insert_with(|| {
            self.steps.push((step, place, bits));
            StepId(self.steps.len() - 1)
        })
    }

    fn place(&self, node: Node, at: Node) -> Place {
        Place { loops: self.facts.common_loops(node, at), is_divergent: self.facts.is_divergent(node) }
    }

    /// Of these steps and all that they need, each once.
    pub fn cost_of_steps(&self, last: impl Iterator<Item = StepId>) -> u64 {
        let (mut pending, mut seen, mut total) = (Vec::from_iter(last), FxHashSet::default(), 0);
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let (step, place, bits) = self.steps[id.0];
            let is_scalar_base = |base: StepId, own: StepId| {
                !self.steps[base.0].1.is_divergent && matches!(self.steps[own.0].0, Step::Widen(_, Widening::Zero))
            };
            let (work, operands) = match step {
                Step::Term { .. } | Step::Constant { .. } => (Work::Free, vec![]),
                Step::Add(base, own) if place.is_divergent && is_scalar_base(base, own) => {
                    (Work::Free, vec![base, own])
                }
                Step::Widen(narrow, Widening::Zero) => (Work::Free, vec![narrow]),
                Step::Widen(narrow, _) => (Work::Widen, vec![narrow]),
                Step::Scale(step, factor) => {
                    (if factor.count_ones() == 1 { Work::Shift } else { Work::Multiply }, vec![step])
                }
                Step::Add(a, b) => (Work::Add, vec![a, b]),
                Step::MultiplyAdd { index, base, .. } => (Work::MultiplyAdd, vec![index, base]),
            };
            total += self.cost(work, bits, place);
            pending.extend(operands);
        }
        total
    }

    pub fn cost_of_adding_to(&self, step: StepId) -> u64 {
        let (_, place, bits) = self.steps[step.0];
        self.cost(Work::Add, bits, place)
    }

    pub fn cost_of_instruction(&self, node: Node) -> u64 {
        let work = match node.opcode() {
            Some(Opcode::GetElementPtr) if node.operand(1).constant().is_some() => Work::Free,
            Some(Opcode::Add | Opcode::Sub | Opcode::Or | Opcode::GetElementPtr) => Work::Add,
            Some(Opcode::Shl) => Work::Shift,
            Some(Opcode::Mul) => Work::Multiply,
            Some(Opcode::SExt) => Work::Widen,
            _ => Work::Free,
        };
        let bits = value(node).bits();
        self.cost(work, bits, self.place(node, node))
    }

    /// A vector instruction counts one for its issue and one for each cycle of the pipeline; a scalar one only issues.
    fn cost(&self, work: Work, bits: u32, place: Place) -> u64 {
        let full_rate = self.gpu.has_fast_wide_integers;
        let once = match (work, bits > 32, place.is_divergent) {
            (Work::Free, ..) => 0,
            (Work::Add, true, false) => 2,
            (Work::Multiply, true, false) => 4,
            (_, _, false) => 1,
            (Work::Multiply, true, true) => {
                if full_rate {
                    6
                } else {
                    12
                }
            }
            _ if full_rate => 2,
            (Work::Multiply | Work::MultiplyAdd, ..) => 5,
            (Work::Add, true, _) => 4,
            (Work::Shift, true, _) => 3,
            _ => 2,
        };
        once * ROUNDS.pow(place.loops.min(6))
    }
}
