//! `carmine precompile`: fills the cache, so that no launch waits for the compiler.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use anyhow::{Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use ptx_abi::{Kernel, Options, Target};
use ptx_jit::{BUILTIN_PTX, Compiler, Error, Order, Program, WorkerError};
use rayon::prelude::*;

use crate::installation::Installation;
use crate::scan::{self, Event, File, Printable, Unjudged};
use crate::{machine, output};

#[derive(clap::Args)]
pub struct Args {
    /// Programs, libraries, packages, archives, folders, fatbins or PTX
    #[arg(required = true, value_name = "PATH", value_parser = crate::existing_path)]
    paths: Vec<PathBuf>,
    /// The GPUs to compile for, which may be another machine's [default: this machine's]
    #[arg(long, value_name = "GFX", value_delimiter = ',')]
    target: Vec<Target>,
}

struct Job<'a> {
    compiler: Compiler,
    folder: &'a Path,
    targets: Vec<Target>,
    compiled: usize,
    failed: usize,
    /// The files of the cache that hold what was compiled.
    entries: Vec<PathBuf>,
    /// A worker did not start or the cache took nothing more, so no other kernel is tried.
    fatal: OnceLock<String>,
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

    let (compiled, failed, entries, fatal) = Default::default();
    let mut job =
        Job { compiler: Compiler::new(settings), folder: &cache.folder, targets, compiled, failed, entries, fatal };
    scan::scan(&args.paths, |event, progress| match event {
        Event::File(file) => job.file(&file, progress),
        Event::Unreadable { name, error } => job.fail(name, &error, progress),
        Event::NotJudged { name, reason, named } if named || matches!(reason, Unjudged::Archive | Unjudged::Packed) => {
            job.fail(name, &format_args!("it is {}", reason.description()), progress);
        }
        Event::NotJudged { .. } | Event::NotFound { .. } => {}
    })?;
    let compiled = job.compiled;
    if compiled > 0 {
        job.program(&Program::new(BUILTIN_PTX.as_bytes())?, "the driver", &ProgressBar::hidden());
    }
    let Job { failed, entries, fatal, .. } = job;
    if let Some(error) = fatal.into_inner() {
        bail!(error);
    }
    ensure!(compiled + failed > 0, "found no kernel with PTX; `carmine check` says more");
    ensure!(
        entries.iter().all(|entry| entry.exists()),
        "the cache in {folder} is too small, and has already dropped some of the kernels; raise CARMINE_CACHE_MB"
    );
    output::print(format!("{compiled} kernels compiled into {folder}, {failed} failed\n"))?;
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Job<'_> {
    fn file(&mut self, file: &File, progress: &ProgressBar) {
        let modules = match file.modules(progress) {
            Ok(modules) => modules,
            Err(error) => return self.fail(&file.name, &error, progress),
        };
        for module in modules {
            match module.program {
                _ if self.fatal.get().is_some() => return,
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
        let wanted = kernels.par_iter().filter(|_| self.fatal.get().is_none());
        let results: Vec<_> = wanted.map(|&(name, target)| self.kernel(program, name, target)).collect();
        for result in results {
            match result {
                Ok(entries) => {
                    self.compiled += 1;
                    self.entries.extend(entries);
                }
                Err(_) if self.fatal.get().is_some() => {}
                Err(error) => self.fail(file, &error, progress),
            }
        }
    }

    /// Compiles each form that the driver is likely to ask for, and returns their files in the cache.
    fn kernel(&self, program: &Program, name: &str, target: Target) -> Result<Vec<PathBuf>> {
        let options = program.likely_options(name).map_err(|error| anyhow!("{error}"))?;
        let (code, entry) = self.form(program, name, target, options)?;
        let mut entries = vec![entry];
        if code.uses.cheaper_on_device_memory {
            entries.push(self.form(program, name, target, Options { device_memory_only: true, ..options })?.1);
        }
        Ok(entries)
    }

    fn form(&self, program: &Program, name: &str, target: Target, options: Options) -> Result<(Kernel, PathBuf)> {
        let (message, is_fatal) =
            match self.compiler.compile_and_store(Order { program, kernel: name, target, options }) {
                Ok((code, Ok(entry))) => return Ok((code, entry)),
                Ok((_, Err(cause))) if cause.kind() == io::ErrorKind::Interrupted => {
                    (format!("kernel `{name}` was not kept: {cause}"), false)
                }
                Ok((_, Err(cause))) => (format!("cannot write to {}: {cause}", self.folder.display()), true),
                Err(error) => {
                    (error.to_string(), matches!(error, Error::Worker { error: WorkerError::Start { .. }, .. }))
                }
            };
        if is_fatal {
            self.fatal.get_or_init(|| message.clone());
        }
        bail!(message)
    }

    fn fail(&mut self, file: &str, error: &dyn Display, progress: &ProgressBar) {
        self.failed += 1;
        progress.suspend(|| eprintln!("carmine: {}", Printable(&format!("{file}: {error:#}"))));
    }
}
