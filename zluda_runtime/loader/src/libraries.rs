//! Whose copy of one of the manifest's libraries a program gets.
//!
//! It gets ours, unless NVIDIA's runs through its PTX and ours is not wanted or cannot serve. Then the loader's search
//! passes over ours, and comes back to it if the program has no copy.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, CString, c_uint};
use std::fs::File;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, PoisonError};

use library_manifest::{FileName, KEEP_SETTING, Library};
use memmap2::Mmap;

use crate::{LA_SER_DEFAULT, LA_SER_ORIG, LinkMap};

/// A facade that takes another file's place during a search goes by that file's path, so its RUNPATH leads nowhere.
const IMPLEMENTATION: &str = "libcarmine_libraries.so";

/// Opening it fails as for any missing file. A null would leave `errno` as it was, which can end the search.
const NO_FILE: &CStr = c"";

/// `carmine run` sets this. Without it the loader may be serving a program on NVIDIA's driver, for the tracer.
static KEPT_BY_LAUNCHER: LazyLock<Option<String>> = LazyLock::new(|| env::var(KEEP_SETTING).ok());

/// The file to try in place of `wanted`, at this stage of the search.
pub fn steer(wanted: &Path, stage: c_uint, requester: &LinkMap) -> Option<&'static CStr> {
    KEPT_BY_LAUNCHER.as_ref()?;
    if wanted == IMPLEMENTATION {
        return lasting(crate::own_path()?.with_file_name(IMPLEMENTATION));
    }
    let (library, soname) = identify(wanted)?;
    let ours = Some(our_folder()?.join(soname)).filter(|ours| ours.exists())?;
    let is_absent = || wanted.as_os_str().as_bytes().contains(&b'/') && !wanted.exists();
    match stage {
        LA_SER_ORIG if !keeps_copy(library, soname, requester) => lasting(ours),
        // The loader's cache has been asked before its own folders, and covers whatever is installed in them.
        LA_SER_ORIG | LA_SER_DEFAULT if is_absent() && !has_loaded_copy(soname, requester) => lasting(ours),
        LA_SER_ORIG => None,
        _ => (is_ours(wanted) == Some(true)).then_some(NO_FILE),
    }
}

/// `None` if there is no such file.
fn is_ours(file: &Path) -> Option<bool> {
    Some(file.canonicalize().ok()?.parent()? == our_folder()?.canonicalize().ok()?)
}

/// NVIDIA's cuDNN tries several names for each of its parts, and must not be given ours for one that is not there.
fn has_loaded_copy(soname: &str, requester: &LinkMap) -> bool {
    let is_part = |path| identify(path).is_some_and(|(_, part)| release_of(part) == release_of(soname));
    requester.all().any(|object| is_part(object.path()) && is_ours(object.path()) == Some(false))
}

/// The same for all the files of one release of one library.
fn release_of(soname: &str) -> Option<(&'static str, &str)> {
    let file = FileName::parse(soname)?;
    Some((Library::of_file(file)?.title, file.release?))
}

fn our_folder() -> Option<&'static Path> {
    crate::own_path()?.parent()?.parent()
}

fn identify(wanted: &Path) -> Option<(&'static Library, &'static str)> {
    let file = parse(wanted)?;
    let library = Library::of_file(file)?;
    // A name without a release is a link, which says what the program was built for.
    let target = wanted.canonicalize().ok().filter(|_| wanted.is_absolute());
    let linked = || parse(target.as_deref()?).filter(|target| target.name == file.name)?.release;
    Some((library, library.soname_for(FileName { release: file.release.or_else(linked), ..file })?))
}

fn parse(path: &Path) -> Option<FileName<'_>> {
    FileName::parse(path.file_name()?.to_str()?)
}

/// The first answer for a release stands, since cuDNN's several files work only together.
fn keeps_copy(library: &Library, soname: &'static str, requester: &LinkMap) -> bool {
    static ANSWERS: Mutex<BTreeMap<Option<(&str, &str)>, bool>> = Mutex::new(BTreeMap::new());
    if !library.runs_through_ptx {
        return false;
    }
    let is_listed = KEPT_BY_LAUNCHER.iter().flat_map(|list| list.split(',')).any(|name| name == library.name());
    // A program often names the libraries that its own libraries call, and those are loaded by now.
    let cannot_serve = || requester.and_later().any(|object| needs_original(object.file(), library) == Some(true));
    let mut answers = ANSWERS.lock().unwrap_or_else(PoisonError::into_inner);
    *answers.entry(release_of(soname)).or_insert_with(|| is_listed || cannot_serve())
}

fn needs_original(object: &Path, library: &Library) -> Option<bool> {
    // SAFETY: the mapping is only read, and the loader has one of the same file.
    let object = unsafe { Mmap::map(&File::open(object).ok()?) }.ok()?;
    Some(cuda_support::needs_original(&cuda_support::imports(&object, our_folder()?), library))
}

/// The loader goes on using a name after we have returned it.
fn lasting(path: PathBuf) -> Option<&'static CStr> {
    static NAMES: Mutex<Vec<&CStr>> = Mutex::new(Vec::new());
    let path = CString::new(path.into_os_string().into_vec()).ok()?;
    let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
    Some(names.iter().copied().find(|&each| each == &*path).unwrap_or_else(|| *names.push_mut(Box::leak(path.into()))))
}
