//! The vector ALU: VOP1, VOP2 and VOPC with their SDWA and DPP forms, and VOP3.

use super::operand::{LITERAL, VGPR};
use super::signature::{Form, Signature, signature};
use super::{Decoder, Result};
use crate::{AGPR0, Control, Kind, Lane, LaneOp, Operand, Place, Rest, Select, Type, Vector, VectorOp, sgpr};

pub(super) const VCC: Place = Place::Sgpr(sgpr::VCC);
const SDWA: u32 = 249;

fn output_scale(code: u32) -> i8 {
    [0, 1, 2, -1][code as usize]
}

impl Decoder {
    pub(super) fn signature(&self, name: &str) -> Result<Signature> {
        signature(name, self.arch).map_or_else(|| self.unsupported(), Ok)
    }

    /// An operand of a 32-bit encoding. From gfx11, the top bit of a 16-bit operand's register picks the half.
    fn short_operand(&mut self, code: u32, ty: Type) -> Result<Operand> {
        if self.arch.major() >= 11 && ty.bits() == 16 && code >= VGPR + 128 {
            return Ok(Operand { select: Select::Word(1), ..self.source(code - 128, ty)? });
        }
        self.source(code, ty)
    }

    /// gfx9 clears the high half under a 16-bit result, except in the instructions that it added or reworked.
    fn rest(&self, name: &str, signature: &Signature) -> Rest {
        let reworked = match signature.op {
            VectorOp::Mad | VectorOp::Fma | VectorOp::DivFixup => !name.contains("legacy"),
            VectorOp::Add | VectorOp::Sub => signature.dst == Type::I16,
            VectorOp::ToFloat8Pair(_) => true,
            _ => signature.src[2].is_some(),
        };
        if self.arch.is_gfx9() && !reworked { Rest::Zero } else { Rest::Keep }
    }

    /// Fills in what the form implies, given the mask registers that the encoding names.
    pub(super) fn assemble(
        &self,
        signature: Signature,
        dst: Operand,
        mut src: [Option<Operand>; 3],
        [mask_src, mask_dst]: [Place; 2],
    ) -> Vector {
        if signature.form == Form::Accumulate {
            src[2] = Some(dst);
        }
        let mut vector = Vector::new(signature.op, dst, src);
        match signature.form {
            Form::MaskIn => vector.mask_src = Some(mask_src),
            Form::MaskOut => vector.mask_dst = mask_dst,
            Form::MaskInOut => (vector.mask_src, vector.mask_dst) = (Some(mask_src), mask_dst),
            Form::VccIn => vector.mask_src = Some(VCC),
            Form::Compare { exec } => {
                vector.dst = Operand::new(Place::Null, Type::U32);
                vector.writes_exec = exec;
                vector.mask_dst = if exec && !self.arch.is_gfx9() { Place::Null } else { mask_dst };
            }
            Form::Relative(operands) => vector.relative = operands,
            Form::Plain | Form::Accumulate | Form::MulConstant | Form::AddConstant => {}
        }
        vector
    }

    pub(super) fn short_vector(&mut self) -> Result<Kind> {
        let name = match self.field(30, 25) {
            0x3f => self.begin("vop1", self.field(16, 9), 1)?,
            0x3e => self.begin("vopc", self.field(24, 17), 1)?,
            opcode => self.begin("vop2", opcode, 1)?,
        };
        let (extension, dst_code) = (self.field(8, 0), self.field(24, 17));
        if let Some(kind) = self.lane_operation(name, dst_code, [extension, 0, 0], 0)? {
            return Ok(kind);
        }
        let packed = name == "pk_fmac_f16";
        let signature = self.signature(if packed { "fmac_f16" } else { name })?;
        let (mut a, mut b) = (extension, VGPR + self.field(16, 9));
        let dpp = self.dpp(extension)?;
        let sdwa = extension == SDWA && self.arch.major() < 11;
        if sdwa {
            self.words = 2;
            a = self.field(39, 32) + if self.bit(55) { 0 } else { VGPR };
            b -= if self.bit(63) { VGPR } else { 0 };
        } else if dpp.is_some() {
            a = VGPR + self.field(39, 32);
        }
        let codes = match signature.form {
            Form::MulConstant => [a, LITERAL, b],
            Form::AddConstant => [a, b, LITERAL],
            _ => [a, b, VGPR + dst_code],
        };
        if packed {
            self.refuse(sdwa || dpp.is_some(), "SDWA or DPP")?;
            return self.packed_accumulate(codes);
        }
        let mut src = [None; 3];
        for (index, ty) in signature.sources() {
            src[index] = Some(self.short_operand(codes[index], ty)?);
        }
        let dst = self.short_operand(VGPR + dst_code, signature.dst)?;
        let mut vector = self.assemble(signature, dst, src, [VCC; 2]);
        vector.rest = self.rest(name, &signature);
        if name == "accvgpr_mov_b32" {
            accumulation(&mut vector.dst);
            vector.src.iter_mut().flatten().for_each(accumulation);
        }
        if sdwa {
            self.sdwa(&mut vector, signature.form)?;
        } else if extension == super::dpp::DPP16 {
            for (operand, bit) in vector.src.iter_mut().flatten().zip([52, 54]) {
                (operand.neg, operand.abs) = (self.bit(bit), self.bit(bit + 1));
            }
        }
        vector.dpp = dpp;
        Ok(Kind::Vector(vector))
    }

