//! The memory encodings: SMEM, DS, FLAT with its global and scratch segments, and untyped buffers.

use super::operand::split_type;
use super::{DecodeError, Decoder, Result};
use crate::{
    Access, AccessOp, Address, Arch, AtomicOp, Clock, Control, Delivery, Kind, Lane, LaneOp, Operand, Part, Place,
    ScalarLoad, Scope, Transpose, Type, WaveSize,
};

/// The bytes and signedness in the name of a load or store, in the spelling of any generation.
fn width<'a>(parts: impl Iterator<Item = &'a str>) -> Option<(u32, bool)> {
    let mut parts = parts.filter(|part| !matches!(*part, "d16" | "hi"));
    let width = match parts.next()? {
        "ubyte" | "byte" | "u8" | "b8" => (1, false),
        "sbyte" | "i8" => (1, true),
        "ushort" | "short" | "u16" | "b16" => (2, false),
        "sshort" | "i16" => (2, true),
        "dword" => (4, false),
        name => match name.strip_prefix("dwordx") {
            Some(count) => (4 * count.parse::<u32>().ok()?, false),
            None => (name.strip_prefix('b')?.parse::<u32>().ok()? / 8, false),
        },
    };
    parts.next().is_none().then_some(width)
}

/// Splits what follows the verb of a transposing load into its width and its pattern.
fn transposed(name: &str) -> (&str, Delivery) {
    let (width, element_bytes, lanes, run) = match name {
        "tr_b128" => ("b128", 2, 8, 1),
        "tr_b64" => ("b64", 1, 16, 4),
        "b64_tr_b16" => ("b64", 2, 16, 1),
        "b64_tr_b8" => ("b64", 1, 16, 1),
        _ => return (name, Delivery::Plain),
    };
    (width, Delivery::Transposed(Transpose { element_bytes, lanes, run }))
}

/// `name` is the operation and type alone, as in `umin_x2` or `min_u64`.
fn atomic(name: &str) -> Option<(AtomicOp, Type)> {
    let (stem, ty) = split_type(name).unwrap_or_else(|| {
        let (stem, wide) = name.strip_suffix("_x2").map_or((name, false), |stem| (stem, true));
        let types = match stem {
            "smin" | "smax" => [Type::I32, Type::I64],
            "fmin" | "fmax" | "fcmpswap" => [Type::F32, Type::F64],
            _ => [Type::U32, Type::U64],
        };
        (stem, types[usize::from(wide)])
    });
    let op = match stem {
        "swap" | "wrxchg" | "storexchg" => AtomicOp::Swap,
        "cmpswap" | "fcmpswap" | "cmpst" | "cmpstore" => AtomicOp::CompareSwap,
        "add" => AtomicOp::Add,
        "pk_add" => return Some((AtomicOp::Add, if ty == Type::F16 { Type::F16x2 } else { Type::Bf16x2 })),
        "sub" => AtomicOp::Sub,
        "rsub" => AtomicOp::SubReversed,
        "csub" | "sub_clamp" => AtomicOp::SubClamped,
        "cond_sub" => AtomicOp::SubConditional,
        "min" | "smin" | "umin" | "fmin" | "min_num" => AtomicOp::Min,
        "max" | "smax" | "umax" | "fmax" | "max_num" => AtomicOp::Max,
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "mskor" => AtomicOp::MaskOr,
        "inc" => AtomicOp::Increment,
        "dec" => AtomicOp::Decrement,
        _ => return None,
    };
    Some((op, ty))
}

