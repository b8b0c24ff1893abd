//! The process's queues in the kernel driver, learnt from the requests that ROCr sends it.
//!
//! ROCr's own interface reaches neither its copy engines' queues nor those that it makes for itself. The layouts here
//! are those of Linux's `kfd_ioctl.h` and of HSA's packets and signals, which the hardware reads and so cannot change.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_ulong, c_void};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};

use super::Fault;
use super::save_area::{self, SaveArea};
use crate::threads::lock;
use crate::{Result, imports};

/// A request's low 16 bits. The rest holds the size of its record, which grows between releases.
const GET_VERSION: u16 = 0x4b01;
const CREATE_QUEUE: u16 = 0x4b02;
const DESTROY_QUEUE: u16 = 0x4b03;
const UPDATE_QUEUE: c_ulong = libc::_IOW::<UpdateQueue>(b'K' as u32, 0x07);
const SET_EVENT: c_ulong = libc::_IOW::<[u32; 2]>(b'K' as u32, 0x0a);

const COMPUTE_AQL: u32 = 2;
const PACKET_BYTES: u64 = 64;
const COMPLETION_SIGNAL: u64 = 56;
/// The rings that ROCr makes for itself have this many packets.
const RECENT_PACKETS: u64 = 64;

/// In a signal's first word. The memory of one that was destroyed may hold a queue's doorbell by now.
const USER_SIGNAL: u64 = 1;
const SIGNAL_VALUE: u64 = 8;
const SIGNAL_MAILBOX: u64 = 16;
const SIGNAL_EVENT: u64 = 24;
const SIGNAL_TIMES: [u64; 2] = [32, 40];
/// ROCr complains of a time before its own start.
const LATE: u64 = 1 << 60;

/// Where the header of a queue's context-save area names the word that its exceptions are added to.
const EXCEPTIONS_ADDRESS: u64 = 24;
const ILLEGAL_INSTRUCTION: u64 = 1 << 3;
/// A wave's memory violation and aperture violation, and the device's memory violation.
const BAD_ADDRESS: u64 = 1 << 4 | 1 << 5 | 1 << 32;

#[repr(C)]
#[derive(Clone, Copy)]
struct CreateQueue {
    ring: u64,
    write_pointer: u64,
    read_pointer: u64,
    _doorbell: u64,
    ring_bytes: u32,
    gpu: u32,
    kind: u32,
    _percentage: u32,
    priority: u32,
    id: u32,
    _end_of_pipe_buffer: [u64; 2],
    context_save_area: u64,
    context_save_bytes: u32,
    _control_stack_bytes: u32,
}

#[repr(C)]
struct UpdateQueue {
    ring: u64,
    id: u32,
    ring_bytes: u32,
    percentage: u32,
    priority: u32,
}

struct Queues {
    live: Vec<CreateQueue>,
    /// By the id of their queue.
    save_areas: BTreeMap<u32, SaveArea>,
    are_stopped: bool,
}

static DESCRIPTOR: AtomicI32 = AtomicI32::new(-1);
static QUEUES: Mutex<Queues> = Mutex::new(Queues { live: Vec::new(), save_areas: BTreeMap::new(), are_stopped: false });

/// Takes the place of ROCr's words. Told of an exception, ROCr writes a core file, and aborts if the queue is its own.
static EXCEPTIONS: AtomicU64 = AtomicU64::new(0);

pub(super) fn intercept() -> Result<()> {
    // SAFETY: on x86-64 a variable argument that is a pointer is passed like a fixed one. The stem covers libhsakmt,
    // where that is a library of its own.
    Ok(unsafe { imports::replace("libhsa", &[("ioctl", ioctl as _)]) }?)
}

unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, record: *mut c_void) -> c_int {
    // SAFETY: these are the caller's arguments.
    let send = || unsafe { libc::ioctl(descriptor, request, record) };
    // SAFETY: each arm reads the record of its request. ROCr has filled in the header of a context-save area.
    unsafe {
        match request as u16 {
            GET_VERSION => {
                DESCRIPTOR.store(descriptor, Relaxed);
                send()
            }
            CREATE_QUEUE => {
                let (mut queues, record) = (lock(&QUEUES), record.cast::<CreateQueue>());
                if let area @ 1.. = (*record).context_save_area {
                    word(area + EXCEPTIONS_ADDRESS).store(EXCEPTIONS.as_ptr() as u64, Relaxed);
                }
                let (original, save_area) = (*record, resized_save_area(descriptor, &mut *record));
                let status = send();
                if status != 0 {
                    // ROCr sends the record again if a signal has interrupted the call.
                    let error = *libc::__errno_location();
                    *record = original;
                    drop(save_area);
                    *libc::__errno_location() = error;
                } else {
                    queues.save_areas.extend(save_area.map(|area| ((*record).id, area)));
                    queues.live.push(*record);
                    if queues.are_stopped {
                        stop(&*record);
                    }
                }
                status
            }
            DESTROY_QUEUE => {
                let (mut queues, id) = (lock(&QUEUES), *record.cast::<u32>());
                queues.live.retain(|queue| queue.id != id);
                let status = send();
                if status == 0 {
                    queues.save_areas.remove(&id);
                }
                status
            }
            // ROCr suspends and resumes a queue to change its settings.
            _ if request == UPDATE_QUEUE => {
                let queues = lock(&QUEUES);
                if queues.are_stopped { 0 } else { send() }
            }
            _ => send(),
        }
    }
}

