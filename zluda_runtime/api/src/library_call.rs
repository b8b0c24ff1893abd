//! The export table through which Carmine's maths libraries put work into the driver's streams. It is no part of CUDA.
//!
//! A library cannot just ask for a stream's HIP handle: HIP never sees a capture, so the work would run at once and be
//! missing from the graph. It hands over a closure instead, which the driver runs now, or keeps for every launch.

use std::ffi::c_void;

use crate::{CUdevice, CUkernel, CUresult, CUstream};

/// The table's UUID. Its last byte is the version of this interface.
pub const TABLE: [u8; 16] = *b"carmine-library4";

#[repr(C)]
pub struct Table {
    pub size: usize,
    pub enqueue: Enqueue,
    /// Whether a [`Target::owner`] is known to have no work left. It may have been destroyed.
    pub has_finished: extern "C" fn(CUstream) -> bool,
    pub launch: Launch,
    /// Whether a call for this stream would have to wait on the host for its turn.
    pub has_backlog: extern "C" fn(CUstream) -> bool,
    /// HIP's number for a device, or -1 if there is no such device.
    pub hip_device: extern "C" fn(CUdevice) -> i32,
}

/// Takes the call over whether or not it succeeds.
pub type Enqueue = unsafe extern "C" fn(CUstream, Call) -> CUresult;

/// Launches a kernel as a step of a call that is running. Its grid and block follow, and a pointer to each argument.
pub type Launch = unsafe extern "C" fn(&Target, CUkernel, &[[u32; 3]; 2], *mut *mut c_void) -> CUresult;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Call {
    pub closure: *mut c_void,
    /// May be called many times, from any thread.
    pub run: unsafe extern "C" fn(closure: *mut c_void, Target) -> CUresult,
    pub release: unsafe extern "C" fn(closure: *mut c_void),
    /// It gives the host an answer, which no graph could.
    pub waits: bool,
    /// Its kernels go on until those of another stream, GPU or process have done their part.
    pub has_peers: bool,
}

/// Where a call is to run, in HIP's terms. The device is the calling thread's.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Target {
    pub device: i32,
    pub stream: usize,
    /// The driver's name for the stream, which no other ever gets.
    pub owner: CUstream,
    /// A graph is being launched, and the library's own function has long returned.
    pub is_replay: bool,
    /// The GPU's matrix instructions take subnormal f16 and bf16 factors for zero.
    pub flushes_halves: bool,
    /// The driver's own record of the stream, which lasts as long as the call runs.
    pub record: *const c_void,
}
