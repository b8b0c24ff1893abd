//! Putting emulated GPUs under a program.

use std::fmt;
use std::fs::File;
use std::path::{self, Path};
use std::str::FromStr;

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
