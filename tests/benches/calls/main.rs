//! Prints what calls cost through Carmine, as multiples of what they cost the same program in native HIP.
//!
//! Arguments are parts of the names of the rows to measure; without any, all are. `cu` starts those of the libraries,
//! and `tools` stands for the tables of the commands.

mod tools;
mod turns;

use std::env;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, Rocm, library_includes, rocm_with_libraries, toolchain, tree};
use turns::{Row, measure};

const GPU: &str = "gfx1100";

fn main() {
    let parts: Vec<String> = env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let wanted = |name: &str| parts.is_empty() || parts.iter().any(|part| name.contains(part));
    let runtime = Programs::of_runtime();
    turns::share_one_core();
    let on = |rocm| measure(|| runtime.launches().map(|launch| launch.rocm(rocm)).into(), wanted);
    println!("| Call | Native, HIP 6.3 | Ratios | Native, HIP 7.2 | Ratios |\n| --- | --- | --- | --- | --- |");
    for (old, new) in on(Rocm::V6).iter().zip(on(Rocm::V7)) {
        println!("| {} | {} | {} |", old.name, cells(old), cells(&new));
    }
    if parts.is_empty() || parts.iter().any(|part| part.starts_with("cu")) {
        let libraries = Programs::of_libraries();
        println!("\n| Call | Native, HIP 7.2 | Ratios |\n| --- | --- | --- |");
        for row in measure(|| libraries.launches().map(with_libraries).into(), wanted) {
            println!("| {} | {} |", row.name, cells(&row));
        }
    }
    if wanted(tools::NAME) {
        tools::print(&runtime);
    }
}

/// One source in three builds, each with its arguments.
struct Programs {
    native: Vec<PathBuf>,
    with_nvidias_runtime: Vec<PathBuf>,
    with_our_runtime: Vec<PathBuf>,
}

impl Programs {
    fn of_runtime() -> Self {
        let modules = |build: &dyn Fn() -> Build| [0, 255].map(|n| build().arg(format!("-DOTHERS={n}")).finish());
        let native = modules(&|| Build::hip("bench/calls/module.hip", &[GPU]).args(["--cuda-device-only", "-c"]));
        let cuda = modules(&|| Build::nvcc(Cuda::V13, "bench/calls/module.cu").arg("-fatbin"));
        let mut programs = Self::new("runtime", |build| build, |build| build.arg("-lcuda"));
        programs.native.extend(native);
        programs.with_nvidias_runtime.extend(cuda.clone());
        programs.with_our_runtime.extend(cuda);
        programs
    }

    fn of_libraries() -> Self {
        let maths = rocm_with_libraries();
        let native = |build: Build| {
            let build = build.joined("-isystem", maths.join("include")).joined("-L", maths.join("lib"));
            build.args(["-lrocblas", "-lrocfft"])
        };
        let cuda = |build: Build| {
            let build = library_includes().fold(build, |build, folder| build.joined("-I", folder));
            build.args(["-lcublas", "-lcublasLt", "-lcufft"])
        };
        Self::new("libraries", native, cuda)
    }

    fn new(name: &str, native: impl Fn(Build) -> Build, cuda: impl Fn(Build) -> Build) -> Self {
        let source = Path::new("bench/calls").join(name);
        let cuda = || cuda(Build::nvcc(Cuda::V13, source.with_extension("cu")).arg("-O3").joined("-L", tree("lib")));
        let ours = cuda().args(["-cudart=none", "-Xlinker"]).arg(tree("lib/carmine/runtime/libcudart.so.13"));
        Self {
            native: vec![native(Build::hip(source.with_extension("hip"), &[GPU])).finish()],
            with_nvidias_runtime: vec![cuda().finish()],
            with_our_runtime: vec![ours.finish()],
        }
    }

    fn launches(&self) -> [Launch; 3] {
        let native = Launch::carmine().args(["emulate", GPU, "--"]).args(&self.native);
        [native, emulated().args(&self.with_nvidias_runtime), emulated().args(&self.with_our_runtime)]
    }
}

/// Lacks only the program. It has neither the checking mode nor the cost model.
fn emulated() -> Launch {
    Launch::carmine().args(["run", "--emulate", GPU, "--"])
}

fn with_libraries(launch: Launch) -> Launch {
    // Only there does HIP 7 have the name that native programs are linked against.
    launch.env("CARMINE_ROCM", rocm_with_libraries()).env("LD_LIBRARY_PATH", toolchain("rocm-7/lib"))
}

fn cells(row: &Row) -> String {
    format!("{} | {:.2}, {:.2}", duration(row.yardstick()), row.ratio(1), row.ratio(2))
}

fn duration(nanoseconds: f64) -> String {
    match nanoseconds {
        ..1e3 => format!("{nanoseconds:.0} ns"),
        ..1e6 => format!("{:.1} µs", nanoseconds / 1e3),
        _ => format!("{:.1} ms", nanoseconds / 1e6),
    }
}
