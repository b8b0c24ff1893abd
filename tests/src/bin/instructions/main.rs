//! Runs the instruction tests on whichever `libcuda.so.1` the loader finds: NVIDIA's to record, Carmine's to check.
//!
//! tests/data/instructions/README.md describes the cases. This program uses nothing of Carmine, so it can be copied
//! to a machine with an NVIDIA GPU.

mod case;
mod inputs;
mod judge;
mod kernel;
mod parse;
mod random;
mod recording;
mod types;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail, ensure};
use carmine_tests::{Gpu, Random};
use clap::{Parser, ValueEnum};

use case::Case;
use inputs::Inputs;
use kernel::{Kernel, Operands};
use recording::{Recording, Recordings};

#[derive(Parser)]
#[command(about = "Record instruction results on an NVIDIA GPU, or check a driver against them")]
struct Args {
    action: Action,
    /// Files of cases, or of seeds for random programs
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The folder of the recordings, if not `recorded` beside each file
    #[arg(long, value_name = "DIR")]
    recordings: Option<PathBuf>,
    /// Only cases whose name contains this
    #[arg(long = "match", value_name = "TEXT", default_value = "")]
    pattern: String,
    /// Only one case in this many
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    one_in: u64,
    /// Chooses those cases
    #[arg(long, default_value = "")]
    seed: String,
    /// NVIDIA's assembler, for `assemble`
    #[arg(long, default_value = "ptxas")]
    ptxas: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Action {
    /// Compare the driver's results with the recordings
    Check,
    /// Replace the recordings; needs NVIDIA's driver
    Record,
    /// Ask NVIDIA's assembler whether the PTX is legal
    Assemble,
    /// Print the PTX that `check` runs
    Show,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let gpu = matches!(args.action, Action::Check | Action::Record).then(Gpu::open).transpose()?;
    let (mut passed, mut failed) = (0, 0);
    for file in &args.files {
        let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))?;
        let program = if file.ends_with("matrix_programs.seeds") { random::matrix::case } else { random::case };
        let text = if file.extension() == Some("seeds".as_ref()) { random::cases(&text, program)? } else { text };
        let cases = parse::cases(&text).with_context(|| file.display().to_string())?;
        let mut recordings = Recordings::load(&args.recordings_of(file))?;
        let first = Random::new(&args.seed).below(args.one_in) as usize % cases.len().max(1);
        let share = cases.iter().skip(first).step_by(args.one_in as usize);
        for case in share.filter(|case| case.name.contains(&args.pattern)) {
            let inputs = Inputs::of(case);
            let outcome = match (&gpu, args.action) {
                (Some(gpu), Action::Record) => record(gpu, case, &inputs).map(|new| recordings.insert(case, new)),
                (Some(gpu), _) => check(gpu, case, &inputs, &recordings),
                (None, Action::Assemble) => assemble(&args.ptxas, case, &inputs),
                (None, _) => {
                    println!("// {}\n{}", case.name, Kernel::new(case, &inputs, Operands::AlsoUniform).ptx);
                    Ok(())
                }
            };
            match outcome {
                Ok(()) => passed += 1,
                Err(error) => {
                    println!("FAIL {} {}: {error:#}", file.file_stem().unwrap_or_default().display(), case.name);
                    failed += 1;
                }
            }
        }
        if let (Some(gpu), Action::Record) = (&gpu, args.action) {
            recordings.save(&args.recordings_of(file), &cases, &gpu.nvidia_description()?)?;
        }
    }
    ensure!(passed + failed > 0, "no case was selected");
    eprintln!("{passed} passed, {failed} failed");
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Args {
    fn recordings_of(&self, file: &Path) -> PathBuf {
        let folder = self.recordings.clone().unwrap_or_else(|| file.with_file_name("recorded"));
        folder.join(file.file_stem().unwrap_or_default()).with_added_extension("txt")
    }
}

/// Only loaded operands are recorded: they show the hardware, and constants would show NVIDIA's constant folder.
fn record(gpu: &Gpu, case: &Case, inputs: &Inputs) -> Result<Recording> {
    let kernel = Kernel::new(case, inputs, Operands::Loaded);
    let recording = Recording::new(case, inputs, &kernel.run(gpu)?);
    judge::compare(case, inputs, &recording, &kernel.run(gpu)?).context("two runs differ")?;
    Ok(recording)
}

fn check(gpu: &Gpu, case: &Case, inputs: &Inputs, recordings: &Recordings) -> Result<()> {
    let recording = recordings.current(case, inputs)?;
    judge::compare(case, inputs, recording, &Kernel::new(case, inputs, Operands::AlsoUniform).run(gpu)?)
}

fn assemble(ptxas: &Path, case: &Case, inputs: &Inputs) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let ptx = Kernel::new(case, inputs, Operands::Loaded).ptx;
    fs::write(folder.path().join("case.ptx"), &ptx)?;
    let output = Command::new(ptxas)
        .args(["-O0", "-arch=sm_90", "-o"])
        .args([folder.path().join("case.cubin"), folder.path().join("case.ptx")])
        .output()
        .with_context(|| format!("cannot start {}", ptxas.display()))?;
    if output.status.success() {
        return Ok(());
    }
    let with_source = |message: &str| {
        let (number, reason) = message.split_once(", line ")?.1.split_once(';')?;
        Some(format!("\n  {}{reason}", ptx.lines().nth(number.parse::<usize>().ok()?.checked_sub(1)?)?))
    };
    let messages = String::from_utf8_lossy(&output.stderr);
    bail!("{}", messages.lines().map(|line| with_source(line).unwrap_or(format!("\n  {line}"))).collect::<String>())
}
