//! An `LD_AUDIT` library that steers the dynamic loader to Carmine's versions of NVIDIA's libraries.
//!
//! Search paths cannot do this. `LD_LIBRARY_PATH` loses to an RPATH and to a `dlopen` by full path, and no variable
//! adds a folder at the *end* of the search. The loader tells an auditor each name that it is about to try, and takes
//! another in exchange (rtld-audit(7)).

mod assembler;
mod compilers;
mod libraries;

use std::ffi::{CStr, CString, OsStr, c_char, c_uint, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, mem};

/// The name as the program gave it, before any search.
const LA_SER_ORIG: c_uint = 0x01;
/// A candidate in the system's own folders, which are searched last.
const LA_SER_DEFAULT: c_uint = 0x40;

struct Substitute {
    soname: Vec<u8>,
    path: CString,
}

static RUNTIMES: LazyLock<Vec<Substitute>> = LazyLock::new(|| libraries_in("runtime").unwrap_or_default());
static FORCED: LazyLock<bool> = LazyLock::new(|| env::var_os("CARMINE_RUNTIME").is_some_and(|mode| mode == "carmine"));

#[unsafe(no_mangle)]
pub extern "C" fn la_version(_newest: c_uint) -> c_uint {
    assembler::restart_to_keep_ptx();
    1
}

/// # Safety
/// `name` is a C string, as the loader passes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, _cookie: *mut usize, stage: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    let wanted = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    if stage == LA_SER_ORIG
        && let Some(ours) = libraries::replacement(wanted)
    {
        return ours.as_ptr();
    }
    let Some(substitute) = RUNTIMES.iter().find(|substitute| substitute.stands_for(wanted)) else { return name };
    let take_ours = match stage {
        LA_SER_ORIG => *FORCED,
        // The loader's cache has been asked by now, and it covers whatever is installed in these folders.
        LA_SER_DEFAULT => !wanted.exists(),
        _ => false,
    };
    if take_ours { substitute.path.as_ptr() } else { name }
}

impl Substitute {
    /// libcudart.so.12 also stands for the file that it usually links to, such as libcudart.so.12.9.79.
    fn stands_for(&self, library: &Path) -> bool {
        let rest = library.file_name().and_then(|name| name.as_bytes().strip_prefix(&self.soname[..]));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"."))
    }
}

/// The libraries in a folder beside this one.
fn libraries_in(folder: &str) -> Option<Vec<Substitute>> {
    let entries = fs::read_dir(own_path()?.with_file_name(folder)).ok()?.flatten();
    let substitute = |entry: fs::DirEntry| {
        let path = CString::new(entry.path().into_os_string().into_vec()).ok()?;
        Some(Substitute { soname: entry.file_name().into_vec(), path })
    };
    Some(entries.filter_map(substitute).collect())
}

fn own_path() -> Option<&'static Path> {
    // SAFETY: zeros are a valid `Dl_info`, and the name that `dladdr` gives lasts as long as this library is loaded.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        let found = libc::dladdr(own_path as *const c_void, &mut info) != 0 && !info.dli_fname.is_null();
        found.then(|| Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())))
    }
}
