//! The decoder's opcode table, made by showing every opcode of every encoding to LLVM's disassembler.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use super::Output;
use crate::setup;
use crate::shell::target_dir;

/// A processor of each generation, and its major version.
const PROCESSORS: [(&str, u32); 12] = [
    ("gfx900", 9),
    ("gfx906", 9),
    ("gfx908", 9),
    ("gfx90a", 9),
    ("gfx942", 9),
    ("gfx950", 9),
    ("gfx1010", 10),
    ("gfx1012", 10),
    ("gfx1030", 10),
    ("gfx1100", 11),
    ("gfx1150", 11),
    ("gfx1201", 12),
];

/// Where an encoding keeps its opcode, and operand fields to try, since an opcode may insist on some values.
struct Encoding {
    name: &'static str,
    prefix: u32,
    shift: u32,
    opcodes: u32,
    operands: &'static [u128],
}

const fn encoding(name: &'static str, prefix: u32, shift: u32, opcodes: u32, operands: &'static [u128]) -> Encoding {
    Encoding { name, prefix, shift, opcodes, operands }
}

const V0: u128 = 256;
const VOP3: &[u128] = &[
    0,
    V0 << 32,
    V0 << 32 | V0 << 41,
    V0 << 32 | V0 << 41 | V0 << 50,
    V0 << 32 | V0 << 41 | V0 << 50 | 3 << 59 | 1 << 14,
    V0 << 32 | 126,
];

fn encodings(major: u32) -> Vec<Encoding> {
    let mut all = vec![
        encoding("sop2", 0x8000_0000, 23, 96, &[0]),
        encoding("sopk", 0xb000_0000, 23, 29, &[0]),
        encoding("sop1", 0xbe80_0000, 8, 256, &[0, 128]),
        encoding("sopc", 0xbf00_0000, 16, 128, &[0]),
        encoding("sopp", 0xbf80_0000, 16, 128, &[0]),
        encoding("vop2", 0, 25, 62, &[V0]),
        encoding("vop1", 0x7e00_0000, 9, 256, &[V0, 0]),
        encoding("vopc", 0x7c00_0000, 17, 256, &[V0]),
    ];
    all.extend(match major {
        9 => [encoding("vop3", 0xd000_0000, 16, 896, VOP3), encoding("vop3p", 0xd380_0000, 16, 128, VOP3)],
        _ => [encoding("vop3", 0xd400_0000, 16, 1024, VOP3), encoding("vop3p", 0xcc00_0000, 16, 128, VOP3)],
    });
    // Some atomics exist only with a returned value, and some share operations only on the global share.
    let flat: &[u128] = match major {
        9 => &[0, 1 << 16],
        10 => &[0x7d << 48, 0x7d << 48 | 1 << 16],
        _ => &[0x7c << 48, 0x7c << 48 | 1 << 14],
    };
    const DS: &[u128] = &[0, 1 << 16, 1 << 17];
    const MUBUF: &[u128] = &[0, 1 << 14, 1 << 16];
    const VMEM: &[u128] = &[0x7c, 0x7c | 1 << 52, 0];
    let segment = if major == 11 { 16 } else { 14 };
    all.extend(match major {
        9 => [encoding("smem", 0xc000_0000, 18, 256, &[0, 1 << 17]), encoding("ds", 0xd800_0000, 17, 256, DS)],
        10 | 11 => [encoding("smem", 0xf400_0000, 18, 256, &[0]), encoding("ds", 0xd800_0000, 18, 256, DS)],
        _ => [encoding("smem", 0xf400_0000, 13, 64, &[0]), encoding("ds", 0xd800_0000, 18, 256, DS)],
    });
    all.extend(match major {
        9..=11 => [
            encoding("flat", 0xdc00_0000, 18, 128, flat),
            encoding("scratch", 0xdc00_0000 | 1 << segment, 18, 128, flat),
            encoding("global", 0xdc00_0000 | 2 << segment, 18, 128, flat),
            encoding("buffer", 0xe000_0000, 18, if major == 9 { 128 } else { 256 }, MUBUF),
        ],
        _ => [
            encoding("flat", 0xec00_0000, 14, 256, VMEM),
            encoding("scratch", 0xed00_0000, 14, 256, VMEM),
            encoding("global", 0xee00_0000, 14, 256, VMEM),
            encoding("buffer", 0xc400_0000, 14, 256, VMEM),
        ],
    });
    all
}

/// The mnemonic of each probe, or `None` where LLVM knows no such instruction.
fn disassemble(processor: &str, major: u32, probes: &[u128]) -> Result<Vec<Option<String>>> {
    // Brackets keep a bad probe from swallowing its successor. Register 77 marks the start of each.
    let mut input = String::new();
    for probe in probes {
        let bytes: Vec<_> = probe.to_le_bytes()[..12].iter().map(|byte| format!("{byte:#x}")).collect();
        writeln!(input, "[0x4d 0x02 0x00 0x7e]\n[{}]", bytes.join(" "))?;
    }
    let path = target_dir().join("opcode-probes.txt");
    fs::write(&path, input)?;
    let output = Command::new(setup::component("llvm").join("bin/llvm-mc"))
        .args(["--disassemble", "--triple=amdgcn-amd-amdhsa", &format!("--mcpu={processor}")])
        // Without this, LLVM leaves out those instructions on halves of registers that it does not yet emit itself.
        .args((major >= 11).then_some("--mattr=+real-true16"))
        .arg(&path)
        .output()
        .context("cannot run llvm-mc")?;
    let mnemonics: Vec<_> = String::from_utf8(output.stdout)?
        .split("v_mov_b32_e32 v0, s77")
        .skip(1)
        .map(|text| text.split_whitespace().next())
        .map(|name| name.map(|name| name.trim_end_matches("_e32").trim_end_matches("_e64").to_owned()))
        .collect();
    anyhow::ensure!(mnemonics.len() == probes.len(), "llvm-mc stopped early for {processor}");
    Ok(mnemonics)
}

pub fn generate() -> Result<Vec<Output>> {
    let mut table: BTreeMap<(&str, String), [Option<u32>; PROCESSORS.len()]> = BTreeMap::new();
    for (column, (processor, major)) in PROCESSORS.into_iter().enumerate() {
        let (mut keys, mut probes) = (Vec::new(), Vec::new());
        for encoding in encodings(major) {
            for opcode in 0..encoding.opcodes {
                for operands in encoding.operands {
                    keys.push((encoding.name, opcode));
                    probes.push(u128::from(encoding.prefix | opcode << encoding.shift) | operands);
                }
            }
        }
        let mut found = BTreeMap::new();
        for (key, mnemonic) in keys.into_iter().zip(disassemble(processor, major, &probes)?) {
            if let Some(mnemonic) = mnemonic {
                found.entry(key).or_insert(mnemonic);
            }
        }
        for ((encoding, opcode), mnemonic) in found {
            table.entry((encoding, mnemonic)).or_default()[column].get_or_insert(opcode);
        }
    }
    let mut text =
        String::from("# Generated by `cargo xtask generate opcodes` from LLVM's disassembler. Do not edit.\n");
    writeln!(text, "# encoding mnemonic {}", PROCESSORS.map(|(name, _)| name).join(" "))?;
    for ((encoding, mnemonic), opcodes) in table {
        let opcodes = opcodes.map(|opcode| opcode.map_or("-".to_owned(), |opcode| opcode.to_string()));
        writeln!(text, "{encoding} {mnemonic} {}", opcodes.join(" "))?;
    }
    Ok(vec![Output { path: "emulator/isa/src/generated/opcodes.txt".into(), text }])
}
