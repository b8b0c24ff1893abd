//! Installs ROCm and the toolchain from package registries, without root and once per user.
//!
//! Each component has a folder of its own under the user's cache, and a stamp that holds its recipe. The stamp is
//! written last, so an interrupted or outdated install is redone.

mod debian;
mod old_glibc;
mod registries;
pub mod shell;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub use debian::{Packages, Programs};
pub use registries::Source;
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

/// Serves a machine that has no ROCm of its own.
pub const ROCM_6: Component = Component {
    name: "rocm-6",
    title: "HIP 6.3.3",
    source: Source::Conda(&["hip-runtime-amd ==6.3.3", "rocr-runtime ==6.3.3", "rocm-device-libs ==6.4.3"]),
};

/// The same for a machine whose programs use cuBLAS or cuFFT. conda-forge has none of ROCm's libraries, and they work
/// only with the HIP that they were built for, so this brings its own.
pub const ROCM_LIBRARIES: Component = Component {
    name: "rocm-libraries",
    title: "HIP 7 with rocBLAS, rocFFT and rocSOLVER",
    source: Source::Debian(Packages {
        libraries: &["librocblas5", "librocfft0", "librocsolver0"],
        headers: &["librocblas-dev"],
        aliases: &[],
    }),
};

/// Installs HIP unless the system has it.
pub fn ensure_hip() -> Result<()> {
    if hip_backend::locate::find_system_hip().is_some() { Ok(()) } else { install_all([&RATTLER, &ROCM_6]) }
}

/// Installs HIP with its maths libraries. The system's HIP would be taken before it, and cannot use them.
pub fn ensure_libraries() -> Result<()> {
    if let Some(hip) = hip_backend::locate::find_system_hip() {
        bail!(
            "the libraries have to match the system's ROCm ({}); install its packages rocblas, rocfft and rocsolver",
            hip.display()
        );
    }
    install_all([&ROCM_LIBRARIES])
}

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
    component.source.install(&folder, root)?;
    Ok(fs::write(stamp, recipe)?)
}

pub fn remove_folder(folder: &Path) -> Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format!("cannot remove {}", folder.display())),
    }
}
