//! Two operations in one instruction: packed math (VOP3P) and dual issue (VOPD).

use super::operand::{LITERAL, VGPR};
use super::signature::{Form, Signature};
use super::vector::{VCC, accumulation};
use super::{Decoder, Result};
use crate::{Kind, Operand, Place, Select, Type, Vector, VectorOp};

/// By opcode. The last three exist only in the second slot.
const DUAL: [&str; 19] = [
    "v_dual_fmac_f32",
    "v_dual_fmaak_f32",
    "v_dual_fmamk_f32",
    "v_dual_mul_f32",
    "v_dual_add_f32",
    "v_dual_sub_f32",
    "v_dual_subrev_f32",
    "v_dual_mul_dx9_zero_f32",
    "v_dual_mov_b32",
    "v_dual_cndmask_b32",
    "v_dual_max_f32",
    "v_dual_min_f32",
    "v_dual_dot2acc_f32_f16",
    "v_dual_dot2acc_f32_bf16",
    "",
    "",
    "v_dual_add_nc_u32",
    "v_dual_lshlrev_b32",
    "v_dual_and_b32",
];

/// A bit for each source.
#[derive(Clone, Copy)]
struct Half {
    op_sel: u32,
    neg: u32,
}

fn has(bits: u32, index: usize) -> bool {
    bits >> index & 1 != 0
}

impl Decoder {
    pub(super) fn vop3p(&mut self) -> Result<Kind> {
        let name = self.begin("vop3p", self.field(22, 16), 2)?;
        if ["mfma", "smfmac", "wmma"].iter().any(|family| name.starts_with(family)) {
            return self.matrix(name).map(Kind::Matrix);
        }
        let (codes, dpp) = self.long_sources()?;
        let low = Half { op_sel: self.field(13, 11), neg: self.field(63, 61) };
        let high = Half { op_sel: self.field(60, 59) | self.field(14, 14) << 2, neg: self.field(10, 8) };
        if let Some(name) = name.strip_prefix("pk_") {
            self.refuse(dpp.is_some(), "DPP")?;
            let signature = self.signature(name)?;
            let (first, second) = if signature.op == VectorOp::Move {
                // The low result comes from the first source and the high one from the second, both by op_sel.
                let second = Half { op_sel: low.op_sel >> 1, neg: high.neg >> 1 };
                (self.packed_half(signature, codes, low, 0)?, self.packed_half(signature, [codes[1]; 3], second, 1)?)
            } else {
                (self.packed_half(signature, codes, low, 0)?, self.packed_half(signature, codes, high, 1)?)
            };
            return Ok(Kind::Pair(first, second));
        }
        let mut vector = match name.split_once("_mix") {
            Some(("fma", result)) => self.mixed(VectorOp::FmaMixed, result, codes, low, high)?,
            Some((_, result)) => self.mixed(VectorOp::MadMixed, result, codes, low, high)?,
            None => self.whole(name, codes, low, high)?,
        };
        (vector.clamp, vector.dpp) = (self.bit(15), dpp);
        Ok(Kind::Vector(vector))
    }

    /// The operation that makes one half of a packed result: a word of a register, or a register of a pair.
    fn packed_half(&mut self, signature: Signature, codes: [u32; 3], half: Half, part: u8) -> Result<Vector> {
        let narrow = signature.dst.bits() == 16;
        let pick = |mut operand: Operand, part: u8| {
            match &mut operand.place {
                _ if narrow => operand.select = Select::Word(part),
                Place::Vgpr(number) => *number += u16::from(part),
                Place::Sgpr(number) => *number += part,
                Place::Constant(value) if part == 1 => *value = if *value >= 0xffff_fff0 { 0xffff_ffff } else { 0 },
                _ => {}
            }
            operand
        };
        let mut src = [None; 3];
        for (index, ty) in signature.sources() {
            let operand = pick(self.source(codes[index], ty)?, has(half.op_sel, index).into());
            src[index] = Some(Operand { neg: has(half.neg, index), ..operand });
        }
        let dst = pick(Operand::new(Place::Vgpr(self.field(7, 0) as u16), signature.dst), part);
        Ok(Vector { clamp: self.bit(15), ..Vector::new(signature.op, dst, src) })
    }

