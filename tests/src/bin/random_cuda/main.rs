//! Random kernels in CUDA C++, built by nvcc both optimised and with -G: records their results on an NVIDIA GPU, and
//! checks Carmine against those. They show what nvcc and LLVM make of source code, which programs written as PTX miss.

mod nvcc;
mod program;
mod recordings;
mod worker;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, ensure};
use carmine_tests::{Cuda, Gpu, Launch, Rocm, source, work_folder};
use clap::Parser;
use rayon::prelude::*;

use nvcc::Build;
use program::Program;
use recordings::Recordings;
use worker::{Job, Outcome};

const RECORDINGS: &str = "data/random_cuda.txt";
const RECORDED_RUNS: u32 = 4;
const JOBS_FOR_A_WORKER: usize = 48;

#[derive(Parser)]
#[command(about = "Record random CUDA kernels on an NVIDIA GPU, or check Carmine against the recordings")]
enum Action {
    /// Run seeds on an emulated GPU, under the staged tree or that of CARMINE_TEST_TREE, and list those that fail
    Check {
        gpu: String,
        #[command(flatten)]
        selection: Selection,
        /// Only this build
        #[arg(long)]
        build: Option<Build>,
        /// Use HIP 7 rather than 6
        #[arg(long)]
        hip_7: bool,
    },
    /// Replace the recordings with those of these seeds; needs NVIDIA's driver
    Record(Selection),
    /// Only build the PTX
    Build(Selection),
    /// Print a seed's source
    Show { seed: u32 },
    #[command(hide = true)]
    Worker { jobs: String },
}

#[derive(clap::Args)]
struct Selection {
    /// Seeds, or ranges such as 0..100
    #[arg(required = true, value_parser = parse_seeds)]
    seeds: Vec<Range<u32>>,
    /// The folder that keeps the PTX; what it lacks is built
    #[arg(long, value_name = "DIR")]
    ptx: Option<PathBuf>,
    /// NVIDIA's compiler, if not the toolchain's
    #[arg(long)]
    nvcc: Option<PathBuf>,
    /// The file of recordings, if not the project's
    #[arg(long, value_name = "FILE")]
    recordings: Option<PathBuf>,
    /// After this long a kernel counts as hanging
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    limit: u64,
}

fn parse_seeds(text: &str) -> Result<Range<u32>> {
    Ok(match text.split_once("..") {
        Some((first, end)) => first.parse()?..end.parse()?,
        None => text.parse().map(|seed| seed..seed + 1)?,
    })
}

fn main() -> Result<ExitCode> {
    match Action::parse() {
        Action::Check { gpu, selection, build, hip_7 } => return check(&selection, &gpu, build, hip_7),
        Action::Record(selection) => record(&selection)?,
        Action::Build(selection) => drop(selection.build(&selection.programs(), &BOTH_BUILDS)?),
        Action::Show { seed } => print!("{}", nvcc::source(&[&Program::new(seed)])),
        Action::Worker { jobs } => worker::work(&jobs)?,
    }
    Ok(ExitCode::SUCCESS)
}

const BOTH_BUILDS: [Build; 2] = [Build::Optimised, Build::Debug];

