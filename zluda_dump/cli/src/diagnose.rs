//! `zluda_dump diagnose`: puts a capture's modules through Carmine's compiler, and keeps what it says beside the PTX.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use dump_capture::{Capture, Event, UnitId, failure};
use dump_cuda::program_of;
use ptx_abi::{Emit, Options, Target};
use ptx_jit::{Compiler, Error, Settings, WorkerError};

use crate::text::{count, printable};

pub const DEFAULT_TARGET: &str = "gfx1100";

/// Libraries load hundreds of megabytes of PTX and launch little of it. Above this size only that part is compiled.
const SMALL_MODULE: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// The capture
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The GPU to compile for
    #[arg(long, value_name = "GFX", default_value = DEFAULT_TARGET)]
    target: Target,
    /// Also compile the kernels of large modules that were not launched
    #[arg(long)]
    all: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let capture = Capture::open(&args.folder)?;
    let problems = write(&capture, args.target, args.all)?;
    let mut out = io::stdout();
    problems.iter().try_for_each(|problem| writeln!(out, "{problem}"))?;
    writeln!(out, "{} for {}", count(problems.len(), "problem"), args.target)?;
    // A capture that is cut short may lack the modules with problems.
    failure::check(&args.folder)?;
    for process in capture.processes()? {
        process.events()?.try_for_each(|event| event.map(drop))?;
    }
    Ok(ExitCode::from(u8::from(!problems.is_empty())))
}

/// Writes a file of diagnostics for each module, and returns the problems in them all.
pub fn write(capture: &Capture, target: Target, all: bool) -> Result<Vec<String>> {
    let compiler = Compiler::new(Settings::from_environment(&crate::library_folder()?)?);
    let mut found = Vec::new();
    for (ids, launched) in launched_kernels(capture)? {
        let Some(&first) = ids.first() else { continue };
        let units = ids.iter().map(|&id| capture.unit(id)).collect::<Result<Vec<_>, _>>()?;
        let is_whole = all || units.iter().map(String::len).sum::<usize>() <= SMALL_MODULE;
        let (heading, problems) = compile(&compiler, &units, target, |kernel| is_whole || launched.contains(kernel))?;
        let lines: String = problems.iter().map(|problem| format!("{problem}\n")).collect();
        capture.store_diagnostics(first, &format!("# {heading}\n{lines}"))?;
        found.extend(problems.iter().map(|problem| format!("{}: {problem}", first.file_name())));
    }
    Ok(found)
}

/// Each distinct module, with the kernels that any process launched from it.
fn launched_kernels(capture: &Capture) -> Result<BTreeMap<Vec<UnitId>, BTreeSet<String>>> {
    let mut all: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for process in capture.processes()? {
        let mut modules = HashMap::new();
        for event in process.events()? {
            match event {
                Ok(Event::Module(module)) => {
                    all.entry(module.units.clone()).or_default();
                    modules.insert(module.number, module.units);
                }
                Ok(Event::Launch(launch)) => {
                    if let Some(kernels) = launch.module.and_then(|number| all.get_mut(modules.get(&number)?)) {
                        kernels.insert(launch.kernel);
                    }
                }
                Ok(_) | Err(dump_capture::Error::CutShort(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }
    Ok(all)
}

/// What was tried, and a line for each problem.
fn compile(
    compiler: &Compiler,
    units: &[String],
    target: Target,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<(String, Vec<String>)> {
    let program = match program_of(units) {
        Ok(program) => program,
        Err(error) => return Ok(("the module does not load".into(), vec![printable(error)])),
    };
    let (mut tried, mut problems) = (0, Vec::new());
    for kernel in program.kernels().filter(|kernel| is_wanted(kernel)) {
        tried += 1;
        match program.request(kernel, target, Options::default(), Emit::Verify).and_then(|it| compiler.run(it)) {
            Ok(_) => {}
            Err(error @ Error::Worker { error: WorkerError::Start { .. }, .. }) => return Err(anyhow!("{error}")),
            Err(error) => problems.push(printable(error)),
        }
    }
    let (all, found) = (count(program.kernels().count(), "kernel"), count(problems.len(), "problem"));
    Ok((format!("{tried} of {all} translated for {target}: {found}"), problems))
}
