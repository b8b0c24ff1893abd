//! Turns neighbouring copies into one fetch and some stores, and neighbouring loads under conditions into one fetch.

use ptx_parser::instruction::bits::{BitsOp, Logic};
use ptx_parser::instruction::compare::CompareOp;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, ScalarType};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Fetch, FetchSource, is_commit};
use crate::matrix::FragmentOp;
use crate::ssa::{Affine, Affines, Divergence, Divergences, NodeId, NodeKind, Place, Ssa, Table, Term, ThreadValues};
use crate::{Action, Address, Arena, Base, Instruction, Operand, RegisterId, Variable};

/// The words of loads that are under way at once.
const MOST_LOADED: usize = 32;

/// A copy, or a load.
struct Transfer {
    node: NodeId,
    line: u32,
    to: Option<Address>,
    from: Address,
    bytes: u32,
    data: Operand,
    conditions: Vec<Operand>,
}

#[derive(Default)]
struct Group {
    transfers: Vec<Transfer>,
    /// The groups of copies that were committed up to its last transfer, and since.
    commits: [u64; 2],
    /// What depends on its loads.
    awaited: FxHashSet<RegisterId>,
}

impl Group {
    fn can_take(&self, transfer: &Transfer) -> bool {
        let words: usize = self.transfers.iter().map(|other| other.data.elements().len()).sum();
        let is_alike = self.transfers.iter().all(|other| other.to.is_some() == transfer.to.is_some());
        is_alike && (transfer.to.is_some() || words < MOST_LOADED)
    }
}

/// Copies of only part of their size stay as they are, and are complete at once.
pub fn split(ssa: &mut Ssa, variables: &Arena<Variable>, tables: &ThreadValues, divergences: &Divergences) {
    let affines = Affines::new(variables, tables, divergences, Divergence::Block);
    let mut splitter = Splitter { ssa, tables, divergences, affines, sums: FxHashMap::default() };
    let order = splitter.ssa.in_order();
    order.iter().for_each(|&id| splitter.drop_needless_select(id));
    let (mut group, mut block) = (Group::default(), 0);
    for id in order {
        let (transfer, node) = (splitter.transfer(id), &splitter.ssa.nodes[id]);
        let (results, waits) = (node.results(), node.reads().iter().any(|value| group.awaited.contains(value)));
        let commits = node.instruction().is_some_and(is_commit);
        let goes_on = match &transfer {
            Some(transfer) => !waits && group.can_take(transfer),
            None => commits || node.instruction().is_some_and(|at| at.effects().is_movable()),
        };
        if std::mem::replace(&mut block, node.place.block()) != block || !goes_on {
            splitter.replace(std::mem::take(&mut group));
        }
        if waits || transfer.is_some() {
            group.awaited.extend(results);
        }
        if let Some(transfer) = transfer {
            group.commits = [if group.transfers.is_empty() { 0 } else { group.commits.iter().sum() }, 0];
            group.transfers.push(transfer);
        }
        group.commits[1] += u64::from(commits);
    }
    splitter.replace(group);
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
    /// A load that is not wanted gives zeros of itself.
    fn drop_needless_select(&mut self, id: NodeId) {
        let Some(select) = self.ssa.nodes[id].instruction() else { return };
        if let (
            Some(Op::Compare(CompareOp::Select(_))),
            (&[Operand::Register(result)], &[Operand::Register(loaded), ref zero, ref condition]),
        ) = (select.op(), select.operands())
            && let Some(Instruction { action: Action::Fetch(fetch), .. }) = self.ssa.instruction(loaded)
            && fetch.as_load().is_some_and(|(_, own)| own == condition)
            && self.tables.constant(zero) == Some(0)
        {
            self.ssa.nodes[id].kind = NodeKind::Instruction(Instruction::copy(result, loaded, select.line));
        }
    }

    fn transfer(&mut self, node: NodeId) -> Option<Transfer> {
        let instruction = self.ssa.nodes[node].instruction()?;
        let line = instruction.line;
        if let Action::Fetch(fetch) = &instruction.action {
            let ((from, condition), bytes, data) = (fetch.as_load()?, fetch.sources[0].bytes, fetch.results[0].clone());
            return Some(Transfer { node, line, to: None, from, bytes, data, conditions: self.conjuncts(condition) });
        }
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
        let (to, from) = (Some(*to), *from);
        let data =
            Operand::Vector((0..size / 4).map(|_| self.ssa.function.add_register(ScalarType::B32).into()).collect());
        Some(Transfer { node, line, to, from, bytes: size as u32, data, conditions })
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

    fn replace(&mut self, Group { transfers, commits, .. }: Group) {
        let Some(last) = transfers.last() else { return };
        let (place, line) = (self.ssa.nodes[last.node].place, last.line);
        let (mut fetch, mut stores) = (Fetch::new(last.to.and(Some(commits[0]))), Vec::new());
        self.sums.clear();
        for Transfer { node, line, to, from, bytes, data, conditions } in transfers {
            let (uniform, own) = conditions.into_iter().partition(|condition| match *condition {
                Operand::Register(value) | Operand::Not(value) => self.divergences.value(value) == Divergence::Block,
                _ => false,
            });
            if let Some(to) = to {
                let form = if bytes == 4 { String::new() } else { format!(".v{}", bytes / 4) };
                let operands = vec![Operand::Memory(self.destination(to, place)), data.clone()];
                stores.push(Instruction::ptx(&format!("st.shared{form}.b32"), operands, line));
            }
            let address = self.relative(bytes, from, place).unwrap_or_else(|| FetchSource::whole(bytes, from));
            fetch.push(data, address, [uniform, own]);
            self.ssa.remove(node);
        }
        // One wait for all the loads takes fewer instructions than one for each.
        let words = fetch.results.iter().flat_map(Operand::elements).cloned().collect();
        let arrival = (!stores.is_empty()).then(|| FragmentOp::Anchor.with(&[], words, 0));
        let code = [Instruction { action: Action::Fetch(fetch), line }].into_iter().chain(arrival).chain(stores);
        code.for_each(|instruction| _ = self.ssa.add_instruction(instruction, place));
    }

    /// Destinations that differ by constants get one register.
    fn destination(&mut self, to: Address, place: Place) -> Address {
        let (sum, offset) = self.affines.address(self.ssa, to, 32).without_constant(32);
        Address { base: Base::Register(self.add_up(sum, 32, place)), offset }
    }

    /// An address as a uniform pointer and what each thread adds to it, if that is likely to be small.
    fn relative(&mut self, bytes: u32, from: Address, place: Place) -> Option<(FetchSource, [Operand; 3])> {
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
            [] => (FetchSource { bytes, scale: 1, is_signed: false, offset }, Operand::integer(0)),
            [only @ (term, scale)] => (
                FetchSource { bytes, scale: *scale as u32, is_signed: matches!(term, Term::Signed(_)), offset },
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