impl Decoder {
    pub(super) fn smem(&mut self) -> Result<Kind> {
        let major = self.arch.major();
        let name = self.begin("smem", if major == 12 { self.field(18, 13) } else { self.field(25, 18) }, 2)?;
        let dst = self.sgpr(self.field(12, 6));
        let clock = |clock| Ok(Kind::Control(Control::ReadClock { dst: Operand::new(dst, Type::U64), clock }));
        match name {
            "memtime" => return clock(Clock::Cycles),
            "memrealtime" => return clock(Clock::RealTime),
            _ if name == "gl1_inv" || name.starts_with("dcache") => return Ok(self.fence(false)),
            _ if name.contains("prefetch") || name.starts_with("atc_probe") => return Ok(Kind::Control(Control::Hint)),
            _ => {}
        }
        let (name, buffer) = name.strip_prefix("buffer_").map_or((name, false), |name| (name, true));
        let Some((bytes, signed)) = name.strip_prefix("load_").and_then(|name| width(name.split('_'))) else {
            return self.unsupported();
        };
        let register = self.sgpr(self.field(63, 57));
        let (register_offset, offset) = match (major, self.bit(17), self.bit(14)) {
            (9, true, true) | (10 | 11, ..) => (register, self.signed_field(52, 32)),
            (9, true, false) => (Place::Null, self.signed_field(52, 32)),
            (9, false, true) => (register, 0),
            (9, false, false) => (self.sgpr(self.field(38, 32)), 0),
            _ => (register, self.signed_field(55, 32)),
        };
        let base = 2 * self.field(5, 0) as u8;
        self.refuse(base >= 124, "a null base")?;
        Ok(Kind::ScalarLoad(ScalarLoad {
            dst,
            bytes,
            signed,
            base,
            buffer,
            register_offset,
            offset,
            scope: self.scope(),
        }))
    }

    /// A load or store, from what follows the verb in its name.
    fn transfer(&self, load: bool, name: &str) -> Result<(AccessOp, u32)> {
        let Some((bytes, signed)) = width(name.split('_')) else { return self.unsupported() };
        let high = name.contains("d16_hi");
        let into =
            if name.contains("d16") { Part::Half { high, keep_other: !self.arch.has_sram_ecc() } } else { Part::Whole };
        Ok((if load { AccessOp::Load { signed, into } } else { AccessOp::Store { high_half: high } }, bytes))
    }

    pub(super) fn ds(&mut self) -> Result<Kind> {
        let gfx9 = self.arch.is_gfx9();
        let name = self.begin("ds", if gfx9 { self.field(24, 17) } else { self.field(25, 18) }, 2)?;
        if let "gws_init" | "gws_barrier" = name {
            self.refuse(self.field(15, 0) != 0, "a resource other than the first")?;
            let count = self.data_register(self.field(39, 32), 25);
            return Ok(Kind::Control(Control::GlobalSync { init: name == "gws_init", count }));
        }
        self.refuse(self.bit(if gfx9 { 16 } else { 17 }), "the global data share")?;
        let vector = self.field(39, 32) as u16;
        let [data0, data1, dst] = [40, 48, 56].map(|low| self.data_register(self.field(low + 7, low), 25));
        if let Some(kind) = self.ds_exchange(name, vector, data0, dst) {
            return Ok(kind);
        }
        let mut access = Access {
            op: AccessOp::Store { high_half: false },
            address: Address::Lds { vector },
            offset: self.field(15, 0) as i32,
            second_offset: None,
            bytes: 0,
            dst: None,
            data: [None; 2],
            delivery: Delivery::Plain,
            scope: Scope::Unit,
        };
        // Bring the older spellings in line with the newer.
        let name = name.replace("2st64", "2_stride64").replace("read", "load").replace("write", "store");
        let name = name.replace("2_stride64", "_2addr_stride64").replace("load2", "load_2addr");
        let name = name.replace("store2", "store_2addr").replace("wrxchg2", "wrxchg_2addr");
        let (two, stride64, returns) = (name.contains("_2addr"), name.contains("_stride64"), name.contains("_rtn"));
        let name = name.replace("_2addr", "").replace("_stride64", "").replace("_rtn", "");
        if let Some(rest) = name.strip_prefix("load_") {
            let (width, delivery) = transposed(rest);
            (access.op, access.bytes) = self.transfer(true, width)?;
            (access.dst, access.delivery) = (Some(dst), delivery);
        } else if let Some(rest) = name.strip_prefix("store_") {
            (access.op, access.bytes) = self.transfer(false, rest)?;
            access.data = [Some(data0), two.then_some(data1)];
        } else {
            let Some((op, ty)) = atomic(&name) else { return self.unsupported() };
            (access.op, access.bytes, access.dst) = (AccessOp::Atomic(op, ty), ty.bits() / 8, returns.then_some(dst));
            access.data = match op {
                // Before gfx11 the LDS takes the expected value first.
                AtomicOp::CompareSwap if self.arch.major() < 11 => [Some(data1), Some(data0)],
                AtomicOp::CompareSwap | AtomicOp::MaskOr => [Some(data0), Some(data1)],
                _ => [Some(data0), two.then_some(data1)],
            };
        }
        if two {
            let unit = access.bytes * if stride64 { 64 } else { 1 };
            access.offset = (self.field(7, 0) * unit) as i32;
            access.second_offset = Some((self.field(15, 8) * unit) as i32);
        }
        Ok(Kind::Access(access))
    }

