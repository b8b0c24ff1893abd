//! The C library's file functions, for the device files and sysfs. Nothing is written to disk.

use std::collections::VecDeque;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};

use libc::{DIR, FILE, dirent64, mode_t};
use parking_lot::Mutex;

use super::{LIBC, hidden, or_errno, with_file};
use crate::driver::Driver;
use crate::errno;
use crate::memory::{IMPORTED_OFFSETS, anonymous_file};
use crate::settings::{self, Settings};
use crate::topology::{Topology, card_file, process_file};

const TOPOLOGY_FOLDERS: [&str; 2] = ["/sys/devices/virtual/kfd/kfd/topology", "/sys/class/kfd/kfd/topology"];

/// A path that the emulator answers for.
enum Served<'a> {
    Kfd,
    ModuleVersion,
    RenderNode {
        minor: u32,
    },
    Topology {
        path: &'a str,
    },
    /// The folder of the processes that use the driver, or something in it.
    Processes {
        path: &'a str,
    },
    /// A file in the sysfs folder of a render node.
    Card {
        minor: u32,
        path: &'a str,
    },
}

/// # Safety
/// `path` must be null or a C string.
unsafe fn served<'a>(path: *const c_char) -> Option<(Served<'a>, &'static Settings)> {
    // SAFETY: as the caller promises.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?.to_str().ok()?;
    let served = if path == "/dev/kfd" {
        Served::Kfd
    } else if path == "/sys/module/amdgpu/version" {
        Served::ModuleVersion
    } else if let Some(path) = path.strip_prefix("/sys/class/kfd/kfd/proc") {
        Served::Processes { path: path.trim_matches('/') }
    } else if let Some(minor) = path.strip_prefix("/dev/dri/renderD") {
        Served::RenderNode { minor: minor.parse().ok()? }
    } else if let Some(rest) = path.strip_prefix("/sys/class/drm/renderD") {
        let (minor, path) = rest.split_once('/')?;
        Served::Card { minor: minor.parse().ok()?, path }
    } else {
        Served::Topology { path: TOPOLOGY_FOLDERS.iter().find_map(|top| path.strip_prefix(top))?.trim_matches('/') }
    };
    Some((served, settings::get()?))
}

fn open_served(served: Served, settings: &'static Settings) -> io::Result<OwnedFd> {
    let missing = || errno(libc::ENOENT);
    let gpu = |minor| settings.gpus.iter().find(|gpu| gpu.render_minor() == minor).ok_or_else(missing);
    match served {
        Served::Kfd if settings.gpus.is_empty() => Err(missing()),
        Served::Kfd => Driver::start(settings)?.heap.open_device(None),
        Served::ModuleVersion => file_holding(settings.kernel.module_version().ok_or_else(missing)?),
        Served::RenderNode { minor } => {
            let index = gpu(minor)?.index;
            Driver::start(settings)?.heap.open_device(Some(index))
        }
        Served::Topology { path } => file_holding(Topology::of(settings).file(path).ok_or_else(missing)?),
        Served::Processes { path } => file_holding(&process_file(settings, path).ok_or_else(missing)?),
        Served::Card { minor, path } => file_holding(&card_file(gpu(minor)?, path).ok_or_else(missing)?),
    }
}

fn file_holding(text: &str) -> io::Result<OwnedFd> {
    let mut file = anonymous_file(c"carmine-sysfs")?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

macro_rules! open_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub(super) unsafe extern "C" fn $name(path: *const c_char, flags: c_int, mode: mode_t) -> c_int {
            // SAFETY: the caller keeps the contract of the function that this hides.
            unsafe {
                match served(path) {
                    Some((path, settings)) => or_errno(open_served(path, settings).map(OwnedFd::into_raw_fd), -1),
                    None => hidden!(LIBC, $name: unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int)(
                        path, flags, mode,
                    ),
                }
            }
        }
    )*};
}
// The last two are what `_FORTIFY_SOURCE` calls. They take no mode, and ignore one.
open_functions!(open open64 __open_2 __open64_2);

macro_rules! fopen_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, mode: *const c_char) -> *mut FILE {
            // SAFETY: the caller keeps the contract of the function that this hides.
            unsafe {
                match served(path) {
                    Some((path, settings)) => {
                        or_errno(open_served(path, settings).and_then(|file| stream(file, mode)), null_mut())
                    }
                    None => hidden!(LIBC, $name: unsafe extern "C" fn(*const c_char, *const c_char) -> *mut FILE)(
                        path, mode,
                    ),
                }
            }
        }
    )*};
}
fopen_functions!(fopen fopen64);

/// # Safety
/// `mode` must be a C string.
unsafe fn stream(file: OwnedFd, mode: *const c_char) -> io::Result<*mut FILE> {
    // SAFETY: as the caller promises.
    let stream = unsafe { libc::fdopen(file.as_raw_fd(), mode) };
    if stream.is_null() {
        return Err(io::Error::last_os_error());
    }
    let _owned_by_the_stream = file.into_raw_fd();
    Ok(stream)
}

/// A folder of the topology looks like the root folder, and a file like the one that opening it gives.
///
/// # Safety
/// `status` must have room for the answer.
unsafe fn stat_topology(path: &str, settings: &'static Settings, status: *mut libc::stat) -> io::Result<c_int> {
    let file = match Topology::of(settings).folder(path) {
        Some(_) => std::fs::File::open("/")?.into(),
        None => open_served(Served::Topology { path }, settings)?,
    };
    // SAFETY: as the caller promises.
    Ok(unsafe { libc::fstat(file.as_raw_fd(), status) })
}

