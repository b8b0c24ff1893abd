//! What RCCL needs beyond its declarations, to work in a process that also has a library with NCCL's names.

mod streams;

use std::ffi::{CStr, c_char};

use hip_backend::imports;
use hip_backend::raw as hip;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
pub use streams::{DryStream, awaiting_device};

use crate::Result;
use crate::load::{Symbol, join_hip};
use crate::raw::rccl::{RCCL, ncclComm_t};

/// Must come before any other call.
pub fn load() -> Result {
    const FILE: &str = "librccl";
    static ADAPTED: OnceCell<()> = OnceCell::new();
    RCCL.load()?;
    let adapt = || {
        // It calls a score of its functions by their exported names, which a program's libnccl would capture.
        imports::prefer_own(FILE, library_manifest::RCCL.prefix)?;
        let replacements = [
            ("getenv", setting as _),
            ("hipStreamCreateWithFlags", streams::create as _),
            ("hipStreamDestroy", streams::destroy as _),
            ("hipStreamSynchronize", streams::synchronize as _),
        ];
        // SAFETY: the types are the C library's and HIP's.
        unsafe { imports::replace(FILE, &replacements) }
    };
    ADAPTED.get_or_try_init(adapt).map_err(hip_backend::Error::from)?;
    Ok(())
}

/// The environment as RCCL sees it.
unsafe extern "C" fn setting(name: *const c_char) -> *const c_char {
    // SAFETY: the caller passes a string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        // Without it RCCL refuses an MI300 or MI350 whose firmware is old or unknown, for the sake of speed alone. To
        // set it for ROCr would let every queue keep the largest scratch memory that any kernel has ever had.
        b"HSA_NO_SCRATCH_RECLAIM" => c"1".as_ptr(),
        // A communicator that does not block launches from a thread of its own, when the stream is no longer ours.
        b"NCCL_COMM_BLOCKING" => std::ptr::null(),
        // SAFETY: as above.
        _ => unsafe { libc::getenv(name) },
    }
}

/// RCCL's latest warning in any thread, unless it was also the latest when this was last asked.
pub fn new_warning() -> Option<String> {
    static KNOWN: Mutex<String> = Mutex::new(String::new());
    let warning = last_warning().ok()?;
    (std::mem::replace(&mut *KNOWN.lock(), warning.clone()) != warning).then_some(warning)
}

fn last_warning() -> Result<String> {
    type Function = unsafe extern "C" fn(ncclComm_t) -> *const c_char;
    static SYMBOL: Symbol = Symbol::new(&RCCL, "ncclGetLastError");
    // SAFETY: the type is the header's, the communicator is not used, and the answer is a static string.
    SYMBOL.call(|address| unsafe {
        CStr::from_ptr(std::mem::transmute::<usize, Function>(address)(ncclComm_t(0))).to_string_lossy().into_owned()
    })
}

/// Chooses the GPU of the communicators that this thread makes next.
pub fn set_device(device: i32) -> Result {
    join_hip()?;
    // SAFETY: it takes a number.
    Ok(unsafe { hip::hipSetDevice(device) }?)
}
