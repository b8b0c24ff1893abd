//! `carmine doctor`: checks the machine, launches a kernel, and names the fix for each fault.

mod probe;
mod selftest;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Result, anyhow, ensure};
use hip_backend::locate;
use ptx_abi::Target;

use crate::installation::Installation;
use crate::launch::Gpus;
use crate::machine;
pub use probe::probe;

const DEVICE: &str = "/dev/kfd";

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

/// What a check found, or an error that ends in what to do.
type Finding = Result<String>;

pub fn run(args: &Args) -> Result<ExitCode> {
    let (mut healthy, mut summary) = (true, String::new());
    let mut show = |subject: &str, finding: Finding| {
        healthy &= finding.is_ok();
        let line = line(subject, &finding);
        summary += &line;
        crate::output::print(line)
    };
    match &args.emulate {
        Some(gpus) => show("GPU", Ok(format!("{gpus}, emulated"))),
        None => show("GPU", gpus()),
    }?;
    if args.emulate.is_none() && locate::has_amd_gpu() {
        show("Rights", rights())?;
    }
    show("ROCm", rocm())?;
    show("Cache", cache())?;
    show("Kernel", launch(args))?;
    if args.selftest {
        healthy = selftest::run(args, &summary, healthy)?;
    }
    Ok(if healthy { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn line(subject: &str, finding: &Finding) -> String {
    match finding {
        Ok(text) => format!("[ ok ] {subject:<7} {text}\n"),
        Err(error) => format!("[FAIL] {subject:<7} {error:#}\n"),
    }
}

fn gpus() -> Finding {
    let names = locate::amd_gpus();
    ensure!(
        !names.is_empty(),
        "the kernel lists no AMD GPU; load the amdgpu module, give a container {DEVICE} and /dev/dri, or use --emulate"
    );
    let known = names.iter().any(|name| name.parse::<Target>().is_ok());
    ensure!(known, "Carmine cannot compile for {}; it needs RDNA 2, CDNA 2 or later", names.join(", "));
    Ok(names.join(", "))
}

fn rights() -> Finding {
    let opened = fs::OpenOptions::new().read(true).write(true).open(DEVICE);
    opened.map_err(|error| anyhow!("{DEVICE}: {error}; run `sudo usermod -aG render,video $USER` and log in again"))?;
    Ok(format!("{DEVICE} opens"))
}

fn rocm() -> Finding {
    // The real file has the release in its name.
    Ok(machine::hip()?.canonicalize()?.display().to_string())
}

fn cache() -> Finding {
    let Some(cache) = Installation::find()?.settings()?.cache() else { return Ok("off".into()) };
    let folder = cache.folder.display();
    cache.check_writable().map_err(|error| anyhow!("{folder}: {error}; set CARMINE_CACHE_DIR to a folder of yours"))?;
    Ok(format!("{folder}, {} kernels", cache.usage()?.kernels))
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