/// Points the request at an area of the size that the kernel driver wants, unless it has one.
///
/// # Safety
/// The request must be ROCr's.
unsafe fn resized_save_area(descriptor: c_int, request: &mut CreateQueue) -> Option<SaveArea> {
    let original = Some(request.context_save_area).filter(|&address| address != 0)?;
    let wanted = save_area::wanted_bytes(request.gpu);
    let bytes = wanted.filter(|&bytes| bytes != request.context_save_bytes)?;
    // SAFETY: as the caller promises.
    let area = unsafe { SaveArea::new(descriptor, request.gpu, original, bytes) };
    let area = area.inspect_err(|error| tracing::debug!("cannot make a context-save area: {error}")).ok()?;
    (request.context_save_area, request.context_save_bytes) = (area.address, area.bytes);
    Some(area)
}

/// With no share of the GPU, a queue is taken off it, and its waves are saved.
fn stop(&CreateQueue { ring, id, ring_bytes, priority, .. }: &CreateQueue) {
    let request = UpdateQueue { ring, id, ring_bytes, percentage: 0, priority };
    // SAFETY: the record is the request's.
    if unsafe { libc::ioctl(DESCRIPTOR.load(Relaxed), UPDATE_QUEUE, &request) } != 0 {
        tracing::debug!("cannot stop queue {id}: {}", std::io::Error::last_os_error());
    }
}

/// # Safety
/// The signal must be in ROCr's pool, though it may have been destroyed.
unsafe fn complete(signal: u64) {
    // SAFETY: as the caller promises. An event that is gone is refused.
    unsafe {
        let value = word(signal + SIGNAL_VALUE).load(Acquire);
        if value == 0 || word(signal).load(Acquire) != USER_SIGNAL {
            return;
        }
        SIGNAL_TIMES.iter().for_each(|offset| word(signal + offset).store(LATE, Relaxed));
        // If the value has changed, the next round tries again.
        _ = word(signal + SIGNAL_VALUE).compare_exchange(value, 0, Release, Relaxed);
        if word(signal + SIGNAL_MAILBOX).load(Relaxed) != 0 {
            libc::ioctl(DESCRIPTOR.load(Relaxed), SET_EVENT, &[word(signal + SIGNAL_EVENT).load(Relaxed) as u32, 0]);
        }
    }
}

/// False where ROCr runs on something else, as under WSL, or had started before we came.
pub(super) fn is_present() -> bool {
    DESCRIPTOR.load(Relaxed) >= 0
}

pub(super) fn exception() -> Option<Fault> {
    match EXCEPTIONS.load(Acquire) {
        0 => None,
        reasons if reasons & BAD_ADDRESS != 0 => Some(Fault::Address(None)),
        reasons if reasons & ILLEGAL_INSTRUCTION != 0 => Some(Fault::Instruction),
        _ => Some(Fault::Other),
    }
}

/// Stops every queue for good, and those that are made later.
pub(super) fn stop_all() {
    let mut queues = lock(&QUEUES);
    queues.are_stopped = true;
    queues.live.iter().for_each(stop);
}

/// Empties the stopped queues, and completes HIP's `signals` and those of ROCr's own packets.
///
/// The read pointer does not tell which packets have finished, since hardware advances it when they start.
pub(super) fn discard_work(signals: Vec<u64>) {
    let queues = lock(&QUEUES);
    // SAFETY: a queue's memory lasts until it is destroyed. A packet names a signal of ROCr's, or 0.
    unsafe {
        for queue in &queues.live {
            let end = word(queue.write_pointer).load(Acquire);
            if queue.kind != COMPUTE_AQL {
                word(queue.read_pointer).store(end, Release);
                continue;
            }
            // A writer that finds the read pointer past the packet it has reserved waits for ever.
            let half = u64::from(queue.ring_bytes) / PACKET_BYTES / 2;
            word(queue.read_pointer).fetch_max(end.saturating_sub(half), Release);
            let packets = end.saturating_sub(RECENT_PACKETS)..end;
            let packets = packets.map(|index| queue.ring + index * PACKET_BYTES % u64::from(queue.ring_bytes));
            let named = packets.map(|packet| word(packet + COMPLETION_SIGNAL).load(Acquire));
            named.filter(|&signal| signal != 0).for_each(|signal| complete(signal));
        }
        signals.into_iter().for_each(|signal| complete(signal));
    }
}

/// # Safety
/// The address must be aligned, and stay mapped while the word is used.
unsafe fn word<'a>(address: u64) -> &'a AtomicU64 {
    // SAFETY: as the caller promises.
    unsafe { AtomicU64::from_ptr(address as *mut u64) }
}
