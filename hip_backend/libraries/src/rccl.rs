//! What RCCL needs beyond its declarations, to work in a process that also has a library with NCCL's names.

use std::cell::Cell;
use std::ffi::{CStr, c_char};

use hip_backend::imports;
use hip_backend::raw::{self as hip, hipGraph_t, hipStream_t};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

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
        // SAFETY: the types are the C library's and HIP's.
        unsafe { imports::replace(FILE, &[("getenv", setting as _), ("hipStreamSynchronize", synchronize as _)]) }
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

thread_local! {
    static AWAITS_DEVICE: Cell<bool> = const { Cell::new(false) };
}

/// For a shrink that aborts. That raises a flag for the kernels, waits for a stream of RCCL's own, and lowers the flag
/// again. But most kernels have left no trace in that stream, and would miss the flag. So the wait covers the GPU.
pub fn awaiting_device<T>(call: impl FnOnce() -> T) -> T {
    AWAITS_DEVICE.set(true);
    let outcome = call();
    AWAITS_DEVICE.set(false);
    outcome
}

unsafe extern "C" fn synchronize(stream: hipStream_t) -> hip::hipError_t {
    // SAFETY: the stream is the caller's.
    let waited =
        unsafe { if AWAITS_DEVICE.take() { hip::hipDeviceSynchronize() } else { hip::hipStreamSynchronize(stream) } };
    waited.map_or_else(|error| error.status().unwrap_or(hip::hipErrorUnknown), |()| hip::hipSuccess)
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

/// A stream whose work is thrown away: HIP captures it, and the graph is never launched.
pub struct DryStream {
    device: i32,
    pub raw: hipStream_t,
}

/// With their devices. Each of HIP's streams costs a hardware queue.
static SPARE_STREAMS: Mutex<Vec<(i32, hipStream_t)>> = Mutex::new(Vec::new());

impl DryStream {
    pub fn new(device: i32) -> Result<Self> {
        set_device(device)?;
        let spare = SPARE_STREAMS.lock().extract_if(.., |&mut (owner, _)| owner == device).next();
        let mut raw = spare.map(|(_, raw)| raw).unwrap_or_default();
        // SAFETY: the pointer leads to a handle, and nobody else has the stream.
        unsafe {
            if spare.is_none() {
                hip::hipStreamCreateWithPriority(&mut raw, hip::hipStreamNonBlocking, 0)?;
            }
            let stream = Self { device, raw };
            hip::hipStreamBeginCapture(raw, hip::hipStreamCaptureModeRelaxed)?;
            Ok(stream)
        }
    }
}

impl Drop for DryStream {
    fn drop(&mut self) {
        let mut graph = hipGraph_t::default();
        // SAFETY: the pointer leads to a handle, and the stream and the graph are ours.
        unsafe {
            match hip::hipStreamEndCapture(self.raw, &mut graph).and_then(|()| hip::hipGraphDestroy(graph)) {
                Ok(()) => SPARE_STREAMS.lock().push((self.device, self.raw)),
                Err(_) => _ = hip::hipStreamDestroy(self.raw),
            }
        }
    }
}
