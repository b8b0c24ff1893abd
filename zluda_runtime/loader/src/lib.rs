//! An `LD_AUDIT` library that steers the dynamic loader to Carmine's versions of NVIDIA's libraries.
//!
//! Search paths cannot do this. `LD_LIBRARY_PATH` loses to an RPATH and to a `dlopen` by full path, and no variable
//! adds a folder at the *end* of the search. The loader tells an auditor each name that it is about to try, and takes
//! another in exchange (rtld-audit(7)).

mod allocator;
mod assembler;
mod compilers;
mod libraries;
mod restart;
mod static_tls;

use std::ffi::{CStr, CString, OsStr, c_char, c_long, c_uint, c_void};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::{env, fs, iter, mem};

use static_tls::{StaticTls, Storage};

/// The name as the program gave it, before any search.
const LA_SER_ORIG: c_uint = 0x01;
/// A candidate in the system's own folders, which are searched last.
const LA_SER_DEFAULT: c_uint = 0x40;
/// All objects that were being added are loaded.
const LA_ACT_CONSISTENT: c_uint = 0;

/// The public start of the loader's `link_map`.
#[repr(C)]
pub struct LinkMap {
    base: usize,
    path: *const c_char,
    dynamic: *const c_void,
    next: *const LinkMap,
    previous: *const LinkMap,
}

impl LinkMap {
    /// Only the program's is empty.
    fn path(&self) -> &Path {
        // SAFETY: the loader gives every object a name.
        Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(self.path) }.to_bytes()))
    }

    fn file(&self) -> &Path {
        if self.path().as_os_str().is_empty() { Path::new("/proc/self/exe") } else { self.path() }
    }

    /// This object, and those that were loaded after it.
    fn and_later(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: the loader holds the list's lock while it calls us.
        iter::successors(Some(self), |object| unsafe { object.next.as_ref() })
    }

    /// Every object of its namespace.
    fn all(&self) -> impl Iterator<Item = &Self> {
        // SAFETY: as above.
        iter::successors(Some(self), |object| unsafe { object.previous.as_ref() }).skip(1).chain(self.and_later())
    }
}

struct Substitute {
    soname: Vec<u8>,
    path: CString,
}

static RUNTIMES: LazyLock<Vec<Substitute>> = LazyLock::new(|| libraries_in("runtime").unwrap_or_default());
static FORCED: LazyLock<bool> = LazyLock::new(|| env::var_os("CARMINE_RUNTIME").is_some_and(|mode| mode == "carmine"));
/// There while the libraries that the program starts with are being loaded.
static STARTING: Mutex<Option<StaticTls>> = Mutex::new(None);

fn starting() -> MutexGuard<'static, Option<StaticTls>> {
    STARTING.lock().unwrap_or_else(PoisonError::into_inner)
}

#[unsafe(no_mangle)]
pub extern "C" fn la_version(_newest: c_uint) -> c_uint {
    assembler::restart_to_keep_ptx();
    1
}

/// # Safety
/// `object` is the loader's own record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objopen(object: &LinkMap, namespace: c_long, _cookie: *mut usize) -> c_uint {
    let path = object.path();
    if namespace == libc::LM_ID_BASE {
        match &mut *starting() {
            // SAFETY: the program is the first object, and none of its code has run.
            state if path.as_os_str().is_empty() => *state = Some(unsafe { StaticTls::at_start() }),
            Some(block) if let Some(storage) = Storage::of(path) => {
                allocator::check(object, &storage);
                block.add(&storage);
            }
            _ => {}
        }
    }
    compilers::bindings_to_watch(path)
}

#[unsafe(no_mangle)]
pub extern "C" fn la_activity(_cookie: *mut usize, activity: c_uint) {
    if activity == LA_ACT_CONSISTENT {
        *starting() = None;
    }
}

/// # Safety
/// `name` is a C string, as the loader passes it. The cookie of the object that asks starts as its record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(name: *const c_char, cookie: &&LinkMap, stage: c_uint) -> *const c_char {
    // SAFETY: the caller's promise.
    let wanted = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    if let Some(other) = libraries::steer(wanted, stage, cookie) {
        return other.as_ptr();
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
