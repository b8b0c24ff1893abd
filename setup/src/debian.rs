//! Installs Debian's packages into a prefix: libraries from experimental, and programs from sid or Debian 12.
//!
//! apt runs with a state of its own, so it needs no root and leaves the system's packages alone.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use library_manifest::{FileName, ROCM};

use crate::shell::CommandExt;
use crate::{old_glibc, remove_folder};

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The suites replace their packages without notice. Another release of ROCm is refused until it has been tried.
const TRIED_ROCM: &str = "7.2.";
const HIP_PACKAGES: [&str; 2] = ["libamdhip64-7", "libhsa-runtime64-1"];

/// A process can hold only the system's C library, and MIOpen would not look for its 800 MB of data in a prefix.
const LEFT_PACKED: [&str; 3] = ["libc6_", "libc-", "libmiopen-tests-data_"];

pub struct Packages<'a> {
    /// Installed with all that they depend on.
    pub libraries: &'a [&'a str],
    /// Installed alone, since they depend on a whole compiler.
    pub headers: &'a [&'a str],
    /// Links to make in `lib`: a name, and its target.
    pub aliases: &'a [(&'a str, &'a str)],
}

fn rocm_packages() -> [String; ROCM.len()] {
    ROCM.map(|library| library.debian_package(library.versions[0]))
}

pub fn with_rocm_libraries<T>(action: impl FnOnce(Packages) -> T) -> T {
    let (libraries, headers) = (rocm_packages(), ROCM.map(|library| format!("lib{}-dev", library.name)));
    action(Packages {
        libraries: &libraries.each_ref().map(String::as_str),
        headers: &headers.each_ref().map(String::as_str),
        // HIP's run-time compiler, which MIOpen uses, opens HIP by this name.
        aliases: &[("libamdhip64.so", "libamdhip64.so.7")],
    })
}

impl Packages<'_> {
    pub fn recipe(&self) -> String {
        format!("debian: {:?}, {:?}, {:?}\n", self.libraries, self.headers, self.aliases)
    }

    pub fn install(&self, folder: &Path) -> Result<()> {
        let apt = Apt::new(folder.join("apt"), &["experimental", "sid"], "main")?;
        apt.download(self.libraries, self.headers)?;
        files_in(&apt.archives())?.iter().try_for_each(|archive| check_release(archive))?;

        let root = apt.unpack()?;
        let lib = folder.join("lib");
        fs::rename(root.join("usr/include"), folder.join("include"))?;
        fs::rename(root.join("usr/lib/x86_64-linux-gnu"), &lib)?;
        if let Some(gpu_names) = Some(root.join("usr/share/libdrm")).filter(|folder| folder.exists()) {
            fs::create_dir(folder.join("share")).and_then(|()| fs::rename(gpu_names, folder.join("share/libdrm")))?;
        }
        fs::remove_dir_all(&apt.state)?;

        // rocFFT would start its helper, which cannot find these libraries. Without one it compiles in the process.
        remove_folder(&lib.join("rocfft"))?;
        for library in files_in(&lib)? {
            old_glibc::adapt(&library).with_context(|| format!("cannot adapt {}", library.display()))?;
        }
        let is_rocms = |path: &&PathBuf| {
            let name = path.file_name().and_then(|name| FileName::parse(name.to_str()?)).map_or("", |file| file.name);
            ["amdhip64", "amd_comgr"].contains(&name) || ROCM.iter().any(|library| library.file == name)
        };
        files_in(&lib)?.iter().filter(is_rocms).try_for_each(|library| old_glibc::check_loads(library))?;
        Ok(self.aliases.iter().try_for_each(|(name, target)| symlink(target, lib.join(name)))?)
    }
}

fn check_release(archive: &Path) -> Result<()> {
    let name = archive.file_name().unwrap_or_default().to_string_lossy();
    let (package, version) = name.split_once('_').unwrap_or_default();
    let is_rocms = HIP_PACKAGES.contains(&package) || rocm_packages().iter().any(|known| known == package);
    ensure!(
        !is_rocms || version.starts_with(TRIED_ROCM),
        "Debian now has {name}, and this Carmine knows how to install only its ROCm {TRIED_ROCM}x; update Carmine, or \
         install ROCm from AMD or from your distribution"
    );
    Ok(())
}

/// Programs of sid, which find their libraries wherever the folder is.
pub struct Programs {
    /// Installed with all that they depend on.
    pub whole: &'static [&'static str],
    /// Installed alone, since they depend on NVIDIA's driver or on a compiler.
    pub alone: &'static [&'static str],
    /// Folders of the libraries' folder whose files move up into it, such as those of private libraries.
    pub merged: &'static [&'static str],
    /// Links to make in `bin`, to these files of `lib`.
    pub plugins: &'static [&'static str],
}

impl Programs {
    pub fn recipe(&self) -> String {
        format!("debian sid: {:?}, {:?}, {:?}, {:?}\n", self.whole, self.alone, self.merged, self.plugins)
    }

