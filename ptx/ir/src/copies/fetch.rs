//! Turns copies into fetches and stores.

use ptx_parser::instruction::bits::{BitsOp, Logic};
use ptx_parser::instruction::compare::CompareOp;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, ScalarType};
use rustc_hash::FxHashMap;

use super::{is_commit, is_copy};
use crate::matrix::FragmentOp;
use crate::ssa::{Affine, Affines, Divergence, Divergences, NodeId, Place, Ssa, Table, Term, ThreadValues};
use crate::{Action, Address, Arena, Base, Instruction, Operand, RegisterId, Variable};

/// Loads from global memory, which no barrier orders. A load whose condition is false gives zeros, and touches nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub sources: Vec<FetchSource>,
    /// The groups that were committed between its first copy and its last.
    pub(super) commits: u64,
    /// A vector of words for each load.
    pub results: Vec<Operand>,
    /// `[base, distance, index, {uniform conditions...}, {other conditions...}]` for each load. The base is the same
    /// throughout the block, or else a sink. The distance has 64 bits and the index 32. A condition is a predicate, or
    /// a number that is not zero.
    pub arguments: Vec<Operand>,
}

/// The address is `base + distance + index * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FetchSource {
    pub scale: u32,
    /// How the index is extended.
    pub is_signed: bool,
    pub offset: i64,
}

impl FetchSource {
    const WHOLE: Self = Self { scale: 1, is_signed: false, offset: 0 };
    /// The greatest magnitude of an offset from a base.
    pub const MOST_OFFSET: u64 = 1 << 20;
}

struct Copy {
    node: NodeId,
    line: u32,
    to: Address,
    from: Address,
    words: u64,
    conditions: Vec<Operand>,
}

/// Copies of only part of their size stay as they are, and are complete at once.
pub fn split(ssa: &mut Ssa, variables: &Arena<Variable>, tables: &ThreadValues, divergences: &Divergences) {
    let affines = Affines::new(variables, tables, divergences, Divergence::Block);
    let mut splitter = Splitter { ssa, tables, divergences, affines, sums: FxHashMap::default() };
    let (mut copies, mut commits, mut later_commits) = (Vec::<Copy>::new(), 0, 0);
    for id in splitter.ssa.in_order() {
        let node = &splitter.ssa.nodes[id];
        let may_wait = node.instruction().is_some_and(|at| at.effects().is_movable() || is_copy(at) || is_commit(at));
        if copies
            .last()
            .is_some_and(|last| !may_wait || splitter.ssa.nodes[last.node].place.block() != node.place.block())
        {
            splitter.replace(&std::mem::take(&mut copies), commits);
        }
        if let Some(copy) = splitter.copy(id) {
            commits = if copies.is_empty() { 0 } else { commits + later_commits };
            later_commits = 0;
            copies.push(copy);
        }
        later_commits += u64::from(splitter.ssa.nodes[id].instruction().is_some_and(is_commit));
    }
    splitter.replace(&copies, commits);
}

struct Splitter<'a> {
    ssa: &'a mut Ssa,
    tables: &'a ThreadValues,
    divergences: &'a Divergences,
    affines: Affines<'a>,
    /// Those that the fetch in hand has computed.
    sums: FxHashMap<Affine, RegisterId>,
}

