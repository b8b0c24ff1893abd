//! `carmine setup`, and the launcher's offer to run it for the maths libraries.

use std::ffi::OsStr;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Result, anyhow};
use hip_backend::locate::{self, Machine};
use library_manifest::{FileName, Library};
use memmap2::Mmap;

use crate::launch::Gpus;
use crate::scan::Host;
use crate::{machine, output};

#[derive(clap::Args)]
pub struct Args {
    /// Install one with the libraries that cuBLAS, cuDNN and their kin need, from Debian (1.8 GB to download)
    #[arg(long)]
    libraries: bool,
    /// Install one for these emulated GPUs, in place of the machine's own
    #[arg(long, value_name = "GFX[,GFX...]")]
    emulate: Option<Gpus>,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let machine = machine::of(args.emulate.as_ref());
    if args.libraries {
        carmine_setup::ensure_libraries(&machine)?;
    } else {
        carmine_setup::ensure_hip(&machine)?;
        // Without a GPU of its own, a machine may come to emulate any.
        if !machine.has_gpu()
            && let Err(error) = carmine_setup::ensure_hip(&Machine::with(["gfx950"]))
        {
            eprintln!("carmine: every GPU but gfx950 can be emulated; {error:#}");
        }
    }
    let hip = machine::hip(&machine)?;
    hip.misfit(&machine).map_or(Ok(()), |misfit| Err(anyhow!(misfit)))?;
    output::print(format!("HIP is at {}\n", hip.path.display()))?;
    Ok(ExitCode::SUCCESS)
}

/// Asks the user at a terminal, once, if this program links a maths library that is missing or an earlier one has
/// needed it. The program starts whatever comes of it.
pub fn offer_libraries(machine: &Machine, program: &OsStr) {
    let Some(wanted) = locate::libraries_wanted().filter(|_| io::stdin().is_terminal() && io::stderr().is_terminal())
    else {
        return;
    };
    let declined = wanted.with_file_name("libraries-declined");
    let is_needed = || wanted.exists() || links_maths(program).unwrap_or(false);
    let is_missing = || locate::find_hip(machine).is_none_or(|hip| hip.missing_libraries().next().is_some());
    if declined.exists() || !is_needed() || !is_missing() || !carmine_setup::can_install_libraries(machine) {
        return;
    }
    eprint!("carmine: cuBLAS and its kin need ROCm's libraries. Install them now (1.8 GB to download)? [y/N] ");
    let mut answer = String::new();
    let outcome = if io::stdin().read_line(&mut answer).is_ok() && answer.trim().to_lowercase().starts_with('y') {
        carmine_setup::ensure_libraries(machine)
    } else {
        eprintln!("carmine: `carmine setup --libraries` installs them at any time");
        let folder = declined.parent().unwrap_or(&declined);
        fs::create_dir_all(folder).and_then(|()| fs::write(&declined, "")).map_err(Into::into)
    };
    if let Err(error) = outcome {
        eprintln!("carmine: {error:#}");
    }
}

fn links_maths(program: &OsStr) -> Option<bool> {
    let file = fs::File::open(on_path(Path::new(program))?).ok()?;
    // SAFETY: the mapping is only read, and a program that is about to run does not shrink.
    let host = Host::read(&unsafe { Mmap::map(&file) }.ok()?).ok()??;
    let mut replaced = host.needed.iter().filter_map(|file| Library::of_file(FileName::parse(file)?));
    Some(replaced.any(|library| !library.runs_on.is_empty()))
}

fn on_path(program: &Path) -> Option<PathBuf> {
    if program.components().count() > 1 {
        return Some(program.into());
    }
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}
