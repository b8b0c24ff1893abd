//! Putting emulated GPUs under a program.

use std::fs::File;
use std::path::{self, Path};
use std::str::FromStr;
use std::{env, fmt};

use amdgpu_isa::Arch;
use anyhow::{Context, Error, Result};

use super::environment::Environment;
use crate::installation::Installation;

pub const GPUS_SETTING: &str = "CARMINE_EMULATE";

/// A comma-separated list of GPUs, all of which the emulator knows.
#[derive(Clone)]
pub struct Gpus(String);

impl FromStr for Gpus {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        for name in list.split(',') {
            // The emulator judges the number of compute units after the colon.
            name.split_once(':').map_or(name, |(processor, _)| processor).parse::<Arch>()?;
        }
        Ok(Self(list.to_owned()))
    }
}

impl Gpus {
    /// The processors, without their sizes.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.split(',').filter_map(|gpu| gpu.split(':').next())
    }

    /// Whether this process has been started on them.
    pub fn are_present(&self) -> bool {
        env::var("LD_PRELOAD").is_ok_and(|list| list.contains("libcarmine_emulator"))
            && env::var(GPUS_SETTING).is_ok_and(|list| list == self.0)
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub fn enable(
    environment: &mut Environment,
    installation: &Installation,
    gpus: &Gpus,
    stats: Option<&Path>,
) -> Result<()> {
    environment.preload(&installation.emulator()?)?;
    environment.set(GPUS_SETTING, &gpus.0);
    if let Some(stats) = stats {
        // The program and its children append to the file, from whatever folder they move to.
        File::create(stats).with_context(|| format!("cannot write {}", stats.display()))?;
        environment.set("CARMINE_STATS", path::absolute(stats)?);
    }
    Ok(())
}