fn check(selection: &Selection, gpu: &str, build: Option<Build>, hip_7: bool) -> Result<ExitCode> {
    let recordings = Recordings::load(&selection.recordings())?;
    let (mut programs, mut expected) = (Vec::new(), BTreeMap::new());
    for program in selection.programs() {
        if let Some(digest) = recordings.digest(&program)? {
            expected.insert(program.seed, digest);
            programs.push(program);
        }
    }
    ensure!(!programs.is_empty(), "no seed with a result was selected");
    let this_program = env::current_exe()?;
    let start = |args| {
        let launch = Launch::cuda(gpu, &this_program).args(args);
        let outcome = if hip_7 { launch.rocm(Rocm::V7) } else { launch }.run();
        Ok((outcome.stdout, outcome.stderr))
    };
    let passes = |seed, outcome: &Outcome| *outcome == Outcome::Digest(expected[&seed]);
    let report = |seed, build: Build, outcome: &Outcome| {
        if !passes(seed, outcome) {
            println!("FAIL {seed} {}: {}", build.name(), describe(outcome, "wrong"));
        }
    };
    let outcomes =
        selection.run(&programs, &build.map_or(BOTH_BUILDS.into(), |build| vec![build]), 1, start, report)?;
    let failed = outcomes.iter().filter(|((seed, _), outcome)| !passes(*seed, outcome)).count();
    eprintln!("{} passed, {failed} failed", outcomes.len() - failed);
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Keeps a seed only if both builds give one result, several times over.
fn record(selection: &Selection) -> Result<()> {
    let (origin, programs) = (Gpu::open()?.nvidia_description()?, selection.programs());
    let start = |args| {
        let output = Command::new(env::current_exe()?).args(args).output()?;
        Ok((String::from_utf8_lossy(&output.stdout).into(), String::from_utf8_lossy(&output.stderr).into()))
    };
    let report = |seed, build: Build, outcome: &Outcome| {
        if !matches!(outcome, Outcome::Digest(_)) {
            println!("{seed} {}: {}", build.name(), describe(outcome, ""));
        }
    };
    let outcomes = selection.run(&programs, &BOTH_BUILDS, RECORDED_RUNS, start, report)?;
    let result = |seed| match BOTH_BUILDS.map(|build| &outcomes[&(seed, build)]) {
        [Outcome::Digest(optimised), Outcome::Digest(debug)] if optimised == debug => Ok(*optimised),
        [optimised, debug] => {
            Err(format!("optimised {}, debug {}", describe(optimised, "one result"), describe(debug, "another result")))
        }
    };
    let results: Vec<_> = programs.iter().map(|program| (program, result(program.seed))).collect();
    eprintln!("{} of {} dropped", results.iter().filter(|(_, result)| result.is_err()).count(), results.len());
    recordings::save(&selection.recordings(), &origin, &results)
}

fn describe(outcome: &Outcome, digest: &str) -> String {
    match outcome {
        Outcome::Digest(_) => digest.into(),
        Outcome::RunsDiffer => "runs differ".into(),
        Outcome::Hang => "hang".into(),
        Outcome::Error(error) => format!("error: {error}"),
    }
}

impl Selection {
    fn programs(&self) -> Vec<Program> {
        self.seeds.iter().cloned().flatten().map(Program::new).collect()
    }

    fn recordings(&self) -> PathBuf {
        self.recordings.clone().unwrap_or_else(|| source(RECORDINGS))
    }

    /// Returns the folder of the PTX.
    fn build(&self, programs: &[Program], builds: &[Build]) -> Result<PathBuf> {
        let folder = self.ptx.clone().unwrap_or_else(|| work_folder("random_cuda"));
        nvcc::build(&|| self.nvcc.clone().unwrap_or_else(|| Cuda::V13.tool("nvcc")), &folder, programs, builds)?;
        Ok(folder)
    }

    /// `start` runs this program with other arguments, and `report` is told of outcomes as they come.
    fn run(
        &self,
        programs: &[Program],
        builds: &[Build],
        runs: u32,
        start: impl Fn(Vec<OsString>) -> Result<(String, String)> + Sync,
        report: impl Fn(u32, Build, &Outcome) + Sync,
    ) -> Result<BTreeMap<(u32, Build), Outcome>> {
        let (folder, limit) = (self.build(programs, builds)?, Duration::from_secs(self.limit));
        let mut jobs = Vec::new();
        for (program, &build) in programs.iter().flat_map(|program| builds.iter().map(move |build| (program, build))) {
            let ptx = fs::canonicalize(nvcc::ptx_path(&folder, program, build))?;
            jobs.push((build, Job { seed: program.seed, ptx, runs, limit }));
        }
        jobs.sort_by(|a, b| a.1.ptx.cmp(&b.1.ptx));
        let run_share = |share: &[(Build, Job)]| {
            let outcomes = worker::supervise(&share.iter().map(|(_, job)| job).collect::<Vec<_>>(), &start)?;
            let keyed: Vec<_> = share.iter().map(|(build, job)| (job.seed, *build)).zip(outcomes).collect();
            keyed.iter().for_each(|((seed, build), outcome)| report(*seed, *build, outcome));
            Ok(keyed)
        };
        let size = jobs.len().div_ceil(rayon::current_num_threads()).min(JOBS_FOR_A_WORKER);
        let shares: Vec<_> = jobs.par_chunks(size).with_max_len(1).map(run_share).collect::<Result<_>>()?;
        Ok(shares.into_iter().flatten().collect())
    }
}
