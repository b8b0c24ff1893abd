//! Stands between HIP and ROCr: takes the reports of faults that HIP would abort on, and notes the signals that it may
//! wait for.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Mutex;

use once_cell::sync::OnceCell;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Fault, kfd, report};
use crate::runtime::resolve;
use crate::threads::lock;
use crate::{Error, Result, imports, notice, raw};

type Status = u32;
const SUCCESS: Status = 0;
const INFO_BREAK: Status = 1;
const APERTURE_VIOLATION: Status = 41;
const ILLEGAL_INSTRUCTION: Status = 42;
const MEMORY_FAULT: Status = 43;
const ERROR: Status = 0x1000;
const OUT_OF_RESOURCES: Status = 0x1008;

const MEMORY_FAULT_EVENT: u32 = 0;
const HARDWARE_EXCEPTION_EVENT: u32 = 1;
/// An error in the GPU's DRAM or SRAM, among the reasons for a memory fault.
const ECC: u32 = 1 << 4 | 1 << 6;

/// Such a signal is not in ROCr's pool, so its memory ends with it.
const INTERPROCESS_SIGNAL: u64 = 2;

/// `hsa_amd_event_t`, as a memory fault fills it in.
#[repr(C)]
struct SystemEvent {
    kind: u32,
    _agent: u64,
    address: u64,
    reasons: u32,
}

type Data = *mut c_void;
type QueueCallback = Option<extern "C" fn(Status, Data, Data)>;
type EventHandler = extern "C" fn(&SystemEvent, Data) -> Status;

struct Functions {
    create_queue: unsafe extern "C" fn(u64, u32, u32, QueueCallback, Data, u32, u32, Data) -> Status,
    create_signal: unsafe extern "C" fn(i64, u32, Data, u64, *mut u64) -> Status,
    register_handler: unsafe extern "C" fn(EventHandler, Data) -> Status,
}

static ROCR: OnceCell<Functions> = OnceCell::new();
/// ROCr uses the same addresses again, so this grows no larger than its pool.
static SIGNALS: Mutex<FxHashSet<u64>> = Mutex::new(FxHashSet::with_hasher(FxBuildHasher));
static IS_RUNNING: Mutex<bool> = Mutex::new(true);

pub(super) fn intercept() -> Result<()> {
    // SAFETY: the types, and those of the replacements, are the ones in ROCr's headers.
    unsafe {
        let functions = Functions {
            create_queue: resolve("hsa_queue_create")?,
            create_signal: resolve("hsa_amd_signal_create")?,
            register_handler: resolve("hsa_amd_register_system_event_handler")?,
        };
        ROCR.get_or_init(|| functions);
        let replacements = [
            ("hsa_queue_create", create_queue as _),
            ("hsa_signal_create", create_plain_signal as _),
            ("hsa_amd_signal_create", create_signal as _),
            ("hsa_amd_register_system_event_handler", ignore_handler as _),
            ("hsa_shut_down", shut_down as _),
        ];
        Ok(imports::replace("libamdhip64", &replacements)?)
    }
}

pub(super) fn listen() -> Result<()> {
    // SAFETY: the handler has the right type, and needs no data.
    match unsafe { (ROCR.wait().register_handler)(on_system_event, null_mut()) } {
        SUCCESS => Ok(()),
        _ => Err(Error::Call { function: "hsa_amd_register_system_event_handler", status: raw::hipErrorUnknown }),
    }
}

/// Runs `work`, unless HIP has shut down.
pub(super) fn while_running<T>(work: impl FnOnce() -> T) -> Option<T> {
    lock(&IS_RUNNING).then(work)
}

pub(super) fn signals() -> Vec<u64> {
    lock(&SIGNALS).iter().copied().collect()
}

/// Success spares the process ROCr's abort. Without the kernel driver we could not end HIP's waits, which would be
/// worse.
extern "C" fn on_system_event(event: &SystemEvent, _: Data) -> Status {
    report(match event.kind {
        _ if !kfd::is_present() => return ERROR,
        MEMORY_FAULT_EVENT if event.reasons & ECC != 0 => Fault::Ecc,
        MEMORY_FAULT_EVENT => Fault::Address(Some(event.address)),
        HARDWARE_EXCEPTION_EVENT => Fault::Other,
        _ => return ERROR,
    });
    SUCCESS
}

/// A lack of memory for stacks comes this way, and so does every exception under a kernel driver before Linux 6.5.
extern "C" fn on_queue_error(status: Status, _: Data, _: Data) {
    report(match status {
        SUCCESS | INFO_BREAK => return,
        APERTURE_VIOLATION | MEMORY_FAULT => Fault::Address(None),
        ILLEGAL_INSTRUCTION => Fault::Instruction,
        OUT_OF_RESOURCES => Fault::Resources,
        _ => Fault::Other,
    });
}

unsafe extern "C" fn create_queue(
    agent: u64,
    size: u32,
    kind: u32,
    callback: QueueCallback,
    data: Data,
    scratch: u32,
    lds: u32,
    queue: Data,
) -> Status {
    let callback = if kfd::is_present() { Some(on_queue_error as _) } else { callback };
    // SAFETY: these are the caller's arguments, and our callback ignores the data.
    let status = unsafe { (ROCR.wait().create_queue)(agent, size, kind, callback, data, scratch, lds, queue) };
    if status != SUCCESS {
        // HIP then takes a queue that it has, and says nothing.
        notice::tell("the GPU has no more hardware queues, so streams that wait for each other may hang".into());
    }
    status
}

unsafe extern "C" fn create_plain_signal(value: i64, count: u32, agents: Data, signal: *mut u64) -> Status {
    // SAFETY: this is how ROCr defines the call.
    unsafe { create_signal(value, count, agents, 0, signal) }
}

unsafe extern "C" fn create_signal(value: i64, count: u32, agents: Data, flags: u64, signal: *mut u64) -> Status {
    // SAFETY: these are the caller's arguments.
    let status = unsafe { (ROCR.wait().create_signal)(value, count, agents, flags, signal) };
    if status == SUCCESS && flags & INTERPROCESS_SIGNAL == 0 {
        // SAFETY: ROCr has stored the handle.
        lock(&SIGNALS).insert(unsafe { *signal });
    }
    status
}

/// HIP 7's handler would end its waits, and fail its calls, before the queues have stopped. Where we cannot stop them,
/// as under WSL, it is all that keeps ROCr from aborting.
unsafe extern "C" fn ignore_handler(handler: EventHandler, data: Data) -> Status {
    // SAFETY: these are the caller's arguments.
    if kfd::is_present() { SUCCESS } else { unsafe { (ROCR.wait().register_handler)(handler, data) } }
}

/// HIP 7 calls this at exit, while it still holds signals: one of its own, and a pool for each stream. A ROCr that was
/// built with assertions, as Debian's is, would warn of a leak. So ROCr is left running, as HIP 6 leaves it, and the
/// kernel driver frees everything with the process.
extern "C" fn shut_down() -> Status {
    *lock(&IS_RUNNING) = false;
    SUCCESS
}
