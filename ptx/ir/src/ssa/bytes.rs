//! Sees through the instructions that only rearrange bytes, and makes such instructions.

use ptx_parser::instruction::bits::BitsOp;
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Op, ScalarType};
use smallvec::SmallVec;

use super::{Place, Ssa, untyped};
use crate::{Operand, RegisterId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Byte {
    Zero,
    Of(RegisterId, u8),
}

/// The lowest first.
pub type Bytes = SmallVec<[Byte; 4]>;

impl Byte {
    pub fn source(self) -> Option<(RegisterId, u8)> {
        match self {
            Self::Zero => None,
            Self::Of(value, index) => Some((value, index)),
        }
    }
}

impl Ssa {
    /// A value's own bytes.
    pub fn bytes(&self, value: RegisterId) -> Bytes {
        (0..self.ty(value).bytes() as u8).map(|index| Byte::Of(value, index)).collect()
    }

    /// Where a byte was first made. The search ends early at a value that is `opaque`.
    pub fn trace(&self, mut byte: Byte, opaque: impl Fn(RegisterId) -> bool) -> Byte {
        while let Byte::Of(value, index) = byte
            && !opaque(value)
            && let Some(earlier) = self.moved_byte(value, index)
        {
            byte = earlier;
        }
        byte
    }

    fn moved_byte(&self, value: RegisterId, index: u8) -> Option<Byte> {
        let instruction = self.instruction(value)?;
        let (results, sources) = instruction.operands();
        let byte_of = |operand: &Operand, index: u8| match *operand {
            Operand::Register(source) => Some(Byte::Of(source, index)),
            _ => operand.as_integer().filter(|&constant| constant == 0).map(|_| Byte::Zero),
        };
        match *instruction.op()? {
            Op::Memory(MemoryOp::Move { ty, lanes: 1 }) if ty.bits() >= 16 => {
                let (to, from) = (results[0].elements(), sources[0].elements());
                let [written, read] = [to, from].map(|parts| (ty.bytes() as usize / parts.len()) as u8);
                let start = to.iter().position(|part| *part == value.into())? as u8 * written;
                let source = from.get(usize::from((start + index) / read)).filter(|_| index < written)?;
                byte_of(source, (start + index) % read)
            }
            Op::Convert(ConvertOp::Integer { to, from, saturate: false }) => match u32::from(index) {
                kept if kept < to.bytes().min(from.bytes()) => byte_of(&sources[0], index),
                _ => (!to.is_signed() && !from.is_signed()).then_some(Byte::Zero),
            },
            Op::Bits(BitsOp::Permute(None)) if index < 4 => {
                let choice = (sources[2].as_integer()? >> (4 * index)) as u8 & 15;
                byte_of(sources[..2].get(usize::from(choice / 4))?, choice % 4)
            }
            Op::Memory(MemoryOp::Load(access)) if u32::from(index) >= access.ty.bytes() => {
                (!access.ty.is_signed()).then_some(Byte::Zero)
            }
            _ => None,
        }
    }

    /// A value that has these bytes, and any others above them.
    pub fn concatenate(&mut self, bytes: &[Byte], place: Place) -> RegisterId {
        let ty = untyped(8 * bytes.len() as u32);
        if let Byte::Of(value, _) = bytes[0]
            && self.ty(value).bits() == ty.bits()
            && self.bytes(value).starts_with(bytes)
        {
            return value;
        }
        let (low, high) = bytes.split_at(bytes.len() / 2);
        let is_value = |half: &[Byte]| half[0].source().is_some_and(|(value, _)| *self.bytes(value) == *half);
        // As a pair of halves, LLVM can load each straight into its place.
        if bytes.len() > 4 || bytes.len() == 4 && is_value(low) && is_value(high) {
            let halves = [low, high].map(|half| self.concatenate(half, place).into());
            return self.compute(&format!("mov{ty}"), ty, [Operand::Vector(halves.into())], place);
        }
        let sources: Vec<_> = bytes.iter().map(|&byte| self.word_holding(byte, place)).collect();
        let word = self.permute(&sources, place);
        if bytes.len() > 2 { word } else { self.compute("cvt.u16.u32", ty, [word.into()], place) }
    }

    /// A 32-bit operand and the place of `byte` in it.
    fn word_holding(&mut self, byte: Byte, place: Place) -> (Operand, u8) {
        let Byte::Of(value, index) = byte else { return (Operand::integer(0), 0) };
        let word = match self.ty(value).bits() {
            32 => value,
            bits @ ..32 => self.compute(&format!("cvt.u32.u{bits}"), ScalarType::B32, [value.into()], place),
            bits => {
                let words: Vec<_> = (0..bits / 32).map(|_| self.function.add_register(ScalarType::B32)).collect();
                let operands = vec![Operand::Vector(words.iter().map(|&word| word.into()).collect()), value.into()];
                self.add_instruction(crate::Instruction::ptx(&format!("mov.b{bits}"), operands, 0), place);
                words[usize::from(index / 4)]
            }
        };
        (word.into(), index % 4)
    }

    fn permute(&mut self, bytes: &[(Operand, u8)], place: Place) -> RegisterId {
        let first = &bytes[0].0;
        let second = bytes.iter().map(|(word, _)| word).find(|&word| word != first).unwrap_or(first);
        if bytes.iter().all(|(word, _)| word == first || word == second) {
            let choices = bytes.iter().rev().map(|(word, index)| u64::from(index + 4 * u8::from(word != first)));
            let selector = Operand::integer(choices.fold(0, |selector, choice| selector << 4 | choice));
            return self.compute("prmt.b32", ScalarType::B32, [first.clone(), second.clone(), selector], place);
        }
        // Each pair brings its neighbours along, so that a transposition of 4 × 4 bytes shares its first round.
        let mut halves = Vec::new();
        for pair in bytes.chunks(2) {
            let half = pair[0].1 & 1;
            let flipped = |flip| pair.iter().cycle().take(2).map(move |(word, index)| (word.clone(), index ^ flip));
            let word = self.permute(&flipped(half).chain(flipped(half ^ 1)).collect::<Vec<_>>(), place);
            halves.extend((0..pair.len() as u8).map(|index| (word.into(), 2 * half + index)));
        }
        self.permute(&halves, place)
    }
}
