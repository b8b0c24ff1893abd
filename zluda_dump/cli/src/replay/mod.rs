//! `zluda_dump replay`: runs each recorded launch on the present driver, from its recorded inputs, and compares.
//!
//! Launches are independent, so one wrong kernel does not make those after it differ. They run in a `worker` process,
//! since a kernel that faults or hangs takes its context, and often its process, with it.

mod compare;
mod device;
mod floats;
mod layout;
mod places;
mod report;
mod verdict;
mod worker;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use dump_capture::{Capture, Event, Launch, Outcome, Process, UnitId, failure};

use crate::text::complain;
use floats::{Tolerance, Tolerances};
use report::{Report, Subject};
use verdict::Verdict;
use worker::{Job, Supervisor};
pub use worker::{WorkerArgs, serve};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    source: WorkerArgs,
    /// Replay only kernels with this in their name; may be repeated
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    kernel: Vec<String>,
    /// Replay only the launch of this number; may be repeated
    #[arg(long, value_name = "N", value_delimiter = ',')]
    launch: Vec<u64>,
    /// The relative error allowed in floats of one type, or of all; 0 demands the same bits
    /// [default: f32=1e-5,f64=1e-12,f16=2e-3,bf16=1.6e-2]
    #[arg(long, value_name = "[TYPE=]ERROR", value_delimiter = ',')]
    tolerance: Vec<Tolerance>,
    /// The seconds allowed for compiling and running one launch
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Also list the launches that agree
    #[arg(long, short)]
    verbose: bool,
    /// Write the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let capture = Capture::open(&args.source.folder)?;
    let replacements: Option<&PathBuf> = args.source.replace.as_ref();
    ensure!(replacements.is_none_or(|folder| folder.is_dir()), "--replace must name a folder of .ptx files");
    let tolerances = Tolerances::new(&args.tolerance);
    let supervisor = Supervisor::new(&args.source, Duration::from_secs(args.timeout.into()));
    let mut replay = Replay { args, tolerances, supervisor, report: Report::new(args.json, args.verbose, tolerances) };

    let mut is_whole = failure::check(&args.source.folder).inspect_err(|error| complain(error)).is_ok();
    for process in capture.processes()? {
        match replay.process(&process) {
            Err(error) if matches!(error.downcast_ref(), Some(dump_capture::Error::CutShort(_))) => {
                complain(error);
                is_whole = false;
            }
            replayed => replayed?,
        }
    }
    ensure!(
        !replay.report.is_empty() || !is_whole,
        "there is no launch to replay: the capture was recorded without --data, or the filters leave none"
    );
    let status = replay.report.finish(replay.supervisor.device(), is_whole)?;
    Ok(ExitCode::from(status))
}

struct Replay<'a> {
    args: &'a Args,
    tolerances: Tolerances,
    supervisor: Supervisor<'a>,
    report: Report,
}

impl Replay<'_> {
    fn process(&mut self, process: &Process) -> Result<()> {
        let name = process.name();
        let (mut modules, mut has_data) = (HashMap::new(), false);
        // The launch whose outcome is still to come, and its module.
        let mut running: Option<(Launch, Vec<UnitId>)> = None;
        for event in process.events()? {
            match event? {
                Event::Start(start) => has_data = start.data,
                Event::Device { name } => self.report.recorded_on(name),
                Event::Module(module) => _ = modules.insert(module.number, module.units),
                Event::Launch(launch) if self.is_selected(&launch) => {
                    let units = launch.module.and_then(|number| modules.get(&number)).cloned().unwrap_or_default();
                    if let Some(reason) = &launch.skipped {
                        self.skip(&name, &launch, &units, reason)?;
                    } else if launch.inputs.is_some() {
                        running = Some((launch, units));
                    }
                }
                Event::Outcome(outcome) => {
                    if let Some((launch, units)) = running.take_if(|(launch, _)| launch.number == outcome.launch) {
                        self.check(&name, launch, units, outcome)?;
                    }
                }
                Event::Graph { .. } if has_data && self.args.kernel.is_empty() && self.args.launch.is_empty() => {
                    self.report.graph_launch();
                }
                _ => {}
            }
        }
        running.map_or(Ok(()), |(launch, units)| self.skip(&name, &launch, &units, "the program died during it"))
    }

    fn is_selected(&self, launch: &Launch) -> bool {
        let Args { kernel: names, launch: numbers, .. } = self.args;
        (names.is_empty() || names.iter().any(|name| launch.kernel.contains(name)))
            && (numbers.is_empty() || numbers.contains(&launch.number))
    }

    fn skip(&mut self, process: &str, launch: &Launch, units: &[UnitId], reason: &str) -> Result<()> {
        Ok(self.report.add(Subject::new(process, launch, units), Verdict::NotChecked { reason: reason.into() })?)
    }

    fn check(&mut self, process: &str, launch: Launch, units: Vec<UnitId>, outcome: Outcome) -> Result<()> {
        if let Some(reason) = &outcome.error {
            return self.skip(process, &launch, &units, reason);
        }
        let subject = Subject::new(process, &launch, &units);
        let job = Job { process: process.into(), units, launch, changes: outcome.changes, tolerances: self.tolerances };
        Ok(self.report.add(subject, self.supervisor.run(&job)?)?)
    }
}
