//! Runs kernels in child processes, since only the end of a process stops a kernel that hangs.
//!
//! A worker prints one line of JSON for each job, and exits after the first that goes wrong.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Result, anyhow};
use carmine_tests::{Gpu, Module, digest};
use serde::{Deserialize, Serialize};

use crate::program::{Program, kernel_name};

const COMPILE_LIMIT: Duration = Duration::from_secs(120);
/// For the recursive functions of a -G build.
const STACK_BYTES: usize = 4096;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub seed: u32,
    pub ptx: PathBuf,
    pub runs: u32,
    pub limit: Duration,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Digest(u64),
    RunsDiffer,
    Hang,
    Error(String),
}

/// Runs all jobs, through as many workers as it takes. `start` runs one, and returns its stdout and stderr.
pub fn supervise(jobs: &[&Job], start: impl Fn(Vec<OsString>) -> Result<(String, String)>) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::new();
    while outcomes.len() < jobs.len() {
        let done = outcomes.len();
        let (stdout, stderr) = start(vec!["worker".into(), serde_json::to_string(&jobs[done..])?.into()])?;
        outcomes.extend(stdout.lines().filter_map(|line| serde_json::from_str::<Outcome>(line).ok()));
        let message = stderr.lines().last().unwrap_or_default();
        let died = outcomes.len() < jobs.len();
        match outcomes[done..].last_mut() {
            Some(Outcome::Error(error)) => *error += &format!("; {message}"),
            Some(Outcome::Digest(_) | Outcome::RunsDiffer) | None if died => {
                outcomes.push(Outcome::Error(format!("the process died; {message}")));
            }
            _ => {}
        }
    }
    Ok(outcomes)
}

pub fn work(jobs: &str) -> Result<()> {
    let jobs: Vec<Job> = serde_json::from_str(jobs)?;
    let gpu = Gpu::open()?;
    gpu.set_stack_size(STACK_BYTES)?;
    for jobs in jobs.chunk_by(|a, b| a.ptx == b.ptx) {
        let module = or_exit(load(&gpu, &jobs[0].ptx));
        jobs.iter().for_each(|job| report(&or_exit(run(&module, job))));
    }
    Ok(())
}

fn load<'a>(gpu: &'a Gpu, ptx: &Path) -> Result<Module<'a>> {
    within(COMPILE_LIMIT, slow_compile(), || gpu.load(&fs::read_to_string(ptx)?))
}

fn slow_compile() -> Outcome {
    Outcome::Error(format!("compiling took over {COMPILE_LIMIT:?}"))
}

fn run(module: &Module, job: &Job) -> Result<Outcome> {
    let program = Program::new(job.seed);
    let kernel = within(COMPILE_LIMIT, slow_compile(), || module.kernel(&kernel_name(job.seed)))?;
    let run_once = |_| {
        let mut memory = program.memory();
        kernel.run_watched(program.shape, &mut memory, |wait| within(job.limit, Outcome::Hang, wait))?;
        Ok(digest(Program::results(&memory).iter().copied()))
    };
    let digests = (0..job.runs).map(run_once).collect::<Result<Vec<_>>>()?;
    let first = *digests.first().ok_or_else(|| anyhow!("a job needs a run"))?;
    Ok(if digests.iter().all(|&digest| digest == first) { Outcome::Digest(first) } else { Outcome::RunsDiffer })
}

/// Ends the process with the outcome `late` if `action` outlasts the limit.
fn within<T>(limit: Duration, late: Outcome, action: impl FnOnce() -> T) -> T {
    let (finished, watch) = mpsc::channel::<()>();
    let watchdog = thread::spawn(move || {
        if watch.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            exit_with(&late);
        }
    });
    let result = action();
    drop(finished);
    watchdog.join().expect("the watchdog does not panic");
    result
}

fn or_exit<T>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| exit_with(&Outcome::Error(format!("{error:#}"))))
}

fn report(outcome: &Outcome) {
    println!("{}", serde_json::to_string(outcome).expect("an outcome is plain data"));
}

fn exit_with(outcome: &Outcome) -> ! {
    report(outcome);
    // SAFETY: `_exit` takes no pointer. It skips the driver's exit handlers, which would wait for the kernel.
    unsafe { libc::_exit(1) }
}
