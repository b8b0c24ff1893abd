//! The matrix instructions: dense and sparse MFMA on CDNA, and WMMA on RDNA.

use super::operand::{VGPR, type_named};
use super::signature::float8;
use super::{DecodeError, Decoder, Result};
use crate::{AGPR0, Arch, Element, Matrix, MatrixLayout, MatrixOperand, Place, Sparsity, Type};

fn element(name: &str, arch: Arch) -> Option<Element> {
    Some(match name {
        "f16" => Element::F16,
        "bf16" => Element::Bf16,
        "f32" => Element::F32,
        "xf32" => Element::Xf32,
        "f64" => Element::F64,
        "i32" => Element::Integer { bits: 32, signed: true },
        "i8" | "iu8" => Element::Integer { bits: 8, signed: true },
        "iu4" => Element::Integer { bits: 4, signed: true },
        _ => Element::Float8(float8(name, arch)?),
    })
}

/// What a name such as `mfma_f32_16x16x4_4b_f16` or `mfma_f32_16x16x4f16` says.
struct Shape<'a> {
    result: &'a str,
    size: u32,
    depth: u32,
    factors: [&'a str; 2],
}

fn shape(name: &str) -> Option<Shape<'_>> {
    let (result, rest) = name.split_once('_')?.1.split_once('_')?;
    let mut dimensions = rest.splitn(3, 'x');
    let (size, rest) = (dimensions.next()?.parse().ok()?, dimensions.nth(1)?);
    let (depth, types) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
    let mut types = types.split('_').filter(|part| part.starts_with(|letter: char| letter.is_ascii_alphabetic()));
    let first = types.next()?;
    Some(Shape { result, size, depth: depth.parse().ok()?, factors: [first, types.next().unwrap_or(first)] })
}

/// How many independent products an MFMA does. Names before gfx942 do not say: a lane holds one value of 32 bits or
/// more, or else four values (two in the oldest bf16 forms), and the blocks fill the lanes that one product leaves
/// over.
fn blocks(name: &str, shape: &Shape, factor: Element) -> u32 {
    let old_bf16 = factor == Element::Bf16 && !name.ends_with("_bf16") && !name.ends_with("_1k");
    let per_lane = match factor.bits() {
        32.. => 1,
        _ if old_bf16 => 2,
        _ => 4,
    };
    (64 * per_lane / (shape.size * shape.depth)).max(1)
}

impl Decoder {
    pub(super) fn matrix(&mut self, name: &str) -> Result<Matrix> {
        let Some(shape) = shape(name) else { return self.unsupported() };
        let [Some(result), Some(a), Some(b)] =
            [shape.result, shape.factors[0], shape.factors[1]].map(|name| element(name, self.arch))
        else {
            return self.unsupported();
        };
        let (layout, blocks) = match self.arch.major() {
            9 => (MatrixLayout::Mfma, blocks(name, &shape, a)),
            11 => (MatrixLayout::Wmma11, 1),
            _ => (MatrixLayout::Wmma12, 1),
        };
        let mfma = layout == MatrixLayout::Mfma;
        let mut factors = [a, b];
        let mut neg = self.field(63, 61);
        if let (false, [Element::Integer { signed: a, .. }, Element::Integer { signed: b, .. }]) = (mfma, &mut factors)
        {
            // The third bit negates nothing here: rocBLAS sets all three for a plain product of signed bytes.
            (*a, *b, neg) = (neg & 1 != 0, neg & 2 != 0, 0);
        }
        let sparse = name.starts_with("smfmac");
        let (sharing_blocks, lender) =
            if sparse { (1, 0) } else { (1 << self.field(10, 8), if mfma { self.field(14, 11) } else { 0 }) };
        self.refuse(neg != 0, "negation or lane-group modifiers")?;
        let most_sharing = if a == Element::F64 { 1 } else { blocks };
        self.refuse(sharing_blocks > most_sharing || lender >= sharing_blocks, "a broadcast beyond its blocks")?;

        let lanes = self.wave.lanes() as u32;
        // gfx11 repeats the factors in every 16 lanes, and gives each result a whole register.
        let (factor_lanes, result_bits) =
            if layout == MatrixLayout::Wmma11 { (16, 32) } else { (lanes, result.bits()) };
        let factor_registers = (blocks * shape.size * shape.depth * a.bits()).div_ceil(32 * factor_lanes) as u16;
        let registers = (blocks * shape.size * shape.size * result_bits).div_ceil(32 * lanes) as u16;
        let not_vector = DecodeError::UnsupportedForm(self.mnemonic, "a scalar operand");
        let bank = |bit| if mfma && self.bit(bit) { AGPR0 } else { 0 };
        let mut operands = [(59, self.field(40, 32), factors[0]), (60, self.field(49, 41), factors[1])].into_iter();
        let mut factor = || {
            let (bit, code, element) =
                operands.next().filter(|(_, code, _)| *code >= VGPR).ok_or(not_vector.clone())?;
            let place = Place::Vgpr((code - VGPR) as u16 + bank(bit));
            Ok(MatrixOperand { place, registers: factor_registers, element })
        };
        let mut factors = [factor()?, factor()?];
        let result_bank = if self.arch == Arch::Cdna1 { AGPR0 } else { bank(15) };
        let dst = Place::Vgpr(self.field(7, 0) as u16 + result_bank);
        let third = self.source(self.field(58, 50), type_named(shape.result).unwrap_or(Type::U32))?.place;
        let (addend, sparsity) = match third {
            Place::Vgpr(index) if sparse => {
                factors[0].registers /= 2;
                (dst, Some(self.sparsity(index, shape.size * shape.depth / lanes)))
            }
            Place::Vgpr(number) => (Place::Vgpr(number + result_bank), None),
            Place::Constant(_) if !sparse => (third, None),
            _ => return Err(not_vector),
        };
        Ok(Matrix {
            layout,
            size: shape.size as u8,
            depth: shape.depth as u8,
            blocks: blocks as u8,
            factors,
            addend: MatrixOperand { place: addend, registers, element: result },
            dst: MatrixOperand { place: dst, registers, element: result },
            sparsity,
            sharing_blocks: sharing_blocks as u8,
            lender: lender as u8,
            high_half: layout == MatrixLayout::Wmma11 && result.bits() == 16 && self.bit(13),
            clamp: !mfma && self.bit(15),
            flushes_factors: self.arch == Arch::Cdna2 && matches!(a, Element::F16 | Element::Bf16),
        })
    }

    /// The register holds as many sets of indices as fit. ABID picks one, unless CBSZ is set.
    fn sparsity(&self, index: u16, set_bits: u32) -> Sparsity {
        let set = if self.field(9, 8) == 0 { self.field(12, 11) } else { 0 };
        Sparsity { index, first_bit: (set * set_bits % 32) as u8 }
    }
}
