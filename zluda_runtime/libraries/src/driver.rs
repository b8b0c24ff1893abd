//! The little that the libraries need of the driver: a context, copies, kernels of their own, and a way into streams.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_api::library_call::{self, Call, Table, Target};
use cuda_api::*;
use hip_backend::raw::hipStream_t;
use libloading::Library;
use once_cell::sync::OnceCell;
use rocm_libraries::Queue;

use crate::error::{Error, Result};

macro_rules! functions {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*);)*) => {$(
        /// # Safety
        /// The arguments must be what CUDA documents for this function.
        pub unsafe fn $name($($parameter: $ty),*) -> Result {
            static FUNCTION: OnceCell<unsafe extern "C" fn($($ty),*) -> CUresult> = OnceCell::new();
            // SAFETY: the type is the header's, and the caller vouches for the arguments.
            check(unsafe { FUNCTION.get_or_try_init(|| resolve(stringify!($name)))?($($parameter),*) })
        }
    )*};
}

functions! {
    fn cuInit(flags: u32);
    fn cuGetExportTable(table: *mut *const Table, id: *const [u8; 16]);
    fn cuCtxGetCurrent(context: *mut CUcontext);
    fn cuCtxSetCurrent(context: CUcontext);
    fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    fn cuStreamCreate(stream: *mut CUstream, flags: u32);
    fn cuStreamDestroy_v2(stream: CUstream);
    fn cuCtxPushCurrent_v2(context: CUcontext);
    fn cuCtxPopCurrent_v2(context: *mut CUcontext);
    fn cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    fn cuCtxGetDevice(device: *mut CUdevice);
    fn cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    fn cuStreamGetCaptureInfo_v3(stream: CUstream, status: *mut CUstreamCaptureStatus, id: *mut u64,
        graph: *mut CUgraph, ends: *mut *const CUgraphNode, edges: *mut *const CUgraphEdgeData, count: *mut usize);
    fn cuStreamUpdateCaptureDependencies_v2(stream: CUstream, ends: *const CUgraphNode, edges: *const CUgraphEdgeData,
        count: usize, flags: u32);
    fn cuEventCreate(event: *mut CUevent, flags: u32);
    fn cuEventRecord(event: CUevent, stream: CUstream);
    fn cuEventSynchronize(event: CUevent);
    fn cuEventDestroy_v2(event: CUevent);
    fn cuStreamSynchronize(stream: CUstream);
    fn cuMemAlloc_v2(address: *mut CUdeviceptr, size: usize);
    fn cuMemFree_v2(address: CUdeviceptr);
    fn cuMemcpyAsync(to: CUdeviceptr, from: CUdeviceptr, size: usize, stream: CUstream);
    fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream);
    fn cuLibraryLoadData(library: *mut CUlibrary, code: *const c_void, options: *mut CUjit_option,
        values: *mut *mut c_void, count: u32, library_options: *mut CUlibraryOption, library_values: *mut *mut c_void,
        library_count: u32);
    fn cuLibraryGetKernel(kernel: *mut CUkernel, library: CUlibrary, name: *const c_char);
}

/// # Safety
/// `F` must be the type of a pointer to the function called `name`.
unsafe fn resolve<F: Copy>(name: &str) -> Result<F> {
    static LIBRARY: OnceCell<Library> = OnceCell::new();
    // SAFETY: a CUDA driver does nothing until it is called, and this one is never closed.
    let function =
        unsafe { LIBRARY.get_or_try_init(|| Library::new("libcuda.so.1")).and_then(|it| it.get(name.as_bytes())) };
    function.map(|function| *function).map_err(|_| Error::OtherDriver)
}

pub fn check(status: CUresult) -> Result {
    if status == CUDA_SUCCESS { Ok(()) } else { Err(Error::Driver(status)) }
}

/// Launches a kernel as a step of the [`Work`] that was given this target.
///
/// # Safety
/// There must be a pointer to each of the kernel's arguments.
pub unsafe fn launch_in(
    target: &Target,
    kernel: CUkernel,
    shape: [[u32; 3]; 2],
    arguments: &mut [*mut c_void],
) -> Result {
    // SAFETY: the caller's promise.
    check(unsafe { (table()?.launch)(target, kernel, &shape, arguments.as_mut_ptr()) })
}

