//! The ioctls of `/dev/kfd`. They are matched by number alone, since their structures grow from release to release.

mod abi;
mod memory;

use std::ffi::c_void;
use std::time::Duration;
use std::{io, slice};

use amdgpu_exec::{LDS_APERTURE, SCRATCH_APERTURE};

use crate::driver::Driver;
use crate::events::{self, News, Watch};
use crate::queue::{self, Ring};
use crate::{clock, errno, report};
pub use memory::buffer_behind;

/// The type byte of the driver's requests.
pub const TYPE: u8 = b'K';

const GET_VERSION: u8 = 0x01;
const CREATE_QUEUE: u8 = 0x02;
const DESTROY_QUEUE: u8 = 0x03;
const SET_MEMORY_POLICY: u8 = 0x04;
const GET_CLOCK_COUNTERS: u8 = 0x05;
const UPDATE_QUEUE: u8 = 0x07;
const CREATE_EVENT: u8 = 0x08;
const DESTROY_EVENT: u8 = 0x09;
const SET_EVENT: u8 = 0x0a;
const RESET_EVENT: u8 = 0x0b;
const WAIT_EVENTS: u8 = 0x0c;
const SET_SCRATCH_BACKING_VA: u8 = 0x11;
const GET_TILE_CONFIG: u8 = 0x12;
const SET_TRAP_HANDLER: u8 = 0x13;
const GET_PROCESS_APERTURES: u8 = 0x14;
const ACQUIRE_VM: u8 = 0x15;
const ALLOC_MEMORY: u8 = 0x16;
const FREE_MEMORY: u8 = 0x17;
const MAP_MEMORY: u8 = 0x18;
const UNMAP_MEMORY: u8 = 0x19;
const SET_CU_MASK: u8 = 0x1a;
const GET_DMABUF_INFO: u8 = 0x1c;
const IMPORT_DMABUF: u8 = 0x1d;
const ALLOC_QUEUE_GWS: u8 = 0x1e;
const SVM: u8 = 0x20;
const SET_XNACK_MODE: u8 = 0x21;
const AVAILABLE_MEMORY: u8 = 0x23;
const EXPORT_DMABUF: u8 = 0x24;
const RUNTIME_ENABLE: u8 = 0x25;
const DEBUG_TRAP: u8 = 0x26;
// These are only in AMD's packaged driver.
const IMPORT_IPC: u8 = 0x80;
const EXPORT_IPC: u8 = 0x81;
const PC_SAMPLE: u8 = 0x85;

/// # Safety
/// `argument` must point at the structure that goes with `number`, and the pointers in it must be valid.
pub unsafe fn serve(driver: &'static Driver, number: u8, argument: *mut c_void) -> io::Result<()> {
    if argument.is_null() {
        return Err(errno(libc::EFAULT));
    }
    // A call often comes just before or after work that the runtime submits without our noticing.
    driver.queues.expect_work();
    // SAFETY: each arm names the structure of its request, which the caller vouches for.
    unsafe {
        match number {
            GET_VERSION => *argument.cast() = abi::Version { major: 1, minor: 17 },
            GET_CLOCK_COUNTERS => *argument.cast() = clock_counters(),
            GET_PROCESS_APERTURES => apertures(driver, &mut *argument.cast()),
            GET_TILE_CONFIG => tile_config(&mut *argument.cast()),
            SET_XNACK_MODE => xnack_mode(&mut *argument.cast())?,
            RUNTIME_ENABLE => (*argument.cast::<abi::RuntimeEnable>()).capabilities = 0,

            CREATE_QUEUE => create_queue(driver, &mut *argument.cast())?,
            UPDATE_QUEUE => {
                let request = &*argument.cast::<abi::UpdateQueue>();
                // The second byte names one of the GPU's dies.
                driver.queues.set_suspended(request.queue_id, request.percentage as u8 == 0)?;
            }
            DESTROY_QUEUE => driver.queues.destroy(driver, *argument.cast())?,

            CREATE_EVENT => create_event(driver, &mut *argument.cast())?,
            DESTROY_EVENT => driver.events.destroy(*argument.cast())?,
            SET_EVENT => driver.events.set(*argument.cast()).map(|()| driver.progress.announce())?,
            RESET_EVENT => driver.events.reset(*argument.cast())?,
            WAIT_EVENTS => wait_events(driver, &mut *argument.cast())?,

            ALLOC_MEMORY => memory::allocate(driver, &mut *argument.cast())?,
            FREE_MEMORY => memory::free(driver, *argument.cast())?,
            MAP_MEMORY => memory::map(driver, &mut *argument.cast())?,
            UNMAP_MEMORY => memory::unmap(driver, &mut *argument.cast())?,
            AVAILABLE_MEMORY => memory::available(driver, &mut *argument.cast())?,
            GET_DMABUF_INFO => memory::describe(driver, &mut *argument.cast())?,
            IMPORT_DMABUF => memory::import(driver, &mut *argument.cast())?,
            EXPORT_DMABUF => memory::export(driver, &mut *argument.cast())?,
            IMPORT_IPC => memory::open_published(driver, &mut *argument.cast())?,
            EXPORT_IPC => memory::publish(driver, &mut *argument.cast())?,
            SVM => memory::share(driver, argument.cast())?,

            // Caching, priorities and placement change only speed. Waves own their scratch, and traps are reported
            // without the runtime's handler.
            SET_MEMORY_POLICY | SET_CU_MASK => {}
            ACQUIRE_VM | ALLOC_QUEUE_GWS | SET_SCRATCH_BACKING_VA | SET_TRAP_HANDLER => {}
            // The runtime tries these unasked, and does without.
            DEBUG_TRAP | PC_SAMPLE => return Err(errno(libc::EOPNOTSUPP)),
            _ => {
                report(format_args!("ioctl {number:#04x} of /dev/kfd is not emulated"));
                return Err(errno(libc::ENOTTY));
            }
        }
    }
    Ok(())
}