impl Splitter<'_> {
    fn copy(&self, node: NodeId) -> Option<Copy> {
        let instruction = self.ssa.nodes[node].instruction()?;
        let Op::Memory(MemoryOp::CopyAsync { has_policy }) = *instruction.op()? else { return None };
        let sources = instruction.operands().1;
        let [Operand::Memory(to), Operand::Memory(from), size, limit @ ..] =
            &sources[..sources.len() - usize::from(has_policy)]
        else {
            return None;
        };
        let is_plain = |address: &Address| !matches!(address.base, Base::Element(..));
        let size = size.as_integer().filter(|_| is_plain(to) && is_plain(from))?;
        let condition = match *limit {
            [] => None,
            [Operand::Not(ignores)] => Some(ignores.into()),
            [Operand::Register(ignores)] if self.ssa.ty(ignores) == ScalarType::Pred => Some(Operand::Not(ignores)),
            [ref present] if self.tables.constant(present) == Some(size) => None,
            [Operand::Register(present)] if self.is_all_or_nothing(&present.into(), size) => Some(present.into()),
            _ => return None,
        };
        let conditions = condition.iter().flat_map(|condition| self.conjuncts(condition)).collect();
        Some(Copy { node, line: instruction.line, to: *to, from: *from, words: size / 4, conditions })
    }

    /// Takes a condition apart, because a loop changes only some parts, and only some differ between threads.
    fn conjuncts(&self, condition: &Operand) -> Vec<Operand> {
        let made_by = match *condition {
            Operand::Register(value) => self.ssa.instruction(value).and_then(|at| Some((at.op()?, at.operands().1))),
            _ => None,
        };
        match made_by {
            _ if self.tables.constant(condition).is_some_and(|constant| constant != 0) => Vec::new(),
            Some((Op::Bits(BitsOp::Logic(Logic::And, ScalarType::Pred)), [a, b])) => {
                [self.conjuncts(a), self.conjuncts(b)].concat()
            }
            Some((Op::Compare(CompareOp::Select(_)), [a, zero, b])) if self.tables.constant(zero) == Some(0) => {
                [self.conjuncts(a), self.conjuncts(b)].concat()
            }
            _ => vec![condition.clone()],
        }
    }

    fn is_all_or_nothing(&self, present: &Operand, size: u64) -> bool {
        if let Some(table) = self.tables.operand(present) {
            return table.entries().all(|bytes| bytes == 0 || bytes == size);
        }
        let Operand::Register(value) = *present else { return false };
        self.ssa.instruction(value).is_some_and(|at| {
            matches!(at.op(), Some(Op::Compare(CompareOp::Select(_))))
                && at.operands().1[..2].iter().all(|choice| self.is_all_or_nothing(choice, size))
        })
    }

    fn replace(&mut self, copies: &[Copy], commits: u64) {
        let Some(last) = copies.last() else { return };
        let place = self.ssa.nodes[last.node].place;
        let mut fetch = Fetch { sources: Vec::new(), commits, results: Vec::new(), arguments: Vec::new() };
        let mut stores = Vec::new();
        self.sums.clear();
        for Copy { node, line, to, from, words, conditions } in copies {
            let (uniform, own) = conditions.iter().cloned().partition(|condition| match *condition {
                Operand::Register(value) | Operand::Not(value) => self.divergences.value(value) == Divergence::Block,
                _ => false,
            });
            let pointer = [Operand::Sink, Operand::AddressOf(*from), Operand::integer(0)];
            let (source, address) = self.relative(*from, place).unwrap_or((FetchSource::WHOLE, pointer));
            let data =
                Operand::Vector((0..*words).map(|_| self.ssa.function.add_register(ScalarType::B32).into()).collect());
            let form = if *words == 1 { String::new() } else { format!(".v{words}") };
            let to = Operand::Memory(self.destination(*to, place));
            stores.push(Instruction::ptx(&format!("st.shared{form}.b32"), vec![to, data.clone()], *line));
            fetch.sources.push(source);
            fetch.results.push(data);
            fetch
                .arguments
                .push(Operand::Tuple(address.into_iter().chain([uniform, own].map(Operand::Vector)).collect()));
            self.ssa.remove(*node);
        }
        // One wait for all the loads takes fewer instructions than one for each.
        let arrival =
            FragmentOp::Anchor.with(&[], fetch.results.iter().flat_map(Operand::elements).cloned().collect(), 0);
        let fetch = Instruction { action: Action::Fetch(fetch), line: last.line };
        [fetch, arrival]
            .into_iter()
            .chain(stores)
            .for_each(|instruction| _ = self.ssa.add_instruction(instruction, place));
    }

    /// Destinations that differ by constants get one register.
    fn destination(&mut self, to: Address, place: Place) -> Address {
        let (sum, offset) = self.affines.address(self.ssa, to, 32).without_constant(32);
        Address { base: Base::Register(self.add_up(sum, 32, place)), offset }
    }

    /// An address as a uniform pointer and what each thread adds to it, if that is likely to be small.
    fn relative(&mut self, from: Address, place: Place) -> Option<(FetchSource, [Operand; 3])> {
        let depth = self.ssa.loop_depth(place.block()).max(1);
        let (sum, offset) = self.affines.address(self.ssa, from, 64).without_constant(64);
        let is_uniform =
            |term: &Term| term.value().is_none_or(|value| self.divergences.value(value) == Divergence::Block);
        let (uniform, own): (Vec<_>, Vec<_>) = sum.terms.iter().cloned().partition(|(term, _)| is_uniform(term));
        let is_pointer = |(term, factor): &(Term, u64)| {
            *factor == 1 && matches!(*term, Term::Value(value) if self.ssa.ty(value).bits() == 64)
        };
        if !uniform.iter().any(is_pointer) || offset.unsigned_abs() > FetchSource::MOST_OFFSET {
            return None;
        }
        let is_invariant = |(term, _): &(Term, u64)| {
            term.value().is_none_or(|value| self.ssa.loop_depth(self.ssa.place(value).block()) < depth)
        };
        let index_of =
            |(term, scale): &(Term, u64)| term.value().filter(|&index| self.ssa.ty(index).bits() == 32 && *scale <= 16);
        let (mut fixed, mut moving): (Vec<_>, Vec<_>) = own.into_iter().partition(is_invariant);
        // An index needs fewer registers than a distance does.
        if moving.is_empty() && fixed.len() == 1 && index_of(&fixed[0]).is_some() {
            moving.append(&mut fixed);
        }
        let (source, index) = match moving.as_slice() {
            [] => (FetchSource { offset, ..FetchSource::WHOLE }, Operand::integer(0)),
            [only @ (term, scale)] => (
                FetchSource { scale: *scale as u32, is_signed: matches!(term, Term::Signed(_)), offset },
                index_of(only)?.into(),
            ),
            _ => return None,
        };
        let distance = self.add_up(Affine { terms: fixed, ..sum }, 64, place);
        let base = self.add_up(Affine { terms: uniform, zeros: 0, table: Table::constant(0) }, 64, place);
        Some((source, [base.into(), distance.into(), index]))
    }

    /// At the place of the fetch, and before it.
    fn add_up(&mut self, sum: Affine, bits: u32, place: Place) -> RegisterId {
        let known = self.sums.get(&sum).copied().filter(|&known| self.ssa.ty(known).bits() == bits);
        known.unwrap_or_else(|| {
            let total = self.affines.add_up(self.ssa, &sum, bits, place);
            self.sums.insert(sum, total);
            total
        })
    }
}
