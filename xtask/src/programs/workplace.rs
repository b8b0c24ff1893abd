//! A program, installed, and the folder under `target/programs` in which its jobs run.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use super::jobs::Program;
use crate::setup::{self, Component};
use crate::shell::{CommandExt, target_dir, workspace};

pub fn script(name: &str) -> PathBuf {
    workspace().join("tests/compatibility").join(name)
}

pub struct Workplace {
    folder: PathBuf,
    /// Their `bin` folders go in front of `PATH`.
    prefixes: Vec<PathBuf>,
}

impl Workplace {
    pub fn prepare(program: &Program) -> Result<Self> {
        setup::install_all(program.wheels.iter().chain(&program.prefix))?;
        let installed = |component: &Component| setup::component(component.name).canonicalize();
        let mut workplace = Self { folder: target_dir().join("programs").join(program.name), prefixes: Vec::new() };
        let prefix = program.prefix.as_ref().map(installed).transpose()?;
        if let Some(wheels) = &program.wheels {
            let python = workplace.empty_folder("python")?;
            make_virtual_environment(&python, &installed(wheels)?, prefix.as_deref())?;
            workplace.prefixes.push(python);
        }
        workplace.prefixes.extend(prefix);
        Ok(workplace)
    }

    pub fn empty_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.folder.join(name);
        setup::remove_folder(&folder)?;
        fs::create_dir_all(&folder)?;
        Ok(folder)
    }

    /// A command that finds the program, and in `JOB_DATA` a folder that lasts from run to run.
    pub fn command(&self, name: impl AsRef<OsStr>) -> Result<Command> {
        let path = env::var_os("PATH").unwrap_or_default();
        let path = self.prefixes.iter().map(|prefix| prefix.join("bin")).chain(env::split_paths(&path));
        let mut command = Command::new(name);
        command.env("PATH", env::join_paths(path)?).env("JOB_DATA", &self.folder).env_remove("PYTHONPATH");
        // Cargo has put its own folders there, whose libraries would take the place of another tree's.
        command.env_remove("LD_LIBRARY_PATH");
        command.env("PYTHONPYCACHEPREFIX", self.folder.join("bytecode"));
        Ok(command)
    }
}

/// `PYTHONPATH` would not do: `.pth` files, and the search for NVIDIA's libraries, need a true `site-packages`.
fn make_virtual_environment(folder: &Path, wheels: &Path, prefix: Option<&Path>) -> Result<()> {
    let own_python = prefix.map(|prefix| prefix.join("bin/python3")).filter(|python| python.exists());
    let mut command = Command::new(own_python.as_deref().unwrap_or("python3".as_ref()));
    command.args(["-m", "venv", "--without-pip"]).args(own_python.map(|_| "--system-site-packages"));
    command.arg(folder).run()?;
    let question = "import sysconfig; print(sysconfig.get_path('purelib'))";
    let site_packages = Command::new(folder.join("bin/python3")).args(["-c", question]).read()?;
    fs::remove_dir(site_packages.trim())?;
    Ok(symlink(wheels, site_packages.trim())?)
}