/// # Safety
/// Unless `count` is 0, `start` must point at that many items, which nothing else uses meanwhile.
unsafe fn array<'a, T>(start: *mut T, count: u32) -> &'a mut [T] {
    // SAFETY: as the caller promises.
    if count == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(start, count as usize) } }
}

fn clock_counters() -> abi::ClockCounters {
    let now = clock::system_ticks();
    abi::ClockCounters { gpu: clock::to_gpu_ticks(now), cpu: now, system: now, system_hz: clock::SYSTEM_HZ }
}

unsafe fn apertures(driver: &Driver, request: &mut abi::GetApertures) {
    let window = |base| [base, base + u64::from(u32::MAX)];
    // SAFETY: the request describes its array.
    let room = unsafe { array(request.apertures, request.count) };
    // With no room, the caller asks how many there are.
    request.count = if room.is_empty() { driver.gpus.len() } else { driver.gpus.len().min(room.len()) } as u32;
    for (entry, gpu) in room.iter_mut().zip(&driver.gpus) {
        let (lds, scratch) = (window(LDS_APERTURE), window(SCRATCH_APERTURE));
        *entry = abi::Apertures { lds, scratch, memory: [0x1_0000, (1 << 47) - 1], gpu_id: gpu.model.id() };
    }
}

fn tile_config(request: &mut abi::TileConfig) {
    request.table_lengths = [0, 0];
    request.address_config = 0x444;
}

/// A negative mode is a question. Faults are never retried here, so it cannot be turned on.
fn xnack_mode(mode: &mut i32) -> io::Result<()> {
    if *mode > 0 {
        return Err(errno(libc::EPERM));
    }
    *mode = 0;
    Ok(())
}

fn create_queue(driver: &'static Driver, request: &mut abi::CreateQueue) -> io::Result<()> {
    let kind = match request.kind {
        2 => queue::Kind::Compute,
        1 | 3 | 4 => queue::Kind::Copy,
        _ => {
            report("queues of PM4 packets are not emulated");
            return Err(errno(libc::EOPNOTSUPP));
        }
    };
    let ring = Ring {
        start: request.ring,
        bytes: request.ring_bytes.into(),
        read_pointer: request.read_pointer,
        write_pointer: request.write_pointer,
        context_save_area: request.context_save_area,
    };
    let created = driver.queues.create(driver, driver.gpu(request.gpu_id)?, kind, ring)?;
    (request.queue_id, request.doorbell_offset) = (created.id, created.doorbell_offset);
    Ok(())
}

fn create_event(driver: &Driver, request: &mut abi::CreateEvent) -> io::Result<()> {
    let kind = match request.kind {
        0 | 5 => events::Kind::Signal,
        8 => events::Kind::MemoryFault,
        _ => events::Kind::Other,
    };
    let id = driver.events.create(kind, request.auto_reset != 0)?;
    (request.id, request.slot, request.trigger_data) = (id, id, id);
    // For a discrete GPU the runtime brings its own page of mailboxes, and only tests this against 0.
    request.page_offset = u64::from(kind == events::Kind::Signal);
    Ok(())
}

unsafe fn wait_events(driver: &Driver, request: &mut abi::WaitEvents) -> io::Result<()> {
    // SAFETY: the request describes its array.
    let records = unsafe { array(request.events, request.count) };
    let watch = |record: &abi::EventData| Watch { id: record.id, last_age: record.payload[0], news: None };
    let mut watches: Vec<_> = records.iter().map(watch).collect();
    let timeout = (request.milliseconds != u32::MAX).then(|| Duration::from_millis(request.milliseconds.into()));
    request.timed_out = (!driver.events.wait(&mut watches, request.for_all != 0, timeout)?).into();
    for (record, watch) in records.iter_mut().zip(watches) {
        match watch.news {
            Some(News::Signal { age }) if watch.last_age != 0 => record.payload[0] = age,
            Some(News::Fault(fault)) => {
                let cause = if fault.read_only { 1 << 32 } else { 1 };
                record.payload = [cause, 0, fault.address, fault.gpu_id.into()];
            }
            _ => {}
        }
    }
    Ok(())
}
