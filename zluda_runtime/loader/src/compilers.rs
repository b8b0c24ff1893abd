//! Makes NVIDIA's run-time compilers, NVRTC and nvJitLink, keep the PTX in the cubins that they write.
//!
//! Both do so when asked for line information. So the function that takes their options is bound to a wrapper that adds
//! `-lineinfo`, and all else stays NVIDIA's: the program gets a true cubin from the very library that it chose.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, slice};

const LA_FLG_BINDTO: c_uint = 1;
const LA_FLG_BINDFROM: c_uint = 2;

const LIBRARIES: [&[u8]; 2] = [b"libnvrtc", b"libnvJitLink"];
/// With these the PTX is kept already, and asking again could draw a warning.
pub const KEEPS_PTX: [&CStr; 5] = [c"-lineinfo", c"--generate-line-info", c"-G", c"--device-debug", c"-g"];

/// `nvrtcCompileProgram` and `nvJitLinkCreate` alike take a handle, and options with their count.
type TakesOptions = unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int;

/// A process may hold several releases of each library, and nvJitLink has an entry point for each minor release.
const WRAPPERS: [TakesOptions; 16] = {
    macro_rules! wrappers {
        ($($slot:literal)*) => { [$(wrapper::<$slot>),*] };
    }
    wrappers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
};
/// The address that each wrapper goes on to, or 0 while it is free.
static WRAPPED: [AtomicUsize; WRAPPERS.len()] = [const { AtomicUsize::new(0) }; _];

/// Asks to hear of every binding to one of the compilers.
pub fn bindings_to_watch(object: &Path) -> c_uint {
    let name = object.file_name().unwrap_or_default().as_bytes();
    LA_FLG_BINDFROM | if LIBRARIES.iter().any(|library| name.starts_with(library)) { LA_FLG_BINDTO } else { 0 }
}

/// Returns the address to bind, for a call through the PLT or for `dlsym`.
///
/// # Safety
/// `name` is a C string, as the loader passes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_symbind64(
    symbol: &libc::Elf64_Sym,
    _index: c_uint,
    _user: *mut usize,
    _definer: *mut usize,
    _flags: *mut c_uint,
    name: *const c_char,
) -> usize {
    // SAFETY: the caller's promise.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    let address = symbol.st_value as usize;
    if matches!(name, b"nvrtcCompileProgram" | b"nvJitLinkCreate") || name.starts_with(b"__nvJitLinkCreate_") {
        wrapper_for(address).map_or(address, |wrapper| wrapper as usize)
    } else {
        address
    }
}

fn wrapper_for(address: usize) -> Option<TakesOptions> {
    let claim = |slot: &AtomicUsize| match slot.compare_exchange(0, address, Ordering::AcqRel, Ordering::Acquire) {
        Ok(_) => true,
        Err(wrapped) => wrapped == address,
    };
    WRAPPED.iter().position(claim).map(|slot| WRAPPERS[slot])
}

unsafe extern "C" fn wrapper<const SLOT: usize>(
    handle: *mut c_void,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    // SAFETY: the slot got the address of such a function before this wrapper was handed out, and the arguments are
    // those that the program meant for it.
    unsafe {
        let wrapped = mem::transmute::<usize, TakesOptions>(WRAPPED[SLOT].load(Ordering::Acquire));
        match with_line_information(count, options) {
            Some(options) => wrapped(handle, count + 1, options.as_ptr()),
            None => wrapped(handle, count, options),
        }
    }
}

/// `None` if the options serve as they are, or are so wrong that the library should see them untouched.
///
/// # Safety
/// Unless null, `options` points to `count` pointers, each null or a C string.
unsafe fn with_line_information(count: c_int, options: *const *const c_char) -> Option<Vec<*const c_char>> {
    let options = match usize::try_from(count).ok()? {
        0 => &[],
        _ if options.is_null() => return None,
        // SAFETY: the caller's promise.
        count => unsafe { slice::from_raw_parts(options, count) },
    };
    // SAFETY: likewise.
    let is_ordinary =
        |&option: &*const c_char| !option.is_null() && !KEEPS_PTX.contains(&unsafe { CStr::from_ptr(option) });
    options.iter().all(is_ordinary).then(|| [options, &[KEEPS_PTX[0].as_ptr()]].concat())
}
