//! `zluda_dump record`: runs a program with the tracer preloaded, waits for it, and finishes the capture.

mod child;
mod environment;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use dump_capture::failure::{self, Spare};
use dump_capture::{Capture, Event, Settings};
use ptx_abi::Target;

use crate::diagnose;
use crate::text::{complain, count};

#[derive(clap::Args)]
pub struct Args {
    /// The folder to make the capture in, which must be new or empty
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Also keep each launch's arguments and memory, for `replay`. Launches then run one at a time
    #[arg(long)]
    data: bool,
    /// Keep data only for kernels with this in their name; may be repeated
    #[arg(long, value_name = "TEXT", requires = "data", value_delimiter = ',')]
    kernel: Vec<String>,
    /// Keep data only for the first N launches of each kernel
    #[arg(long, value_name = "N", requires = "data")]
    per_kernel: Option<u64>,
    /// The most data that a process stores, and the most memory that a launch may reach, in MiB
    #[arg(long, value_name = "MB", requires = "data", default_value_t = Settings::DEFAULT_LIMIT_MB)]
    limit: u64,
    /// Load the .ptx files in this folder in place of the recorded ones of the same names
    #[arg(long, value_name = "DIR")]
    replace: Option<PathBuf>,
    /// Have the program run the code that it would under Carmine: report compute capability 8.6, and prefer PTX
    #[arg(long)]
    as_carmine: bool,
    /// The GPU that the compiler's diagnostics are for
    #[arg(long, value_name = "GFX", default_value = diagnose::DEFAULT_TARGET)]
    target: Target,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let edits = args.replace.as_deref().map(edits_in).transpose()?.unwrap_or_default();
    let is_unused = fs::read_dir(&args.out).map_or(true, |mut entries| entries.next().is_none());
    ensure!(is_unused, "{} is not empty; name a new folder, or delete this one", args.out.display());
    let settings = Settings {
        folder: path::absolute(&args.out)?,
        data: args.data,
        kernels: args.kernel,
        per_kernel: args.per_kernel,
        limit_mb: args.limit,
        replace: args.replace.map(path::absolute).transpose()?,
        as_carmine: args.as_carmine,
        // A launch with data waits for the device, which takes far longer than writing does.
        spool: !args.data,
    };
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]).envs(environment::for_recording(&settings)?);
    fs::create_dir_all(&args.out).with_context(|| format!("cannot create {}", args.out.display()))?;

    let spare = Spare::create(&args.out)?;
    let ran = child::run(&mut command);
    drop(spare);
    let status = match ran {
        Ok(status) => status,
        Err(error) => {
            complain(format_args!("cannot run {}: {error}", args.command[0].display()));
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    match finish(&args.out, edits, args.target) {
        // Success would vouch for the capture too. Any other status of the program is what a script wants to know.
        Err(error) if status == 0 && error.is::<dump_capture::Error>() => return Err(error),
        Err(error) => complain(format_args!("{error:#}")),
        Ok(()) => {}
    }
    Ok(status.into())
}

/// The names of the edited units in a folder.
fn edits_in(folder: &Path) -> Result<HashSet<String>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let names = entries.flatten().map(|entry| entry.file_name().to_string_lossy().into_owned());
    Ok(names.filter(|name| name.ends_with(".ptx")).collect())
}

fn finish(folder: &Path, mut unused_edits: HashSet<String>, target: Target) -> Result<()> {
    failure::check(folder)?;
    let capture = Capture::create(folder)?;
    let processes = capture.processes()?;
    ensure!(!processes.is_empty(), "nothing was recorded: no call of the program reached a CUDA driver");
    let (mut modules, mut launches, mut with_data) = (0, 0, 0);
    for process in &processes {
        process.seal()?;
        // A child that outlives the program is still writing.
        for event in process.events()?.map_while(Result::ok) {
            match event {
                Event::Module(module) => {
                    modules += 1;
                    module.units.iter().chain(&module.replaces).for_each(|id| _ = unused_edits.remove(&id.file_name()));
                }
                Event::Launch(launch) => (launches, with_data) = (launches + 1, with_data + launch.inputs.iter().len()),
                _ => {}
            }
        }
    }
    for name in unused_edits {
        complain(format_args!("{name} replaced nothing: an edited file keeps the name that it has in a capture"));
    }
    complain(format_args!(
        "recorded {} and {} ({with_data} with data) of {} in {}",
        count(modules, "module"),
        count(launches, "launch"),
        count(processes.len(), "process"),
        folder.display()
    ));
    let failures = diagnose::write(&capture, target, false).context("no diagnostics were written")?;
    if !failures.is_empty() {
        complain(format_args!("Carmine's compiler found {}; see `zluda_dump show`", count(failures.len(), "problem")));
    }
    Ok(())
}
