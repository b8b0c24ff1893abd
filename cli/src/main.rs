//! The `carmine` command.

mod cache;
mod check;
mod compile;
mod doctor;
mod installation;
mod launch;
mod machine;
mod output;
mod precompile;
mod scan;
mod setup;

use std::io;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Run unmodified CUDA programs on AMD GPUs
#[derive(Parser)]
#[command(name = "carmine", version)]
enum Command {
    /// Run a CUDA program
    Run(launch::RunArgs),
    /// Run a HIP program on emulated GPUs, without CUDA
    Emulate(launch::EmulateArgs),
    /// Compile the PTX in a file for an AMD GPU, or back to PTX
    Compile(compile::Args),
    /// Tell whether programs can run, without running them (exit 0: all can; 1: not all)
    Check(check::Args),
    /// Compile every kernel of programs into the cache
    Precompile(precompile::Args),
    /// Look at or empty the cache of compiled kernels
    #[command(subcommand)]
    Cache(cache::Action),
    /// Check this machine, and launch a kernel on it
    Doctor(doctor::Args),
    /// Install a HIP runtime for this user, if the system has none that fits the GPU
    Setup(setup::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    #[command(hide = true)]
    Probe,
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => launch::run(args),
        Command::Emulate(args) => launch::emulate(args),
        Command::Compile(args) => compile::run(&args),
        Command::Check(args) => check::run(&args),
        Command::Precompile(args) => precompile::run(&args),
        Command::Cache(action) => cache::run(&action),
        Command::Doctor(args) => doctor::run(&args),
        Command::Setup(args) => setup::run(&args),
        Command::Completions { shell } => completions(shell),
        Command::Probe => doctor::probe(),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("carmine: {error:#}");
        ExitCode::FAILURE
    })
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "carmine", &mut script);
    output::print(script).map(|()| ExitCode::SUCCESS)
}

/// Makes a path that is not there a wrong use, like a wrong flag.
fn existing_path(path: &str) -> io::Result<PathBuf> {
    std::fs::metadata(path).map(|_| path.into())
}
