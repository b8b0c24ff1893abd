//! A preloaded library that stands in front of a few functions of the C library, which frameworks call before CUDA.
//!
//! The loader's audit interface cannot do this: it does not see calls from code that was built with `-fno-plt`, as
//! conda-forge's is.

mod device_file;
mod xla;

use std::ffi::{CStr, c_char};

/// The C library's `getenv`, which ours hides. Allocators call that while they start, when `dlsym` is not safe.
fn variable(name: &CStr) -> *const c_char {
    unsafe extern "C" {
        /// It differs only in a privileged process, which ignores preloads.
        fn secure_getenv(name: *const c_char) -> *const c_char;
    }
    // SAFETY: the name is a C string.
    unsafe { secure_getenv(name.as_ptr()) }
}
