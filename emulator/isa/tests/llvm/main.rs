//! The decoder against LLVM's disassembler, on every opcode of every generation with random operands.

mod operands;
mod samples;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};

use amdgpu_isa::{Arch, DecodeError, WaveSize, decode};

/// Parts of the mnemonics that are refused by name. docs/emulator.md says the same in words.
const NOT_EMULATED: &[&str] = &[
    // Graphics and ray tracing.
    "format",
    "interp",
    "v_cube",
    "mullit",
    "qsad",
    "bvh",
    "ordered",
    "gs_reg",
    "ds_append",
    "ds_consume",
    "addtid",
    "ds_wrap",
    "condxchg",
    "gws_sema",
    // Debuggers, trap handlers and special wave modes.
    "cdbg",
    "halt",
    "setkill",
    "s_rfe",
    "endpgm_saved",
    "code_end",
    "subvector",
    "alloc_vgpr",
    "fork",
    "join",
    "setvskip",
    "s_barrier_",
    "barrier_state",
    // Compilers do not emit these.
    "movrelsd_2",
    "swaprel",
    "gpr_idx_idx",
    "gpr_idx_mode",
    "s_store",
    "s_buffer_store",
    "s_scratch",
    "s_atomic",
    "s_buffer_atomic",
    "_block",
    "exp_legacy",
    "log_legacy",
    "mad_legacy_f32",
    "v_mac_legacy_f32",
    "_src2_",
    "get_waveid",
    "screen_partition",
    "pkaccum",
    // Reached only through builtins.
    "store_lds",
    "_tr_b4",
    "_tr_b6",
    "swmmac",
    "f8f6f4",
    "ld_scale",
    "scalef32",
    "cvt_sr",
    "prng",
    "dot4_f32",
];

fn agrees_with_llvm(arch: Arch, wave: WaveSize) {
    let mut problems = BTreeMap::new();
    let mut compared = BTreeSet::new();
    for sample in samples::samples(arch, wave) {
        let verdict = match decode(arch, wave, sample.words) {
            Ok(instruction) if instruction.size != sample.size => Err("length"),
            Ok(instruction) => {
                compared.insert(instruction.mnemonic);
                operands::compare(&instruction, &sample.text, wave)
            }
            Err(DecodeError::Unsupported(name)) if NOT_EMULATED.iter().any(|part| name.contains(part)) => Ok(()),
            Err(DecodeError::UnsupportedForm(..)) => Ok(()),
            Err(DecodeError::Unsupported(_)) => Err("not emulated"),
            Err(DecodeError::Unknown(..)) => Err("unknown"),
        };
        if let Err(problem) = verdict {
            let mnemonic = syntax::Statement::parse(&sample.text).mnemonic.to_owned();
            problems.entry((problem, mnemonic)).or_insert(format!("{problem}: {} {:08x?}", sample.text, sample.words));
        }
    }
    assert!(problems.is_empty(), "{}", problems.into_values().collect::<Vec<_>>().join("\n"));
    assert!(compared.len() > 800, "only {} instructions were compared", compared.len());
}

macro_rules! generations {
    ($($name:ident: $arch:ident $wave:ident,)*) => {$(
        #[test]
        fn $name() {
            agrees_with_llvm(Arch::$arch, WaveSize::$wave);
        }
    )*};
}

generations! {
    gfx900_decodes_as_llvm_does: Vega Wave64,
    gfx906_decodes_as_llvm_does: Vega7nm Wave64,
    gfx908_decodes_as_llvm_does: Cdna1 Wave64,
    gfx90a_decodes_as_llvm_does: Cdna2 Wave64,
    gfx942_decodes_as_llvm_does: Cdna3 Wave64,
    gfx950_decodes_as_llvm_does: Cdna4 Wave64,
    gfx1010_decodes_as_llvm_does: Rdna1 Wave32,
    gfx1012_wave64_decodes_as_llvm_does: Rdna1Dot Wave64,
    gfx1030_decodes_as_llvm_does: Rdna2 Wave32,
    gfx1100_decodes_as_llvm_does: Rdna3 Wave32,
    gfx1100_wave64_decodes_as_llvm_does: Rdna3 Wave64,
    gfx1150_decodes_as_llvm_does: Rdna35 Wave32,
    gfx1201_decodes_as_llvm_does: Rdna4 Wave32,
}
