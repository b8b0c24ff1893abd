//! The benchmarks. Each measures Carmine and its yardstick side by side, and prints a table.

use anyhow::Result;
use carmine_setup::Programs;
use clap::ValueEnum;

use crate::setup::{self, Component, Need, Source};
use crate::shell::{CommandExt, cargo};
use crate::tree::{self, Profile};
use crate::{corpus, programs, waiting};

/// One install holds both back ends, so that they are of one version. The HIP back end brings its own ROCm.
const LLAMA_BACK_ENDS: Component = Component {
    name: "bench/llama.cpp",
    title: "llama.cpp with its CUDA and HIP back ends",
    source: Source::DebianSid(Programs {
        whole: &["llama.cpp-tools", "libcudart12", "libggml0-backend-hip"],
        alone: &["libggml0-backend-cuda", "libllama-dev", "libggml-dev"],
        plugins: &["libggml-cpu-haswell.so"],
        ..programs::LLAMA_PACKAGES
    }),
};

#[derive(clap::Args)]
pub struct Args {
    /// The benchmarks to run; all of them if none is named
    names: Vec<Benchmark>,
    /// The suites of `code` to run. The others keep their published figures
    #[arg(long, value_delimiter = ',', value_parser = SUITES, default_values = SUITES)]
    suites: Vec<String>,
    /// Have `code` write nothing, and fail if Carmine's code costs more than the published figures say
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    waiting: waiting::Args,
}

const SUITES: [&str; 4] = ["triton", "llama", "llama-cut", "kernels"];

#[derive(Clone, Copy, ValueEnum)]
enum Benchmark {
    /// Cycles and instructions against native code; rewrites the figures that CI holds them to
    Code,
    /// The cost of each family of calls against native HIP
    Calls,
    /// The time to compile llama.cpp's largest module against ptxas
    Compile,
    /// Kernels on the emulator against C loops
    Emulator,
    /// How long llama.cpp and transformers wait on their first run, against another build
    Waiting,
}

pub fn run(args: &Args) -> Result<()> {
    setup::ensure(Need::Test)?;
    let benchmarks = if args.names.is_empty() { Benchmark::value_variants() } else { &args.names };
    benchmarks.iter().try_for_each(|benchmark| benchmark.run(args))
}

impl Benchmark {
    fn run(self, args: &Args) -> Result<()> {
        if matches!(self, Self::Waiting) {
            return waiting::run(&args.waiting);
        }
        // Cycles and instructions are the same in either profile.
        let tree = tree::build(if matches!(self, Self::Code) { Profile::Development } else { Profile::Release }, &[])?;
        let mut command = cargo(if matches!(self, Self::Code | Self::Compile) { "run" } else { "bench" });
        match self {
            Self::Code => {
                if args.suites.iter().any(|suite| suite.starts_with("llama")) {
                    setup::install_all(programs::LLAMA.wheels.iter().chain([&LLAMA_BACK_ENDS]))?;
                }
                command.args(["--package", "carmine-tests", "--bin", "code_quality", "--"]);
                command.args(&args.suites).args(args.check.then_some("--check"))
            }
            Self::Calls => command.args(["--package", "carmine-tests", "--bench", "calls"]),
            Self::Emulator => command.args(["--package", "carmine-tests", "--bench", "emulator"]),
            Self::Waiting => unreachable!("it is no command of cargo's"),
            Self::Compile => {
                setup::install_all([&corpus::LLAMA])?;
                command
                    .env("CARMINE_COMPILER", tree.join("lib/carmine/carmine-compiler"))
                    .args(["--release", "--package", "ptx-corpus", "--bin", "compile_time", "--"])
                    .arg(setup::component(corpus::LLAMA.name).join("lib/libggml-cuda.so"))
                    .arg("--ptxas")
                    .arg(setup::component("cuda-13").join("nvidia/cu13/bin/ptxas"))
            }
        };
        command.env("CARMINE_TEST_TREE", tree).run()
    }
}
