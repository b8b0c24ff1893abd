//! The folders in which AMD, the distributions, Nix, pip and containers put ROCm's libraries.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{SYSTEM_FOLDERS, setting};

/// AMD's wheel with HIP. Those with the maths libraries lie beside it, and some name a family of GPUs at the end.
const CORE_WHEEL: &str = "_rocm_sdk_core";
const LIBRARIES_WHEEL: &str = "_rocm_sdk_libraries";

/// In the order of the search. Most do not exist.
pub fn folders() -> Vec<PathBuf> {
    let named = ["ROCM_PATH", "HIP_PATH"].into_iter().filter_map(setting);
    let mut folders: Vec<_> = named.chain(["/opt/rocm".into()]).flat_map(|prefix| under(&prefix)).collect();
    folders.extend(list("LD_LIBRARY_PATH").into_iter().chain(SYSTEM_FOLDERS.map(PathBuf::from)));
    // Releases that are installed side by side need have no link from `/opt/rocm`.
    let releases = [newest_first(Path::new("/opt"), "rocm-"), newest_first(Path::new("/opt/rocm"), "core-")];
    folders.extend(releases.iter().flatten().chain(&environments()).flat_map(|prefix| under(prefix)));
    folders.extend(list("PYTHONPATH").iter().map(|packages| packages.join(CORE_WHEEL).join("lib")));
    folders.extend(loader_folders(Path::new("/etc/ld.so.conf.d")));
    folders
}

/// The places for libraries in a prefix, which may be a Python environment or its folder of packages.
pub fn under(prefix: &Path) -> Vec<PathBuf> {
    let pythons = ["lib", "lib64"].into_iter().flat_map(|lib| newest_first(&prefix.join(lib), "python"));
    let packages = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    let wheels = packages.chain([prefix.to_owned()]).map(|packages| packages.join(CORE_WHEEL).join("lib"));
    ["lib", "lib64", "lib/x86_64-linux-gnu"].map(|lib| prefix.join(lib)).into_iter().chain(wheels).collect()
}

/// Where the maths libraries that go with the HIP in `folder` may be.
pub fn beside(folder: &Path) -> Vec<PathBuf> {
    let packages = folder.parent().filter(|wheel| wheel.ends_with(CORE_WHEEL)).and_then(Path::parent);
    let wheels = packages.into_iter().flat_map(|packages| newest_first(packages, LIBRARIES_WHEEL));
    [folder.to_owned()].into_iter().chain(wheels.map(|wheel| wheel.join("lib"))).collect()
}

/// The prefixes of Python's and conda's environments, of Nix's profiles, and of whatever is on the `PATH`.
fn environments() -> Vec<PathBuf> {
    let mut prefixes: Vec<_> = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(setting).collect();
    for programs in list("PATH") {
        // A Nix profile may link a package's programs and not its libraries.
        let tool = programs.join("hipconfig").canonicalize().ok();
        prefixes.extend(
            programs.parent().into_iter().chain(tool.as_ref().and_then(|it| it.ancestors().nth(2))).map(Path::to_owned),
        );
    }
    prefixes
        .extend(env::home_dir().into_iter().flat_map(|home| [".local", ".nix-profile"].map(|name| home.join(name))));
    prefixes.extend(["/usr/local", "/run/current-system/sw", "/run/opengl-driver"].map(PathBuf::from));
    let mut seen = std::collections::HashSet::new();
    // `/lib` is a link to `/usr/lib`, which is among the system's folders and takes long to list.
    prefixes.retain(|prefix| prefix != Path::new("/") && prefix != Path::new("/usr") && seen.insert(prefix.clone()));
    prefixes
}

/// What the dynamic loader is configured to search.
fn loader_folders(configuration: &Path) -> Vec<PathBuf> {
    let mut files = newest_first(configuration, "");
    files.sort();
    let texts: Vec<_> = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    texts
        .iter()
        .flat_map(|text| text.lines())
        .map(|line| line.trim().into())
        .filter(|it: &PathBuf| it.is_absolute())
        .collect()
}

/// The entries of `parent` whose names are `stem` and perhaps a version, as in `rocm-6.4.1`.
fn newest_first(parent: &Path, stem: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten().filter_map(|entry| {
        let name = entry.file_name();
        let version: Vec<u32> = name.to_str()?.strip_prefix(stem)?.split('.').map_while(|n| n.parse().ok()).collect();
        Some((version, entry.path()))
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort();
    entries.into_iter().rev().map(|(_, path)| path).collect()
}

/// A relative entry would depend on the working folder.
fn list(name: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(name).unwrap_or_default()).filter(|folder| folder.is_absolute()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_ordered_by_number() {
        let opt = tempfile::tempdir().unwrap();
        for name in ["rocm-6.4.1", "rocm-6.10.0", "rocm-7.0.0", "cuda-13.0"] {
            fs::create_dir(opt.path().join(name)).unwrap();
        }
        let expected = ["rocm-7.0.0", "rocm-6.10.0", "rocm-6.4.1"].map(|name| opt.path().join(name));
        assert_eq!(newest_first(opt.path(), "rocm-"), expected);
    }

    #[test]
    fn the_loaders_configuration_is_read_without_its_comments() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("rocm.conf"), "# ROCm\n/srv/rocm/lib\n\n").unwrap();
        assert_eq!(loader_folders(folder.path()), [Path::new("/srv/rocm/lib")]);
    }
}
