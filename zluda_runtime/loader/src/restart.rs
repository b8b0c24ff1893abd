//! Starts the process again as it was started, which is harmless while none of the program's code has run.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fs, ptr};

/// Returns only if it cannot.
pub fn with_variable(name: &str, value: &str) -> Option<()> {
    // Unlike the program's own arguments, these still have those of a dynamic loader that was run as a command.
    let command_line = fs::read("/proc/self/cmdline").ok()?;
    let arguments = command_line.split_inclusive(|&byte| byte == 0).map(CStr::from_bytes_with_nul);
    let arguments: Vec<_> = arguments.collect::<Result<_, _>>().ok()?;
    let others = env::vars_os().filter(|(other, _)| other != name);
    let entries = others.chain([(name.into(), value.into())]);
    let entries = entries.map(|(name, value)| CString::new([name.as_bytes(), b"=", value.as_bytes()].concat()));
    let entries: Vec<_> = entries.collect::<Result<_, _>>().ok()?;
    let path = CString::new(executable()?.into_os_string().into_vec()).ok()?;
    // SAFETY: each list holds C strings and ends with a null. `Command` would reset the handling of SIGPIPE.
    unsafe { libc::execve(path.as_ptr(), list(&arguments).as_ptr(), list(&entries).as_ptr()) };
    None
}

/// By the name that it was started under, which becomes the process's, unless that is a script's.
fn executable() -> Option<PathBuf> {
    // SAFETY: the kernel gives every process this C string.
    let named = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const c_char) };
    let (named, running) = (Path::new(OsStr::from_bytes(named.to_bytes())), Path::new("/proc/self/exe"));
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    let same = [named.to_owned(), env::current_exe().ok()?].into_iter().find(|it| identity(it) == identity(running));
    Some(same.unwrap_or_else(|| running.into()))
}

fn list(strings: &[impl AsRef<CStr>]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ref().as_ptr()).chain([ptr::null()]).collect()
}