    /// The DS instructions that use the crossbar but no memory.
    fn ds_exchange(&self, name: &str, address: u16, data: u16, dst: u16) -> Option<Kind> {
        let offset = self.field(15, 0) as u16;
        let span = if matches!(self.arch.major(), 10 | 11) { 32 } else { self.wave.lanes() as u8 };
        let op = match name {
            "nop" => return Some(Kind::Control(Control::Hint)),
            "swizzle_b32" => LaneOp::Swizzle(offset),
            "bpermute_b32" => LaneOp::Gather { offset, span, fetch_inactive: false },
            "bpermute_fi_b32" => LaneOp::Gather { offset, span, fetch_inactive: true },
            "permute_b32" => LaneOp::Scatter { offset, span },
            _ => return None,
        };
        let register = |number| Operand::new(Place::Vgpr(number), Type::U32);
        let data = (!matches!(op, LaneOp::Swizzle(_))).then(|| register(data));
        Some(Kind::Lane(Lane { op, dst: register(dst), src: [Some(register(address)), data, None] }))
    }

    pub(super) fn flat(&mut self) -> Result<Kind> {
        let major = self.arch.major();
        let segment = match major {
            9 | 10 => self.field(15, 14),
            11 => self.field(17, 16),
            _ => self.field(25, 24),
        };
        let encoding = *["flat", "scratch", "global"].get(segment as usize).ok_or(self.unknown())?;
        let (name, scalar, vector, data, dst);
        if major == 12 {
            name = self.begin(encoding, self.field(21, 14), 3)?;
            (scalar, vector) = (self.field(6, 0), self.field(71, 64) as u16);
            (data, dst) = (self.field(62, 55) as u16, self.field(39, 32) as u16);
        } else {
            name = self.begin(encoding, self.field(24, 18), 2)?;
            (scalar, vector) = (self.field(54, 48), self.field(39, 32) as u16);
            (data, dst) = (self.data_register(self.field(47, 40), 55), self.data_register(self.field(63, 56), 55));
        }
        let to_lds = !self.arch.has_architected_scratch() && self.bit(13) || name.contains("_lds_");
        self.refuse(to_lds && encoding == "flat", "a destination in the LDS")?;
        self.refuse(major == 9 && scalar == 125, "a null base")?;
        self.refuse(major == 9 && !self.arch.has_unified_registers() && self.bit(55), "nv")?;
        let base = match self.sgpr(scalar) {
            Place::Sgpr(number) if scalar != 0x7f || major >= 11 => Some(number),
            _ => None,
        };
        let address = match encoding {
            "flat" => Address::Flat { vector },
            "global" => Address::Global { vector, scalar: base },
            _ => {
                let has_vector = match (major, self.arch) {
                    (_, Arch::Cdna3 | Arch::Cdna4) => self.bit(13),
                    (_, Arch::Rdna2) => base.is_none() && scalar != 0x7f,
                    (9 | 10, _) => base.is_none(),
                    (11, _) => self.bit(55),
                    _ => self.bit(49),
                };
                Address::Scratch { vector: has_vector.then_some(vector), scalar: base }
            }
        };
        let (offset, returns) = match (major, encoding) {
            (9, "flat") => (self.field(11, 0) as i32, self.bit(16)),
            (9, _) => (self.signed_field(12, 0), self.bit(16)),
            (10, "flat") => (self.field(10, 0) as i32, self.bit(16)),
            (10, _) => (self.signed_field(11, 0), self.bit(16)),
            (11, "flat") => (self.field(11, 0) as i32, self.bit(14)),
            (11, _) => (self.signed_field(12, 0), self.bit(14)),
            _ => (self.signed_field(95, 72), self.bit(52)),
        };
        // RDNA 1 drops the offset if the address turns out to be global.
        self.refuse(self.arch.is_rdna1() && encoding == "flat" && offset != 0, "an offset")?;
        let kind = self.vector_memory(&name.replace("_lds_", "_"), address, offset, [data, dst], returns)?;
        if to_lds { self.load_to_lds(kind) } else { Ok(kind) }
    }

