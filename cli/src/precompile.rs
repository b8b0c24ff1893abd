//! `carmine precompile`: fills the cache, so that no launch waits for the compiler.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use ptx_abi::{Options, Target};
use ptx_jit::{Compiler, Error, Program, WorkerError};
use rayon::prelude::*;

use crate::installation::Installation;
use crate::machine;
use crate::scan::{self, Event, File, Printable};

#[derive(clap::Args)]
pub struct Args {
    /// Executables, shared libraries, wheels, folders, fatbins or PTX
    #[arg(required = true, value_name = "PATH", value_parser = crate::existing_path)]
    paths: Vec<PathBuf>,
    /// The GPUs to compile for, which may be another machine's [default: this machine's]
    #[arg(long, value_name = "GFX", value_delimiter = ',')]
    target: Vec<Target>,
}

struct Job {
    compiler: Compiler,
    targets: Vec<Target>,
    compiled: usize,
    failed: usize,
    /// A worker did not start, so no other kernel is tried.
    fatal: Option<Error>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let targets = if args.target.is_empty() { machine::targets() } else { args.target.clone() };
    ensure!(!targets.is_empty(), "this machine has no AMD GPU that Carmine knows; name one with --target");
    let settings = Installation::find()?.settings()?;
    let Some(cache) = settings.cache() else { bail!("the cache is off; unset CUDA_CACHE_DISABLE") };
    let folder = cache.folder.display();
    if let Err(error) = cache.check_writable() {
        bail!("cannot write to {folder}: {error}; set CARMINE_CACHE_DIR to a folder of yours");
    }

    let mut job = Job { compiler: Compiler::new(settings), targets, compiled: 0, failed: 0, fatal: None };
    scan::scan(&args.paths, |event, progress| match event {
        Event::File(file) => job.file(&file, progress),
        Event::Unreadable { name, error } => job.fail(name, &error, progress),
        Event::NotFound { .. } => {}
    })?;
    let Job { compiled, failed, fatal, .. } = job;
    if let Some(error) = fatal {
        bail!("{error}");
    }
    ensure!(compiled + failed > 0, "found no kernel with PTX; `carmine check` says more");
    println!("{compiled} kernels compiled into {folder}, {failed} failed");
    if cache.usage().is_ok_and(|usage| usage.bytes > cache.max_bytes / 10 * 9) {
        eprintln!("carmine: the cache is nearly full and may have dropped some; raise CARMINE_CACHE_MB");
    }
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Job {
    fn file(&mut self, file: &File, progress: &ProgressBar) {
        let modules = match file.modules(progress) {
            Ok(modules) => modules,
            Err(error) => return self.fail(&file.name, &error, progress),
        };
        for module in modules {
            match module.program {
                _ if self.fatal.is_some() => return,
                Ok(program) => self.program(&program, &file.name, progress),
                // Relocatable code is there a second time, as PTX. `carmine check` tells the two apart.
                Err(Error::NoPtx(_)) if file.host.is_some() => {}
                Err(error) => self.fail(&file.name, &error, progress),
            }
        }
    }

    fn program(&mut self, program: &Program, file: &str, progress: &ProgressBar) {
        let kernels: Vec<_> =
            program.kernels().flat_map(|name| self.targets.iter().map(move |&to| (name, to))).collect();
        let results: Vec<_> = kernels.par_iter().map(|&(name, target)| self.kernel(program, name, target)).collect();
        for result in results {
            match result {
                Ok(()) => self.compiled += 1,
                Err(error @ Error::Worker { error: WorkerError::Start { .. }, .. }) => self.fatal = Some(error),
                Err(error) => self.fail(file, &error, progress),
            }
        }
    }

    /// Compiles each form that the driver is likely to ask for.
    fn kernel(&self, program: &Program, name: &str, target: Target) -> Result<(), Error> {
        let options = program.likely_options(name)?;
        if self.compiler.compile(program, name, target, options)?.uses.cheaper_on_device_memory {
            self.compiler.compile(program, name, target, Options { device_memory_only: true, ..options })?;
        }
        Ok(())
    }

    fn fail(&mut self, file: &str, error: &dyn Display, progress: &ProgressBar) {
        self.failed += 1;
        progress.suspend(|| eprintln!("carmine: {}", Printable(&format!("{file}: {error:#}"))));
    }
}
