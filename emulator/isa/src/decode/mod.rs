//! Finds an instruction's encoding and mnemonic, and hands it to the decoder of its family.

mod caches;
mod dpp;
mod matrix;
mod memory;
mod operand;
mod packed;
mod program;
mod scalar;
mod signature;
mod vector;

use crate::{Arch, Instruction, Kind, WaveSize, opcodes};

/// The longest instruction, in 32-bit words.
pub const MAX_WORDS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("{0:#010x} is not a compute instruction of {processor}", processor = .1.processor())]
    Unknown(u32, Arch),
    #[error("`{0}` is not emulated")]
    Unsupported(&'static str),
    #[error("`{0}` with {1} is not emulated")]
    UnsupportedForm(&'static str, &'static str),
}

type Result<T> = std::result::Result<T, DecodeError>;

/// One instruction on its way through a family's decoder.
struct Decoder {
    arch: Arch,
    wave: WaveSize,
    bits: u128,
    mnemonic: &'static str,
    /// The words of the encoding itself, which a literal follows.
    words: u32,
    has_literal: bool,
}

impl Decoder {
    /// Bits `high` down to `low`, numbered across the words as in AMD's manuals.
    fn field(&self, high: u32, low: u32) -> u32 {
        (self.bits >> low & ((1 << (high - low + 1)) - 1)) as u32
    }

    fn signed_field(&self, high: u32, low: u32) -> i32 {
        let unused = 31 - (high - low);
        (self.field(high, low) << unused) as i32 >> unused
    }

    fn bit(&self, index: u32) -> bool {
        self.bits >> index & 1 != 0
    }

    fn literal(&mut self) -> u32 {
        self.has_literal = true;
        (self.bits >> (32 * self.words)) as u32
    }

    fn unsupported<T>(&self) -> Result<T> {
        Err(DecodeError::Unsupported(self.mnemonic))
    }

    /// Refuses a modifier or operand that would otherwise be ignored.
    fn refuse(&self, present: bool, what: &'static str) -> Result<()> {
        if present { Err(DecodeError::UnsupportedForm(self.mnemonic, what)) } else { Ok(()) }
    }

    fn unknown(&self) -> DecodeError {
        DecodeError::Unknown(self.bits as u32, self.arch)
    }

    /// Looks the opcode up, and returns the mnemonic without its first part (`v_`, `ds_` and so on).
    fn begin(&mut self, encoding: &'static str, opcode: u32, words: u32) -> Result<&'static str> {
        self.mnemonic = opcodes::mnemonic(self.arch, encoding, opcode).ok_or_else(|| self.unknown())?;
        self.words = words;
        Ok(self.mnemonic.split_once('_').map_or(self.mnemonic, |(_, name)| name))
    }

    fn kind(&mut self) -> Result<Kind> {
        let major = self.arch.major();
        match self.field(31, 23) {
            0..0x100 => self.short_vector(),
            0x17d => self.sop1(),
            0x17e => self.sopc(),
            0x17f => self.sopp().map(Kind::Control),
            0x160..0x17d => self.sopk(),
            0x100..0x160 => self.sop2(),
            _ => match (self.field(31, 26), major) {
                (0x30, 9) | (0x3d, 10..) => self.smem(),
                (0x34, 9) if self.field(25, 23) == 7 => self.vop3p(),
                (0x33, 10..) if self.field(25, 24) == 0 => self.vop3p(),
                (0x34, 9) | (0x35, 10..) => self.vop3(),
                (0x32, 11..) => self.vopd(),
                (0x36, _) => self.ds(),
                (0x37, ..12) | (0x3b, 12) => self.flat(),
                (0x38, ..12) | (0x31, 12) => self.buffer(),
                _ => Err(self.unknown()),
            },
        }
    }
}

/// Decodes the instruction that starts at `words[0]`. The words after its end do not matter.
pub fn decode(arch: Arch, wave: WaveSize, words: [u32; MAX_WORDS]) -> Result<Instruction> {
    let bits = words.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word));
    let mut decoder = Decoder { arch, wave, bits, mnemonic: "", words: 1, has_literal: false };
    let kind = decoder.kind()?;
    decoder.refuse(decoder.has_literal && decoder.words as usize == MAX_WORDS, "both DPP and a literal")?;
    Ok(Instruction { mnemonic: decoder.mnemonic, size: 4 * (decoder.words + u32::from(decoder.has_literal)), kind })
}
