//! `carmine check`: whether programs can run, judged from their files alone.
//!
//! Each kernel goes through the compiler's front end, here in this process. LLVM is not asked, which is what makes it
//! fast; `carmine precompile` goes all the way.

mod report;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use indicatif::ProgressBar;
use ptx_abi::{Emit, Options, Target};
use ptx_jit::Program;
use rayon::prelude::*;

use crate::installation::Installation;
use crate::output;
use crate::scan::{self, Event, File, Host};
use report::{FileReport, Gap, GapKind, Report};

/// Each holds a whole kernel, so memory would otherwise grow with the cores.
const MOST_THREADS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Programs, libraries, packages, archives, folders, fatbins or PTX
    #[arg(required = true, value_name = "PATH", value_parser = crate::existing_path)]
    paths: Vec<PathBuf>,
    /// The GPU to judge for
    #[arg(long, value_name = "GFX", default_value = "gfx1100")]
    target: Target,
    /// Print the whole report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let mut report = Report::new(args.target);
    let installation = Installation::find()?;
    let threads =
        rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().min(MOST_THREADS)).build()?;
    scan::scan(&args.paths, |event, progress| match event {
        Event::File(file) => report.add(threads.install(|| examine(&file, args.target, &installation, progress))),
        Event::NotFound { library, needed_by } => report.add_unfound(library, needed_by),
        Event::Unreadable { name, error } => report.add(FileReport::unreadable(name, &format!("{error:#}"))),
        Event::NotJudged { name, reason, named } => report.add_unjudged(name, reason, named),
    })?;
    report.conclude();
    let text = if args.json { serde_json::to_string_pretty(&report)? + "\n" } else { table::render(&report)? };
    output::print(text)?;
    Ok(if report.can_run() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn examine(file: &File, target: Target, installation: &Installation, progress: &ProgressBar) -> FileReport {
    let modules = match file.modules(progress) {
        Ok(modules) => modules,
        Err(error) => return FileReport::unreadable(&file.name, &error.to_string()),
    };
    let mut report = FileReport::new(&file.name);
    // A template's instance is in every module that uses it, and relocatable code is also there as linked machine code.
    let (mut with_ptx, mut machine_code) = (BTreeMap::<String, Option<String>>::new(), BTreeSet::new());
    for module in modules {
        match module.program {
            Ok(program) => {
                let fresh: Vec<_> = program.kernels().filter(|&name| !with_ptx.contains_key(name)).collect();
                let release =
                    fresh.first().and_then(|name| program.kernel(name).ok()).map(|info| release(&info.header));
                report.cuda = report.cuda.take().max(release);
                with_ptx.par_extend(fresh.par_iter().map(|&name| (name.to_owned(), obstacle(&program, name, target))));
            }
            Err(ptx_jit::Error::NoPtx(_)) => {
                for image in module.images {
                    match ptx_container::machine_code_kernels(image) {
                        Ok(names) => machine_code.extend(names),
                        Err(error) => report.gaps.push(Gap::new(GapKind::Unreadable, error.to_string(), Vec::new())),
                    }
                }
            }
            Err(error) => report.gaps.push(Gap::new(GapKind::Unreadable, error.to_string(), Vec::new())),
        }
    }

    machine_code.retain(|name| !with_ptx.contains_key(name));
    report.kernels.machine_code_only = machine_code.len();
    if !machine_code.is_empty() {
        report.gaps.push(Gap::new(GapKind::NoPtx, "machine code only".into(), machine_code.into_iter().collect()));
    }
    let mut blocked = BTreeMap::<String, Vec<String>>::new();
    for (name, obstacle) in with_ptx {
        match obstacle {
            Some(obstacle) => blocked.entry(obstacle).or_default().push(name),
            None => report.kernels.runnable.push(name),
        }
    }
    report.kernels.unsupported = blocked.values().map(Vec::len).sum();
    report.gaps.extend(blocked.into_iter().map(|(obstacle, names)| Gap::new(GapKind::Instruction, obstacle, names)));
    report.gaps.extend(file.unsupported_functions(installation.libraries()).into_iter().map(Gap::function));
    file.host.inspect(|host| add_imports(&mut report, host));
    report
}

/// The first thing that keeps a kernel from compiling.
fn obstacle(program: &Program, kernel: &str, target: Target) -> Option<String> {
    match program.request(kernel, target, Options::default(), Emit::Ir) {
        Ok(request) => ptx_ir::front_end(&request).err().map(|error| error.message),
        Err(error) => Some(error.to_string()),
    }
}

fn add_imports(report: &mut FileReport, host: &Host) {
    report.calls_cuda = !host.imports.is_empty();
    if report.cuda.is_none() {
        report.cuda =
            host.runtime_major().and_then(|major| major.parse().ok()).map(|major| report::Release(major, None));
    }
    report.gaps.extend(host.missing_libraries().map(|name| Gap::new(GapKind::Library, name.to_owned(), Vec::new())));
}

/// The first CUDA release that wrote this version of PTX.
fn release(header: &ptx_parser::Header) -> report::Release {
    let (major, minor) = match header.version {
        (8, minor @ 6..) => (12, minor + 1),
        (6, minor @ 0..=2) => (9, minor),
        (6, minor) => (10, minor - 3),
        (major @ 7.., minor) => (major + 4, minor),
        _ => return report::Release(8, None),
    };
    report::Release(major, Some(minor))
}
