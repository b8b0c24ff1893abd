//! How long real programs stand waiting on their first run, against another build of Carmine.
//!
//! The trace gives the time at which each call returns. A call that loads, looks up, asks about or launches code is
//! charged with the time since its thread's last call, which CUDA's runtime makes just before.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};

use crate::programs::{self, Program, Workplace};
use crate::setup::{self, ROCM_WITH_LIBRARIES};
use crate::shell::{announce, workspace};
use crate::tree::{self, Profile};

const GPU: &str = "gfx1100";

/// How the names of the calls that count start.
const LOADING: [&str; 2] = ["cuLibraryLoad", "cuModuleLoad"];
const COMPILING: [&str; 6] = ["cuLaunch", "cuFunc", "cuKernel", "cuOccupancy", "cuLibraryGet", "cuModuleGet"];

#[derive(clap::Args)]
#[group(id = "waiting")]
pub struct Args {
    /// The built Carmine that `waiting` compares with
    #[arg(long, value_name = "DIR")]
    against: Option<PathBuf>,
    /// Have `waiting` use this Carmine, such as target/stage, and build none
    #[arg(long, value_name = "DIR")]
    tree: Option<PathBuf>,
    /// How often `waiting` runs each job under each Carmine; the shortest wait counts
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
}

/// In seconds.
#[derive(Clone, Copy, Default)]
struct Waiting {
    all: f64,
    loading: f64,
}

pub fn run(args: &Args) -> Result<()> {
    let trees = [Some(args.tree.as_deref()), args.against.as_deref().map(Some)].into_iter().flatten();
    let launchers = trees.map(|tree| tree::launcher(tree, Profile::Release)).collect::<Result<Vec<_>>>()?;
    setup::install_all([&ROCM_WITH_LIBRARIES])?;
    let mut table = "| Job | Waits (s) | The other build (s) | Ratio | Without loading modules |\n".to_owned();
    table += "| --- | --- | --- | --- | --- |\n";
    for job in ["llama", "transformers"] {
        let program = programs::PROGRAMS.iter().find(|it| it.name == job).context("no such program")?;
        let best = best_waits(job, program, &launchers, args.rounds)?;
        let comparison = best.get(1).map_or("| |".to_owned(), |other| {
            let compiling = |waiting: &Waiting| waiting.all - waiting.loading;
            format!("{:.1} | {:.2} | {:.2}", other.all, best[0].all / other.all, compiling(&best[0]) / compiling(other))
        });
        table += &format!("| {job} | {:.1} | {comparison} |\n", best[0].all);
    }
    println!("\n{table}");
    Ok(())
}

/// The builds take turns, so that a change in the machine's load reaches both.
fn best_waits(job: &str, program: &Program, launchers: &[PathBuf], rounds: u32) -> Result<Vec<Waiting>> {
    let workplace = Workplace::prepare(program)?;
    let mut best = vec![Waiting { all: f64::INFINITY, loading: 0.0 }; launchers.len()];
    for _ in 0..rounds {
        for (best, carmine) in best.iter_mut().zip(launchers) {
            announce("Running", format_args!("{job} under {}", carmine.display()));
            *best = std::cmp::min_by(*best, first_run(job, &workplace, carmine)?, |a, b| a.all.total_cmp(&b.all));
        }
    }
    Ok(best)
}

fn first_run(job: &str, workplace: &Workplace, carmine: &Path) -> Result<Waiting> {
    let folder = workplace.empty_folder("first-run")?;
    let log_path = folder.join("log");
    let log = File::create(&log_path)?;
    let mut command = workplace.command(carmine)?;
    command.args(["run", "--emulate", GPU, "--", "python3"]).arg(workspace().join("tests/bench/first_tokens.py"));
    command.arg(job).env("CARMINE_CACHE_DIR", folder.join("cache")).env("CARMINE_LOG", "trace");
    command.env("CARMINE_ROCM", setup::component(ROCM_WITH_LIBRARIES.name).canonicalize()?);
    let status = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).status()?;
    let waiting = add_up(&String::from_utf8_lossy(&fs::read(&log_path)?));
    ensure!(status.success() && waiting.all > 0.0, "the job failed, or used no GPU; see {}", log_path.display());
    Ok(waiting)
}

fn add_up(trace: &str) -> Waiting {
    let (mut waiting, mut last_calls) = (Waiting::default(), HashMap::new());
    for line in trace.lines() {
        let [time, "TRACE", thread, _, call, ..] = line.split(' ').collect::<Vec<_>>()[..] else { continue };
        let Ok(time) = time.parse::<f64>() else { continue };
        let seconds = time - last_calls.insert(thread, time).unwrap_or(time);
        let is_among = |starts: &[&str]| starts.iter().any(|start| call.starts_with(start));
        waiting.loading += if is_among(&LOADING) { seconds } else { 0.0 };
        waiting.all += if is_among(&LOADING) || is_among(&COMPILING) { seconds } else { 0.0 };
    }
    waiting
}
