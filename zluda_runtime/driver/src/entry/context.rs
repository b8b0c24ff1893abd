//! Contexts.

use cuda_api::*;

use crate::context::current;
use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out, slice};

/// What `cuCtxGetApiVersion` says of a context with 64-bit addresses. NVIDIA's runtime accepts no other.
const API_VERSION: u32 = 3020;

pub fn cuDevicePrimaryCtxRetain(call: Call, context: Out<CUcontext>, device: CUdevice) -> Result<()> {
    let primary = call.driver.primary(device)?;
    primary.retain(call.driver)?;
    context.give(primary.handle)
}

/// The first version forgives a release too many.
pub fn cuDevicePrimaryCtxRelease(call: Call, device: CUdevice) -> Result<()> {
    call.driver.primary(device)?.release().ok();
    Ok(())
}

pub fn cuDevicePrimaryCtxRelease_v2(call: Call, device: CUdevice) -> Result<()> {
    call.driver.primary(device)?.release().map(drop)
}

/// The first version also drops every reference.
pub fn cuDevicePrimaryCtxReset(call: Call, device: CUdevice) -> Result<()> {
    let primary = call.driver.primary(device)?;
    while primary.release().is_ok() {}
    primary.set_flags(0)
}

pub fn cuDevicePrimaryCtxReset_v2(call: Call, device: CUdevice) -> Result<()> {
    let primary = call.driver.primary(device)?;
    primary.reset();
    primary.set_flags(0)
}

/// The first version cannot change an active context.
pub fn cuDevicePrimaryCtxSetFlags(call: Call, device: CUdevice, flags: u32) -> Result<()> {
    if call.driver.primary(device)?.context().is_ok() {
        return Err(Error::refused(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, "the primary context is active"));
    }
    cuDevicePrimaryCtxSetFlags_v2(call, device, flags)
}

pub fn cuDevicePrimaryCtxSetFlags_v2(call: Call, device: CUdevice, flags: u32) -> Result<()> {
    call.driver.primary(device)?.set_flags(flags)
}

pub fn cuDevicePrimaryCtxGetState(call: Call, device: CUdevice, flags: Out<u32>, active: Out<i32>) -> Result<()> {
    let primary = call.driver.primary(device)?;
    flags.set(primary.flags());
    active.give(primary.context().is_ok().into())
}

pub fn cuCtxCreate_v2(call: Call, context: Out<CUcontext>, flags: u32, device: CUdevice) -> Result<()> {
    context.give(call.driver.create_context(device, flags)?)
}

pub unsafe fn cuCtxCreate_v3(
    call: Call,
    context: Out<CUcontext>,
    affinities: *mut CUexecAffinityParam,
    count: i32,
    flags: u32,
    device: CUdevice,
) -> Result<()> {
    // SAFETY: the program gave the array's length.
    if !unsafe { slice(affinities, count.try_into().map_err(|_| Error::InvalidValue)?) }?.is_empty() {
        return Err(Error::refused(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "the device has no execution affinity"));
    }
    cuCtxCreate_v2(call, context, flags, device)
}

pub unsafe fn cuCtxCreate_v4(
    call: Call,
    context: Out<CUcontext>,
    parameters: Option<&CUctxCreateParams>,
    flags: u32,
    device: CUdevice,
) -> Result<()> {
    let given = parameters.copied().unwrap_or_default();
    if !given.cigParams.is_null() {
        return Err(Error::unsupported("a context inside a graphics queue"));
    }
    // SAFETY: the array is passed on with its length.
    unsafe { cuCtxCreate_v3(call, context, given.execAffinityParams, given.numExecAffinityParams, flags, device) }
}

pub fn cuCtxDestroy_v2(call: Call, context: CUcontext) -> Result<()> {
    ensure(!context.is_null())?;
    call.destroy_context(&*call.anchor(context)?)
}

pub fn cuCtxAttach(call: Call, context: Out<CUcontext>, flags: u32) -> Result<()> {
    ensure(flags == 0)?;
    let anchor = call.anchor(CUcontext::NULL)?;
    anchor.retain(call.driver)?;
    context.give(anchor.handle)
}

pub fn cuCtxDetach(call: Call, context: CUcontext) -> Result<()> {
    let anchor = call.anchor(CUcontext::NULL)?;
    if anchor.handle != context || anchor.green.is_some() {
        return Err(Error::InvalidContext);
    }
    if anchor.release()? && !anchor.is_primary { call.destroy_context(&anchor) } else { Ok(()) }
}

pub fn cuCtxPushCurrent_v2(call: Call, context: CUcontext) -> Result<()> {
    ensure(!context.is_null())?;
    call.anchor(context).map(|_| current::push(context))
}

pub fn cuCtxPopCurrent_v2(_: Call, context: Option<Out<CUcontext>>) -> Result<()> {
    let popped = current::pop().ok_or(Error::InvalidContext)?;
    context.map_or(Ok(()), |context| context.give(popped))
}

pub use {
    cuCtxDestroy_v2 as cuCtxDestroy, cuCtxPopCurrent_v2 as cuCtxPopCurrent, cuCtxPushCurrent_v2 as cuCtxPushCurrent,
};

pub fn cuCtxSetCurrent(call: Call, context: CUcontext) -> Result<()> {
    if !context.is_null() {
        call.device_of(context)?;
    }
    current::set(context);
    Ok(())
}

