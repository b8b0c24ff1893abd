//! Runs small jobs of real, prebuilt CUDA programs under `carmine run`, and tabulates the results.

mod jobs;
mod table;
mod workplace;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::setup::{self, Component, ROCM_WITH_LIBRARIES};
use crate::shell::announce;
use crate::stats::Kernels;
use crate::tree::{self, Profile};
use jobs::Job;
pub use jobs::{LLAMA, LLAMA_PACKAGES, PROGRAMS, Program};
use table::{Row, Verdict};
pub use workplace::{Workplace, script};

/// Turns a hang into a failure; no job comes near it.
const TIME_LIMIT: &str = "1h";
/// The status with which `timeout` reports it.
const TIMED_OUT: i32 = 124;

#[derive(clap::Args)]
pub struct Args {
    /// The programs to run; all of them if none is named
    #[arg(value_name = "NAME", value_parser = PossibleValuesParser::new(PROGRAMS.iter().map(|program| program.name)))]
    names: Vec<String>,
    /// Run each job on each of these emulated GPUs in turn
    #[arg(long, value_name = "GFX", value_delimiter = ',', default_values = table::RECORDED_GPUS)]
    emulate: Vec<String>,
    /// Run only the jobs that have this in their title
    #[arg(long, value_name = "TEXT")]
    job: Option<String>,
    /// Put the results in docs/compatibility.md
    #[arg(long, conflicts_with = "emulate")]
    record: bool,
    /// Use this Carmine, such as target/dist/carmine, and build none
    #[arg(long, value_name = "DIR")]
    tree: Option<PathBuf>,
}

impl Args {
    /// Each with the ROCm that it runs on.
    fn chosen_jobs(&self, program: &Program) -> impl Iterator<Item = (&'static Job, &'static Component)> {
        let plain = program.jobs.iter().map(|job| (job, &carmine_setup::ROCM_6));
        let all = plain.chain(program.library_jobs.iter().map(|job| (job, &ROCM_WITH_LIBRARIES)));
        all.filter(|(job, _)| self.job.as_ref().is_none_or(|words| job.title.contains(words)))
    }
}

pub fn run(args: &Args) -> Result<()> {
    let carmine = tree::launcher(args.tree.as_deref(), Profile::Development)?;
    let names: BTreeSet<_> = args.names.iter().map(String::as_str).collect();
    let mut rows = Vec::new();
    for program in PROGRAMS.iter().filter(|program| names.is_empty() || names.contains(program.name)) {
        let workplace = Workplace::prepare(program)?;
        for (job, rocm) in args.chosen_jobs(program) {
            setup::install_all([rocm])?;
            let verdicts = args.emulate.iter().map(|gpu| run_job(&carmine, &workplace, program, job, gpu, rocm));
            rows.push(Row { program, job, verdicts: verdicts.collect::<Result<_>>()? });
        }
    }
    println!("\n{}", table::for_terminal(&args.emulate, &rows));
    if args.record {
        table::record(&rows)?;
    }
    let failures = rows.iter().flat_map(|row| &row.verdicts).filter(|verdict| verdict.is_err()).count();
    ensure!(failures == 0, "{failures} of {} runs failed", rows.len() * args.emulate.len());
    Ok(())
}

fn run_job(
    carmine: &Path,
    workplace: &Workplace,
    program: &Program,
    job: &Job,
    gpu: &str,
    rocm: &Component,
) -> Result<Verdict> {
    let folder = workplace.empty_folder(&[job.args, &[gpu]].concat().join("-"))?;
    let (log_path, stats) = (folder.join("log"), folder.join("stats.jsonl"));
    let log = File::create(&log_path)?;
    announce("Running", format_args!("{} on {gpu}: {}", program.title, job.title));

    let mut command = workplace.command("timeout")?;
    command.arg(TIME_LIMIT).arg(carmine).args(["run", "--emulate", gpu, "--stats"]).arg(&stats);
    command.args(["--", "python3"]).arg(script(&format!("{}_job.py", program.name))).args(job.args);
    command.env("CARMINE_ROCM", setup::component(rocm.name).canonicalize()?).env("CARMINE_PROGRESS", "0");
    let start = Instant::now();
    let status = command.current_dir(&folder).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).status()?;

    let log = String::from_utf8_lossy(&fs::read(&log_path)?).into_owned();
    let verdict = match (status.code(), complaint(&log)) {
        (Some(TIMED_OUT), _) => Err(format!("not finished after {TIME_LIMIT}")),
        (Some(0), _) if job.cannot_run() => Ok(0),
        (_, Some(complaint)) => Err(complaint.to_owned()),
        (Some(0), None) => judge_kernels(job, &Kernels::read(&stats)?),
        (_, None) => Err(last_words(&log).map_or(status.to_string(), str::to_owned)),
    };
    match &verdict {
        Ok(_) => announce("Passed", format_args!("in {:.0} s", start.elapsed().as_secs_f64())),
        Err(cause) => announce("Failed", format_args!("{cause}; see {}", log_path.display())),
    }
    Ok(verdict)
}

/// A right answer is not enough: several programs fall back to the CPU in silence.
fn judge_kernels(job: &Job, kernels: &Kernels) -> Verdict {
    match job.kernels.iter().find(|name| !kernels.include(name)) {
        Some(name) => Err(format!("no kernel `{name}` ran")),
        None => Ok(kernels.0.len()),
    }
}

/// Carmine's first, which may follow the program's unfinished line. Even a job that gets the right answer fails by it.
fn complaint(log: &str) -> Option<&str> {
    let start = ["carmine: ", "carmine emulator: "].into_iter().filter_map(|start| log.find(start)).min()?;
    log[start..].lines().next()
}

fn last_words(log: &str) -> Option<&str> {
    log.lines().map(str::trim).rfind(|line| !line.is_empty())
}
