//! Finds the GPUs, and the ROCm that suits them, by looking at files and without loading anything.

mod fit;
mod hip;
mod layouts;
mod machine;

use std::env;
use std::path::PathBuf;

pub use fit::{Fit, Release};
pub use hip::Hip;
pub use machine::{Gpu, KFD, Machine, WSL_DEVICE};

/// HIP's sonames, the preferred first.
pub const SONAMES: [&str; 2] = ["libamdhip64.so.7", "libamdhip64.so.6"];

/// The setting that names a ROCm prefix. When it is set, nothing else is searched.
pub const ROCM_SETTING: &str = "CARMINE_ROCM";

/// The C++ library, of which a ROCm outside the system's folders may bring a newer one.
pub const CXX_RUNTIME: &str = "libstdc++.so.6";

pub const SYSTEM_FOLDERS: [&str; 4] = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib", "/usr/local/lib"];

/// The folders of the [`toolchain`] in which set-up puts a HIP.
pub const SET_UP_6: &str = "rocm-6";
pub const SET_UP_7: &str = "rocm-7";
pub const SET_UP_LIBRARIES: &str = "rocm-libraries";

/// The HIP runtime to load: the one that the user names, or else the first of those that fit the machine best.
pub fn find_hip(machine: &Machine) -> Option<Hip> {
    if let Some(prefix) = setting(ROCM_SETTING) {
        return layouts::under(&prefix).into_iter().find_map(Hip::in_folder);
    }
    let set_up = |name| Hip::in_folder(toolchain()?.join(name).join("lib"));
    let with_libraries = set_up(SET_UP_LIBRARIES);
    // Whoever has asked set-up for the libraries wants a HIP that has them.
    let missing = |hip: &Hip| with_libraries.as_ref().map(|_| hip.missing_libraries().count());
    let own = with_libraries.clone().into_iter().chain([SET_UP_6, SET_UP_7].into_iter().filter_map(set_up));
    system_hips().chain(own).min_by_key(|hip| (hip.fit(machine), missing(hip)))
}

/// Every HIP that set-up did not install, in the order of the search.
pub fn system_hips() -> impl Iterator<Item = Hip> {
    layouts::folders().into_iter().filter_map(Hip::in_folder)
}

pub fn has_amd_gpu() -> bool {
    Machine::detect().has_gpu()
}

/// Where set-up installs for this user, by the XDG rules.
pub fn toolchain() -> Option<PathBuf> {
    let chosen = setting("XDG_CACHE_HOME").filter(|folder| folder.is_absolute());
    let cache = chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?;
    Some(cache.join("carmine/toolchain"))
}

/// A file whose presence says that a program has needed a maths library in vain. Set-up cannot help a user who names
/// their ROCm.
pub fn libraries_wanted() -> Option<PathBuf> {
    Some(toolchain()?.join("libraries-wanted")).filter(|_| setting(ROCM_SETTING).is_none())
}

fn setting(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
