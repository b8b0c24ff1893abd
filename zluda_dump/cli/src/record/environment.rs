//! The variables that load the tracer, and those that make frameworks do what can be recorded.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use dump_capture::Settings;

const TRACER: &str = "libzluda_dump.so";
/// Outside `carmine run` it only has NVRTC and nvJitLink keep their PTX, and supplies a runtime that is missing.
const LOADER: &str = "libcarmine_loader.so";
/// Outside `carmine run` it only has XLA keep its PTX.
const PRELOAD: &str = "libcarmine_preload.so";

/// Run-time compilers keep only NVIDIA machine code unless they are told otherwise.
const TO_KEEP_PTX: [(&str, &str); 2] = [("CUPY_COMPILE_WITH_PTX", "1"), ("NVCC_APPEND_FLAGS", "-lineinfo")];

/// JAX takes most of the GPU as one allocation, which each launch would reach.
const FOR_DATA: [(&str, &str); 1] = [("XLA_PYTHON_CLIENT_PREALLOCATE", "false")];
/// XLA edits its graphs node by node, which hides their kernels. It also tunes by timing kernels, behind one
/// that spins until the host releases it.
const XLA_FOR_DATA: &str = "--xla_gpu_enable_command_buffer= --xla_gpu_autotune_level=0";

/// The variables to set. What the user has chosen stays.
pub fn for_recording(settings: &Settings) -> Result<Vec<(&'static str, OsString)>> {
    let folder = crate::library_folder()?.join("carmine");
    let tracer = folder.join(TRACER);
    ensure!(tracer.exists(), "{} is missing; keep bin/ and lib/ side by side", tracer.display());
    let has = |letters: &[u8]| folder.as_os_str().as_bytes().iter().any(|byte| letters.contains(byte));
    ensure!(!has(b":;"), "the loader cannot use a path with `:` or `;` in it; move {}", folder.display());

    let mut variables = Vec::from(settings.to_environment());
    let mut put_first = |name, item: &OsStr, separator: &str| {
        let rest = env::var_os(name).filter(|rest| !rest.is_empty());
        variables.push((name, Vec::from_iter([item].into_iter().chain(rest.as_deref())).join(separator.as_ref())));
    };
    let is_wanted = |list, name| {
        folder.join(name).exists() && !env::var_os(list).is_some_and(|list| list.to_string_lossy().contains(name))
    };
    // The first library of a name is the one that programs get, and `carmine run` has already listed its driver.
    let preloads = [TRACER].into_iter().chain(is_wanted("LD_PRELOAD", PRELOAD).then_some(PRELOAD));
    let preloads: Vec<OsString> = if has(b" ") {
        // LD_PRELOAD also splits at spaces.
        put_first("LD_LIBRARY_PATH", folder.as_ref(), ":");
        preloads.map(Into::into).collect()
    } else {
        preloads.map(|name| folder.join(name).into()).collect()
    };
    put_first("LD_PRELOAD", &preloads.join(":".as_ref()), ":");
    if is_wanted("LD_AUDIT", LOADER) {
        put_first("LD_AUDIT", folder.join(LOADER).as_ref(), ":");
    }
    // Of two flags the later wins. A value that does not begin with one is the name of a file of flags.
    let names_file = |flags: OsString| flags.as_bytes().trim_ascii().first().is_some_and(|&first| first != b'-');
    if settings.data && !env::var_os("XLA_FLAGS").is_some_and(names_file) {
        put_first("XLA_FLAGS", XLA_FOR_DATA.as_ref(), " ");
    }
    let defaults = TO_KEEP_PTX.into_iter().chain(FOR_DATA.into_iter().filter(|_| settings.data));
    variables
        .extend(defaults.filter(|(name, _)| env::var_os(name).is_none()).map(|(name, value)| (name, value.into())));
    Ok(variables)
}
