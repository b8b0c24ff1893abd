//! Compares a decoded instruction's operands with LLVM's text.

use std::collections::BTreeSet;

use amdgpu_isa::*;

use crate::syntax::{Statement, Token, number};

pub type Verdict = Result<(), &'static str>;

fn check(holds: bool, what: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(what) }
}

pub fn compare(instruction: &Instruction, text: &str, wave: WaveSize) -> Verdict {
    let parts: Vec<_> = text.split(" :: ").map(Statement::parse).collect();
    let statement = &parts[0];
    check(statement.mnemonic == instruction.mnemonic, "mnemonic")?;
    registers(instruction, &parts, wave)?;
    match &instruction.kind {
        Kind::Scalar(scalar) => {
            let dst = usize::from(!matches!(scalar.op, ScalarOp::Compare(_) | ScalarOp::TestBit(_)));
            // The SOPK forms have a 16-bit immediate, and use their destination as a source.
            let short = instruction.mnemonic.contains("k_");
            let mut pairs = scalar.src.iter().zip(&statement.operands[dst..]);
            check(short || pairs.all(|(operand, token)| same_place(operand, token)), "scalar sources")
        }
        Kind::Vector(operation) | Kind::Uniform(operation) => vector(operation, statement),
        Kind::Pair(first, second) if parts.len() == 2 => vector(first, statement).and(vector(second, &parts[1])),
        Kind::Pair(low, high) => packed(low, statement, false).and(packed(high, statement, true)),
        Kind::Access(access) => memory(access, statement),
        Kind::ScalarLoad(load) => {
            let shown = number(statement.operands[2].text).unwrap_or(statement.number("offset"));
            // LLVM shows a buffer's offset unsigned.
            check(i64::from(load.offset) == shown || load.buffer && load.offset < 0, "offset")
        }
        Kind::Control(Control::Branch { offset, .. } | Control::Call { offset, .. }) => check(
            statement.operands.last().and_then(|last| number(last.text)) == Some((offset / 4) as u16 as i64),
            "target",
        ),
        Kind::Control(Control::Wait(wait)) if instruction.mnemonic == "s_waitcnt" && wait.scalar.is_none() => {
            let agrees = |name: &str, count: Option<u8>| match text.split_once(name) {
                Some((_, rest)) => rest.split_once(')').and_then(|(shown, _)| shown.parse().ok()) == count,
                None => matches!(count, Some(15 | 63)),
            };
            check(agrees("vmcnt(", wait.vector) && agrees("lgkmcnt(", wait.lds), "counts")
        }
        _ => Ok(()),
    }
}

/// The registers used must be those named, apart from the ones that the syntax leaves implied.
fn registers(instruction: &Instruction, parts: &[Statement], wave: WaveSize) -> Verdict {
    let Registers { reads, writes } = Registers::of(&instruction.kind, wave);
    let ours: BTreeSet<_> = reads.into_iter().chain(writes).collect();
    let named: BTreeSet<_> = parts.iter().flat_map(|part| &part.operands).flat_map(Token::registers).collect();
    let name = instruction.mnemonic;
    let implied: &[u16] = match &instruction.kind {
        Kind::Scalar(scalar) if scalar.exec != ExecUpdate::None => &[126, 127],
        Kind::Control(Control::Branch { .. }) => &[106, 107],
        _ if name.contains("div_fmas") || parts.len() == 2 => &[106, 107],
        _ => &[],
    };
    // A packed source need not use both of its registers, and hints use none.
    let partial = name.starts_with("v_pk_") && name.ends_with("32")
        || matches!(
            instruction.kind,
            Kind::Control(Control::Hint | Control::Wait(_) | Control::Sleep | Control::Fence { .. })
        );
    let is_implied = |register: &Register| matches!(register, Register::Scalar(number) if implied.contains(number));
    check(ours.difference(&named).all(is_implied) && (partial || named.is_subset(&ours)), "registers")
}

fn same_place(operand: &Operand, token: &Token) -> bool {
    let first = token.registers().first().copied();
    match operand.place {
        Place::Sgpr(number) => first == Some(Register::Scalar(number.into())),
        Place::Vgpr(number) => first == Some(Register::Vector(number)),
        Place::Constant(bits) => token.is_constant(bits, operand.ty),
        Place::Null => token.text == "null",
        Place::Scc => token.text == "src_scc",
        Place::SharedBase => token.text == "src_shared_base",
        Place::SharedLimit => token.text == "src_shared_limit",
        Place::PrivateBase => token.text == "src_private_base",
        Place::PrivateLimit => token.text == "src_private_limit",
    }
}

fn sdwa_select(name: &str, ty: Type) -> Select {
    match name.split_once('_') {
        Some(("BYTE", index)) => Select::Byte(index.parse().unwrap()),
        Some((_, index)) => Select::Word(index.parse().unwrap()),
        None => Operand::new(Place::Null, ty).select,
    }
}

