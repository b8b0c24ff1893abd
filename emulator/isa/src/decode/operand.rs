//! Operand codes, inline constants, and the type names in mnemonics.

use super::{Decoder, Result};
use crate::{AGPR0, Operand, Place, Predicate, Type, WaveSize, sgpr};

/// Codes 240 to 248: ±0.5, ±1, ±2, ±4 and 1/(2π), as half, single and double.
const FLOATS: [(u16, u32, u64); 9] = [
    (0x3800, 0x3f00_0000, 0x3fe0 << 48),
    (0xb800, 0xbf00_0000, 0xbfe0 << 48),
    (0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    (0xbc00, 0xbf80_0000, 0xbff0 << 48),
    (0x4000, 0x4000_0000, 0x4000 << 48),
    (0xc000, 0xc000_0000, 0xc000 << 48),
    (0x4400, 0x4080_0000, 0x4010 << 48),
    (0xc400, 0xc080_0000, 0xc010 << 48),
    (0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

pub(super) const LITERAL: u32 = 255;
/// The code of v0 in a 9-bit source.
pub(super) const VGPR: u32 = 256;

impl Decoder {
    /// A 7-bit scalar register code.
    pub(super) fn sgpr(&self, code: u32) -> Place {
        match (code, self.arch.major() >= 11) {
            (124, true) | (125, false) => Place::Null,
            (124, false) => Place::Sgpr(sgpr::M0),
            _ => Place::Sgpr(code as u8 & 127),
        }
    }

    pub(super) fn scalar_dst(&self, code: u32, ty: Type) -> Operand {
        Operand::new(self.sgpr(code), ty)
    }

    pub(super) fn source(&mut self, code: u32, ty: Type) -> Result<Operand> {
        let integer = |value: i32| Place::Constant(if ty.bits() == 64 { value as u64 } else { (value as u32).into() });
        let place = match code {
            0..128 => self.sgpr(code),
            128..=192 => integer(code as i32 - 128),
            193..=208 => integer(192 - code as i32),
            235 => Place::SharedBase,
            236 => Place::SharedLimit,
            237 => Place::PrivateBase,
            238 => Place::PrivateLimit,
            240..=248 => {
                let (half, single, double) = FLOATS[code as usize - 240];
                Place::Constant(match ty {
                    Type::F16 | Type::F16x2 => half.into(),
                    Type::Bf16 | Type::Bf16x2 => (single >> 16).into(),
                    Type::F64 | Type::U64 | Type::I64 => double,
                    // A 16-bit integer operand sees the single-precision pattern.
                    _ => single.into(),
                })
            }
            253 => Place::Scc,
            LITERAL => {
                let literal = self.literal();
                Place::Constant(match ty {
                    Type::F64 => u64::from(literal) << 32,
                    Type::I64 => literal as i32 as u64,
                    _ => literal.into(),
                })
            }
            VGPR.. => Place::Vgpr((code - VGPR) as u16),
            _ => return Err(super::DecodeError::UnsupportedForm(self.mnemonic, "a special source operand")),
        };
        Ok(Operand::new(place, ty))
    }

    /// A data register, which from CDNA 2 on a flag may turn into an accumulation register.
    pub(super) fn data_register(&self, number: u32, accumulation_bit: u32) -> u16 {
        number as u16 + if self.arch.has_unified_registers() && self.bit(accumulation_bit) { AGPR0 } else { 0 }
    }

    pub(super) fn mask_type(&self) -> Type {
        if self.wave == WaveSize::Wave64 { Type::U64 } else { Type::U32 }
    }
}

pub(super) fn type_named(name: &str) -> Option<Type> {
    Some(match name {
        "b16" | "u16" => Type::U16,
        "i16" => Type::I16,
        "b32" | "u32" => Type::U32,
        "i32" => Type::I32,
        "b64" | "u64" => Type::U64,
        "i64" => Type::I64,
        "f16" => Type::F16,
        "bf16" => Type::Bf16,
        "f32" => Type::F32,
        "f64" => Type::F64,
        _ => return None,
    })
}

/// Splits a type off the end of a name.
pub(super) fn split_type(name: &str) -> Option<(&str, Type)> {
    let (stem, suffix) = name.rsplit_once('_')?;
    Some((stem, type_named(suffix)?))
}

/// Splits `cvt_f32_i32` into its stem, result type and source type. A lone type is both.
pub(super) fn split_types(name: &str) -> Option<(&str, Type, Type)> {
    let (stem, source) = split_type(name)?;
    let (stem, result) = split_type(stem).unwrap_or((stem, source));
    Some((stem, result, source))
}

pub(super) fn predicate(name: &str) -> Option<Predicate> {
    const NAMES: [&str; 16] =
        ["f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t"];
    let name = match name {
        "ne" => "lg",
        "tru" => "t",
        name => name,
    };
    NAMES.iter().position(|known| *known == name).map(|bits| Predicate(bits as u8))
}
