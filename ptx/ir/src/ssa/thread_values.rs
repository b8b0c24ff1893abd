//! Finds the values that depend only on a thread's place in its block, by computing them for every thread.
//!
//! That is how a swizzled address is understood, whatever arithmetic the program has spelled it in.

use ptx_abi::launch::MAX_BLOCK;
use ptx_parser::instruction::bits::{BitsOp, Direction, Logic};
use ptx_parser::instruction::compare::{CompareOp, Relation};
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::integer::{Extreme, IntegerOp, Product, ProductPart};
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::instruction::warp::{ShuffleMode, WarpOp};
use ptx_parser::{Axis, Immediate, Op, ScalarType, SpecialRegister};

use super::{Ssa, Table};
use crate::{Action, Instruction, Operand, RegisterId};

pub struct ThreadValues {
    /// The block's shape, if it is known.
    pub shape: Option<[u32; 3]>,
    /// Threads are numbered by `%tid.x` alone.
    is_along_a_row: bool,
    /// By register.
    tables: Vec<Option<Table>>,
}

impl ThreadValues {
    pub fn new(ssa: &Ssa, shape: Option<[u32; 3]>) -> Self {
        Self::find(ssa, shape, false)
    }

    /// For blocks of which it is only known that `%tid.x % 32` is the lane. A table then has an entry for each
    /// `%tid.x`.
    pub fn along_a_row(ssa: &Ssa) -> Self {
        Self::find(ssa, None, true)
    }

    fn find(ssa: &Ssa, shape: Option<[u32; 3]>, is_along_a_row: bool) -> Self {
        let mut values = Self { shape, is_along_a_row, tables: vec![None; ssa.function.registers.len()] };
        for instruction in ssa.in_order().into_iter().filter_map(|id| ssa.nodes[id].instruction()) {
            if let [Operand::Register(result)] = *instruction.operands().0 {
                let bits = ssa.ty(result).bits();
                let table = values.result(instruction, bits).filter(|_| bits <= 64);
                values.tables[result.index()] = table.map(|table| table.map(|entry| low_bits(entry, bits)));
            }
        }
        values
    }

    pub fn get(&self, value: RegisterId) -> Option<&Table> {
        self.tables.get(value.index())?.as_ref()
    }

    /// An operand as an integer.
    pub fn operand(&self, operand: &Operand) -> Option<Table> {
        match *operand {
            Operand::Register(register) => self.get(register).cloned(),
            Operand::Not(register) => Some(self.get(register)?.map(|truth| truth ^ 1)),
            Operand::Special(register) => self.special(register),
            _ => operand.as_integer().map(Table::constant),
        }
    }

    pub fn constant(&self, operand: &Operand) -> Option<u64> {
        self.operand(operand)?.as_constant()
    }

    /// For a shuffle of the whole warp by a fixed pattern, with no other result: its source, and the lane that each
    /// lane reads.
    pub fn shuffle<'a>(&self, instruction: &'a Instruction) -> Option<(&'a Operand, [u8; 32])> {
        let Op::Warp(WarpOp::Shuffle { mode, sync: true }) = instruction.op()? else { return None };
        let ([Operand::Register(_)], [source, distance, limits, mask]) = instruction.operands() else { return None };
        let (distance, limits) = (self.operand(distance)?, self.constant(limits)? as i32);
        let read = |lane: usize| {
            let (own, distance, segment) = (lane as i32, distance.at(lane) as i32 & 31, limits >> 8 & 31);
            let limit = own & segment | limits & 31 & !segment;
            let wanted = match mode {
                ShuffleMode::Up => Some(own - distance).filter(|&lane| lane >= limit),
                ShuffleMode::Down => Some(own + distance).filter(|&lane| lane <= limit),
                ShuffleMode::Butterfly => Some(own ^ distance).filter(|&lane| lane <= limit),
                ShuffleMode::Index => Some(own & segment | distance & !segment).filter(|&lane| lane <= limit),
            };
            wanted.unwrap_or(own) as u8
        };
        (self.constant(mask)? as u32 == u32::MAX && distance.period() <= 32)
            .then(|| (source, std::array::from_fn(read)))
    }

    fn special(&self, register: SpecialRegister) -> Option<Table> {
        match register {
            SpecialRegister::Lane => Some(Table::new(32, |lane| lane as u64)),
            SpecialRegister::BlockSize(axis) => Some(Table::constant(self.shape?[axis as usize].into())),
            SpecialRegister::ThreadIndex(Axis::X) if self.is_along_a_row => {
                Some(Table::new(MAX_BLOCK[0] as usize, |thread| thread as u64))
            }
            SpecialRegister::ThreadIndex(axis) => {
                let shape = self.shape?.map(|size| size as usize);
                let (inner, size) = (shape[..axis as usize].iter().product::<usize>(), shape[axis as usize]);
                if size == 1 {
                    return Some(Table::constant(0));
                }
                // An index that is no field of the linear one would take long to compute from a table.
                let is_outermost = inner * size == shape.iter().product();
                let is_field = inner.is_power_of_two() && (size.is_power_of_two() || is_outermost);
                is_field.then(|| Table::new(inner * size.next_power_of_two(), |thread| (thread / inner) as u64))
            }
            _ => None,
        }
    }

    fn result(&self, instruction: &Instruction, bits: u32) -> Option<Table> {
        if let Some((source, lanes)) = self.shuffle(instruction) {
            let source = self.operand(source)?;
            let read = |thread: usize| source.at(thread & !31 | usize::from(lanes[thread % 32]));
            return Some(Table::new(source.period().max(32), read));
        }
        let sources = instruction.operands().1;
        let op = match &instruction.action {
            Action::Ptx { op: Op::Memory(MemoryOp::Move { ty, lanes: 1 }), .. } if ty.bits() == bits => {
                return self.moved(&sources[0], *ty);
            }
            Action::Copy { from, .. } => return from.as_integer().filter(|&value| value == 0).map(Table::constant),
            Action::Ptx { op, .. } => op,
            _ => return None,
        };
        let tables: Vec<Table> = sources.iter().map(|source| self.operand(source)).collect::<Option<_>>()?;
        let period = tables.iter().map(Table::period).max()?;
        let entry = |thread| evaluate(op, &tables.iter().map(|table| table.at(thread)).collect::<Vec<_>>(), bits);
        let entries: Vec<u64> = (0..period).map(entry).collect::<Option<_>>()?;
        Some(Table::new(period, |thread| entries[thread]))
    }

    fn moved(&self, source: &Operand, ty: ScalarType) -> Option<Table> {
        match (source, ty.bits()) {
            (Operand::Immediate(Immediate::F32(bits)), 32) => Some(Table::constant((*bits).into())),
            (Operand::Immediate(Immediate::F64(bits)), 64) => Some(Table::constant(*bits)),
            (Operand::Immediate(_), 1) => Some(Table::constant((source.as_integer()? != 0).into())),
            (Operand::Immediate(_), _) if ty.is_float() => None,
            _ => self.operand(source),
        }
    }
}

