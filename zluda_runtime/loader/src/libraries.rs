//! The maths libraries, which are always replaced: NVIDIA's own hold machine code that no other GPU runs.

use std::env;
use std::ffi::{CStr, CString};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::{LazyLock, Mutex, PoisonError};

use library_manifest::{FileName, Library};

/// `carmine run` sets this. Without it the loader may be serving a program on NVIDIA's driver, for the tracer.
static IS_ON_CARMINE: LazyLock<bool> = LazyLock::new(|| env::var_os("CARMINE_RUNTIME").is_some());

/// The path of our library of the same name and release, if we have one.
pub fn replacement(wanted: &Path) -> Option<&'static CStr> {
    let FileName { name, release } = parse(wanted).filter(|_| *IS_ON_CARMINE)?;
    // A name without a release is a link, which says what the program was built for.
    let target = wanted.canonicalize().ok().filter(|_| wanted.is_absolute());
    let release = release.or_else(|| parse(target.as_deref()?)?.release);
    let soname = release.map_or_else(|| format!("lib{name}.so"), |release| format!("lib{name}.so.{release}"));
    let ours = Some(crate::own_path()?.parent()?.with_file_name(soname)).filter(|ours| ours.exists())?;
    Some(keep(CString::new(ours.into_os_string().into_vec()).ok()?))
}

fn parse(path: &Path) -> Option<FileName<'_>> {
    FileName::parse(path.file_name()?.to_str()?).filter(|&file| Library::of_file(file).is_some())
}

/// The loader goes on using a name after we have returned it.
fn keep(path: CString) -> &'static CStr {
    static KEPT: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    kept.iter().copied().find(|&each| each == &*path).unwrap_or_else(|| *kept.push_mut(Box::leak(path.into())))
}
