//! Installs ROCm and the toolchain from package registries, without root and once per user.
//!
//! Each component has a folder of its own under the user's cache, and a stamp that holds its recipe. The stamp is
//! written last, so an interrupted or outdated install is redone.

mod debian;
mod old_glibc;
mod registries;
mod rocm;
pub mod shell;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use debian::{Packages, Programs};
pub use registries::Source;
pub use rocm::{ROCM_6, ROCM_7, ROCM_LIBRARIES, can_install_libraries, ensure_hip, ensure_libraries};
use shell::announce;

pub struct Component {
    /// Its folder under [`root`].
    pub name: &'static str,
    pub title: &'static str,
    pub source: Source,
}

/// Every component from conda-forge is installed with it.
pub const RATTLER: Component =
    Component { name: "rattler", title: "a conda client", source: Source::Pip(&["py-rattler==0.30.0"]) };

/// Installs those of the components that are missing or outdated, in order.
pub fn install_all<'a>(components: impl IntoIterator<Item = &'a Component>) -> Result<()> {
    let root = root()?;
    for component in components {
        install(component, &root).with_context(|| format!("cannot install {}", component.title))?;
    }
    Ok(())
}

/// The folder that holds all components.
pub fn root() -> Result<PathBuf> {
    hip_backend::locate::toolchain().context("there is no home folder; set XDG_CACHE_HOME")
}

fn install(component: &Component, root: &Path) -> Result<()> {
    let folder = root.join(component.name);
    fs::create_dir_all(folder.parent().unwrap_or(root)).with_context(|| format!("cannot create {}", root.display()))?;
    // Checkouts and installations share the folder.
    let lock = File::create(folder.with_added_extension("lock"))?;
    lock.lock()?;
    let stamp = folder.join(".recipe");
    let recipe = component.source.recipe()?;
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == recipe) {
        return Ok(());
    }
    announce("Installing", format_args!("{} in {}", component.title, folder.display()));
    remove_folder(&folder)?;
    // What is left of a HIP would be found and loaded.
    component.source.install(&folder, root).inspect_err(|_| _ = remove_folder(&folder))?;
    Ok(fs::write(stamp, recipe)?)
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", folder.display())),
    }
}
