//! `zluda_dump show`: what each process of a capture called, loaded and launched.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use dump_capture::{Capture, Error, Event, Module, Process, Start, failure};

use crate::text::{complain, count, printable};

/// The rows of a table, unless all are asked for.
const ROWS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// The capture
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Show every row of each table
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let capture = Capture::open(&args.folder)?;
    let processes = capture.processes()?;
    let mut page = Page { out: io::stdout().lock(), rows: if args.all { usize::MAX } else { ROWS } };
    let mut status = ExitCode::SUCCESS;
    page.line(format!("{}: {}", args.folder.display(), count(processes.len(), "process")))?;
    for process in processes {
        // What can be read of a damaged process is still worth showing.
        let mut summary = Summary::default();
        let errors = [summary.read_events(&capture, &process), summary.read_calls(&process)];
        summary.print(&process.name(), &mut page)?;
        if let Some(error) = errors.into_iter().find_map(Result::err) {
            complain(error);
            status = ExitCode::from(2);
        }
    }
    failure::check(&args.folder)?;
    Ok(status)
}

#[derive(Default)]
struct Summary {
    start: Start,
    devices: BTreeSet<String>,
    died: bool,
    threads: BTreeSet<u32>,
    /// The number of calls of each function, and the microseconds in them.
    calls: BTreeMap<String, (u64, f64)>,
    /// By function and result.
    failures: BTreeMap<String, u64>,
    modules: Vec<String>,
    /// What the compiler found, by file.
    problems: BTreeSet<String>,
    /// The launches of each kernel of each module, and those with data.
    kernels: BTreeMap<(Option<u64>, String), (u64, u64)>,
    graphs: u64,
    /// By reason.
    skipped: BTreeMap<String, u64>,
}

impl Summary {
    fn read_events(&mut self, capture: &Capture, process: &Process) -> Result<(), Error> {
        for event in process.events()? {
            match event? {
                Event::Start(start) => self.start = start,
                Event::Device { name } => _ = self.devices.insert(name),
                Event::Module(module) => self.add_module(capture, module)?,
                Event::Launch(launch) => {
                    let (launches, with_data) = self.kernels.entry((launch.module, launch.kernel)).or_default();
                    *launches += 1;
                    *with_data += u64::from(launch.inputs.is_some());
                    launch.skipped.into_iter().for_each(|reason| *self.skipped.entry(reason).or_default() += 1);
                }
                Event::Outcome(it) => it.error.into_iter().for_each(|why| *self.skipped.entry(why).or_default() += 1),
                Event::Graph { .. } => self.graphs += 1,
                Event::End { exited } => self.died = !exited,
                Event::Unknown => {}
            }
        }
        Ok(())
    }

    fn add_module(&mut self, capture: &Capture, module: Module) -> Result<(), Error> {
        let mut facts: Vec<_> = module.units.iter().map(|id| id.file_name()).collect();
        facts.extend(module.problem);
        facts.extend(module.replaces.iter().map(|id| format!("replaces {}", id.file_name())));
        facts.extend(module.error.map(|error| format!("refused with {error}")));
        if let Some(&first) = module.units.first() {
            let diagnostics = capture.diagnostics(first)?.unwrap_or_else(|| "# run `zluda_dump diagnose`".into());
            for line in diagnostics.lines() {
                match line.strip_prefix("# ") {
                    Some(heading) => facts.push(heading.into()),
                    None => _ = self.problems.insert(format!("{}: {line}", first.file_name())),
                }
            }
        }
        self.modules.push(format!("{:>8}  {}", module.number, facts.join("; ")));
        Ok(())
    }

    fn read_calls(&mut self, process: &Process) -> Result<(), Error> {
        for call in process.calls()? {
            let call = call?;
            self.threads.insert(call.thread);
            if call.detail.result != "CUDA_SUCCESS" {
                *self.failures.entry(format!("{}: {}", call.function, call.detail.result)).or_default() += 1;
            }
            let (number, microseconds) = self.calls.entry(call.function).or_default();
            *number += 1;
            *microseconds += call.microseconds;
        }
        Ok(())
    }

    fn print(self, name: &str, page: &mut Page) -> io::Result<()> {
        page.line("")?;
        page.line(format!("{name}: {}", self.start.command.join(" ")))?;
        let devices: String = self.devices.iter().map(|device| format!(", on {device}")).collect();
        let disguise = if self.start.as_carmine { ", as Carmine" } else { "" };
        page.line(format!("  driver {}{devices}{disguise}", self.start.driver))?;
        let calls = count(self.calls.values().map(|(number, _)| number).sum::<u64>(), "call");
        let launches = count(self.kernels.values().map(|(number, _)| number).sum::<u64>(), "launch");
        let (threads, kernels) = (count(self.threads.len(), "thread"), count(self.kernels.len(), "kernel"));
        page.line(format!(
            "  {calls} from {threads}, {}, {launches} of {kernels}",
            count(self.modules.len(), "module")
        ))?;
        if self.graphs > 0 {
            page.line(format!("  {}, whose kernels are not recorded", count(self.graphs, "graph launch")))?;
        }
        if self.died {
            page.line("  it crashed, was killed, or left without running its exit handlers")?;
        }

        let mut calls = Vec::from_iter(self.calls);
        calls.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
        let call = |(function, (number, time)): (_, (_, f64))| format!("{number:>8}  {:>10.3}  {function}", time / 1e3);
        page.table("   calls          ms  function", calls.into_iter().map(call))?;
        page.table("   calls  that failed", counted(self.failures))?;
        page.table("  module  PTX in modules/", self.modules.into_iter())?;
        page.table("  Carmine's compiler found", self.problems.into_iter().map(|problem| format!("  {problem}")))?;
        let mut kernels = Vec::from_iter(self.kernels);
        kernels.sort_by_key(|&(_, launches)| Reverse(launches));
        let kernel = |((module, name), (launches, with_data)): ((Option<u64>, _), _)| {
            format!("{launches:>8}  {with_data:>9}  {:>6}  {name}", module.map_or("?".into(), |it| it.to_string()))
        };
        page.table("launches  with data  module  kernel", kernels.into_iter().map(kernel))?;
        page.table("launches  that cannot be replayed, because", counted(self.skipped))
    }
}

fn counted(counts: BTreeMap<String, u64>) -> impl ExactSizeIterator<Item = String> {
    let mut rows = Vec::from_iter(counts);
    rows.sort_by_key(|&(_, number)| Reverse(number));
    rows.into_iter().map(|(what, number)| format!("{number:>8}  {what}"))
}

struct Page {
    out: io::StdoutLock<'static>,
    rows: usize,
}

impl Page {
    fn line(&mut self, text: impl AsRef<str>) -> io::Result<()> {
        writeln!(self.out, "{}", printable(text.as_ref()))
    }

    /// An empty table is left out.
    fn table(&mut self, heading: &str, rows: impl ExactSizeIterator<Item = String>) -> io::Result<()> {
        let total = rows.len();
        if total > 0 {
            writeln!(self.out, "\n{heading}")?;
        }
        rows.take(self.rows).try_for_each(|row| self.line(row))?;
        if total > self.rows { self.line(format!("          and {} more (--all)", total - self.rows)) } else { Ok(()) }
    }
}
