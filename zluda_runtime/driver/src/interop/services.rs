//! The functions in the export tables. Each relies on the runtime passing valid pointers.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use cuda_api::*;
use cuda_handshake::{Answer, Challenge, Identity};
use hip_backend::Shape;

use super::storage::Destructor;
use super::tables::{HANDSHAKE, SERVICES};
use crate::Driver;
use crate::code::Module;
use crate::context::{Context, current};
use crate::device::Device;
use crate::entry::{prepare_launch, program_at};
use crate::export::{Out, guard};
use crate::launch::Mode;
use crate::recent::Recent;
use crate::stream::{LibraryCall, Operation, Stream};

/// The handle of a device's primary context, which stays inactive until it is retained.
pub extern "C" fn primary_context(context: Out<CUcontext>, device: CUdevice) -> CUresult {
    guard("primary_context", &|| context.give(Driver::get()?.primary(device)?.handle))
}

/// Loads a fatbin's wrapper into the current context. Slot 6 has three more arguments, which have always been zero.
pub unsafe extern "C" fn load_module(module: Out<CUmodule>, wrapper: *const c_void) -> CUresult {
    guard("load_module", &|| {
        let context = Driver::get()?.current_context()?;
        // SAFETY: the runtime passes the wrapper that the program registered.
        module.give(Module::load(&context, unsafe { program_at(wrapper) }?)?.handle)
    })
}

/// For the slots where the runtime announces something, or asks whether to take another path, and 0 lets it go on.
pub extern "C" fn notify() -> u32 {
    0
}

pub extern "C" fn check_context(_: CUcontext, verdict: Out<u32>) -> CUresult {
    verdict.set(0);
    CUDA_SUCCESS
}

/// The runtime reads these to learn which of its calls a profiler wants to hear of. None, here.
pub extern "C" fn call_switches(switches: Out<*const AtomicU32>, count: Out<usize>) {
    static SWITCHES: [AtomicU32; 1024] = [const { AtomicU32::new(0) }; _];
    switches.set(SWITCHES.as_ptr());
    count.set(SWITCHES.len());
}

pub extern "C" fn event_switches(switches: Out<*const AtomicU32>, count: Out<usize>) {
    static SWITCHES: [AtomicU32; 14] = [const { AtomicU32::new(0) }; _];
    switches.set(SWITCHES.as_ptr());
    count.set(SWITCHES.len());
}

/// Storage outlasts a sticky error and the start of exit: a runtime that lost its entry would build its state again.
fn in_context<T>(handle: CUcontext, body: impl FnOnce(&Context) -> Option<T>) -> Result<T, CUresult> {
    let context = Driver::started().and_then(|driver| driver.active_context(handle).ok());
    body(&*context.ok_or(CUDA_ERROR_INVALID_CONTEXT)?).ok_or(CUDA_ERROR_INVALID_HANDLE)
}

fn with_context(handle: CUcontext, body: impl FnOnce(&Context) -> Option<()>) -> CUresult {
    in_context(handle, body).err().unwrap_or(CUDA_SUCCESS)
}

pub unsafe extern "C" fn storage_put(
    context: CUcontext,
    key: *mut c_void,
    value: *mut c_void,
    destructor: Destructor,
) -> CUresult {
    with_context(context, |context| {
        // SAFETY: the runtime removes its entry before it is unloaded.
        unsafe { context.storage.put(key, value, destructor) };
        Some(())
    })
}

pub extern "C" fn storage_remove(context: CUcontext, key: *mut c_void) -> CUresult {
    with_context(context, |context| context.storage.remove(key))
}

/// Nearly every call of the runtime makes this one.
pub extern "C" fn storage_get(value: Out<*mut c_void>, context: CUcontext, key: *mut c_void) -> CUresult {
    thread_local!(static RECENT: Recent<*mut c_void, 16> = const { Recent::new() });
    let find = || in_context(context, |context| context.storage.get(key));
    let found = Recent::answer(&RECENT, [current::or(context).0, key.addr()], find);
    found.map(|found| value.set(found)).err().unwrap_or(CUDA_SUCCESS)
}

pub extern "C" fn handshake(version: u32, unix_seconds: u64, answer: Out<Answer>) -> CUresult {
    let identity = |&Device { uuid, pci, .. }: &Device| Identity { uuid, pci: [pci.domain, pci.bus, pci.device] };
    guard("handshake", &|| {
        let challenge = Challenge {
            driver_version: CUDA_VERSION,
            version,
            process: std::process::id(),
            // SAFETY: it takes nothing and cannot fail.
            thread: unsafe { libc::pthread_self() } as u32,
            addresses: [SERVICES.address(), HANDSHAKE.address(), HANDSHAKE.slot(1)].map(|address| address as u64),
            unix_seconds,
            devices: Driver::get()?.devices().iter().map(identity).collect(),
        };
        answer.give(challenge.answer())
    })
}

/// See [`library_call::Table::has_finished`].
pub extern "C" fn has_finished(stream: CUstream) -> bool {
    Driver::get().is_ok_and(|driver| driver.has_finished(stream))
}

/// See [`library_call::Table::has_backlog`].
pub extern "C" fn has_backlog(stream: CUstream) -> bool {
    Driver::get().and_then(|driver| driver.stream(stream)).is_ok_and(|stream| stream.hip.has_backlog())
}

/// See [`library_call::Table::hip_device`].
pub extern "C" fn hip_device(device: CUdevice) -> i32 {
    Driver::get().and_then(|driver| driver.device(device)).map_or(-1, |device| device.hip.ordinal())
}

/// See [`library_call::Enqueue`].
pub unsafe extern "C" fn enqueue_library_call(stream: CUstream, call: library_call::Call) -> CUresult {
    // SAFETY: the library gives the call up, and its functions stay loaded.
    let owned = Arc::new(unsafe { LibraryCall::new(call) });
    guard("enqueue_library_call", &|| {
        let stream = Driver::get()?.stream(stream)?;
        if call.waits {
            stream.captures().forbid(&stream)?;
        }
        stream.enqueue(Operation::Library(Arc::clone(&owned)))
    })
}

/// See [`library_call::Launch`].
pub unsafe extern "C" fn launch_in_library_call(
    target: &library_call::Target,
    kernel: CUkernel,
    &[grid, block]: &[[u32; 3]; 2],
    parameters: *mut *mut c_void,
) -> CUresult {
    guard("launch_in_library_call", &|| {
        // SAFETY: the call that was given this target is still running.
        let stream = unsafe { &*target.record.cast::<Stream>() };
        let function = Driver::get()?.function_in(&stream.context, CUfunction(kernel.0))?;
        let shape = Shape { grid, block, dynamic_shared: 0 };
        // SAFETY: the library gives a pointer to each of its kernel's arguments.
        unsafe { prepare_launch(function, shape, Mode::default(), parameters, std::ptr::null_mut()) }?.dispatch(stream)
    })
}