    fn sdwa(&self, vector: &mut Vector, form: Form) -> Result<()> {
        let select = |code: u32, ty: Type| match code {
            0..4 => Ok(Select::Byte(code as u8)),
            4 | 5 => Ok(Select::Word(code as u8 - 4)),
            6 if ty.bits() == 16 => Ok(Select::Word(0)),
            6 => Ok(Select::Whole),
            _ => Err(self.unknown()),
        };
        for (operand, low) in vector.src.iter_mut().flatten().zip([48, 56]) {
            operand.select = select(self.field(low + 2, low), operand.ty)?;
            (operand.sign_extend, operand.neg, operand.abs) = (self.bit(low + 3), self.bit(low + 4), self.bit(low + 5));
        }
        if let Form::Compare { .. } = form {
            if self.bit(47) && vector.mask_dst != Place::Null {
                vector.mask_dst = self.sgpr(self.field(46, 40));
            }
            return Ok(());
        }
        (vector.clamp, vector.output_scale) = (self.bit(45), output_scale(self.field(47, 46)));
        // The 8-bit float conversions use SDWA only to pick their source.
        if !matches!(vector.op, VectorOp::FromFloat8(_) | VectorOp::FromFloat8Pair(_)) {
            vector.dst.select = select(self.field(42, 40), vector.dst.ty)?;
            vector.rest = [Rest::Zero, Rest::Sign, Rest::Keep, Rest::Keep][self.field(44, 43) as usize];
        }
        Ok(())
    }

    /// The three source codes of a 64-bit encoding, after any DPP word.
    pub(super) fn long_sources(&mut self) -> Result<([u32; 3], Option<Box<crate::Dpp>>)> {
        let mut codes = [self.field(40, 32), self.field(49, 41), self.field(58, 50)];
        let dpp = if self.arch.major() >= 11 { self.dpp(codes[0])? } else { None };
        if dpp.is_some() {
            codes[0] = VGPR + self.field(71, 64);
        }
        self.refuse(self.arch.is_gfx9() && codes.contains(&LITERAL), "a literal")?;
        Ok((codes, dpp))
    }