    pub fn install(&self, folder: &Path) -> Result<()> {
        let apt = Apt::new(folder.join("apt"), &["sid"], "main contrib non-free")?;
        apt.download(self.whole, self.alone)?;
        let usr = apt.unpack()?.join("usr");
        let (bin, lib) = (folder.join("bin"), folder.join("lib"));
        fs::rename(usr.join("bin"), &bin)?;
        fs::rename(usr.join("lib/x86_64-linux-gnu"), &lib)?;
        if usr.join("include").exists() {
            fs::rename(usr.join("include"), folder.join("include"))?;
        }
        fs::remove_dir_all(&apt.state)?;

        self.merged.iter().try_for_each(|name| move_entries(&lib.join(name), &lib))?;
        for file in [files_in(&bin)?, files_in(&lib)?].concat() {
            old_glibc::adapt(&file).with_context(|| format!("cannot adapt {}", file.display()))?;
        }
        Ok(self.plugins.iter().try_for_each(|name| symlink(Path::new("../lib").join(name), bin.join(name)))?)
    }
}

pub fn install_alone(names: &[&str], folder: &Path) -> Result<()> {
    let apt = Apt::new(folder.join("apt"), &["bookworm"], "main")?;
    apt.download(&[], names)?;
    move_entries(&apt.unpack()?.join("usr"), folder)?;
    Ok(fs::remove_dir_all(&apt.state)?)
}

fn move_entries(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        fs::rename(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}

/// Without links and folders.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    Ok(entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file())).map(|it| it.path()).collect())
}

struct Apt {
    state: PathBuf,
    preferred_suite: &'static str,
}

impl Apt {
    /// Prefers the first of the suites.
    fn new(state: PathBuf, suites: &[&'static str], areas: &str) -> Result<Self> {
        let mirror = mirror().context(
            "its packages come from Debian, and this machine has no apt with a Debian mirror among its sources",
        )?;
        let apt = Self { state, preferred_suite: suites[0] };
        fs::create_dir_all(apt.state.join("lists/partial"))?;
        fs::create_dir_all(apt.archives().join("partial"))?;
        fs::write(apt.state.join("status"), "")?;
        let sources = suites.iter().map(|suite| format!("deb [signed-by={KEYRING}] {mirror} {suite} {areas}\n"));
        fs::write(apt.state.join("sources.list"), sources.collect::<String>())?;
        // The system's hooks would clean its package cache and refresh its catalogues.
        fs::write(
            apt.state.join("apt.conf"),
            "#clear APT::Update;\n#clear DPkg;\n#clear Acquire::IndexTargets::deb::DEP-11;\n",
        )?;
        apt.command().arg("update").run()?;
        Ok(apt)
    }

    fn download(&self, with_dependencies: &[&str], alone: &[&str]) -> Result<()> {
        self.command().args(["install", "--download-only", "--no-install-recommends"]).args(with_dependencies).run()?;
        self.command().arg("download").args(alone).run()
    }

    /// Returns the folder that holds the files of all that was downloaded.
    fn unpack(&self) -> Result<PathBuf> {
        let root = self.state.join("root");
        for archive in files_in(&self.archives())? {
            let name = archive.file_name().unwrap_or_default().to_string_lossy();
            if name.ends_with(".deb") && !LEFT_PACKED.iter().any(|start| name.starts_with(start)) {
                Command::new("dpkg-deb").arg("--extract").arg(&archive).arg(&root).run()?;
            }
        }
        Ok(root)
    }

    fn archives(&self) -> PathBuf {
        self.state.join("archives")
    }

    fn command(&self) -> Command {
        let state = self.state.display();
        let options = [
            format!("Dir::State={state}"),
            format!("Dir::State::status={state}/status"),
            format!("Dir::Cache={state}"),
            format!("Dir::Etc::SourceList={state}/sources.list"),
            "Dir::Etc::SourceParts=-".into(),
            "APT::Architecture=amd64".into(),
            "Acquire::Languages=none".into(),
        ];
        let mut command = Command::new("apt-get");
        command.current_dir(self.archives()).arg("--config-file").arg(self.state.join("apt.conf"));
        command.args(options.iter().flat_map(|option| ["--option", option]));
        command.args(["--quiet", "--yes", "--target-release", self.preferred_suite]);
        command
    }
}

pub fn mirror() -> Option<String> {
    let arguments = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
    let sources = Command::new("apt-get").args(arguments).read().ok()?;
    sources.lines().find(|address| address.trim_end_matches('/').ends_with("/debian")).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untried_release_of_rocm_is_refused() {
        let check = |name| check_release(Path::new(name)).map_err(|error| error.to_string());
        assert_eq!(check("libamdhip64-7_7.2.4-1~exp2_amd64.deb"), Ok(()));
        assert_eq!(check("libdrm2_2.4.134-1_amd64.deb"), Ok(()));
        assert!(check("librocblas5_7.14.0-1_amd64.deb").unwrap_err().contains("librocblas5_7.14.0"));
    }
}