pub fn table() -> Result<&'static Table> {
    static TABLE: OnceCell<&Table> = OnceCell::new();
    let find = || {
        let mut table = std::ptr::null();
        // SAFETY: the pointers lead to a pointer and a UUID, and the table lasts as long as the driver.
        unsafe { cuGetExportTable(&mut table, &library_call::TABLE).ok().and(table.as_ref()) }.ok_or(Error::OtherDriver)
    };
    TABLE.get_or_try_init(find).copied()
}

pub fn current_context() -> Result<CUcontext> {
    let mut context = CUcontext::NULL;
    // SAFETY: the pointer leads to a handle.
    unsafe { cuCtxGetCurrent(&mut context) }.map(|()| context)
}

/// The context in which a handle or a plan was made.
#[derive(Clone, Copy)]
pub struct Home(CUcontext);

impl Home {
    /// The thread's context. NVIDIA's libraries use the runtime, so without one it is the first device's primary one.
    pub fn new() -> Result<Self> {
        // SAFETY: it takes a number.
        unsafe { cuInit(0) }?;
        table()?;
        let mut context = current_context()?;
        if context.is_null() {
            // SAFETY: the pointer leads to a handle.
            unsafe { cuDevicePrimaryCtxRetain(&mut context, 0).and_then(|()| cuCtxSetCurrent(context)) }?;
        }
        Ok(Self(context))
    }

    /// Gives it to a thread that has no context yet.
    pub fn enter(self) -> Result {
        // SAFETY: the driver looks the handle up.
        if current_context()?.is_null() { unsafe { cuCtxSetCurrent(self.0) } } else { Ok(()) }
    }
}

/// Follows the end of a handle or a plan, which waits for the GPU in NVIDIA's libraries too.
pub fn give_back(workspaces: fn() -> rocm_libraries::Result) {
    // After a fork, during exit or on a GPU that has failed, nothing can be freed and nothing is lost by that.
    if current_context().is_ok() {
        _ = workspaces();
    }
}

/// It must own all that it needs of the host, and be fit to run many times and on any thread. `Send` cannot say that
/// here, since it holds the program's pointers to device memory.
pub type Work = Box<dyn Fn(&mut Queue, &Target) -> Result>;

thread_local! {
    /// Why the work that the driver has just run on this thread failed.
    static FAILURE: Cell<Option<Box<Error>>> = const { Cell::new(None) };
}

/// Runs `work` in a stream's order, or records it if the stream is being captured. With `waits`, it has finished when
/// this returns, and cannot be captured.
pub fn enqueue(stream: CUstream, waits: bool, work: Work) -> Result {
    let enqueue = table()?.enqueue;
    let call = Call { closure: Box::into_raw(Box::new(work)).cast(), run, release, waits, has_peers: false };
    // SAFETY: `run` and `release` take the closure for what it is.
    let status = unsafe { enqueue(stream, call) };
    check(status).map_err(|error| FAILURE.try_with(Cell::take).ok().flatten().map_or(error, |cause| *cause))
}

unsafe extern "C" fn run(closure: *mut c_void, target: Target) -> CUresult {
    let has_finished = |owner| table().is_ok_and(|table| (table.has_finished)(CUstream(owner)));
    let Target { device, stream, owner, .. } = target;
    // SAFETY: the closure is what `enqueue` made, and the driver has activated the stream's device.
    let body = || unsafe {
        Queue::with(device, hipStream_t(stream), owner.0, has_finished, |queue| {
            (*closure.cast::<Work>())(queue, &target)
        })
    };
    let Err(error) = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::Panicked)) else { return CUDA_SUCCESS };
    let is_returned = !target.is_replay && FAILURE.try_with(|last| last.set(Some(Box::new(error.clone())))).is_ok();
    if !is_returned && !matches!(error, Error::Rocm(rocm_libraries::Error::Ended)) {
        error.tell("a library's call in a graph");
    }
    CUDA_ERROR_INVALID_VALUE
}

unsafe extern "C" fn release(closure: *mut c_void) {
    // SAFETY: the closure is what `enqueue` made, and the driver releases it once.
    drop(unsafe { Box::from_raw(closure.cast::<Work>()) });
}
