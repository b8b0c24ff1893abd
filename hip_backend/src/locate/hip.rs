//! One installed HIP, and the maths libraries that go with it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use library_manifest::{ROCBLAS, ROCM, Rocm};

use super::{Release, SONAMES, layouts, setting, toolchain};

#[derive(Clone, Debug)]
pub struct Hip {
    pub path: PathBuf,
    pub release: Release,
}

impl Hip {
    pub(super) fn in_folder(folder: PathBuf) -> Option<Self> {
        SONAMES.iter().find_map(|soname| Self::at(folder.join(soname)))
    }

    /// The real file has the release in its name. One that has only the major version, as in a wheel, counts as new.
    pub(crate) fn at(path: PathBuf) -> Option<Self> {
        let real = path.canonicalize().ok()?;
        let release = |path: &Path| {
            let mut numbers = path.file_name()?.to_str()?.split_once(".so.")?.1.split('.').map(str::parse);
            Some(Release { major: numbers.next()?.ok()?, minor: numbers.next().and_then(Result::ok) })
        };
        Some(Self { release: release(&real).or_else(|| release(&path))?, path })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Whether set-up installed it.
    pub fn is_own(&self) -> bool {
        toolchain().is_some_and(|toolchain| self.path.starts_with(toolchain))
    }

    /// The number that ends the library's soname.
    pub fn version_of(&self, library: &Rocm) -> u32 {
        library.versions[usize::from(self.release.major < 7)]
    }

    pub fn soname(&self, library: &Rocm) -> String {
        format!("lib{}.so.{}", library.file, self.version_of(library))
    }

    pub fn find(&self, library: &Rocm) -> Option<PathBuf> {
        let soname = self.soname(library);
        layouts::beside(self.folder()).into_iter().map(|folder| folder.join(&soname)).find(|path| path.exists())
    }

    pub fn missing_libraries(&self) -> impl Iterator<Item = &'static Rocm> {
        ROCM.into_iter().filter(|library| self.find(library).is_none())
    }

    /// The processors for which its rocBLAS has matrix products, if that can be told. On any other, rocBLAS aborts.
    pub fn rocblas_targets(&self) -> Option<BTreeSet<String>> {
        let library = self.find(&ROCBLAS)?;
        let folders = match setting("ROCBLAS_TENSILE_LIBPATH") {
            Some(folder) => vec![folder],
            None => {
                // Debian puts the soname's number in between.
                let data = library.canonicalize().ok()?.with_file_name("rocblas");
                vec![data.join("library"), data.join(self.version_of(&ROCBLAS).to_string()).join("library")]
            }
        };
        let entries = folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
        let targets: BTreeSet<_> = entries.filter_map(|entry| catalogue_target(entry.file_name().to_str()?)).collect();
        (!targets.is_empty()).then_some(targets)
    }
}

/// Each processor has a catalogue, such as `TensileLibrary_lazy_gfx1030.dat`, or in newer builds a folder.
fn catalogue_target(file: &str) -> Option<String> {
    let rest = ["TensileLibrary_lazy_", "TensileLibrary_", ""].iter().find_map(|start| file.strip_prefix(start))?;
    rest.split(['.', '-']).next().filter(|name| name.starts_with("gfx")).map(str::to_owned)
}
