//! A communicator's GPU, as CUDA and as HIP number it.

use cuda_api::{CUcontext, CUdevice};

use crate::driver::{self, Home, cuCtxGetDevice, cuCtxPopCurrent_v2, cuCtxPushCurrent_v2};
use crate::driver::{cuDevicePrimaryCtxRetain, cuInit};
use crate::prelude::*;

#[derive(Clone, Copy)]
pub struct Device {
    pub ordinal: CUdevice,
    /// HIP sees every GPU, whatever `CUDA_VISIBLE_DEVICES` says.
    pub hip: i32,
    /// It is never released, as NVIDIA's runtime would not.
    primary: CUcontext,
}

impl Device {
    /// That of the thread's context. This, like `new`, loads RCCL.
    pub fn current() -> Result<Self> {
        Home::new()?;
        Self::new(current_ordinal()?)
    }

    pub fn new(ordinal: CUdevice) -> Result<Self> {
        // SAFETY: it takes a number.
        unsafe { cuInit(0) }?;
        let (hip, mut primary) = ((driver::table()?.hip_device)(ordinal), CUcontext::NULL);
        ensure(hip >= 0)?;
        rocm_libraries::raw::rccl::RCCL.check(hip)?;
        rocm_libraries::rccl::load()?;
        // SAFETY: the pointer leads to a handle.
        unsafe { cuDevicePrimaryCtxRetain(&mut primary, ordinal) }?;
        Ok(Self { ordinal, hip, primary })
    }

    /// Runs `work` in a context of this device, so that a default stream means this device's.
    pub fn within<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_there = !driver::current_context()?.is_null() && current_ordinal()? == self.ordinal;
        if is_there { work() } else { in_context(self.primary, work) }
    }
}

fn current_ordinal() -> Result<CUdevice> {
    let mut ordinal = 0;
    // SAFETY: the pointer leads to a number.
    unsafe { cuCtxGetDevice(&mut ordinal) }.map(|()| ordinal)
}

pub fn in_context<T>(context: CUcontext, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the driver looks the handle up.
    unsafe { cuCtxPushCurrent_v2(context) }?;
    let outcome = work();
    // SAFETY: the pointer leads to a handle.
    unsafe { cuCtxPopCurrent_v2(&mut CUcontext::default()) }.and(outcome)
}
