//! `carmine compile`: what the driver does on a kernel's first launch, with the result written to a file.
//!
//! It always runs the compiler, and leaves the cache alone. A kernel that fails is reported and the others are still
//! written.

mod nvidia;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use ptx_abi::launch::{MAX_BLOCK, MAX_THREADS, is_valid_block};
use ptx_abi::{CompileError, Emit, Options, Output, Request, Target, UnknownTarget};
use ptx_jit::{Blocks, Compiler, Error, Program, WorkerError};

use crate::installation::Installation;

#[derive(clap::Args)]
pub struct Args {
    /// PTX, a fatbin, a cubin built with -lineinfo, or a program or library that holds fatbins
    file: PathBuf,
    /// The GPU, such as gfx1100; or sm_90, for PTX again that has been through the compiler
    #[arg(long, value_name = "GFX", value_parser = destination)]
    target: Destination,
    /// The file to write, or - for standard output. The code of several kernels goes in a folder of this name
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    /// Compile only this kernel, named as in the PTX
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The shape of block that matrix kernels are launched with [default: a guess from their launch bounds]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = block)]
    block: Option<[u32; 3]>,
    #[arg(long, value_enum, default_value_t = Form::Code)]
    emit: Form,
}

#[derive(Clone, Copy)]
enum Destination {
    Amd(Target),
    Nvidia,
}

fn destination(name: &str) -> Result<Destination, UnknownTarget> {
    if name == nvidia::ARCHITECTURE { Ok(Destination::Nvidia) } else { name.parse().map(Destination::Amd) }
}

fn block(text: &str) -> Result<[u32; 3]> {
    let block = match text.split(',').map(str::parse).collect::<Result<Vec<u32>, _>>()?[..] {
        [x] => [x, 1, 1],
        [x, y] => [x, y, 1],
        [x, y, z] => [x, y, z],
        _ => bail!("a block has at most three dimensions"),
    };
    ensure!(is_valid_block(block), "a block has 1 to {MAX_THREADS} threads, and a depth of at most {}", MAX_BLOCK[2]);
    Ok(block)
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    /// An AMDGPU code object
    Code,
    /// AMDGPU assembly
    Asm,
    /// LLVM IR, optimised
    Llvm,
    /// Carmine's own IR
    Ir,
}

impl From<Form> for Emit {
    fn from(form: Form) -> Self {
        match form {
            Form::Code => Self::Code,
            Form::Asm => Self::Assembly,
            Form::Llvm => Self::Llvm,
            Form::Ir => Self::Ir,
        }
    }
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let programs = load(&args.file).with_context(|| args.file.display().to_string())?;
    let kernels = select(&programs, args.kernel.as_deref()).with_context(|| args.file.display().to_string())?;
    match args.target {
        Destination::Amd(target) => for_amd(args, target, kernels),
        Destination::Nvidia if args.block.is_some() => bail!("--block is only for AMD GPUs"),
        Destination::Nvidia => nvidia::run(args, &programs, kernels),
    }
}

fn for_amd(args: &Args, target: Target, kernels: Vec<(&Program, &str)>) -> Result<ExitCode> {
    let into_folder = args.emit == Form::Code && kernels.len() > 1;
    if into_folder && is_standard_output(&args.output) {
        bail!("each of the {} kernels is a code object of its own; give --kernel, or a folder", kernels.len());
    }
    if into_folder {
        fs::create_dir_all(&args.output).with_context(|| format!("cannot create {}", args.output.display()))?;
    }

    let compiler = Installation::find()?.compiler()?;
    let (mut collected, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for (number, (program, name)) in kernels.into_iter().enumerate() {
        let request =
            options(args, program, name).and_then(|options| program.request(name, target, options, args.emit.into()));
        match attempt(&compiler, request)? {
            Some(Output::Kernel(kernel)) if into_folder => {
                write(&args.output.join(file_name(name, number)), &kernel.code)?
            }
            Some(Output::Kernel(kernel)) => collected = kernel.code,
            Some(Output::Text(text)) => collected.extend(text.into_bytes()),
            Some(Output::Verified { .. }) => bail!("the compiler gave no output for `{name}`"),
            None => status = ExitCode::FAILURE,
        }
    }
    if !collected.is_empty() {
        write(&args.output, &collected)?;
    }
    Ok(status)
}

/// What the driver would ask for.
fn options(args: &Args, program: &Program, name: &str) -> Result<Options, Error> {
    let Some(block) = args.block else { return program.likely_options(name) };
    let blocks = program.blocks(name)?;
    if blocks != Blocks::Any && !program.kernel(name)?.allows(block) {
        let error = CompileError::invalid(format!("its launch bounds exclude blocks of {block:?} threads"));
        return Err(Error::Compile { kernel: name.to_owned(), error });
    }
    Ok(Options { block: blocks.for_launch(block), row_multiple: Options::row_multiple_of(block), ..Options::default() })
}

/// A kernel's own failure is reported here, and gives `None`.
fn attempt(compiler: &Compiler, request: Result<Request, Error>) -> Result<Option<Output>> {
    match request.and_then(|request| compiler.run(request)) {
        Err(error @ Error::Worker { error: WorkerError::Start { .. }, .. }) => Err(one_line(error)),
        outcome => Ok(outcome.inspect_err(|error| eprintln!("carmine: {error}")).ok()),
    }
}

/// The file's modules that have PTX; there is at least one.
fn load(path: &Path) -> Result<Vec<Program>> {
    let (mut programs, mut without_ptx) = (Vec::new(), None);
    for program in Program::all_in(&fs::read(path)?).map_err(one_line)? {
        match program {
            Ok(program) => programs.push(program),
            Err(error @ Error::NoPtx(_)) => without_ptx = without_ptx.or(Some(error)),
            Err(error) => return Err(one_line(error)),
        }
    }
    match without_ptx {
        _ if !programs.is_empty() => Ok(programs),
        Some(error) => Err(one_line(error)),
        None => bail!("it holds no CUDA code"),
    }
}

/// These errors display their causes themselves, so anyhow must not list them again.
fn one_line(error: Error) -> anyhow::Error {
    anyhow::Error::msg(error.to_string())
}

/// Each kernel once: a template's instance is in every module that uses it.
fn select<'a>(programs: &'a [Program], wanted: Option<&str>) -> Result<Vec<(&'a Program, &'a str)>> {
    let mut seen = HashSet::new();
    let all = programs.iter().flat_map(|program| program.kernels().map(move |name| (program, name)));
    let all: Vec<_> = all.filter(|&(_, name)| seen.insert(name)).collect();
    let Some(wanted) = wanted else { return if all.is_empty() { bail!("it has no kernels") } else { Ok(all) } };
    if let Some(&found) = all.iter().find(|&&(_, name)| name == wanted) {
        return Ok(vec![found]);
    }
    let similar: Vec<_> = all.iter().map(|&(_, name)| name).filter(|name| name.contains(wanted)).take(5).collect();
    let hint = if similar.is_empty() { String::new() } else { format!("; did you mean {}?", similar.join(" or ")) };
    bail!("it has no kernel `{wanted}`{hint}")
}

/// Mangled names can be longer than a file's name may be. They are ASCII, and hold no `-`.
fn file_name(kernel: &str, number: usize) -> String {
    const LONGEST: usize = 200;
    if kernel.len() > LONGEST { format!("{}-{number}.hsaco", &kernel[..LONGEST]) } else { format!("{kernel}.hsaco") }
}

fn is_standard_output(path: &Path) -> bool {
    path == Path::new("-")
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard_output(path) {
        return crate::output::print(bytes);
    }
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