pub fn low_bits(value: u64, bits: u32) -> u64 {
    value & u64::MAX >> (64 - bits.min(64))
}

/// The result of the integer operations that addresses and conditions are made of, for a register of `bits` bits.
pub fn evaluate(op: &Op, sources: &[u64], bits: u32) -> Option<u64> {
    let number = |index: usize, ty: ScalarType| {
        let unused = 128 - ty.bits();
        let shifted = i128::from(sources[index]) << unused;
        if ty.is_signed() { shifted >> unused } else { (shifted.cast_unsigned() >> unused).cast_signed() }
    };
    let product = |Product { ty, part, narrow }| {
        let width = if part == ProductPart::Wide { 2 * ty.bits() } else { ty.bits() };
        (!narrow && part != ProductPart::High).then(|| (number(0, ty).wrapping_mul(number(1, ty)), width))
    };
    let count = |index| number(index, ScalarType::U32).min(127) as u32;
    let (result, width) = match *op {
        Op::Integer(IntegerOp::Add { ty, saturate: false }) => (number(0, ty) + number(1, ty), ty.bits()),
        Op::Integer(IntegerOp::Subtract { ty, saturate: false }) => (number(0, ty) - number(1, ty), ty.bits()),
        Op::Integer(IntegerOp::Negate(ty)) => (-number(0, ty), ty.bits()),
        Op::Integer(IntegerOp::Multiply(factors)) => product(factors)?,
        Op::Integer(IntegerOp::MultiplyAdd { product: factors, saturate: false }) => {
            product(factors).map(|(product, width)| (product.wrapping_add(sources[2].into()), width))?
        }
        Op::Integer(IntegerOp::Divide(ty)) if sources[1].is_power_of_two() => {
            (number(0, ty).checked_div(number(1, ty))?, ty.bits())
        }
        Op::Integer(IntegerOp::Remainder(ty)) if sources[1].is_power_of_two() => {
            (number(0, ty).checked_rem(number(1, ty))?, ty.bits())
        }
        Op::Integer(IntegerOp::Extreme { which, ty, paired: false, relu: false }) => {
            let (a, b) = (number(0, ty), number(1, ty));
            (if which == Extreme::Min { a.min(b) } else { a.max(b) }, ty.bits())
        }
        Op::Bits(BitsOp::Logic(Logic::And, ty)) => (number(0, ty) & number(1, ty), ty.bits()),
        Op::Bits(BitsOp::Logic(Logic::Or, ty)) => (number(0, ty) | number(1, ty), ty.bits()),
        Op::Bits(BitsOp::Logic(Logic::Xor, ty)) => (number(0, ty) ^ number(1, ty), ty.bits()),
        Op::Bits(BitsOp::Not(ty)) => (!number(0, ty), ty.bits()),
        Op::Bits(BitsOp::Shift(Direction::Left, ty)) => (number(0, ty) << count(1), ty.bits()),
        Op::Bits(BitsOp::Shift(Direction::Right, ty)) => (number(0, ty) >> count(1), ty.bits()),
        Op::Bits(BitsOp::ExtractField(ty)) if (1..=ty.bits().saturating_sub(count(1))).contains(&count(2)) => {
            let above = 128 - count(1) - count(2);
            let field = number(0, ty) << above >> (above + count(1));
            (if ty.is_signed() { field } else { field & ((1 << count(2)) - 1) }, ty.bits())
        }
        Op::Convert(ConvertOp::Integer { to, from, saturate: false }) => (number(0, from), to.bits()),
        Op::Compare(CompareOp::Select(ty)) if !ty.is_float() => (number((sources[2] == 0).into(), ty), ty.bits()),
        Op::Compare(CompareOp::SetPredicate(test)) if !test.ty.is_float() && test.combine.is_none() => {
            let order = number(0, test.ty).cmp(&number(1, test.ty));
            let holds = match test.relation {
                Relation::Equal => order.is_eq(),
                Relation::NotEqual => order.is_ne(),
                Relation::Less => order.is_lt(),
                Relation::LessOrEqual => order.is_le(),
                Relation::Greater => order.is_gt(),
                Relation::GreaterOrEqual => order.is_ge(),
                Relation::Ordered | Relation::Unordered => return None,
            };
            (holds.into(), 1)
        }
        _ => return None,
    };
    (width == bits).then_some(result as u64)
}