fn vector(vector: &Vector, statement: &Statement) -> Verdict {
    let name = statement.mnemonic;
    let compares = matches!(vector.op, VectorOp::Compare(_) | VectorOp::Class);
    let skipped = match vector.mask_dst {
        Place::Scc => 0,
        _ if compares => statement.operands.len() - 2,
        _ => {
            1 + usize::from(
                name.contains("_co_") || name.contains("div_scale") || name.contains("64_") && name.contains("mad"),
            )
        }
    };
    check(compares || same_place(&vector.dst, &statement.operands[0]), "destination")?;
    let sources = vector.src.iter().flatten().zip(&statement.operands[skipped..]);
    let count = sources.clone().count();
    for (index, (operand, token)) in sources.enumerate() {
        check(same_place(operand, token), "source")?;
        // LLVM does not show the float modifiers of an integer operand.
        let shown = operand.ty.is_float() || vector.op == VectorOp::Select || token.neg || token.abs;
        let integer_dot = name.contains("_iu") && index < 2;
        let neg = token.neg || statement.flag("neg_lo", index) == Some(true) && !integer_dot;
        check(!shown || (operand.neg, operand.abs) == (neg, token.abs), "source modifiers")?;
        check(operand.ty.is_float() || operand.sign_extend == token.sign_extend, "sign extension")?;
        if let Some(select) = statement.value(&format!("src{index}_sel")) {
            check(operand.select == sdwa_select(select, operand.ty), "SDWA source")?;
        } else if operand.ty.bits() == 16 && name != "s_cvt_hi_f32_f16" {
            let high = token.high || statement.flag("op_sel", index) == Some(true);
            // Where LLVM names halves by `.l` and `.h`, it shows none for a scalar.
            let is_hidden = statement.operands[0].names_half && !matches!(operand.place, Place::Vgpr(_)) && !high;
            check(is_hidden || operand.select == Select::Word(high.into()), "source half")?;
        }
    }
    if let Some(select) = statement.value("dst_sel") {
        let rest = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"][vector.rest as usize];
        let same =
            vector.dst.select == sdwa_select(select, vector.dst.ty) && statement.value("dst_unused") == Some(rest);
        check(same, "SDWA destination")?;
    } else if vector.dst.ty.bits() == 16 && !name.contains("mix") {
        let listed = (count..4).rev().find_map(|index| statement.flag("op_sel", index));
        check(
            vector.dst.select == Select::Word((statement.operands[0].high || listed == Some(true)).into()),
            "result half",
        )?;
    }
    let scale = [("mul:2", 1), ("mul:4", 2), ("div:2", -1)].into_iter().find(|(name, _)| statement.has(name));
    check(
        (vector.clamp, vector.output_scale) == (statement.has("clamp"), scale.map_or(0, |(_, by)| by)),
        "output modifiers",
    )?;
    check(vector.dpp.is_some() == ["row_mask", "dpp8"].iter().any(|name| statement.value(name).is_some()), "DPP")
}

fn packed(half: &Vector, statement: &Statement, high: bool) -> Verdict {
    if matches!(statement.mnemonic, "v_pk_mov_b32" | "v_pk_fmac_f16") {
        return Ok(());
    }
    let (select, neg) = if high { ("op_sel_hi", "neg_hi") } else { ("op_sel", "neg_lo") };
    for (index, (operand, token)) in half.src.iter().flatten().zip(&statement.operands[1..]).enumerate() {
        let upper = statement.flag(select, index).unwrap_or(high);
        let same = match (operand.ty.bits(), operand.place) {
            (16, _) => same_place(operand, token) && operand.select == Select::Word(upper.into()),
            (_, Place::Vgpr(number)) => token.registers()[usize::from(upper)] == Register::Vector(number),
            (_, Place::Sgpr(number)) => token.registers()[usize::from(upper)] == Register::Scalar(number.into()),
            _ => upper || same_place(operand, token),
        };
        check(same && operand.neg == statement.flag(neg, index).unwrap_or(false), "packed source")?;
    }
    check(half.clamp == statement.has("clamp"), "clamp")
}

fn memory(access: &Access, statement: &Statement) -> Verdict {
    let first = statement.operands[0].registers().first().copied();
    check(access.dst.is_none_or(|dst| first == Some(Register::Vector(dst))), "destination")?;
    let to_lds = statement.has("lds") || statement.mnemonic.contains("_lds_");
    check((access.delivery == Delivery::Lds) == to_lds, "delivery")?;
    let passes_unit = statement.has("glc") || statement.has("sc1") || statement.value("scope").is_some();
    check((access.scope > Scope::Unit) == passes_unit, "scope")?;
    let same = match access.second_offset {
        // The manuals have a flat access ignore the field's top bit, which LLVM shows.
        None if matches!(access.address, Address::Flat { .. }) && statement.number("offset") >= 2048 => true,
        None => i64::from(access.offset) == statement.number("offset"),
        Some(second) => {
            let strided = statement.mnemonic.contains("st64") || statement.mnemonic.contains("stride64");
            let unit = i64::from(access.bytes) * if strided { 64 } else { 1 };
            [access.offset, second].map(i64::from) == ["offset0", "offset1"].map(|name| unit * statement.number(name))
        }
    };
    check(same, "offset")
}
