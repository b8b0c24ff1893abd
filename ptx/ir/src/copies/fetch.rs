//! The instruction that loads for `cp.async`, and for loads under a condition.

use ptx_parser::instruction::memory::{MemoryOp, Strength};
use ptx_parser::{Op, StateSpace};

use crate::{Action, Address, Base, Function, Instruction, Operand};

/// Loads from global memory. A load whose condition is false gives zeros, and touches nothing.
#[derive(Clone, Debug, PartialEq)]
pub struct Fetch {
    pub sources: Vec<FetchSource>,
    /// For copies, which no barrier orders: the groups that were committed between the first and the last.
    pub(crate) commits: Option<u64>,
    /// For each load a vector of words, or of one register for fewer bytes.
    pub results: Vec<Operand>,
    /// `[base, distance, index, {uniform conditions...}, {other conditions...}]` for each load. The base is the same
    /// throughout the block, or else a sink. The distance has 64 bits and the index 32. A condition is a predicate, or
    /// a number that is not zero.
    pub arguments: Vec<Operand>,
}

/// The address is `base + distance + index * scale + offset`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FetchSource {
    pub bytes: u32,
    pub scale: u32,
    /// How the index is extended.
    pub is_signed: bool,
    pub offset: i64,
}

impl FetchSource {
    /// The greatest magnitude of an offset from a base.
    pub const MOST_OFFSET: u64 = 1 << 20;

    /// With the whole address as its distance.
    pub(super) fn whole(bytes: u32, from: Address) -> (Self, [Operand; 3]) {
        let source = Self { bytes, scale: 1, is_signed: false, offset: 0 };
        (source, [Operand::Sink, Operand::AddressOf(from), Operand::integer(0)])
    }
}

impl Fetch {
    pub(super) fn new(commits: Option<u64>) -> Self {
        Self { sources: Vec::new(), commits, results: Vec::new(), arguments: Vec::new() }
    }

    pub(super) fn push(
        &mut self,
        data: Operand,
        (source, address): (FetchSource, [Operand; 3]),
        conditions: [Vec<Operand>; 2],
    ) {
        self.sources.push(source);
        self.results.push(data);
        self.arguments.push(Operand::Tuple(address.into_iter().chain(conditions.map(Operand::Vector)).collect()));
    }

    /// What stands for an ordinary load under a condition, if anything can.
    pub(crate) fn of_load(function: &Function, load: &Instruction, condition: Operand) -> Option<Instruction> {
        let &Op::Memory(MemoryOp::Load(access)) = load.op()? else { return None };
        let ([data], &[Operand::Memory(from @ Address { base: Base::Register(base), .. })]) = load.operands() else {
            return None;
        };
        let (bits, bytes) = (|register| function.registers[register].ty.bits(), access.ty.bytes() * access.lanes);
        let fills = |element: &Operand| match *element {
            Operand::Register(register) if bytes < 4 => {
                access.lanes == 1 && !access.ty.is_signed() && matches!(bits(register), 16 | 32)
            }
            Operand::Register(register) => bytes <= 16 && (access.ty.bits(), bits(register)) == (32, 32),
            _ => false,
        };
        let is_plain =
            access.space == Some(StateSpace::Global) && matches!(access.strength, Strength::Weak | Strength::ReadOnly);
        (is_plain && bits(base) == 64 && data.elements().iter().all(fills)).then(|| {
            let mut fetch = Self::new(None);
            fetch.push(
                Operand::Vector(data.elements().into()),
                FetchSource::whole(bytes, from),
                [vec![], vec![condition]],
            );
            Instruction { action: Action::Fetch(fetch), line: load.line }
        })
    }

    /// The opposite, for a fetch that [`of_load`](Self::of_load) has made: its address and condition.
    pub(super) fn as_load(&self) -> Option<(Address, &Operand)> {
        let (None, [Operand::Tuple(parts)]) = (self.commits, self.arguments.as_slice()) else { return None };
        let [Operand::Sink, Operand::AddressOf(from), _, _, conditions] = parts.as_slice() else { return None };
        Some((*from, conditions.elements().first()?))
    }
}
