//! Has NVIDIA's control device appear to exist, since programs take its absence to mean that there is no GPU.
//!
//! It cannot be opened. ROCm never asks for it, whereas it would take `/dev/dxg` to mean WSL.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::{mem, ptr};

const CONTROL_DEVICE: &CStr = c"/dev/nvidiactl";
/// Like it, a character device that everyone may use.
const STAND_IN: &CStr = c"/dev/null";

/// The version of the functions that glibc keeps only for old programs, and that `dlsym` therefore passes over.
const FIRST_GLIBC: &CStr = c"GLIBC_2.2.5";

/// # Safety
/// `path` is null or a C string.
unsafe fn redirect(path: *const c_char) -> *const c_char {
    // SAFETY: the caller's promise.
    let is_device = !path.is_null() && unsafe { CStr::from_ptr(path) } == CONTROL_DEVICE;
    // `carmine run` sets this. Under the tracer alone, the program runs on NVIDIA's driver or on none.
    if is_device && !crate::variable(c"CARMINE_RUNTIME").is_null() { STAND_IN.as_ptr() } else { path }
}

/// The function that one of ours hides. This takes no lock, since the caller may be a signal handler.
fn next(cache: &AtomicPtr<c_void>, name: *const c_char) -> *mut c_void {
    let mut address = cache.load(Ordering::Relaxed);
    if address.is_null() {
        // SAFETY: the macro below passes a C string. `dlvsym` comes second because it misses other preloads.
        address = unsafe {
            let newest = libc::dlsym(libc::RTLD_NEXT, name);
            if newest.is_null() { libc::dlvsym(libc::RTLD_NEXT, name, FIRST_GLIBC.as_ptr()) } else { newest }
        };
        cache.store(address, Ordering::Relaxed);
    }
    address
}

macro_rules! redirected {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) redirects $path:ident;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $ty),*) -> c_int {
            static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
            type Hidden = unsafe extern "C" fn($($ty),*) -> c_int;
            let address = next(&NEXT, concat!(stringify!($name), "\0").as_ptr().cast());
            // SAFETY: the caller keeps the contract of the hidden function, which has this signature.
            unsafe {
                let $path = redirect($path);
                let Some(hidden) = mem::transmute::<*mut c_void, Option<Hidden>>(address) else {
                    *libc::__errno_location() = libc::ENOSYS;
                    return -1;
                };
                hidden($($parameter),*)
            }
        }
    )*};
}

redirected! {
    fn access(path: *const c_char, mode: c_int) redirects path;
    fn stat(path: *const c_char, status: *mut c_void) redirects path;
    fn stat64(path: *const c_char, status: *mut c_void) redirects path;
    // What programs that were built before glibc 2.33 call.
    fn __xstat(version: c_int, path: *const c_char, status: *mut c_void) redirects path;
    fn __xstat64(version: c_int, path: *const c_char, status: *mut c_void) redirects path;
}
