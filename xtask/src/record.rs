//! Records the expected results of the instruction tests and the random kernels on this machine's NVIDIA GPU.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::shell::{CommandExt, cargo, workspace};

/// The family of random CUDA kernels, which has a program of its own.
const RANDOM_CUDA: &str = "random_cuda";
const RANDOM_CUDA_SEEDS: &str = "0..2000";

#[derive(clap::Args)]
pub struct Args {
    /// Families to record, such as `float`; all if there are none
    families: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let (random_cuda, others): (Vec<_>, Vec<_>) = args.families.iter().partition(|name| *name == RANDOM_CUDA);
    if random_cuda.is_empty() || !others.is_empty() {
        record_instructions(&others)?;
    }
    if others.is_empty() || !random_cuda.is_empty() {
        recorder(RANDOM_CUDA).args([RANDOM_CUDA_SEEDS, "--nvcc", "nvcc"]).run()?;
    }
    Ok(())
}

fn recorder(program: &str) -> Command {
    let mut command = cargo("run");
    command.args(["--package", "carmine-tests", "--bin", program, "--", "record"]);
    command
}

fn record_instructions(families: &[&String]) -> Result<()> {
    let folder = workspace().join("tests/data/instructions");
    let mut files: Vec<PathBuf> = fs::read_dir(&folder)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "cases" || extension == "seeds"));
    if !families.is_empty() {
        let named = |name: &String| {
            let found = files.iter().find(|file| file.file_stem().is_some_and(|stem| stem == name.as_str()));
            found.cloned().with_context(|| format!("{} has no family `{name}`", folder.display()))
        };
        files = families.iter().copied().map(named).collect::<Result<_>>()?;
    }
    recorder("instructions").args(files).run()
}
