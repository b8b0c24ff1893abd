//! Compiles each file of `device` to PTX, and sets the library's name.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libcarmine_libraries.so");
    // Graphs hold its closures, and exit handlers its functions, whenever a program closes one of the libraries.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=device");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for entry in fs::read_dir("device")? {
        let source = entry?.path();
        if source.extension().is_some_and(|extension| extension == "cu") {
            compile(&source, &out.join(source.file_name().unwrap_or_default()).with_extension("ptx"))?;
        }
    }
    Ok(())
}

fn compile(source: &Path, ptx: &Path) -> Result<()> {
    let mut clang = Command::new(Path::new(&env::var("LLVM_SYS_221_PREFIX")?).join("bin/clang++"));
    // Nothing of NVIDIA's toolkit is used.
    clang.args(["--no-default-config", "--cuda-device-only", "-nocudainc", "-nocudalib", "-nostdinc"]);
    clang.args(["--cuda-gpu-arch=sm_80", "--cuda-feature=+ptx78", "-Wno-unknown-cuda-version"]);
    clang.args(["-std=c++20", "-O2", "-Wall", "-Werror", "-S"]).arg(source).arg("-o").arg(ptx);
    let output = clang.output().with_context(|| format!("cannot run {clang:?}; run `cargo xtask setup` first"))?;
    ensure!(output.status.success(), "{clang:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