pub fn cuCtxGetCurrent(_: Call, context: Out<CUcontext>) -> Result<()> {
    context.give(current::get())
}

pub fn cuCtxGetDevice(call: Call, device: Out<CUdevice>) -> Result<()> {
    cuCtxGetDevice_v2(call, device, CUcontext::NULL)
}

pub fn cuCtxGetDevice_v2(call: Call, device: Out<CUdevice>, context: CUcontext) -> Result<()> {
    device.give(call.device_of(context)?)
}

pub fn cuCtxGetApiVersion(call: Call, context: CUcontext, version: Out<u32>) -> Result<()> {
    // This code is how NVIDIA's runtime learns that somebody else has reset a primary context.
    call.anchor(context)?.context().map_err(|_| Error::InvalidContext)?;
    version.give(API_VERSION)
}

pub fn cuCtxGetId(call: Call, context: CUcontext, id: Out<u64>) -> Result<()> {
    let anchor = call.anchor(context)?;
    id.give(anchor.green.as_ref().map_or(anchor.context()?.id, |green| green.id))
}

pub fn cuCtxGetFlags(call: Call, flags: Out<u32>) -> Result<()> {
    let anchor = call.anchor(CUcontext::NULL)?;
    flags.give(anchor.flags() | if anchor.is_primary { CU_CTX_MAP_HOST.0 } else { 0 })
}

pub fn cuCtxSetFlags(call: Call, flags: u32) -> Result<()> {
    call.anchor(CUcontext::NULL)?.set_flags(flags)
}

pub fn cuCtxSynchronize(call: Call) -> Result<()> {
    cuCtxSynchronize_v2(call, CUcontext::NULL)
}

pub fn cuCtxSynchronize_v2(call: Call, context: CUcontext) -> Result<()> {
    call.context(context)?.synchronize(call.anchor(context)?.green.as_deref())
}

pub fn cuCtxGetLimit(call: Call, value: Out<usize>, limit: CUlimit) -> Result<()> {
    value.give(call.current_context()?.settings.lock().limit(limit)?)
}

pub fn cuCtxSetLimit(call: Call, limit: CUlimit, value: usize) -> Result<()> {
    let context = call.current_context()?;
    context.settings.lock().set_limit(context.device, limit, value)
}

pub fn cuCtxGetCacheConfig(call: Call, cache: Out<CUfunc_cache>) -> Result<()> {
    cache.give(call.current_context()?.settings.lock().cache)
}

pub fn cuCtxSetCacheConfig(call: Call, cache: CUfunc_cache) -> Result<()> {
    ensure(cache.name().is_some())?;
    call.current_context()?.settings.lock().cache = cache;
    Ok(())
}

/// The banks of shared memory have a fixed width, as on every NVIDIA GPU since Maxwell.
pub fn cuCtxGetSharedMemConfig(call: Call, banks: Out<CUsharedconfig>) -> Result<()> {
    call.current_context()?;
    banks.give(CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE)
}

pub fn cuCtxSetSharedMemConfig(call: Call, banks: CUsharedconfig) -> Result<()> {
    call.current_context()?;
    ensure(banks.name().is_some())
}

/// No line of the cache is ever persisting.
pub fn cuCtxResetPersistingL2Cache(call: Call) -> Result<()> {
    call.current_context().map(drop)
}

pub fn cuCtxGetStreamPriorityRange(call: Call, least: Option<Out<i32>>, greatest: Option<Out<i32>>) -> Result<()> {
    let priority = call.current_context()?.device.greatest_priority()?;
    least.inspect(|least| least.set(0));
    greatest.map_or(Ok(()), |greatest| greatest.give(priority))
}

pub fn cuCtxGetExecAffinity(call: Call, affinity: Out<CUexecAffinityParam>, kind: CUexecAffinityType) -> Result<()> {
    let smCount = CUexecAffinitySmCount { val: call.current_context()?.device.multiprocessors()? };
    if kind != CU_EXEC_AFFINITY_TYPE_SM_COUNT {
        return Err(Error::refused(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "there is no such kind of affinity"));
    }
    affinity.give(CUexecAffinityParam { type_: kind, param: CUexecAffinityParam_v1_param { smCount } })
}

pub fn cuCtxEnablePeerAccess(call: Call, peer: CUcontext, flags: u32) -> Result<()> {
    ensure(flags == 0)?;
    call.current_context()?.enable_peer(&*call.context(named(peer)?)?)
}

pub fn cuCtxDisablePeerAccess(call: Call, peer: CUcontext) -> Result<()> {
    call.current_context()?.disable_peer(&*call.context(named(peer)?)?)
}

pub fn cuCtxRecordEvent(call: Call, context: CUcontext, event: CUevent) -> Result<()> {
    call.context(context)?.record_all(call.anchor(context)?.green.as_deref(), &*call.events.get(event)?)
}

pub fn cuCtxWaitEvent(call: Call, context: CUcontext, event: CUevent) -> Result<()> {
    call.context(context)?.hold_all(call.anchor(context)?.green.as_deref(), &*call.events.get(event)?)
}

/// These mark a range for a profiler, and do nothing while none is attached.
pub fn cuProfilerStart(call: Call) -> Result<()> {
    call.current_context().map(drop)
}

pub use cuProfilerStart as cuProfilerStop;

/// For the calls in which null does not mean the current context.
fn named(context: CUcontext) -> Result<CUcontext> {
    if context.is_null() { Err(Error::InvalidContext) } else { Ok(context) }
}
