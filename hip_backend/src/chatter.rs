//! Sends ROCr's debugging lines to the trace.
//!
//! A ROCr that was built with assertions, as Debian's is, writes to stderr about things that HIP goes on to handle,
//! such as a copy that it does another way, or an allocation that the program is told has failed. No setting stops
//! that, so ROCr gets a `stderr` of ours. What a release build would write too still reaches the real one.

use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::ptr::null_mut;
use std::slice;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use crate::imports;

/// How the lines of `debug_print` and `debug_warning` begin that a healthy process can meet.
const DEBUGGING_LINES: [&str; 8] = [
    "HSA exception: ",
    "Warning: ",
    "Signal 0x",
    "Failed to map requested scratch",
    "  Could not allocate alt scratch",
    "IOLINK is missing",
    "Loading '",
    "LoadLib(",
];
/// The line that follows the one about scratch begins with a number.
const DEBUGGING_END: &str = "% occupancy.\n";

#[repr(C)]
struct CookieFunctions {
    read: *const c_void,
    write: unsafe extern "C" fn(*mut c_void, *const u8, usize) -> isize,
    seek: *const c_void,
    close: *const c_void,
}

unsafe extern "C" {
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, functions: CookieFunctions) -> *mut libc::FILE;
}

/// Comes between loading HIP and starting it.
pub(crate) fn divert() -> io::Result<()> {
    static STDERR: AtomicPtr<libc::FILE> = AtomicPtr::new(null_mut());
    let functions = CookieFunctions { read: null_mut(), write, seek: null_mut(), close: null_mut() };
    // SAFETY: the stream is never closed, and the replacement is a variable that holds a stream, as `stderr` is.
    unsafe {
        let stream = fopencookie(null_mut(), c"w".as_ptr(), functions);
        if stream.is_null() {
            return Err(io::Error::last_os_error());
        }
        // Without a buffer, each `fprintf` comes as one write.
        libc::setvbuf(stream, null_mut(), libc::_IONBF, 0);
        STDERR.store(stream, Relaxed);
        imports::replace("libhsa-runtime", &[("stderr", STDERR.as_ptr().cast())])
    }
}

unsafe extern "C" fn write(_: *mut c_void, start: *const u8, count: usize) -> isize {
    // SAFETY: the C library passes that many bytes.
    let bytes = unsafe { slice::from_raw_parts(start, count) };
    let text = String::from_utf8_lossy(bytes);
    if DEBUGGING_LINES.iter().any(|line| text.starts_with(line)) || text.ends_with(DEBUGGING_END) {
        tracing::debug!("ROCr: {}", text.trim());
    } else {
        // A closed stderr is the program's choice.
        _ = io::stderr().write_all(bytes);
    }
    count as isize
}
