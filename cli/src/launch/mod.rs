//! `carmine run` and `carmine emulate`: prepare the environment, then become the program.
//!
//! Because the launcher is replaced rather than left waiting, streams, signals and exit status are the program's own.

mod emulation;
mod environment;
mod libraries;
mod rocm;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hip_backend::locate;
use library_manifest::KEEP_SETTING;

use crate::installation::Installation;
use crate::{machine, setup};
pub use emulation::Gpus;
use environment::Environment;
use libraries::Libraries;

#[derive(clap::Args)]
pub struct RunArgs {
    /// Use these emulated GPUs [default without an AMD GPU: gfx1100]
    #[arg(long, value_name = "GFX[,GFX...]")]
    emulate: Option<Gpus>,
    /// Which libcudart a dynamically linked program gets
    #[arg(long, value_enum, default_value_t)]
    runtime: Runtime,
    /// Whose cuDNN, cuRAND, cuSOLVER and cuSPARSE the program gets
    #[arg(long, value_enum, default_value_t)]
    libraries: Libraries,
    #[command(flatten)]
    program: Program,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Runtime {
    /// Its own if that can be found, else Carmine's
    #[default]
    Auto,
    /// Carmine's, whatever the program's search path says
    Carmine,
}

#[derive(clap::Args)]
pub struct EmulateArgs {
    /// The GPUs to emulate, such as gfx1100 (Radeon RX 7900) or gfx942 (Instinct MI300)
    #[arg(value_name = "GFX[,GFX...]")]
    gpus: Gpus,
    #[command(flatten)]
    program: Program,
}

#[derive(clap::Args)]
struct Program {
    /// Write a JSON line for each dispatch on an emulated GPU
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: RunArgs) -> Result<ExitCode> {
    let installation = Installation::find()?;
    let mut environment = Environment::default();
    let stats = args.program.stats.as_deref();
    let emulated = args.emulate.map_or_else(default_gpus, |gpus| Ok(Some(gpus)))?;
    let machine = machine::of(emulated.as_ref());
    setup::offer_libraries(&machine, &args.program.command[0]);
    // It comes before the emulator, which does not pass on every call that it has no use for.
    environment.preload(&installation.preload()?)?;
    match emulated {
        Some(gpus) => emulation::enable(&mut environment, &installation, &gpus, stats)?,
        None => ensure!(stats.is_none(), "only an emulated GPU can count instructions; add --emulate to use --stats"),
    }
    // Without ROCm the program still starts: it may never use CUDA, and the driver explains if it does.
    let hip = locate::find_hip(&machine);
    if let Some(hip) = &hip {
        rocm::preload_cxx_runtime(&mut environment, hip.folder())?;
    }

    // The preload outranks an RPATH that leads to NVIDIA's driver; the search path serves those who ask for libcuda.so.
    let driver = installation.driver()?;
    environment.preload(&driver)?;
    environment.search_first(driver.parent().unwrap_or(&driver))?;
    environment.audit(&installation.loader()?)?;
    environment.set(KEEP_SETTING, args.libraries.kept(hip.as_ref()).join(","));
    environment.set("CARMINE_RUNTIME", if matches!(args.runtime, Runtime::Carmine) { "carmine" } else { "auto" });
    // What is compiled at run time must keep its PTX. The libraries above see to most compilers; this switch also
    // keeps CuPy from reusing the machine code in its cache.
    environment.set_default("CUPY_COMPILE_WITH_PTX", "1");
    environment.set_default("NVCC_APPEND_FLAGS", "-lineinfo");
    Ok(environment.exec(&args.program.command))
}

pub fn emulate(args: EmulateArgs) -> Result<ExitCode> {
    let mut environment = Environment::default();
    emulation::enable(&mut environment, &Installation::find()?, &args.gpus, args.program.stats.as_deref())?;
    if let Some(hip) = locate::find_hip(&machine::of(Some(&args.gpus))) {
        rocm::preload_cxx_runtime(&mut environment, hip.folder())?;
        environment.search_last(hip.folder())?;
    }
    Ok(environment.exec(&args.program.command))
}

/// Starts this command anew, with emulated GPUs under it.
pub fn again_on(gpus: &Gpus) -> Result<ExitCode> {
    let mut environment = Environment::default();
    emulation::enable(&mut environment, &Installation::find()?, gpus, None)?;
    let command: Vec<_> = [env::current_exe()?.into()].into_iter().chain(env::args_os().skip(1)).collect();
    Ok(environment.exec(&command))
}

/// The GPUs of an enclosing launcher; else none if the machine has its own; else a Radeon.
fn default_gpus() -> Result<Option<Gpus>> {
    if let Some(inherited) = env::var(emulation::GPUS_SETTING).ok().filter(|gpus| !gpus.is_empty()) {
        return inherited.parse().map(Some);
    }
    if locate::has_amd_gpu() {
        return Ok(None);
    }
    eprintln!("carmine: no AMD GPU found, so emulating a gfx1100, which is slow; choose another with --emulate");
    "gfx1100".parse().map(Some)
}
