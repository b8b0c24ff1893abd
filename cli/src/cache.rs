//! `carmine cache`: looks at or empties the cache of compiled kernels.

use std::process::ExitCode;

use anyhow::{Context, Result};
use indicatif::HumanBytes;

use crate::installation::Installation;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Show where it is and how full
    Info,
    /// Remove every kernel; each is compiled again when it is next used
    Clear,
}

pub fn run(action: &Action) -> Result<ExitCode> {
    let Some(cache) = Installation::find()?.settings()?.cache() else {
        output::print("The cache is off.\n")?;
        return Ok(ExitCode::SUCCESS);
    };
    let folder = cache.folder.display();
    let usage = cache.usage().with_context(|| format!("cannot read {folder}"))?;
    let (kernels, size) = (usage.kernels, HumanBytes(usage.bytes));
    let line = match action {
        Action::Info => format!("{folder}: {kernels} kernels, {size} of at most {}\n", HumanBytes(cache.max_bytes)),
        Action::Clear => {
            cache.clear().with_context(|| format!("cannot empty {folder}"))?;
            format!("{folder}: removed {kernels} kernels, {size}\n")
        }
    };
    output::print(line)?;
    Ok(ExitCode::SUCCESS)
}
