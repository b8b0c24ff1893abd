//! Remakes the files under the `generated/` folders.

mod cuda_api;
mod instructions;
mod nvml;
mod opcodes;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::setup::{self, Need};
use crate::shell::{announce, workspace};

/// A generated file, by its path in the workspace.
pub struct Output {
    pub path: PathBuf,
    pub text: String,
}

type Generator = fn() -> Result<Vec<Output>>;

const GENERATORS: &[(&str, Generator)] = &[
    // One to a line.
    ("cuda-api", cuda_api::generate),
    ("nvml", nvml::generate),
    ("libraries", cuda_api::generate_libraries),
    ("opcodes", opcodes::generate),
    ("instructions", instructions::generate),
    // It builds the libraries, and so needs what the others make.
    ("api-support", cuda_api::generate_support),
];

#[derive(clap::Args)]
pub struct Args {
    /// The generators to run; all of them if none is named
    names: Vec<String>,
    /// Write nothing, and fail if a file is out of date
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let known: Vec<_> = GENERATORS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = args.names.iter().find(|name| !known.contains(&name.as_str())) {
        bail!("there is no generator `{unknown}`; choose from {}", known.join(", "));
    }
    setup::ensure(Need::Test)?;
    for (name, generate) in GENERATORS {
        if args.names.is_empty() || args.names.iter().any(|wanted| wanted == name) {
            for output in generate().with_context(|| format!("the generator `{name}` failed"))? {
                update(&output, name, args.check)?;
            }
        }
    }
    Ok(())
}

fn update(output: &Output, generator: &str, check_only: bool) -> Result<()> {
    let path = workspace().join(&output.path);
    if fs::read_to_string(&path).is_ok_and(|text| text == output.text) {
        return Ok(());
    }
    ensure!(!check_only, "{} is out of date; run `cargo xtask generate {generator}`", output.path.display());
    announce("Writing", output.path.display());
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(&path, &output.text).with_context(|| format!("cannot write {}", path.display()))
}
