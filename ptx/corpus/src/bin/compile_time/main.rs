//! Times loading and compiling the PTX of one library, against NVIDIA's assembler on the same text.
//!
//! Times are CPU seconds of this process and its children, so that other load on the machine hardly shows.

mod growth;
mod usage;

use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ptx_abi::{Emit, Options, Target};
use ptx_container::HostBinary;
use ptx_jit::{Compiler, Program, Settings};
use ptx_parser::index::Index;

use usage::cpu_seconds;

#[derive(Parser)]
struct Args {
    /// An executable or a shared library with PTX
    library: PathBuf,
    /// NVIDIA's assembler
    #[arg(long)]
    ptxas: PathBuf,
    #[arg(long, value_name = "GFX", default_value = "gfx1100")]
    target: Target,
}

fn main() -> Result<()> {
    let args = Args::parse();
    usage::adopt_workers();
    let file = fs::read(&args.library).with_context(|| format!("cannot read {}", args.library.display()))?;
    println!("| Measure | Carmine | Against | Ratio |\n| --- | --- | --- | --- |");
    let images = index_all(&file)?;

    let folder = tempfile::tempdir()?;
    let (program, load) = cpu_seconds(|| Program::linked(&images));
    let program = program?;
    let ptxas = assemble(&args.ptxas, &program, folder.path())?;
    let against_ptxas = |what: &str, seconds: f64| {
        println!("| {what} | {seconds:.2} s | ptxas on the module: {ptxas:.1} s | {:.3} |", seconds / ptxas);
    };
    let settings =
        Settings { cache_folder: Some(folder.path().join("cache")), ..Settings::from_environment("lib".as_ref())? };

    let mut kernels: Vec<_> = program.kernels().collect();
    kernels.sort_by_cached_key(|kernel| text_bytes(&program, kernel, args.target));
    let median = kernels[kernels.len() / 2];
    for (size, kernel) in [("median", median), ("largest", kernels[kernels.len() - 1])] {
        let uncached = Settings { cache_folder: None, ..settings.clone() };
        let (result, seconds) = cpu_seconds(|| compile(uncached, &program, &[kernel], args.target));
        result?;
        against_ptxas(&format!("Loading the largest module and compiling its {size} kernel"), load + seconds);
    }

    let start = Instant::now();
    let (result, seconds) = cpu_seconds(|| compile(settings.clone(), &program, &kernels, args.target));
    result?;
    let cores = seconds / start.elapsed().as_secs_f64();
    against_ptxas(&format!("Compiling all its {} kernels, on {cores:.1} cores", kernels.len()), load + seconds);

    let compiler = Compiler::new(settings.clone());
    let from_cache =
        |kernel| compiler.compile(&program, kernel, args.target, program.likely_options(kernel)?).map(drop);
    let (result, seconds) = cpu_seconds(|| kernels.iter().copied().try_for_each(from_cache));
    result?;
    println!("| One of them from the cache, on average | {:.2} ms | | |", seconds * 1e3 / kernels.len() as f64);
    print_growth(&settings.worker)
}

fn print_growth(worker: &Path) -> Result<()> {
    const LIMIT: Duration = Duration::from_secs(60);
    println!("\n| Kernel | GPU | Time | Ten times the kernel: time | Memory |\n| --- | --- | --- | --- | --- |");
    for (construct, gpu) in growth::CONSTRUCTS.iter().flat_map(|it| ["gfx1100", "gfx942"].map(|gpu| (it, gpu))) {
        let measure = |count| {
            let program = Program::new(construct.kernel(count).as_bytes())?;
            let request = program.request(growth::KERNEL, gpu.parse()?, Options::default(), Emit::Code)?;
            usage::of_worker(worker, &request, LIMIT)
        };
        let small = measure(construct.count)?.context("the smaller kernel took too long")?;
        let ratios = measure(10 * construct.count)?.map_or(format!("stopped after {LIMIT:?} | "), |large| {
            format!("{:.0} | {:.1}", large.seconds / small.seconds, large.peak_kibibytes / small.peak_kibibytes)
        });
        println!("| {} {} | {gpu} | {:.2} s | {ratios} |", construct.count, construct.name, small.seconds);
    }
    Ok(())
}

/// Times the index against the parser on every module, and returns the images of the largest.
fn index_all(file: &[u8]) -> Result<Vec<&[u8]>> {
    let (mut largest, mut bytes, mut indexing, mut parsing) = ((0, Vec::new()), 0, 0.0, 0.0);
    for images in HostBinary::modules_in(file)? {
        let Ok(program) = Program::linked(&images) else { continue };
        indexing += cpu_seconds(|| program.units().for_each(|unit| drop(black_box(Index::new(unit))))).1;
        parsing += cpu_seconds(|| program.units().for_each(|unit| drop(black_box(ptx_parser::check(unit))))).1;
        let size = program.units().map(str::len).sum::<usize>();
        bytes += size;
        largest = largest.max((size, images));
    }
    ensure!(bytes > 0, "it holds no PTX");
    let megabytes = bytes as f64 / 1e6;
    let (ours, parser) = (megabytes / indexing, megabytes / parsing);
    println!("| Indexing {megabytes:.0} MB | {ours:.0} MB/s | our parser: {parser:.0} MB/s | {:.0} |", ours / parser);
    Ok(largest.1)
}

fn assemble(ptxas: &Path, program: &Program, folder: &Path) -> Result<f64> {
    let text = folder.join("module.ptx");
    fs::write(&text, program.units().collect::<String>())?;
    let mut command = Command::new(ptxas);
    command.args(["-arch=sm_86", "-o"]).args([&folder.join("module.cubin"), &text]);
    let (status, seconds) = cpu_seconds(|| command.status());
    ensure!(status.with_context(|| format!("cannot start {}", ptxas.display()))?.success(), "ptxas failed");
    Ok(seconds)
}

fn text_bytes(program: &Program, kernel: &str, target: Target) -> usize {
    let units = program.request(kernel, target, Options::default(), Emit::Code).into_iter().flat_map(|it| it.units);
    units.flat_map(|unit| unit.fragments).map(|fragment| fragment.text.len()).sum()
}

/// With workers of its own, whose time is counted once they have ended.
fn compile(settings: Settings, program: &Program, kernels: &[&str], target: Target) -> Result<(), ptx_jit::Error> {
    let threads = settings.max_workers.get();
    let (compiler, queue) = (Compiler::new(settings), Mutex::new(kernels.to_vec()));
    let work = || {
        let mut kernels = std::iter::from_fn(|| queue.lock().ok()?.pop());
        kernels
            .try_for_each(|kernel| compiler.compile(program, kernel, target, program.likely_options(kernel)?).map(drop))
    };
    let outcome = thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("compiling does not panic"))
    });
    drop(compiler);
    usage::await_workers();
    outcome
}
