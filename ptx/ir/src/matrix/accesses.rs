//! Accesses to memory in another layout: each lane goes to the bytes that it holds, whichever lane the program sent.
//! Bytes are noted one by one, and at the end joined into the widest accesses that their alignment allows.

use std::collections::BTreeSet;

use ptx_parser::{ScalarType, StateSpace};
use rustc_hash::FxHashMap;

use super::fragment::{Layout, Source};
use super::gather::Gatherer;
use super::origin::{Memory, Origin};
use super::step::vector;
use super::sums::Sum;
use crate::ssa::{Place, Ssa, Table, Term, low_bits};
use crate::{Address, Arena, Base, Id, Instruction, Operand, RegisterId};

const WIDEST_BYTES: u64 = 16;

/// A run, and an offset in it.
pub type Spot = (Id<Run>, i64);

#[derive(Default)]
pub struct Runs {
    pub all: Arena<Run>,
    by_base: FxHashMap<(Memory, Sum), Id<Run>>,
}

/// Bytes whose addresses differ by constants.
pub struct Run {
    pub memory: Memory,
    base: RegisterId,
    /// What has been moved from every offset to the base.
    bias: i64,
    alignment: Congruence,
    offsets: BTreeSet<i64>,
}

/// In every lane, an address leaves `remainder` when it is divided by `modulus`, a power of two.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Congruence {
    modulus: u64,
    remainder: u64,
}

impl Congruence {
    fn new(known_bits: u32, remainder: u64) -> Self {
        Self { modulus: 1 << known_bits.min(WIDEST_BYTES.ilog2()), remainder }
    }

    /// What holds for both.
    pub fn meet(self, other: Self) -> Self {
        let agreeing = (self.remainder ^ other.remainder | self.modulus | other.modulus).trailing_zeros();
        Self::new(agreeing, self.remainder)
    }

    fn plus(self, offset: i64) -> Self {
        Self { remainder: self.remainder.wrapping_add_signed(offset), ..self }
    }

    fn is_multiple_of(self, size: u64) -> bool {
        size <= self.modulus && self.remainder.is_multiple_of(size)
    }
}

