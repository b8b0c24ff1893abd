//! Makes a library with one of NVIDIA's sonames and symbol versions out of nothing but jumps into ours.
//!
//! So any number of libraries and releases cost one compilation, and share their state.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use library_manifest::{FileName, Library, NCCL};
use object::LittleEndian;
use object::read::elf::ElfFile64;
use object::read::{Object, ObjectSymbol};

use crate::shell::CommandExt;

/// Links those of the library's sonames that are out of date, in the folder of `implementation`. They will look for the
/// implementation in the folder `carmine` beside them.
pub fn link(library: &Library, implementation: &Path) -> Result<()> {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let is_stale = |soname: &&&str| modified(&implementation.with_file_name(soname)) <= modified(implementation);
    library.sonames.iter().filter(is_stale).try_for_each(|soname| link_one(library, soname, implementation))
}

fn link_one(library: &Library, soname: &str, implementation: &Path) -> Result<()> {
    let output = implementation.with_file_name(soname);
    let jump = |(name, target)| {
        format!(
            ".globl {name}\n.type {name}, @function\n{name}: jmp *{target}@GOTPCREL(%rip)\n.size {name}, . - {name}\n"
        )
    };
    let (source, versions) = (output.with_added_extension("s"), output.with_added_extension("versions"));
    fs::write(&source, targets(library, soname, implementation)?.into_iter().map(jump).collect::<String>())?;
    fs::write(&versions, format!("{soname} {{ global: *; }};\n"))?;
    Command::new("cc")
        .args(["-shared", "-nostdlib", "-Wl,-z,noexecstack,-z,defs,-rpath,$ORIGIN/carmine"])
        .arg(format!("-Wl,-soname,{soname},--version-script,{}", versions.display()))
        .args([&source, implementation, Path::new("-o"), &output])
        .run()
}

/// For `libcublas.so.12`, each `NAME` leads to `libcublas_12__NAME` if there is one, and else to `libcublas__NAME`.
/// The release 9.2 is spelled `9_2`.
fn targets(library: &Library, soname: &str, implementation: &Path) -> Result<BTreeMap<String, String>> {
    let release = FileName::parse(soname).and_then(|file| file.release).context("a soname ends in its release")?;
    let library = format!("lib{}", library.name());
    let file = fs::read(implementation)?;
    let elf = ElfFile64::<LittleEndian>::parse(&*file)?;
    let mut targets = BTreeMap::new();
    for prefix in [format!("{library}__"), format!("{library}_{}__", release.replace('.', "_"))] {
        let symbols = elf.dynamic_symbols().filter_map(|symbol| symbol.name().ok());
        targets
            .extend(symbols.filter_map(|symbol| Some((symbol.strip_prefix(&prefix)?.to_owned(), symbol.to_owned()))));
    }
    // As in MPI, a profiler that takes a function's name reaches the function under a second one.
    if soname == NCCL.sonames[0] {
        targets.extend(targets.clone().into_iter().map(|(name, target)| (format!("p{name}"), target)));
    }
    ensure!(!targets.is_empty(), "{} exports nothing for {soname}", implementation.display());
    Ok(targets)
}
