//! The environment that HIP sees while it starts, which is when it reads its settings.
//!
//! `setenv` and `unsetenv` move entries under other threads' feet. Here a reader always finds a whole list.

use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::ptr::null_mut;

unsafe extern "C" {
    /// Null, or a list of strings that a null ends.
    static mut environ: *mut *mut c_char;
}

/// Runs `start` without `CUDA_VISIBLE_DEVICES`.
///
/// HIP reads that variable too, by rules of its own, and would hide devices before our caller has seen them.
pub(crate) fn showing_all_devices<T>(start: impl FnOnce() -> T) -> T {
    const STAND_IN: &CStr = c"CUDA_VISIBLE_DEVICES_IS_HIDDEN=";
    let swap = |wanted: &[u8], new: *mut c_char| {
        // SAFETY: each place holds a string, and a reader sees either the old one or the new.
        unsafe { places().find(|&at| CStr::from_ptr(*at).to_bytes().starts_with(wanted)).map(|at| at.replace(new)) }
    };
    let hidden = swap(b"CUDA_VISIBLE_DEVICES=", STAND_IN.as_ptr().cast_mut());
    let result = start();
    hidden.and_then(|entry| swap(STAND_IN.to_bytes(), entry));
    result
}

/// Runs `start` with a variable set, unless the user has set it.
pub(crate) fn with_default<T>(name: &str, value: impl Display, start: impl FnOnce() -> T) -> T {
    let (None, Ok(entry)) = (std::env::var_os(name), CString::new(format!("{name}={value}"))) else { return start() };
    // SAFETY: neither list is freed, so a reader may go on with whichever list it found.
    unsafe {
        let entry = entry.into_raw();
        environ = places().map(|at| *at).chain([entry, null_mut()]).collect::<Vec<_>>().leak().as_mut_ptr();
        let result = start();
        // The entry is last, unless a variable was added meanwhile, and then it stays.
        places().last().filter(|&at| *at == entry).inspect(|at| at.write(null_mut()));
        result
    }
}

pub(crate) fn with_defaults<T>(settings: &[(String, String)], start: &dyn Fn() -> T) -> T {
    match settings {
        [] => start(),
        [(name, value), rest @ ..] => with_default(name, value, || with_defaults(rest, start)),
    }
}

/// The addresses of the entries.
fn places() -> impl Iterator<Item = *mut *mut c_char> {
    // SAFETY: the walk stops at the null that ends the list.
    unsafe {
        let first = Some(environ).filter(|list| !list.is_null());
        std::iter::successors(first, |at| Some(at.wrapping_add(1))).take_while(|&at| !(*at).is_null())
    }
}

#[cfg(test)]
mod tests {
    use std::env;

    #[test]
    fn a_default_lasts_for_the_start_and_yields_to_the_user() {
        let before: Vec<_> = env::vars_os().collect();
        assert_eq!(super::with_default("NO_SUCH_SETTING", 8, || env::var("NO_SUCH_SETTING")).as_deref(), Ok("8"));
        assert_eq!(super::with_default("PATH", 8, || env::var_os("PATH")), env::var_os("PATH"));
        assert_eq!(env::vars_os().collect::<Vec<_>>(), before);
    }
}
