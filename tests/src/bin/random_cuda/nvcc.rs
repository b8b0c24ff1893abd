//! Builds programs to PTX, many to a source file so that they share nvcc's start-up, and keeps it in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use carmine_tests::digest;
use clap::ValueEnum;
use rayon::prelude::*;

use crate::program::{LIBRARY_HEADERS, Needs, Program, SUPPORT};

const PROGRAMS_IN_A_FILE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
pub enum Build {
    Optimised,
    /// With -G
    Debug,
}

impl Build {
    pub fn name(self) -> &'static str {
        match self {
            Self::Optimised => "optimised",
            Self::Debug => "debug",
        }
    }
}

pub fn source(programs: &[&Program]) -> String {
    let needs_headers = programs.iter().any(|program| program.needs == Needs::LibraryHeaders);
    let start = [if needs_headers { LIBRARY_HEADERS } else { "" }, SUPPORT];
    start.into_iter().chain(programs.iter().map(|program| program.source.as_str())).collect::<Vec<_>>().join("\n")
}

/// Covers all that a program's results depend on.
pub fn fingerprint(program: &Program) -> u32 {
    digest(source(&[program]).bytes().chain(program.memory())) as u32
}

/// A link to the file that holds the program's kernel.
pub fn ptx_path(folder: &Path, program: &Program, build: Build) -> PathBuf {
    folder.join(format!("{}-{:08x}.{}.ptx", program.seed, fingerprint(program), build.name()))
}

/// Builds what the folder lacks.
pub fn build(nvcc: &(dyn Fn() -> PathBuf + Sync), folder: &Path, programs: &[Program], builds: &[Build]) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // Runs that want the same programs wait for the first to build them.
    let lock = fs::File::open(folder)?;
    lock.lock()?;
    let mut files = Vec::new();
    for &build in builds {
        let mut missing: Vec<_> =
            programs.iter().filter(|program| !ptx_path(folder, program, build).exists()).collect();
        missing.sort_by_key(|program| program.needs);
        for alike in missing.chunk_by(|a, b| a.needs == b.needs) {
            let size = if alike[0].needs == Needs::OwnFile { 1 } else { PROGRAMS_IN_A_FILE };
            files.extend(alike.chunks(size).map(|programs| (programs.to_vec(), build)));
        }
    }
    files.par_iter().with_max_len(1).try_for_each(|(programs, build)| build_file(&nvcc(), folder, programs, *build))
}

fn build_file(nvcc: &Path, folder: &Path, programs: &[&Program], build: Build) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let input = scratch.path().join("programs.cu");
    fs::write(&input, source(programs))?;
    let output = ptx_path(folder, programs[0], build).with_extension("all");
    let mut command = Command::new(nvcc);
    command.args(["-ptx", "-arch=sm_86", "-std=c++17", "-w", "-allow-unsupported-compiler"]);
    command.args((build == Build::Debug).then_some("-G")).arg(&input).arg("-o").arg(&output);
    let result = command.output().with_context(|| format!("cannot start {}", nvcc.display()))?;
    let seeds: Vec<_> = programs.iter().map(|program| program.seed).collect();
    ensure!(result.status.success(), "nvcc refused seeds {seeds:?}:\n{}", String::from_utf8_lossy(&result.stderr));
    let target = output.file_name().context("the output has a name")?;
    Ok(programs.iter().try_for_each(|program| std::os::unix::fs::symlink(target, ptx_path(folder, program, build)))?)
}