    pub(super) fn buffer(&mut self) -> Result<Kind> {
        let major = self.arch.major();
        let name = match major {
            9 => self.begin("buffer", self.field(24, 18), 2)?,
            10 | 11 => self.begin("buffer", self.field(25, 18), 2)?,
            _ => self.begin("buffer", self.field(21, 14), 3)?,
        };
        let (has_offset, has_index, status) = match major {
            9 => (self.bit(12), self.bit(13), self.bit(55) && !self.arch.has_unified_registers()),
            10 => (self.bit(12), self.bit(13), self.bit(55)),
            11 => (self.bit(54), self.bit(55), self.bit(53)),
            _ => (self.bit(62), self.bit(63), self.bit(22)),
        };
        self.refuse(status, "tfe")?;
        let (descriptor, first, data, scalar, offset, returns) = if major == 12 {
            let (data, scalar) = (self.field(39, 32) as u16, self.sgpr(self.field(6, 0)));
            (self.field(47, 41), self.field(71, 64), data, scalar, self.field(94, 72), self.bit(52))
        } else {
            let (data, scalar) =
                (self.data_register(self.field(47, 40), 55), self.source(self.field(63, 56), Type::U32)?);
            (4 * self.field(52, 48), self.field(39, 32), data, scalar.place, self.field(11, 0), self.bit(14))
        };
        self.refuse(descriptor >= 124, "a null descriptor")?;
        self.refuse(self.has_literal, "a literal")?;
        let index = has_index.then_some(first as u16);
        let vector = has_offset.then_some(first as u16 + u16::from(has_index));
        let address = Address::Buffer { descriptor: descriptor as u8, index, vector, scalar };
        let kind = self.vector_memory(name, address, offset as i32, [data; 2], returns)?;
        if major < 11 && self.bit(16) { self.load_to_lds(kind) } else { Ok(kind) }
    }

    fn load_to_lds(&self, kind: Kind) -> Result<Kind> {
        match kind {
            Kind::Access(load @ Access { op: AccessOp::Load { into: Part::Whole, .. }, .. })
                if load.bytes <= 4 || load.bytes >= 12 && self.arch == Arch::Cdna4 =>
            {
                Ok(Kind::Access(Access { dst: None, delivery: Delivery::Lds, ..load }))
            }
            _ => Err(DecodeError::UnsupportedForm(self.mnemonic, "a destination in the LDS")),
        }
    }

    fn vector_memory(
        &self,
        name: &str,
        address: Address,
        offset: i32,
        registers: [u16; 2],
        returns: bool,
    ) -> Result<Kind> {
        let [data, dst] = registers;
        let (verb, rest) = name.split_once('_').unwrap_or((name, ""));
        let (rest, delivery) = transposed(rest);
        self.refuse(delivery != Delivery::Plain && self.wave == WaveSize::Wave64, "64 lanes")?;
        let ((op, bytes), dst, data) = match verb {
            "inv" | "invl2" | "wb" | "wbl2" | "wbinv" | "wbinvl1" | "gl0" | "gl1" => {
                return Ok(self.fence(self.arch.is_gfx9() || name == "inv"));
            }
            "load" => (self.transfer(true, rest)?, Some(dst), [None; 2]),
            "store" => (self.transfer(false, rest)?, None, [Some(data), None]),
            "atomic" => {
                let (op, ty) = match atomic(rest) {
                    Some((AtomicOp::Add, Type::F32)) if self.arch.major() < 12 => (AtomicOp::AddFlushing, Type::F32),
                    Some(atomic) => atomic,
                    None => return self.unsupported(),
                };
                let is_float_add = ty.is_float() && matches!(op, AtomicOp::Add | AtomicOp::AddFlushing);
                self.refuse(self.arch == Arch::Cdna1 && is_float_add && returns, "a result")?;
                let expected = (op == AtomicOp::CompareSwap).then_some(data + ty.registers());
                ((AccessOp::Atomic(op, ty), ty.bits() / 8), returns.then_some(dst), [Some(data), expected])
            }
            _ => return self.unsupported(),
        };
        Ok(Kind::Access(Access {
            op,
            address,
            offset,
            second_offset: None,
            bytes,
            dst,
            data,
            delivery,
            scope: self.scope(),
        }))
    }
}
