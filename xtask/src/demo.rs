//! Runs a binary that was built for NVIDIA's GPUs, untouched, under Carmine, and shows what ran where.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::programs::{LLAMA, Workplace, script};
use crate::setup::{self, Need};
use crate::shell::{CommandExt, announce, target_dir, workspace};
use crate::stats::{Dispatch, Kernels};
use crate::tree::{self, Profile};

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_enum, default_value_t)]
    demo: Demo,
    /// Run on this emulated GPU, such as gfx942, even if the machine has a real one
    #[arg(long, value_name = "GFX")]
    emulate: Option<String>,
    /// Use this Carmine, such as target/stage, and build none
    #[arg(long, value_name = "DIR")]
    tree: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Demo {
    /// Compile demo/tour.cu with NVIDIA's nvcc, and run it
    #[default]
    Tour,
    /// Have Debian's CUDA build of llama.cpp continue a sentence; needs apt, and downloads about 400 MB
    Llama,
}

pub fn run(args: &Args) -> Result<()> {
    let folder = target_dir().join("demo");
    fs::create_dir_all(&folder)?;
    let runner = Runner {
        carmine: tree::launcher(args.tree.as_deref(), Profile::Release)?,
        emulated: args.emulate.as_deref().or((!hip_backend::locate::has_amd_gpu()).then_some("gfx1100")),
        stats: folder.join("stats.jsonl"),
    };
    if let Some(gpus) = runner.emulated {
        carmine_setup::ensure_hip(&hip_backend::locate::Machine::with(
            gpus.split([',', ':']).filter(|it| it.starts_with("gfx")),
        ))?;
    }
    match args.demo {
        Demo::Tour => tour(&runner, &folder)?,
        Demo::Llama => llama(&runner, &folder)?,
    }
    runner.emulated.map_or(Ok(()), |gpu| show_dispatches(gpu, &Kernels::read(&runner.stats)?))
}

fn tour(runner: &Runner, folder: &Path) -> Result<()> {
    setup::ensure(Need::Demo)?;
    let program = folder.join("tour");
    announce("Compiling", "demo/tour.cu with NVIDIA's nvcc, for NVIDIA GPUs");
    let cuda = setup::component("cuda-13").join("nvidia/cu13");
    Command::new(cuda.join("bin/nvcc"))
        .args(["-O2", "-arch=sm_86", "-allow-unsupported-compiler", "-L"])
        .arg(cuda.join("lib"))
        .arg(workspace().join("demo/tour.cu"))
        .arg("-o")
        .arg(&program)
        .run()?;
    runner.start("that binary", &mut Command::new(&runner.carmine)).arg(program).arg(folder.join("tour.png")).run()
}

fn llama(runner: &Runner, folder: &Path) -> Result<()> {
    let workplace = Workplace::prepare(&LLAMA)?;
    announce("Preparing", "SmolLM2-135M-Instruct in Q8_0");
    let model = workplace.command("python3")?.arg(script("llama_model.py")).arg("Q8_0").read()?;

    let log = folder.join("llama.log");
    let mut command = workplace.command(&runner.carmine)?;
    runner.start(&format!("Debian's CUDA build of {}", LLAMA.title), &mut command);
    command.args(["llama-completion", "-m", model.trim(), "-p", "The capital of France is"]);
    command.args("-n 8 --temp 0 -ngl 99 -fa on -c 512 -no-cnv --no-warmup".split(' '));
    let status = command.stdin(Stdio::null()).stderr(fs::File::create(&log)?).status()?;
    ensure!(status.success(), "llama.cpp failed ({status}); see {}", log.display());
    Ok(())
}

struct Runner<'a> {
    carmine: PathBuf,
    emulated: Option<&'a str>,
    stats: PathBuf,
}

impl Runner<'_> {
    /// Gives `carmine` its arguments, up to the program's name.
    fn start<'c>(&self, what: &str, carmine: &'c mut Command) -> &'c mut Command {
        carmine.arg("run");
        if let Some(gpu) = self.emulated {
            carmine.args(["--emulate", gpu, "--stats"]).arg(&self.stats);
        }
        let place = self.emulated.map_or("this machine's AMD GPU".into(), |gpu| format!("an emulated {gpu}"));
        announce("Running", format_args!("{what}, untouched, on {place}"));
        println!("\n  program -> NVIDIA's cudart -> Carmine's libcuda.so.1 -> AMD's HIP runtime -> {place}");
        println!("                                 \\-> PTX -> LLVM -> AMDGPU code\n");
        carmine.arg("--")
    }
}

fn show_dispatches(gpu: &str, kernels: &Kernels) -> Result<()> {
    ensure!(!kernels.0.is_empty(), "the emulator saw no kernel");
    println!("\nWhat the emulated {gpu} executed:\n");
    println!("  {:<32} {:>8} {:>18} {:>6} {:>10}", "kernel", "launches", "wave instructions", "VGPRs", "LDS bytes");
    for (name, dispatches) in &kernels.0 {
        let instructions: u64 = dispatches.iter().map(|dispatch| dispatch.instructions).sum();
        let (name, Dispatch { vgprs, lds_bytes, .. }) = (plain_name(name), &dispatches[0]);
        println!("  {name:<32} {:>8} {instructions:>18} {vgprs:>6} {lds_bytes:>10}", dispatches.len());
    }
    Ok(())
}

/// The `add` of `_Z3addPf`.
fn plain_name(symbol: &str) -> &str {
    let unmangled = symbol.strip_prefix("_Z").and_then(|rest| {
        let (length, rest) = rest.split_at(rest.find(|letter: char| !letter.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    });
    unmangled.unwrap_or(symbol)
}
