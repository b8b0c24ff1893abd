//! Every opcode with random operands, and what LLVM's disassembler makes of it.

use std::fmt::Write as _;
use std::path::Path;
use std::process::{Command, Stdio};

use amdgpu_isa::{Arch, MAX_WORDS, WaveSize, decode};
use fastrand::Rng;

const TABLE: &str = include_str!("../../src/generated/opcodes.txt");
const SAMPLES_PER_OPCODE: usize = 20;

pub struct Sample {
    pub words: [u32; MAX_WORDS],
    pub text: String,
    pub size: u32,
}

/// The fixed bits, where the opcode goes, and the operand fields as (first bit, width).
type Layout = (u32, u32, &'static [(u32, u32)]);

fn layout(encoding: &str, major: u32) -> Layout {
    const VOP3: &[(u32, u32)] =
        &[(0, 8), (8, 3), (11, 4), (15, 1), (32, 9), (41, 9), (50, 9), (59, 2), (61, 3), (64, 32)];
    const DS: &[(u32, u32)] = &[(0, 16), (32, 8), (40, 8), (48, 8), (56, 8)];
    const FLAT: &[(u32, u32)] = &[(0, 13), (13, 1), (32, 8), (40, 8), (48, 7), (55, 1), (56, 8)];
    const VFLAT: &[(u32, u32)] = &[(0, 7), (32, 8), (49, 1), (52, 1), (55, 8), (64, 8), (72, 24)];
    const MUBUF: &[(u32, u32)] = &[(0, 12), (12, 2), (14, 1), (16, 1), (32, 8), (40, 8), (48, 5), (54, 2), (56, 8)];
    let segment = ["flat", "scratch", "global"].iter().position(|name| *name == encoding).unwrap_or(0) as u32;
    match (encoding, major) {
        ("sop2", _) => (0x8000_0000, 23, &[(0, 8), (8, 8), (16, 7), (32, 32)]),
        ("sopk", _) => (0xb000_0000, 23, &[(0, 16), (16, 7), (32, 32)]),
        ("sop1", _) => (0xbe80_0000, 8, &[(0, 8), (16, 7), (32, 32)]),
        ("sopc", _) => (0xbf00_0000, 16, &[(0, 8), (8, 8), (32, 32)]),
        ("sopp", _) => (0xbf80_0000, 16, &[(0, 16)]),
        ("vop2", _) => (0, 25, &[(0, 9), (9, 8), (17, 8), (32, 8), (40, 8), (48, 8), (56, 8)]),
        ("vop1", _) => (0x7e00_0000, 9, &[(0, 9), (17, 8), (32, 8), (40, 8), (48, 8), (56, 8)]),
        ("vopc", _) => (0x7c00_0000, 17, &[(0, 9), (9, 8), (32, 8), (40, 8), (48, 8), (56, 8)]),
        ("vop3", 9) => (0xd000_0000, 16, VOP3),
        ("vop3", _) => (0xd400_0000, 16, VOP3),
        ("vop3p", 9) => (0xd380_0000, 16, VOP3),
        ("vop3p", _) => (0xcc00_0000, 16, VOP3),
        ("vopd", _) => (0xc800_0000, 17, &[(0, 9), (9, 8), (32, 9), (41, 8), (49, 7), (56, 8), (64, 32)]),
        ("smem", 9) => (0xc000_0000, 18, &[(0, 6), (6, 7), (14, 1), (17, 1), (32, 7), (39, 14), (57, 7)]),
        ("smem", 12) => (0xf400_0000, 13, &[(0, 6), (6, 7), (32, 24), (57, 7)]),
        ("smem", _) => (0xf400_0000, 18, &[(0, 6), (6, 7), (32, 21), (57, 7)]),
        ("ds", 9) => (0xd800_0000, 17, &[(0, 16), (25, 1), (32, 8), (40, 8), (48, 8), (56, 8)]),
        ("ds", _) => (0xd800_0000, 18, DS),
        ("buffer", 12) => (0xc400_0000, 14, &[(0, 7), (32, 8), (43, 5), (52, 1), (62, 2), (64, 8), (72, 23)]),
        ("buffer", _) => (0xe000_0000, 18, MUBUF),
        (_, 12) => (0xec00_0000 | segment << 24, 14, VFLAT),
        (_, 11) => (0xdc00_0000 | segment << 16, 18, FLAT),
        _ => (0xdc00_0000 | segment << 14, 18, FLAT),
    }
}

/// Often zero, which unused fields must be, or one of the codes that change the encoding.
fn field(random: &mut Rng, width: u32) -> u128 {
    let notable: &[u32] = match width {
        9 => &[233, 234, 240, 248, 249, 250, 255, 208, 256 + 8, 256 + 130],
        8 => &[255, 242, 193, 124, 125, 6, 32],
        7 => &[0x7c, 0x7d, 0x7f, 106, 4, 16],
        _ => &[1],
    };
    let value = match random.u32(..10) {
        0..3 => 0,
        3..6 if width < 7 => 0,
        3..6 => notable[random.usize(..notable.len())],
        6..8 if width == 9 => 256 + 2 * random.u32(..120),
        _ => random.u32(..) >> (32 - width),
    };
    value.into()
}

fn words(bits: u128) -> [u32; MAX_WORDS] {
    std::array::from_fn(|index| (bits >> (32 * index)) as u32)
}

/// Avoids the invalid encodings that are known to crash LLVM, which also decodes whatever follows the instruction.
fn harmless(mut bits: u128, encoding: &str, arch: Arch) -> Option<u128> {
    if bits & 0x8000_01ff == 249 {
        for (first, reserved) in [(40, 7), (43, 3), (48, 7), (56, 7)] {
            bits ^= u128::from(bits >> first & reserved == reserved) << first;
        }
    }
    if arch.is_gfx9() && encoding == "vop3p" && matches!(bits >> 16 & 0x7f, 0x2c..0x30 | 0x35..0x58 | 0x5a..) {
        // The factors of a matrix product are always vector registers.
        bits |= 1 << 40 | 1 << 49;
    }
    let literal = |first: u32| bits >> first & 0x1ff == 0xff;
    let crashes = match encoding {
        "buffer" => literal(56),
        "vop3" | "vop3p" if arch.is_gfx9() => bits & 0xff == 0xff || [32, 41, 50].into_iter().any(literal),
        // v_accvgpr_mov_b32 from a scalar.
        "vop1" => arch.is_gfx9() && bits >> 8 & 0x1ff == 0x52 << 1,
        _ => false,
    };
    let shortest = if bits >> 30 & 3 == 3 { 8 } else { 4 };
    let size = decode(arch, WaveSize::Wave64, words(bits)).map_or(shortest, |instruction| instruction.size);
    (!crashes).then_some(bits & ((1 << (8 * size)) - 1))
}

fn probes(arch: Arch) -> Vec<u128> {
    let mut opcodes: Vec<(&str, u32)> = (TABLE.lines().filter(|line| !line.starts_with('#')))
        .map(|line| line.split(' ').collect::<Vec<_>>())
        .filter_map(|fields| Some((fields[0], fields[2 + arch as usize].parse().ok()?)))
        .collect();
    if arch.major() >= 11 {
        opcodes.extend((0..512).map(|both| ("vopd", both)));
    }
    let mut random = Rng::with_seed(arch as u64);
    let mut probes = Vec::new();
    for (encoding, opcode) in opcodes {
        let (prefix, shift, fields) = layout(encoding, arch.major());
        for _ in 0..SAMPLES_PER_OPCODE {
            let mut bits = u128::from(prefix | opcode << shift);
            for &(first, width) in fields {
                bits |= field(&mut random, width) << first;
            }
            if fields.contains(&(48, 7)) && random.bool() {
                // The flag that makes a flat atomic return its value.
                bits |= 1 << if arch.major() == 11 { 14 } else { 16 };
            }
            probes.extend(harmless(bits, encoding, arch));
        }
    }
    probes
}

/// LLVM's first line for each probe; empty if it is invalid.
fn disassemble(arch: Arch, wave: WaveSize, probes: &[u128]) -> Vec<String> {
    let mut input = String::new();
    for probe in probes {
        // A marker, then the probe, in brackets so that a bad one cannot swallow its successor.
        input += "[0x4d 0x02 0x00 0x7e]\n[";
        probe.to_le_bytes().iter().for_each(|byte| write!(input, "{byte} ").unwrap());
        input += "0 0 0 0]\n";
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let output = Command::new(Path::new(env!("CARMINE_TOOLCHAIN")).join("llvm/bin/llvm-mc"))
        .args(["--disassemble", "--show-encoding", "--triple=amdgcn-amd-amdhsa"])
        .args([format!("--mcpu={}", arch.processor()), format!("--mattr=+wavefrontsize{}", wave.lanes())])
        .arg(file.path())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .stderr(Stdio::null())
        .output()
        .expect("llvm-mc runs; `cargo xtask setup` installs it");
    let text = String::from_utf8_lossy(&output.stdout);
    let answers = text.split("v_mov_b32_e32 v0, s77 ").skip(1);
    let answers: Vec<_> = answers.map(|answer| answer.lines().nth(1).unwrap_or("").to_owned()).collect();
    match probes.len() {
        count if count == answers.len() && output.status.code().is_some() => answers,
        1 => vec![String::new()],
        // A few invalid encodings crash it.
        count => probes.chunks(count.div_ceil(2)).flat_map(|half| disassemble(arch, wave, half)).collect(),
    }
}

/// The probes that LLVM finds valid.
pub fn samples(arch: Arch, wave: WaveSize) -> Vec<Sample> {
    let probes = probes(arch);
    let answers: Vec<_> = probes.chunks(4096).flat_map(|piece| disassemble(arch, wave, piece)).collect();
    let sample = |(answer, probe): (String, u128)| {
        let (text, encoding) = answer.split_once("; encoding:")?;
        let bytes =
            encoding.split(['[', ',', ']']).filter_map(|byte| u8::from_str_radix(byte.strip_prefix("0x")?, 16).ok());
        let bytes: Vec<u8> = bytes.collect();
        // LLVM encodes what it understood again; if that differs, the probe had bits with no meaning.
        let faithful = probe.to_le_bytes().starts_with(&bytes) && !text.contains("/*") && !text.contains(';');
        // It also accepts a literal after a DPP word, which hardware does not.
        let faithful = faithful && !(text.contains("_dpp") && text.contains("lit("));
        faithful.then(|| Sample { words: words(probe), text: text.trim().to_owned(), size: bytes.len() as u32 })
    };
    answers.into_iter().zip(probes).filter_map(sample).collect()
}
