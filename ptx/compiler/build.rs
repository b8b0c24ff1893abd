//! Links LLVM and lld statically, so that the worker needs only the C library, and compiles the device library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const COMPONENTS: [&str; 8] = ["amdgpu", "nvptx", "executionengine", "passes", "lto", "dtlto", "option", "objcarcopts"];

/// LLVM's functions whose callers reach `src/llvm/hoisting.cpp` or `searches.cpp` first, each with its macro.
const WRAPPED: [(&str, &str); 4] = [
    (
        "COST_SYMBOL",
        "_ZNK4llvm19TargetTransformInfo18getInstructionCost\
         EPKNS_4UserENS_8ArrayRefIPKNS_5ValueEEENS0_14TargetCostKindE",
    ),
    ("REASSIGN_SYMBOL", "_ZNK4llvm23RegAllocEvictionAdvisor11canReassignERKNS_12LiveIntervalENS_10MCRegisterE"),
    (
        "CONSTRAINT_SYMBOL",
        "_ZNK4llvm14TargetLowering28getRegForInlineAsmConstraintEPKNS_18TargetRegisterInfoENS_9StringRefENS_3MVTE",
    ),
    ("KILLS_SYMBOL", "_ZNK4llvm19MachineRegisterInfo14clearKillFlagsENS_8RegisterE"),
];

/// `SITargetLowering::requiresUniformRegister`, which `src/llvm/masks.cpp` defines again.
const UNIFORM_REGISTER_SYMBOL: &str =
    "_ZNK4llvm16SITargetLowering23requiresUniformRegisterERNS_15MachineFunctionEPKNS_5ValueE";

fn main() -> Result<()> {
    let llvm = PathBuf::from(env::var("LLVM_SYS_221_PREFIX")?);
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=LLVM_SYS_221_PREFIX");
    compile_glue(&llvm, &out)?;
    link_llvm(&llvm)?;
    [("output", "-Os"), ("heap", "-Os"), ("residency", "-Os"), ("texture", "-O2")]
        .into_iter()
        .try_for_each(|(name, level)| compile_for_device(&llvm, name, level, &out))
}

fn compile_glue(llvm: &Path, out: &Path) -> Result<()> {
    // lld registers every back end that LLVM was built with. Empty stand-ins keep the others out of the binary.
    let mut stand_ins = String::new();
    let is_left_out = |target: &&str| !COMPONENTS.iter().any(|component| component.eq_ignore_ascii_case(target));
    for target in config(llvm, &["--targets-built"])?.split_whitespace().filter(is_left_out) {
        for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser", "Disassembler"] {
            stand_ins += &format!("extern \"C\" void LLVMInitialize{target}{part}() {{}}\n");
        }
    }
    let stand_ins_file = out.join("other_targets.cpp");
    fs::write(&stand_ins_file, stand_ins)?;

    let sources = ["glue", "codegen", "dots", "facts", "hoisting", "masks", "searches", "zeros"]
        .map(|name| format!("src/llvm/{name}.cpp"));
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    println!("cargo::rerun-if-changed=src/llvm/codegen.h");
    let mut build = cc::Build::new();
    // Optimised in every profile, as some of it runs in LLVM's inner loops.
    build.cpp(true).cpp_link_stdlib(None).std("c++17").flag("-fno-exceptions").debug(false).opt_level(2);
    for (name, symbol) in WRAPPED {
        build.define(name, format!("{symbol:?}").as_str());
        println!("cargo::rustc-link-arg=-Wl,--wrap={symbol},--undefined=__wrap_{symbol}");
    }
    build.define("UNIFORM_REGISTER_SYMBOL", format!("{UNIFORM_REGISTER_SYMBOL:?}").as_str());
    println!("cargo::rustc-link-arg=-Wl,--allow-multiple-definition");
    build.flag("-isystem").flag(llvm.join("include")).files(sources).file(stand_ins_file);
    Ok(build.try_compile("glue")?)
}

/// Archives are named by path: searching LLVM's folder would also find the shared libraries in it.
fn link_llvm(llvm: &Path) -> Result<()> {
    let own = ["liblldELF.a", "liblldCommon.a", "libz.a"].map(|name| llvm.join("lib").join(name));
    let components = config(llvm, &[&["--link-static", "--libnames"], COMPONENTS.as_slice()].concat())?;
    let components = components.split_whitespace().map(|name| llvm.join("lib").join(name));
    for archive in own.into_iter().chain(components).chain([standard_library(llvm)?]) {
        println!("cargo::rustc-link-arg={}", archive.display());
    }
    ["m", "c", "gcc_s", "gcc"].iter().for_each(|library| println!("cargo::rustc-link-arg=-l{library}"));
    Ok(())
}

/// The libstdc++ that LLVM was built against, which may be newer than the system's.
fn standard_library(llvm: &Path) -> Result<PathBuf> {
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut candidates = children(llvm.join("lib/gcc")).flat_map(children).map(|folder| folder.join("libstdc++.a"));
    candidates.find(|path| path.exists()).context("the LLVM toolchain has no libstdc++.a")
}

fn compile_for_device(llvm: &Path, name: &str, level: &str, out: &Path) -> Result<()> {
    let source = format!("device/{name}.cpp");
    println!("cargo::rerun-if-changed=device");
    let mut clang = Command::new(llvm.join("bin/clang++"));
    clang.args(["--no-default-config", "--target=amdgcn-amd-amdhsa", "-mcode-object-version=5", "-nogpulib"]);
    // The sampler's rounding is exact, and its code is inlined into kernels of either subnormal mode.
    clang.args(["-ffp-contract=off", "-Xclang", "-fdenormal-fp-math-f32=dynamic"]);
    // Channels that are packed into a vector here could no longer be dropped one by one.
    clang.arg("-fno-slp-vectorize");
    clang.args(["-std=c++20", "-ffreestanding", level, "-Wall", "-Werror", "-emit-llvm", "-c", &source, "-o"]);
    run(clang.arg(out.join(name).with_extension("bc"))).map(drop)
}

fn config(llvm: &Path, arguments: &[&str]) -> Result<String> {
    run(Command::new(llvm.join("bin/llvm-config")).args(arguments))
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}; run `cargo xtask setup` first"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
