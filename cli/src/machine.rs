//! This machine's GPUs and ROCm.

use std::env;

use anyhow::{Context, Result};
use hip_backend::locate::{self, Hip, Machine, ROCM_SETTING};
use ptx_abi::Target;

use crate::launch::Gpus;

/// The machine as a program will see it.
pub fn of(emulated: Option<&Gpus>) -> Machine {
    emulated.map_or_else(Machine::detect, |gpus| Machine::with(gpus.names()))
}

/// The HIP runtime that the driver will load.
pub fn hip(machine: &Machine) -> Result<Hip> {
    locate::find_hip(machine).with_context(|| match env::var_os(ROCM_SETTING).filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => format!("{} holds no ROCm 6 or 7; correct or unset {ROCM_SETTING}", prefix.display()),
        None if machine.is_wsl => "there is no ROCm 6 or 7; install AMD's ROCm for WSL".into(),
        None => "there is no ROCm 6 or 7; install one, or run `carmine setup`".into(),
    })
}

/// Each processor that the driver will compile for, once.
pub fn targets() -> Vec<Target> {
    let machine = Machine::detect();
    let hip = locate::find_hip(&machine);
    let mut names: Vec<_> =
        machine.gpus.iter().map(|gpu| hip.as_ref().map_or(gpu.name.as_str(), |hip| hip.processor_for(gpu))).collect();
    names.sort();
    names.dedup();
    names.iter().filter_map(|name| name.parse().ok()).collect()
}
