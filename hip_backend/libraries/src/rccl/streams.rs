//! The streams that RCCL makes for itself, and those in which it is only to get ready.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use hip_backend::raw::{self as hip, hipError_t, hipGraph_t, hipStream_t};
use parking_lot::Mutex;

use super::set_device;
use crate::Result;

/// By device.
static SHARED: Mutex<BTreeMap<i32, hipStream_t>> = Mutex::new(BTreeMap::new());

thread_local! {
    static DRY_STREAMS: Cell<usize> = const { Cell::new(0) };
    static AWAITS_DEVICE: Cell<bool> = const { Cell::new(false) };
}

fn status_of(outcome: hip_backend::Result<()>) -> hipError_t {
    outcome.map_or_else(|error| error.status().unwrap_or(hip::hipErrorUnknown), |()| hip::hipSuccess)
}

fn new_stream() -> hip_backend::Result<hipStream_t> {
    let mut stream = hipStream_t::default();
    // SAFETY: the pointer leads to a handle.
    unsafe { hip::hipStreamCreateWithPriority(&mut stream, hip::hipStreamNonBlocking, 0) }.map(|()| stream)
}

/// RCCL makes three streams for each communicator, for short copies as it sets up. It counts on HIP to put them in a
/// few hardware queues, but here each would get its own, and a GPU has room for about two dozen at a time. So they are
/// all one stream, except for those that are about to join a capture.
pub(super) unsafe extern "C" fn create(stream: *mut hipStream_t, _flags: u32) -> hipError_t {
    let shared = || {
        let mut device = 0;
        // SAFETY: the pointer leads to a number.
        unsafe { hip::hipGetDevice(&mut device) }?;
        match SHARED.lock().entry(device) {
            Entry::Occupied(known) => Ok(*known.get()),
            Entry::Vacant(place) => Ok(*place.insert(new_stream()?)),
        }
    };
    let made = if DRY_STREAMS.get() == 0 { shared() } else { new_stream() };
    // SAFETY: the caller passes a place for a handle.
    status_of(made.map(|made| unsafe { stream.write(made) }))
}

pub(super) unsafe extern "C" fn destroy(stream: hipStream_t) -> hipError_t {
    let is_shared = SHARED.lock().values().any(|&shared| shared == stream);
    // SAFETY: the stream is the caller's.
    if is_shared { hip::hipSuccess } else { status_of(unsafe { hip::hipStreamDestroy(stream) }) }
}

pub(super) unsafe extern "C" fn synchronize(stream: hipStream_t) -> hipError_t {
    // SAFETY: the stream is the caller's.
    status_of(unsafe {
        if AWAITS_DEVICE.take() { hip::hipDeviceSynchronize() } else { hip::hipStreamSynchronize(stream) }
    })
}

/// For a shrink that aborts. That raises a flag for the kernels, waits for a stream of RCCL's own, and lowers the flag
/// again. But most kernels have left no trace in that stream, and would miss the flag. So the wait covers the GPU.
pub fn awaiting_device<T>(call: impl FnOnce() -> T) -> T {
    AWAITS_DEVICE.set(true);
    let outcome = call();
    AWAITS_DEVICE.set(false);
    outcome
}

/// A stream whose work is thrown away: HIP captures it, and the graph is never launched. It must stay on its
/// thread.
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
        let raw = spare.map_or_else(new_stream, |(_, raw)| Ok(raw))?;
        let stream = Self { device, raw };
        DRY_STREAMS.set(DRY_STREAMS.get() + 1);
        // SAFETY: nobody else has the stream.
        unsafe { hip::hipStreamBeginCapture(raw, hip::hipStreamCaptureModeRelaxed) }?;
        Ok(stream)
    }
}

impl Drop for DryStream {
    fn drop(&mut self) {
        DRY_STREAMS.set(DRY_STREAMS.get() - 1);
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
