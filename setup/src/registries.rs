//! Installing by package name, through the clients and mirrors that the machine is set up with.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use library_manifest::Package;

use crate::shell::CommandExt;
use crate::{RATTLER, debian, remove_folder};

pub enum Source {
    /// Match specs, solved against conda-forge.
    Conda(&'static [&'static str]),
    /// One library, by its soname, out of a conda package that is too large to keep.
    CondaLibrary {
        spec: &'static str,
        soname: &'static str,
    },
    /// Requirements for pip.
    Pip(&'static [&'static str]),
    /// One conda-forge package without its dependencies, to be read and not run.
    CondaAlone(&'static str),
    /// One wheel, likewise.
    PipAlone(&'static str),
    /// Only the headers of a package, in `include`.
    Headers(Package),
    Debian(debian::Packages<'static>),
    /// Those of the manifest, from Debian, with their headers and their HIP.
    RocmLibraries,
    DebianSid(debian::Programs),
    /// Just these packages of Debian 12, with the folder standing for `/usr`.
    Debian12Alone(&'static [&'static str]),
}

impl Source {
    /// Text that changes whenever the installed files would.
    pub fn recipe(&self) -> Result<String> {
        Ok(match self {
            Source::Conda(specs) => format!("conda: {}\n", specs.join(", ")),
            Source::CondaLibrary { spec, soname } => format!("conda: {soname} of {spec}\n"),
            // Wheels are built for one version of Python.
            Source::Pip(requirements) => format!("pip for {}: {}\n", python_version()?, requirements.join(", ")),
            Source::CondaAlone(package) | Source::PipAlone(package) => format!("alone: {package}\n"),
            Source::Headers(Package::Conda(package) | Package::Pip(package)) => format!("headers: {package}\n"),
            Source::Debian(packages) => packages.recipe(),
            Source::RocmLibraries => debian::with_rocm_libraries(|packages| packages.recipe()),
            Source::DebianSid(programs) => programs.recipe(),
            Source::Debian12Alone(names) => format!("debian 12, alone: {}\n", names.join(", ")),
        })
    }

    pub fn install(&self, folder: &Path, toolchain: &Path) -> Result<()> {
        match self {
            Source::Conda(specs) => conda(specs, folder, toolchain).run(),
            Source::CondaLibrary { spec, soname } => {
                let whole = folder.join("whole");
                conda(&[spec], &whole, toolchain).env("RATTLER_CACHE_DIR", whole.join("cache")).run()?;
                fs::copy(whole.join("lib").join(soname), folder.join(soname))?;
                remove_folder(&whole)
            }
            Source::Pip(requirements) => pip_install(requirements, folder),
            Source::CondaAlone(spec) => conda(&["--no-deps", spec], folder, toolchain).run(),
            Source::PipAlone(requirement) => pip_install(&["--no-deps", requirement], folder),
            Source::Headers(package) => install_headers(*package, folder, toolchain),
            Source::Debian(packages) => packages.install(folder),
            Source::RocmLibraries => debian::with_rocm_libraries(|packages| packages.install(folder)),
            Source::DebianSid(programs) => programs.install(folder),
            Source::Debian12Alone(names) => debian::install_alone(names, folder),
        }
    }
}

fn install_headers(package: Package, folder: &Path, toolchain: &Path) -> Result<()> {
    let whole = folder.join("whole");
    match package {
        Package::Conda(spec) => {
            conda(&["--no-deps", spec], &whole, toolchain).env("RATTLER_CACHE_DIR", folder.join("cache")).run()?;
        }
        Package::Pip(requirement) => pip_install(&["--no-deps", "--no-cache-dir", requirement], &whole)?,
    }
    let wheel = fs::read_dir(whole.join("nvidia")).into_iter().flatten().flatten().map(|entry| entry.path());
    let prefixes = wheel.chain([whole.join("targets/x86_64-linux"), whole.clone()]);
    let include = prefixes.map(|prefix| prefix.join("include")).find(|include| include.is_dir());
    fs::rename(include.context("the package has no headers")?, folder.join("include"))?;
    [whole, folder.join("cache")].iter().try_for_each(|unwanted| remove_folder(unwanted))
}

fn conda(specs: &[&str], folder: &Path, toolchain: &Path) -> Command {
    let mut command = Command::new("python3");
    command.env("PYTHONPATH", toolchain.join(RATTLER.name)).args(["-c", include_str!("conda.py")]);
    command.arg(folder).args(specs);
    command
}

fn pip_install(requirements: &[&str], folder: &Path) -> Result<()> {
    Command::new("python3")
        .args(["-m", "pip", "--version"])
        .read()
        .context("Python's pip is missing; install it (python3-pip on Debian and Fedora)")?;
    Command::new("python3")
        .env("PIP_ROOT_USER_ACTION", "ignore")
        .args(["-m", "pip", "install", "--disable-pip-version-check", "--no-warn-conflicts", "--no-compile"])
        .args(["--only-binary=:all:", "--target"])
        .arg(folder)
        .args(requirements)
        .run()
}

fn python_version() -> Result<&'static str> {
    static VERSION: once_cell::sync::OnceCell<String> = once_cell::sync::OnceCell::new();
    let ask = || Command::new("python3").args(["-c", "import sys; print(sys.implementation.cache_tag)"]).read();
    Ok(VERSION.get_or_try_init(ask).context("set-up needs Python 3")?.trim())
}
