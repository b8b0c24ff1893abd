//! cuBLASXt: level 3 on matrices in any memory. They are copied to the first of the selected GPUs, and back.

mod resident;
mod routines;

use std::sync::Arc;

use cuda_api::{CUcontext, CUdevice};
use parking_lot::Mutex;
use rocm_libraries::{BlasHandle, Queue};
pub use routines::*;

use super::Blas;
use crate::driver::{
    self, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2, cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRetain, cuInit,
};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

static HANDLES: Handles<Mutex<Settings>> = Handles::new(16);

struct Settings {
    device: Option<PrimaryContext>,
    block: i32,
    /// A hint, since the driver copies from any memory.
    pinning: cublasXtPinnedMemMode_t,
}

struct PrimaryContext(CUdevice, CUcontext);

impl Drop for PrimaryContext {
    fn drop(&mut self) {
        // SAFETY: it takes a number. It fails only once the driver has gone.
        _ = unsafe { cuDevicePrimaryCtxRelease_v2(self.0) };
    }
}

pub struct Xt(Arc<Mutex<Settings>>);

impl Parameter<cublasXtHandle_t> for Xt {
    unsafe fn take(handle: cublasXtHandle_t) -> Result<Self> {
        HANDLES.get(handle.0).map(Self)
    }
}

impl Xt {
    /// A product goes by tiles, so that it may be larger than the GPU's memory. Nothing is computed during a copy, so a
    /// tile is several of the program's blocks wide.
    pub(super) fn tile_side(&self) -> usize {
        8 * self.0.lock().block as usize
    }

    /// Runs `work` in the selected GPU's context.
    pub(super) fn run(&self, work: impl FnOnce(Blas) -> Result) -> Result {
        let context = self.0.lock().device.as_ref().map(|device| device.1).ok_or(Error::InvalidHandle)?;
        // SAFETY: the driver looks the handle up, and the second pointer leads to one.
        unsafe {
            cuCtxPushCurrent_v2(context)?;
            let outcome = Blas::unlisted().and_then(work);
            cuCtxPopCurrent_v2(&mut CUcontext::default()).and(outcome)
        }
    }
}

pub fn cublasXtCreate(handle: Out<cublasXtHandle_t>) -> Result {
    let settings = Settings { device: None, block: 1024, pinning: CUBLASXT_PINNING_DISABLED };
    handle.give(cublasXtHandle_t(HANDLES.insert(Mutex::new(settings))))
}

pub fn cublasXtDestroy(handle: cublasXtHandle_t) -> Result {
    HANDLES.remove(handle.0).map(|_settings| driver::give_back(Queue::give_back::<BlasHandle>))
}

pub fn cublasXtDeviceSelect(xt: Xt, count: i32, &device: &CUdevice) -> Result {
    let (mut settings, mut context) = (xt.0.lock(), CUcontext::NULL);
    ensure(count > 0 && settings.device.is_none())?;
    // SAFETY: the pointer leads to a handle.
    unsafe { cuInit(0).and_then(|()| cuDevicePrimaryCtxRetain(&mut context, device)) }?;
    settings.device = Some(PrimaryContext(device, context));
    Ok(())
}

pub fn cublasXtGetBlockDim(xt: Xt, block: Out<i32>) -> Result {
    block.give(xt.0.lock().block)
}

pub fn cublasXtSetBlockDim(xt: Xt, block: i32) -> Result {
    ensure(block > 0).map(|()| xt.0.lock().block = block)
}

pub fn cublasXtGetPinningMemMode(xt: Xt, mode: Out<cublasXtPinnedMemMode_t>) -> Result {
    mode.give(xt.0.lock().pinning)
}

pub fn cublasXtSetPinningMemMode(xt: Xt, mode: cublasXtPinnedMemMode_t) -> Result {
    ensure(mode.name().is_some()).map(|()| xt.0.lock().pinning = mode)
}

/// This and the next offer the CPU for a share of the work. The GPU does all of it.
pub fn cublasXtSetCpuRoutine(_: Xt, routine: cublasXtBlasOp_t, ty: cublasXtOpType_t, _function: *mut c_void) -> Result {
    ensure(routine.0 < CUBLASXT_ROUTINE_MAX.0 && ty.name().is_some())
}

pub fn cublasXtSetCpuRatio(xt: Xt, routine: cublasXtBlasOp_t, ty: cublasXtOpType_t, _ratio: f32) -> Result {
    cublasXtSetCpuRoutine(xt, routine, ty, std::ptr::null_mut())
}