    pub(super) fn vop3(&mut self) -> Result<Kind> {
        let name = self.begin("vop3", self.field(25, 16), 2)?;
        let (codes, dpp) = self.long_sources()?;
        let dst_code = self.field(7, 0);
        if let Some(kind) = self.lane_operation(name, dst_code, codes, self.field(14, 11))? {
            self.refuse(dpp.is_some() || self.field(10, 8) | self.field(63, 59) != 0, "modifiers")?;
            return Ok(kind);
        }
        self.refuse(name == "pk_fmac_f16", "the long encoding")?;
        let uniform = name.strip_prefix("s_");
        let mut signature = self.signature(uniform.unwrap_or(name))?;
        let (mut abs, mut neg, mut scale) = (self.field(10, 8), self.field(63, 61), self.field(60, 59));
        let mut halves = self.field(14, 11);
        let mut mask_dst = self.sgpr(dst_code);
        if matches!(signature.form, Form::MaskOut | Form::MaskInOut) {
            (mask_dst, abs, halves) = (self.sgpr(self.field(14, 8)), 0, 0);
        }
        self.refuse(matches!(signature.form, Form::Compare { .. }) && dst_code >= 128, "a read-only destination")?;
        if let VectorOp::Logic(table) = &mut signature.op {
            *table = (scale << 6 | abs << 3 | neg) as u8;
            (abs, neg, scale) = (0, 0, 0);
        }
        let mut src = [None; 3];
        for (index, ty) in signature.sources().take(if signature.form == Form::Accumulate { 2 } else { 3 }) {
            let mut operand = self.source(codes[index], ty)?;
            if let (VectorOp::FromFloat8(_), 0) = (signature.op, index) {
                operand.select = Select::Byte((halves >> 1 & 1 | halves << 1 & 2) as u8);
            } else if halves >> index & 1 != 0 {
                self.refuse(ty.bits() != 16, "op_sel on a wide operand")?;
                operand.select = Select::Word(1);
            }
            // These two dot products see an inline constant in both halves.
            if signature.dst.bits() == 16
                && matches!(ty, Type::F16x2 | Type::Bf16x2)
                && (128..255).contains(&codes[index])
            {
                operand.select = Select::Words(0, 0);
            }
            src[index] = Some(operand);
        }
        let place = if uniform.is_some() { self.sgpr(dst_code) } else { Place::Vgpr(dst_code as u16) };
        let mut dst = Operand::new(place, signature.dst);
        if halves & 8 != 0 && signature.dst.bits() == 16 {
            dst.select = Select::Word(1);
        }
        let reads_mask = matches!(signature.form, Form::MaskIn | Form::MaskInOut);
        let mask_src = if reads_mask { self.source(codes[2], self.mask_type())?.place } else { Place::Null };
        let mut vector = self.assemble(signature, dst, src, [mask_src, mask_dst]);
        for (index, operand) in vector.src.iter_mut().flatten().enumerate() {
            (operand.abs, operand.neg) = (abs >> index & 1 != 0, neg >> index & 1 != 0);
            operand.neg_high = operand.neg && matches!(operand.ty, Type::F16x2 | Type::Bf16x2);
        }
        (vector.clamp, vector.output_scale, vector.dpp) = (self.bit(15), output_scale(scale), dpp);
        if uniform.is_some() {
            vector.rest = Rest::Zero;
            return Ok(Kind::Uniform(vector));
        }
        vector.rest = if dst.select == Select::Word(1) { Rest::Keep } else { self.rest(name, &signature) };
        Ok(Kind::Vector(vector))
    }

    /// The instructions that do not work lane by lane.
    fn lane_operation(&mut self, name: &str, dst_code: u32, codes: [u32; 3], op_sel: u32) -> Result<Option<Kind>> {
        let row = |across| LaneOp::PermuteRow { across, fetch_inactive: op_sel & 1 != 0, zero_fill: op_sel & 2 != 0 };
        let (op, sources) = match name {
            "nop" | "pipeflush" | "clrexcp" => {
                self.refuse(codes[0] != 0, "an operand")?;
                return Ok(Some(Kind::Control(Control::Hint)));
            }
            "readfirstlane_b32" => (LaneOp::ReadFirst, 1),
            "readlane_b32" => (LaneOp::Read, 2),
            "writelane_b32" => (LaneOp::Write, 2),
            "permlane16_b32" => (row(false), 3),
            "permlanex16_b32" => (row(true), 3),
            "permlane16_var_b32" => (row(false), 2),
            "permlanex16_var_b32" => (row(true), 2),
            "permlane64_b32" => (LaneOp::OtherHalf, 1),
            "permlane16_swap_b32" => (LaneOp::SwapGroups(16), 1),
            "permlane32_swap_b32" => (LaneOp::SwapGroups(32), 1),
            "swap_b32" | "swap_b16" => (LaneOp::Swap, 1),
            _ => return Ok(None),
        };
        self.refuse(op_sel != 0 && !matches!(op, LaneOp::PermuteRow { .. }), "op_sel")?;
        let ty = if name == "swap_b16" { Type::U16 } else { Type::U32 };
        let mut src = [None; 3];
        for index in 0..sources {
            src[index] = Some(self.short_operand(codes[index], ty)?);
        }
        self.refuse(matches!(op, LaneOp::ReadFirst | LaneOp::Read) && dst_code >= 128, "a read-only destination")?;
        let dst = match op {
            LaneOp::ReadFirst | LaneOp::Read => self.scalar_dst(dst_code, ty),
            _ => self.short_operand(VGPR + dst_code, ty)?,
        };
        Ok(Some(Kind::Lane(Lane { op, dst, src })))
    }
}

/// Makes a vector register operand name the accumulation register of the same number.
pub(super) fn accumulation(operand: &mut Operand) {
    if let Place::Vgpr(number) = &mut operand.place {
        *number += AGPR0;
    }
}
