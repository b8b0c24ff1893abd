//! `carmine doctor`: checks the machine, launches a kernel, and names the fix for each fault.

mod findings;
mod probe;
mod selftest;

use std::env;
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};
use hip_backend::locate::Machine;

use crate::launch::{self, Gpus};
use crate::machine;
use findings::Finding;
pub use probe::probe;

#[derive(clap::Args)]
pub struct Args {
    /// Check with these emulated GPUs in place of the machine's own
    #[arg(long, value_name = "GFX[,GFX...]")]
    emulate: Option<Gpus>,
    /// Also run the packaged instruction and API tests, and write a report to attach to a bug
    #[arg(long)]
    selftest: bool,
    /// Where the self-test writes its report
    #[arg(long, value_name = "FILE", default_value = "carmine-selftest.txt", requires = "selftest")]
    report: PathBuf,
}

/// What a failed check means.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Weight {
    Fault,
    /// Many programs run all the same.
    Warning,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    if let Some(gpus) = args.emulate.as_ref().filter(|gpus| !gpus.are_present()) {
        return launch::again_on(gpus);
    }
    let (mut healthy, mut summary) = (true, String::new());
    let mut show = |subject: &str, weight: Weight, finding: Finding| {
        healthy &= finding.is_ok() || weight == Weight::Warning;
        let line = line(subject, weight, &finding);
        summary += &line;
        crate::output::print(line)
    };
    let machine = Machine::detect();
    show("GPU", Weight::Fault, findings::gpus(&machine, args.emulate.is_some()))?;
    if machine.has_gpu() {
        show("Rights", Weight::Fault, findings::rights(&machine))?;
    }
    if !machine.gpus.is_empty() {
        show("Driver", Weight::Warning, findings::kernel_driver(&machine))?;
    }
    match machine::hip(&machine) {
        Ok(hip) => {
            show("ROCm", Weight::Fault, findings::rocm(&machine, &hip))?;
            show("Maths", Weight::Warning, findings::maths(&machine, &hip))?;
        }
        Err(error) => show("ROCm", Weight::Fault, Err(error))?,
    }
    show("Cache", Weight::Fault, findings::cache())?;
    show("Kernel", Weight::Fault, launch(args))?;
    if args.selftest {
        healthy = selftest::run(args, &summary, healthy)?;
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn line(subject: &str, weight: Weight, finding: &Finding) -> String {
    match (finding, weight) {
        (Ok(text), _) => format!("[ ok ] {subject:<7} {text}\n"),
        (Err(error), Weight::Warning) => format!("[warn] {subject:<7} {error:#}\n"),
        (Err(error), Weight::Fault) => format!("[FAIL] {subject:<7} {error:#}\n"),
    }
}

fn launch(args: &Args) -> Finding {
    let output = args.under_carmine(env::current_exe()?)?.arg("probe").output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let said: Vec<_> = said.lines().map(|line| line.trim_start_matches("carmine: ")).collect();
    ensure!(output.status.success(), "the launch failed ({}): {}", output.status, said.join("; "));
    Ok(format!("compiled and ran on {}", String::from_utf8_lossy(&output.stdout).trim()))
}

impl Args {
    /// In a process of its own, as a user's program would be, and since a GPU fault may abort it.
    fn under_carmine(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("run").args(self.emulate.iter().flat_map(|gpus| ["--emulate".into(), gpus.to_string()]));
        command.arg("--").arg(program).env("CUDA_CACHE_DISABLE", "1");
        Ok(command)
    }
}
