//! What we ask of the program's C library: its loader, its streams and its exit.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The executable or library that is loaded at an address.
pub fn file_holding(address: usize) -> Option<PathBuf> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `dladdr` does not read through the address, and leaves the name null or a string.
    let name = unsafe {
        libc::dladdr(address as *const c_void, info.as_mut_ptr());
        CStr::from_ptr(Some(info.assume_init().dli_fname).filter(|name| !name.is_null())?)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

unsafe extern "C" {
    static mut stdout: *mut libc::FILE;
    static mut stderr: *mut libc::FILE;
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

pub fn at_exit_with_status(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: this library is never unloaded.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// Prints through C's buffer, so that the text keeps its place among the program's own.
pub fn print(text: &[u8]) {
    // SAFETY: the stream is C's own, which locks it.
    unsafe { write(stdout, text) }
}

pub fn print_error(text: &[u8]) {
    // SAFETY: as above.
    unsafe { write(stderr, text) }
}

unsafe fn write(file: *mut libc::FILE, text: &[u8]) {
    // SAFETY: the caller gives an open stream.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), file);
        libc::fflush(file);
    }
}
