//! Set-up, builds, packaging and generators. Nothing here links LLVM, so it builds on a bare machine.

mod bench;
mod checks;
mod corpus;
mod demo;
mod facade;
mod generate;
mod package;
mod programs;
mod record;
mod selftest;
mod setup;
mod shell;
mod stats;
mod tree;
mod waiting;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use setup::Need;
use tree::{Part, Profile};

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Set up, build, test and package Carmine")]
enum Task {
    /// Set up, build, and run a real CUDA binary (on the emulator if there is no AMD GPU)
    Demo(demo::Args),
    /// Install everything that builds and tests need, without root
    Setup,
    /// Build for development, into target/stage
    Build {
        /// Build only these parts
        #[arg(long, value_delimiter = ',')]
        only: Vec<Part>,
    },
    /// Set up, build and run the tests
    Test {
        /// Passed to `cargo test` in place of `--workspace`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<String>,
    },
    /// Run rustfmt, clippy, ruff and mypy over everything
    Lint,
    /// Build the relocatable target/dist/carmine and a tarball of it
    Dist,
    /// Build, and copy bin/ and lib/ into a prefix
    Install {
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
    /// Put the kernels of six real programs through the compiler; downloads over 1 GB
    Corpus(corpus::Args),
    /// Run a small job of each of several real CUDA programs, and print a table; downloads 4 GB for all
    Programs(programs::Args),
    /// Run the benchmarks of docs/performance.md
    Bench(bench::Args),
    /// Remake generated files
    Generate(generate::Args),
    /// Record the instruction tests again; needs an NVIDIA GPU of capability 9.0
    Record(record::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo(args) => demo::run(&args),
        Task::Setup => setup::ensure(Need::Test),
        Task::Build { only } => tree::build(Profile::Development, &only).map(drop),
        Task::Test { args } => checks::test(&args),
        Task::Lint => checks::lint(),
        Task::Dist => package::dist(),
        Task::Install { prefix } => package::install(&prefix),
        Task::Corpus(args) => corpus::run(&args),
        Task::Programs(args) => programs::run(&args),
        Task::Bench(args) => bench::run(&args),
        Task::Generate(args) => generate::run(&args),
        Task::Record(args) => record::run(&args),
    }
}
