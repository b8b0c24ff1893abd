//! The functions that this library puts in front of other libraries'. Each passes on whatever is not for the emulator.
//!
//! On x86-64 a variadic call passes integers and pointers as any other does, so `open` and `ioctl` are plain functions.

mod comgr;
mod drm;
mod files;
mod hsa;
mod smi;
mod yielding;

use std::ffi::{CStr, c_int, c_void};
use std::io;
use std::sync::atomic::{AtomicPtr, Ordering};

/// The function that one of ours hides, as a pointer of the given type. Its library must be loaded, as it is whenever
/// somebody who was linked against it calls.
macro_rules! hidden {
    ($library:expr, $name:ident: $signature:ty) => {{
        static ADDRESS: std::sync::atomic::AtomicPtr<std::ffi::c_void> =
            std::sync::atomic::AtomicPtr::new(std::ptr::null_mut());
        let name = concat!(stringify!($name), "\0");
        std::mem::transmute::<*mut std::ffi::c_void, $signature>($crate::interpose::find(&ADDRESS, $library, name))
    }};
}
use hidden;

const LIBC: &CStr = c"libc.so.6";

/// Takes no lock, since the caller may be a signal handler or a forked child.
fn find(cache: &AtomicPtr<c_void>, library: &CStr, name: &str) -> *mut c_void {
    let mut address = cache.load(Ordering::Relaxed);
    if address.is_null() {
        // SAFETY: both names end in a zero byte. The library is kept open, so that the address stays valid.
        unsafe {
            address = libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast());
            // RTLD_NEXT does not see a library that was loaded with RTLD_LOCAL.
            if address.is_null()
                && let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
                && !handle.is_null()
            {
                address = libc::dlsym(handle, name.as_ptr().cast());
            }
        }
        if address.is_null() {
            crate::report(format_args!("`{}` was called, but {library:?} is not loaded", name.trim_end_matches('\0')));
            std::process::abort();
        }
        cache.store(address, Ordering::Relaxed);
    }
    address
}

fn code_of(error: &io::Error) -> c_int {
    error.raw_os_error().unwrap_or(libc::EIO)
}

/// C's way to fail: set `errno`, and return a value that says so.
fn or_errno<T>(result: io::Result<T>, failed: T) -> T {
    result.unwrap_or_else(|error| {
        // SAFETY: it points at this thread's `errno`.
        unsafe { *libc::__errno_location() = code_of(&error) };
        failed
    })
}

/// Lets `look` treat somebody else's descriptor as a file.
pub fn with_file<T>(descriptor: c_int, look: impl FnOnce(&std::fs::File) -> Option<T>) -> Option<T> {
    use std::os::fd::FromRawFd;
    // SAFETY: the file is never closed, and calls on a descriptor that is not open merely fail.
    let file = (descriptor >= 0).then(|| std::mem::ManuallyDrop::new(unsafe { FromRawFd::from_raw_fd(descriptor) }))?;
    look(&file)
}