impl Gatherer<'_> {
    /// The address of one byte of a fragment. `origins` has that byte of each value.
    pub fn address(&mut self, origins: &[Origin], layout: &Layout) -> (Sum, Congruence) {
        let bits = origins[0].memory.address_bits();
        let sums: Vec<_> = origins.iter().map(|origin| self.affines.address(self.ssa, origin.address, bits)).collect();
        let locate = |source: Source| origins[source.value()].locate(source.lane() % 32);
        let holders = layout.map(|source| Source::new(source.value(), source.lane() & 32 | locate(source).lane));
        let mut sum = self.sum(&sums, &holders, bits);
        let offsets = layout.table(|source| locate(source).bytes);
        sum.table = sum.table.zip(&offsets, |address, offset| low_bits(address.wrapping_add(offset), bits));
        let strides: BTreeSet<RegisterId> = origins.iter().filter_map(|origin| origin.stride).collect();
        for &stride in &strides {
            let factor = |source: Source| {
                if origins[source.value()].stride == Some(stride) { locate(source).strides } else { 0 }
            };
            sum.terms.push(self.addend(Term::Value(stride), &holders, layout.table(factor)));
        }

        // PTX demands that each access is aligned, and the sum may show more.
        let demanded = origins.iter().map(|origin| origin.alignment.ilog2()).fold(offsets.common_low_bits(), u32::min);
        let shown = sums.iter().map(|sum| sum.zeros).fold(sum.table.common_low_bits(), u32::min);
        let shown = Congruence::new(if strides.is_empty() { shown } else { 0 }, sum.table.at(0));
        (sum, Congruence::new(demanded, offsets.at(0)).max(shown))
    }

    /// Notes that a byte will be accessed.
    pub fn note(&mut self, origins: &[Origin], layout: &Layout) -> Spot {
        let (sum, alignment) = self.address(origins, layout);
        self.note_at(origins[0].memory, sum, alignment)
    }

    pub fn note_at(&mut self, memory: Memory, mut sum: Sum, alignment: Congruence) -> Spot {
        let offset;
        (sum.table, offset) = sum.table.without_least(sum.bits);
        let (key, alignment) = ((memory, sum), alignment.plus(offset.wrapping_neg()));
        let id = self.runs.by_base.get(&key).copied().unwrap_or_else(|| {
            let base = self.add_up(&key.1, memory.segment.block);
            let id = self.runs.all.push(Run { memory, base, bias: 0, alignment, offsets: BTreeSet::new() });
            *self.runs.by_base.entry(key).or_insert(id)
        });
        let run = &mut self.runs.all[id];
        run.alignment = run.alignment.max(alignment);
        run.offsets.insert(offset);
        (id, offset)
    }

    /// One instruction can make two small loads that are far apart, but only at multiples of 256 bytes from its base.
    /// Where a loop's loads all miss those by as much, this gives them a base that has the difference.
    pub fn align_for_pairs(&mut self) {
        const STRIDE: i64 = 256;
        let mut runs: Vec<_> = self.runs.by_base.iter().map(|((_, sum), &id)| (id, sum.clone())).collect();
        runs.sort_unstable_by_key(|&(id, _)| id);
        for (id, sum) in runs {
            let (Memory { segment, space, is_store, .. }, pieces) =
                (self.runs.all[id].memory, self.runs.all[id].pieces());
            let (bias, place) = (pieces[0].offset.rem_euclid(STRIDE), Place::on_demand(segment.block));
            let pairs = pieces.len() > 1
                && pieces.iter().all(|at| matches!(at.size, 4 | 8) && at.offset.rem_euclid(STRIDE) == bias);
            if pairs
                && bias != 0
                && space == Some(StateSpace::Shared)
                && !is_store
                && self.ssa.loop_depth(segment.block) > 0
            {
                let own = self.tabulate(&sum.table.map(|entry| low_bits(entry + bias as u64, 32)), 32, segment.block);
                let hidden = self.ssa.hide(own, false, place);
                let rest = self.add_up(&Sum { table: Table::constant(0), ..sum }, segment.block);
                let base = self.ssa.compute("add.u32", ScalarType::B32, [rest.into(), hidden.into()], place);
                (self.runs.all[id].base, self.runs.all[id].bias) = (base, bias);
            }
        }
    }
}

/// One access.
#[derive(Clone, Copy)]
pub struct Piece {
    pub offset: i64,
    pub size: usize,
}

impl Run {
    pub fn pieces(&self) -> Vec<Piece> {
        let mut pieces: Vec<Piece> = Vec::new();
        for &offset in &self.offsets {
            let fits = |&size: &usize| {
                self.alignment.plus(offset).is_multiple_of(size as u64)
                    && (offset..).take(size).all(|at| self.offsets.contains(&at))
            };
            if pieces.last().is_none_or(|last| offset >= last.offset + last.size as i64) {
                pieces.push(Piece { offset, size: [16, 8, 4, 2].into_iter().find(fits).unwrap_or(1) });
            }
        }
        pieces
    }

    /// The load or store of a piece, which `words` hold.
    pub fn access(&self, Piece { offset, size }: Piece, words: &[RegisterId]) -> Instruction {
        let Memory { space, is_store, is_read_only, .. } = self.memory;
        let (form, data) = match *words {
            [only] => (format!(".u{}", 8 * size), only.into()),
            _ => (format!(".v{}.b32", words.len()), vector(words)),
        };
        let address = Operand::Memory(Address { base: Base::Register(self.base), offset: offset - self.bias });
        let (opcode, operands) = if is_store { ("st", [address, data]) } else { ("ld", [data, address]) };
        let space = space.as_ref().map_or(String::new(), StateSpace::to_string);
        Instruction::ptx(&format!("{opcode}{space}{}{form}", if is_read_only { ".nc" } else { "" }), operands.into(), 0)
    }
}

/// Keeps LLVM from moving a lane's own accesses past those that it makes for others. It costs no instruction.
pub fn add_fence(ssa: &mut Ssa, place: Place) {
    ssa.add_instruction(Instruction::ptx("bar.warp.sync", vec![Operand::integer(u32::MAX.into())], 0), place);
}