    /// `v_pk_fmac_f16`, the one packed instruction with a 32-bit encoding.
    pub(super) fn packed_accumulate(&mut self, codes: [u32; 3]) -> Result<Kind> {
        let mut half = |part| {
            let mut src = [None; 3];
            for (operand, code) in src.iter_mut().zip(codes) {
                // From gfx11 an inline constant stands in both halves.
                let part = if self.arch.major() >= 11 && (128..LITERAL).contains(&code) { 0 } else { part };
                *operand = Some(Operand { select: Select::Word(part), ..self.source(code, Type::F16)? });
            }
            let dst = Operand { select: Select::Word(part), ..self.source(codes[2], Type::F16)? };
            Ok(Vector::new(VectorOp::Fma, dst, src))
        };
        Ok(Kind::Pair(half(0)?, half(1)?))
    }

    /// In `v_fma_mix*` and `v_mad_mix*`, op_sel_hi says that a source is a half, and neg_hi means abs.
    fn mixed(&mut self, op: VectorOp, result: &str, codes: [u32; 3], low: Half, high: Half) -> Result<Vector> {
        let mut src = [None; 3];
        for (index, code) in codes.into_iter().enumerate() {
            let mut operand = self.source(code, if has(high.op_sel, index) { Type::F16 } else { Type::F32 })?;
            if operand.ty == Type::F16 {
                operand.select = Select::Word(has(low.op_sel, index).into());
            }
            src[index] = Some(Operand { neg: has(low.neg, index), abs: has(high.neg, index), ..operand });
        }
        let place = Place::Vgpr(self.field(7, 0) as u16);
        let dst = match result {
            "_f32" => Operand::new(place, Type::F32),
            "lo_f16" => Operand::new(place, Type::F16),
            _ => Operand { select: Select::Word(1), ..Operand::new(place, Type::F16) },
        };
        Ok(Vector::new(op, dst, src))
    }

    /// Dot products and moves of accumulation registers, which have one result.
    fn whole(&mut self, name: &str, codes: [u32; 3], low: Half, high: Half) -> Result<Vector> {
        let mut signature = self.signature(name)?;
        let mut neg = low.neg;
        if let (VectorOp::Dot { signed, .. }, true) = (&mut signature.op, name.contains("_iu")) {
            (*signed, neg) = ([has(neg, 0), has(neg, 1)], neg & 4);
        }
        let pairs = matches!(signature.op, VectorOp::DotFloat | VectorOp::Dot { bits: 16, .. });
        let mut src = [None; 3];
        for (index, ty) in signature.sources() {
            let mut operand = Operand { neg: has(neg, index), ..self.source(codes[index], ty)? };
            if pairs && index < 2 {
                operand.select = Select::Words(has(low.op_sel, index).into(), has(high.op_sel, index).into());
                operand.neg_high = has(high.neg, index);
            }
            src[index] = Some(operand);
        }
        let mut dst = Operand::new(Place::Vgpr(self.field(7, 0) as u16), signature.dst);
        match name {
            "accvgpr_write_b32" => accumulation(&mut dst),
            "accvgpr_read_b32" => src.iter_mut().flatten().for_each(accumulation),
            _ => {}
        }
        Ok(Vector::new(signature.op, dst, src))
    }

    pub(super) fn vopd(&mut self) -> Result<Kind> {
        self.words = 2;
        let first_dst = self.field(63, 56);
        let second_dst = self.field(55, 49) << 1 | !first_dst & 1;
        let second = self.dual_slot(self.field(21, 17), second_dst, self.field(40, 32), self.field(48, 41))?;
        // Decoded last, so that it names the instruction.
        let first = self.dual_slot(self.field(25, 22), first_dst, self.field(8, 0), self.field(16, 9))?;
        Ok(Kind::Pair(first, second))
    }

    fn dual_slot(&mut self, opcode: u32, dst: u32, a: u32, b: u32) -> Result<Vector> {
        self.mnemonic = match (DUAL.get(opcode as usize).copied(), self.arch.major()) {
            (Some("v_dual_max_f32"), 12) => "v_dual_max_num_f32",
            (Some("v_dual_min_f32"), 12) => "v_dual_min_num_f32",
            (None | Some(""), _) => return Err(self.unknown()),
            (Some(mnemonic), _) => mnemonic,
        };
        let signature = self.signature(self.mnemonic.trim_start_matches("v_dual_"))?;
        let codes = match signature.form {
            Form::MulConstant => [a, LITERAL, VGPR + b],
            Form::AddConstant => [a, VGPR + b, LITERAL],
            _ => [a, VGPR + b, VGPR + dst],
        };
        let mut src = [None; 3];
        for (index, ty) in signature.sources() {
            src[index] = Some(self.source(codes[index], ty)?);
        }
        Ok(self.assemble(signature, Operand::new(Place::Vgpr(dst as u16), signature.dst), src, [VCC; 2]))
    }
}