macro_rules! stat_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(path: *const c_char, status: *mut libc::stat) -> c_int {
            // SAFETY: the caller keeps the contract of the function that this hides. On x86-64 both fill in the same
            // structure.
            unsafe {
                match served(path) {
                    Some((Served::Topology { path }, settings)) => or_errno(stat_topology(path, settings, status), -1),
                    _ => libc::fstatat(libc::AT_FDCWD, path, status, 0),
                }
            }
        }
    )*};
}
stat_functions!(stat stat64);

fn driver_behind(descriptor: c_int) -> Option<&'static Driver> {
    let driver = Driver::current()?;
    with_file(descriptor, |file| driver.heap.is_behind(file).then_some(driver))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    type Ioctl = unsafe extern "C" fn(c_int, c_ulong, ...) -> c_int;
    let [number, kind, ..] = request.to_le_bytes();
    // SAFETY: the caller passes the argument that goes with the request.
    unsafe {
        match (kind == crate::ioctl::TYPE).then(|| driver_behind(descriptor)).flatten() {
            Some(driver) => or_errno(crate::ioctl::serve(driver, number, argument).map(|()| 0), -1),
            None => hidden!(LIBC, ioctl: Ioctl)(descriptor, request, argument),
        }
    }
}

/// Maps another process's buffer by copying our own mapping of it. Everything else goes straight to the kernel:
/// allocators call this while they start, when looking up the C library's function could call them back.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: *mut c_void,
    len: usize,
    access: c_int,
    flags: c_int,
    file: c_int,
    offset: i64,
) -> *mut c_void {
    // SAFETY: the arguments are the caller's. An imported offset comes from a buffer that the caller holds.
    unsafe {
        let [access_word, flags_word, file_word] = [access, flags, file].map(i64::from);
        let place = libc::syscall(libc::SYS_mmap, at, len, access_word, flags_word, file_word, offset) as *mut c_void;
        if place != libc::MAP_FAILED
            && let Some(host) = offset.cast_unsigned().checked_sub(IMPORTED_OFFSETS)
            && driver_behind(file).is_some()
            && (libc::mremap(host as _, 0, len, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, place) != place
                || libc::mprotect(place, len, access) != 0)
        {
            return libc::MAP_FAILED;
        }
        place
    }
}

/// An open folder of sysfs. Its handle is a real one, for the root folder, whose entries we replace.
struct Listing {
    handle: usize,
    names: VecDeque<String>,
    /// What `readdir` last returned.
    entry: Box<dirent64>,
}

static LISTINGS: Mutex<Vec<Listing>> = Mutex::new(Vec::new());
/// Spares every other use of a folder the lock.
static ANY_LISTING: AtomicBool = AtomicBool::new(false);

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut DIR {
    // SAFETY: the caller passes a C string, and all zeroes are a valid `dirent64`.
    unsafe {
        let real = hidden!(LIBC, opendir: unsafe extern "C" fn(*const c_char) -> *mut DIR);
        let names = match served(path) {
            Some((Served::Topology { path }, settings)) => match Topology::of(settings).folder(path) {
                Some(names) => names.into_iter().map(String::from).collect(),
                None => return or_errno(Err(errno(libc::ENOENT)), null_mut()),
            },
            Some((Served::Processes { path: "" }, _)) => [std::process::id().to_string()].into(),
            _ => return real(path),
        };
        let handle = real(c"/".as_ptr());
        if !handle.is_null() {
            let mut listings = LISTINGS.lock();
            let entry = Box::new(std::mem::zeroed());
            listings.push(Listing { handle: handle.addr(), names, entry });
            ANY_LISTING.store(true, Ordering::Relaxed);
        }
        handle
    }
}

/// `None` if the folder is not ours.
fn next_entry(handle: *mut DIR) -> Option<*mut dirent64> {
    let mut listings = ANY_LISTING.load(Ordering::Relaxed).then(|| LISTINGS.lock())?;
    let Listing { names, entry, .. } = listings.iter_mut().find(|listing| listing.handle == handle.addr())?;
    let Some(name) = names.pop_front() else { return Some(null_mut()) };
    (entry.d_ino, entry.d_reclen, entry.d_type) = (1, size_of::<dirent64>() as u16, libc::DT_UNKNOWN);
    entry.d_name.iter_mut().zip(name.bytes().chain([0])).for_each(|(place, byte)| *place = byte as c_char);
    Some(&raw mut **entry)
}

macro_rules! readdir_functions {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(handle: *mut DIR) -> *mut dirent64 {
            // SAFETY: the caller passes an open folder. On x86-64 both functions return the same structure.
            next_entry(handle).unwrap_or_else(|| unsafe {
                hidden!(LIBC, $name: unsafe extern "C" fn(*mut DIR) -> *mut dirent64)(handle)
            })
        }
    )*};
}
readdir_functions!(readdir readdir64);

#[unsafe(no_mangle)]
unsafe extern "C" fn closedir(handle: *mut DIR) -> c_int {
    if ANY_LISTING.load(Ordering::Relaxed) {
        let mut listings = LISTINGS.lock();
        listings.retain(|listing| listing.handle != handle.addr());
        ANY_LISTING.store(!listings.is_empty(), Ordering::Relaxed);
    }
    // SAFETY: the caller passes an open folder.
    unsafe { hidden!(LIBC, closedir: unsafe extern "C" fn(*mut DIR) -> c_int)(handle) }
}
