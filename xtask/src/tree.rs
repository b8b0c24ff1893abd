//! Builds Carmine's parts and arranges them as they are installed, since they find each other by relative path.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::ValueEnum;
use library_manifest::LIBRARIES;

use crate::facade;
use crate::setup::{self, Need};
use crate::shell::{CommandExt, cargo, target_dir};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    Cli,
    Compiler,
    Driver,
    Dump,
    Emulator,
    Libraries,
    Runtime,
}

struct Artifact {
    part: Part,
    package: &'static str,
    /// The name that cargo gives it.
    built: &'static str,
    /// Its path in the tree.
    installed: &'static str,
    /// Symbolic links beside it.
    aliases: &'static [&'static str],
}

const ARTIFACTS: &[Artifact] = &[
    Artifact { part: Part::Cli, package: "carmine-cli", built: "carmine", installed: "bin/carmine", aliases: &[] },
    Artifact {
        part: Part::Compiler,
        package: "ptx-compiler",
        built: "carmine-compiler",
        installed: "lib/carmine/carmine-compiler",
        aliases: &[],
    },
    Artifact {
        part: Part::Driver,
        package: "carmine-driver",
        built: "libcuda.so",
        installed: "lib/libcuda.so.1",
        aliases: &["libcuda.so"],
    },
    Artifact {
        part: Part::Driver,
        package: "carmine-nvml",
        built: "libnvidia_ml.so",
        installed: "lib/libnvidia-ml.so.1",
        aliases: &["libnvidia-ml.so"],
    },
    Artifact { part: Part::Dump, package: "dump-cli", built: "zluda_dump", installed: "bin/zluda_dump", aliases: &[] },
    // Not in lib/, where ldconfig would link libcuda.so.1 to it, after its soname.
    Artifact {
        part: Part::Dump,
        package: "dump-tracer",
        built: "libzluda_dump.so",
        installed: "lib/carmine/libzluda_dump.so",
        aliases: &[],
    },
    Artifact {
        part: Part::Emulator,
        package: "carmine-emulator",
        built: "libcarmine_emulator.so",
        installed: "lib/carmine/libcarmine_emulator.so",
        aliases: &[],
    },
    Artifact {
        part: Part::Cli,
        package: "carmine-loader",
        built: "libcarmine_loader.so",
        installed: "lib/carmine/libcarmine_loader.so",
        aliases: &[],
    },
    Artifact {
        part: Part::Cli,
        package: "carmine-preload",
        built: "libcarmine_preload.so",
        installed: "lib/carmine/libcarmine_preload.so",
        aliases: &[],
    },
    Artifact {
        part: Part::Runtime,
        package: "carmine-cudart-11",
        built: "libcudart11.so",
        installed: "lib/carmine/runtime/libcudart.so.11.0",
        aliases: &[],
    },
    Artifact {
        part: Part::Runtime,
        package: "carmine-cudart-12",
        built: "libcudart12.so",
        installed: "lib/carmine/runtime/libcudart.so.12",
        aliases: &[],
    },
    Artifact {
        part: Part::Runtime,
        package: "carmine-cudart-13",
        built: "libcudart13.so",
        installed: "lib/carmine/runtime/libcudart.so.13",
        aliases: &[],
    },
    Artifact {
        part: Part::Libraries,
        package: "carmine-libraries",
        built: IMPLEMENTATION,
        installed: "lib/carmine/libcarmine_libraries.so",
        aliases: &[],
    },
];

/// Implements every library of the manifest. The files with their sonames are facades, which cargo knows nothing of.
const IMPLEMENTATION: &str = "libcarmine_libraries.so";

#[derive(Clone, Copy)]
pub enum Profile {
    Development,
    Release,
}

/// Builds the parts named, or all if there are none, and returns the root of the tree.
pub fn build(profile: Profile, only: &[Part]) -> Result<PathBuf> {
    setup::ensure(Need::Build)?;
    let (name, built, tree) = match profile {
        Profile::Development => ("dev", "debug", "stage"),
        Profile::Release => ("release", "release", "dist/carmine"),
    };
    let artifacts: Vec<_> = ARTIFACTS.iter().filter(|each| only.is_empty() || only.contains(&each.part)).collect();
    let packages = artifacts.iter().flat_map(|artifact| ["--package", artifact.package]);
    cargo("build").args(["--profile", name]).args(packages).run()?;

    let tree = target_dir().join(tree);
    let built = target_dir().join(built);
    for artifact in &artifacts {
        artifact.place(&built.join(artifact.built), &tree)?;
    }
    if artifacts.iter().any(|artifact| artifact.part == Part::Libraries) {
        LIBRARIES.iter().try_for_each(|library| facade::link(library, &built.join(IMPLEMENTATION)))?;
        place_facades(&built, &tree)?;
    }
    Ok(tree)
}

/// What implements the manifest's libraries, in the tree that is under test or else in a new build.
pub fn libraries() -> Result<PathBuf> {
    let given = std::env::var_os("CARMINE_TEST_TREE").map(PathBuf::from);
    let tree = given.map_or_else(|| build(Profile::Development, &[Part::Libraries]), Ok)?;
    Ok(tree.join("lib/carmine").join(IMPLEMENTATION))
}

/// The `carmine` command of the tree that is given, or else of a new build.
pub fn launcher(tree: Option<&Path>, profile: Profile) -> Result<PathBuf> {
    setup::ensure(Need::Build)?;
    let command = tree.map_or_else(|| build(profile, &[]), |tree| Ok(tree.into()))?.join("bin/carmine");
    command.canonicalize().with_context(|| format!("cannot find {}", command.display()))
}

/// Copies every part of a built tree into `prefix`, and leaves the rest of `prefix` alone.
pub fn copy(tree: &Path, prefix: &Path) -> Result<()> {
    ARTIFACTS.iter().try_for_each(|artifact| artifact.place(&tree.join(artifact.installed), prefix))?;
    place_facades(&tree.join("lib"), prefix)
}

/// The newest release of each also gets the name that linkers look for.
fn place_facades(folder: &Path, tree: &Path) -> Result<()> {
    for library in LIBRARIES {
        let unversioned = format!("lib{}.so", library.name());
        for (index, soname) in library.sonames.iter().enumerate() {
            let aliases: &[&str] = if index == 0 { &[&unversioned] } else { &[] };
            place(&folder.join(soname), &tree.join("lib").join(soname), aliases)?;
        }
    }
    Ok(())
}

impl Artifact {
    fn place(&self, source: &Path, tree: &Path) -> Result<()> {
        place(source, &tree.join(self.installed), self.aliases)
    }
}

fn place(source: &Path, path: &Path, aliases: &[&str]) -> Result<()> {
    if !is_same_build(source, path) {
        replace(path, |new| {
            fs::copy(source, new)?;
            fs::File::open(new)?.set_modified(source.metadata()?.modified()?)
        })?;
    }
    let name = path.file_name().unwrap_or_default();
    aliases.iter().try_for_each(|alias| replace(&path.with_file_name(alias), |new| symlink(name, new)))
}

fn is_same_build(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
    identity(a).is_some_and(|a| Some(a) == identity(b))
}

/// Replaces by rename: writing over a mapped library would crash the programs that are running it.
fn replace(path: &Path, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let new = path.with_added_extension(format!("new{}", std::process::id()));
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| create(&new))
        .and_then(|()| fs::rename(&new, path))
        .with_context(|| format!("cannot write {}", path.display()))
}
