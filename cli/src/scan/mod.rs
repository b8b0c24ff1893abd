//! Finds the CUDA code that some paths hold or need, without running any of it.

mod archive;
mod elf;
mod host;
mod kind;
mod mapping;
mod walk;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use library_manifest::{FileName, Library};
use ptx_container::HostBinary;
use ptx_jit::Program;

pub use host::Host;
pub use kind::Unjudged;
use mapping::Mapping;
pub use walk::{Event, File};

/// How much of a file is read before its pages are given back.
const RESIDENT_BYTES: u64 = 32 << 20;

/// Shows `visit` each file under `paths` and each library that those need. A bar shows how far it has got.
pub fn scan(paths: &[PathBuf], visit: impl FnMut(Event, &ProgressBar)) -> Result<()> {
    let style = ProgressStyle::with_template("{elapsed:>4} [{bar:30}] {percent:>3}% {wide_msg}")?.progress_chars("=> ");
    let progress = ProgressBar::new(0).with_style(style);
    walk::walk(paths, &progress, visit);
    progress.finish_and_clear();
    Ok(())
}

/// What the driver would load as one module.
pub struct Module<'a> {
    pub images: Vec<&'a [u8]>,
    pub program: Result<Program, ptx_jit::Error>,
}

impl File<'_> {
    /// The functions that it imports and Carmine refuses or lacks. `replacements` is the folder of our libraries.
    pub fn unsupported_functions(&self, replacements: &Path) -> BTreeSet<String> {
        let Some(host) = self.host else { return BTreeSet::new() };
        // The imports of a release that we do not replace are bound to NVIDIA's file.
        let files = host.needed.iter().filter_map(|library| FileName::parse(library));
        let kept: Vec<_> =
            files.filter(|&file| Library::replacing(file).is_none()).filter_map(Library::of_file).collect();
        let is_refused = |name: &&String| cuda_support::is_refused(name) && !kept.iter().any(|it| it.owns(name));
        let linked = self.objects.iter().flat_map(|it| cuda_support::imports(it.as_slice(), replacements));
        let lacking = linked.filter(|import| !import.is_supported).map(|import| import.function);
        host.imports.iter().filter(is_refused).cloned().chain(lacking).collect()
    }

    /// Loads its modules one at a time, so that memory holds the PTX of only one, and little of the file.
    pub fn modules<'a>(
        &'a self,
        progress: &'a ProgressBar,
    ) -> Result<impl Iterator<Item = Module<'a>>, ptx_jit::Error> {
        let modules = HostBinary::modules_in_all(self.objects.iter().map(Mapping::as_slice))?;
        let size = |images: &[&[u8]]| images.iter().map(|image| image.len() as u64).sum::<u64>();
        progress.inc_length(modules.iter().map(|images| size(images)).sum());
        progress.set_message(Printable(&self.name).to_string());
        let mut resident = 0;
        Ok(modules.into_iter().map(move |images| {
            if resident > RESIDENT_BYTES {
                self.objects.iter().for_each(Mapping::release);
                resident = 0;
            }
            resident += size(&images);
            progress.inc(size(&images));
            Module { program: Program::linked(&images), images }
        }))
    }
}

/// A name from a file, with nothing in it that a terminal would obey.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.replace(char::is_control, "\u{fffd}"))
    }
}
