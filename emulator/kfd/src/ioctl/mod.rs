//! The ioctls of `/dev/kfd`. They are matched by number alone, since their structures grow from release to release.

mod abi;
mod memory;
mod queues;
mod svm;

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::time::Duration;
use std::{io, slice};

use amdgpu_exec::{LDS_APERTURE, SCRATCH_APERTURE};

use crate::driver::Driver;
use crate::events::{self, News, Watch};
use crate::interpose::with_file;
use crate::settings::Feature;
use crate::{clock, errno, report};
pub use memory::{buffer_behind, check_mapping};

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

/// The ioctls that Linux has.
const KNOWN: std::ops::RangeInclusive<u8> = GET_VERSION..=DEBUG_TRAP;

/// # Safety
/// `argument` must point at the structure that goes with `number`, and the pointers in it must be valid.
pub unsafe fn serve(driver: &'static Driver, number: u8, argument: *mut c_void) -> io::Result<()> {
    if argument.is_null() {
        return Err(errno(libc::EFAULT));
    }
    // A call often comes just before or after work that the runtime submits without our noticing.
    driver.queues.expect_work();
    let has_private_ioctls = driver.settings.kernel.has_private_ioctls();
    // SAFETY: each arm names the structure of its request, which the caller vouches for.
    unsafe {
        match number {
            GET_VERSION => *argument.cast() = abi::Version { major: 1, minor: driver.settings.kernel.interface() },
            GET_CLOCK_COUNTERS => clock_counters(driver, &mut *argument.cast()),
            GET_PROCESS_APERTURES => apertures(driver, &mut *argument.cast()),
            GET_TILE_CONFIG => tile_config(driver, &mut *argument.cast())?,
            SET_XNACK_MODE => xnack_mode(driver, &mut *argument.cast())?,
            RUNTIME_ENABLE => runtime_enable(driver, &mut *argument.cast())?,
            ACQUIRE_VM => acquire_vm(driver, &*argument.cast())?,

            CREATE_QUEUE => queues::create(driver, argument.cast())?,
            UPDATE_QUEUE => queues::update(driver, &*argument.cast())?,
            SET_CU_MASK => queues::set_mask(driver, &*argument.cast())?,
            ALLOC_QUEUE_GWS => queues::set_wave_sync(driver, &mut *argument.cast())?,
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
            IMPORT_IPC if has_private_ioctls => memory::open_published(driver, &mut *argument.cast())?,
            EXPORT_IPC if has_private_ioctls => memory::publish(driver, &mut *argument.cast())?,
            SVM => svm::serve(driver, argument.cast())?,

            // Caching changes only speed. Waves own their scratch, and traps need no handler here.
            SET_MEMORY_POLICY => memory_policy(driver, &*argument.cast())?,
            SET_SCRATCH_BACKING_VA => _ = driver.acquired_gpu((*argument.cast::<abi::ScratchBacking>()).gpu_id)?,
            SET_TRAP_HANDLER => _ = driver.acquired_gpu((*argument.cast::<abi::TrapHandler>()).gpu_id)?,
            // The runtime tries these unasked, and does without.
            DEBUG_TRAP => return Err(errno(libc::EOPNOTSUPP)),
            PC_SAMPLE => return Err(errno(if has_private_ioctls { libc::EOPNOTSUPP } else { libc::ENOTTY })),
            IMPORT_IPC | EXPORT_IPC => {
                let what = "the IPC of AMD's packaged driver; set HSA_ENABLE_IPC_MODE_LEGACY=0";
                return Err(refuse(libc::ENOTTY, what));
            }
            _ if KNOWN.contains(&number) || has_private_ioctls => {
                report(format_args!("ioctl {number:#04x} of /dev/kfd is not emulated"));
                return Err(errno(libc::ENOTTY));
            }
            _ => return Err(errno(libc::ENOTTY)),
        }
    }
    Ok(())
}

/// Fails a request that only a fault of the runtime leads to. The runtime would hide the cause, so the user is told.
fn refuse(code: c_int, what: impl Display) -> io::Error {
    report(format_args!("the kernel driver refuses {what}"));
    errno(code)
}

/// # Safety
/// Unless `count` is 0, `start` must point at that many items, which nothing else uses meanwhile.
unsafe fn array<'a, T>(start: *mut T, count: u32) -> &'a mut [T] {
    // SAFETY: as the caller promises.
    if count == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(start, count as usize) } }
}

fn clock_counters(driver: &Driver, request: &mut abi::ClockCounters) {
    let now = clock::system_ticks();
    request.gpu = driver.gpu(request.gpu_id).map_or(0, |_| clock::to_gpu_ticks(now));
    (request.cpu, request.system, request.system_hz) = (now, now, clock::SYSTEM_HZ);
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

fn tile_config(driver: &Driver, request: &mut abi::TileConfig) -> io::Result<()> {
    driver.gpu(request.gpu_id)?;
    request.table_lengths = [0, 0];
    request.address_config = 0x444;
    Ok(())
}

/// A negative mode is a question. Faults are never retried here, so it cannot be turned on.
fn xnack_mode(driver: &Driver, mode: &mut i32) -> io::Result<()> {
    if *mode >= 0 && !driver.queues.is_empty() {
        return Err(errno(libc::EBUSY));
    }
    if *mode > 0 || !driver.settings.has(Feature::SharedVirtualMemory) {
        return Err(errno(libc::EPERM));
    }
    *mode = 0;
    Ok(())
}

/// A debugger must hear of every queue, so the runtime has to announce itself before it makes one.
fn runtime_enable(driver: &Driver, request: &mut abi::RuntimeEnable) -> io::Result<()> {
    const ENABLE: u32 = 1;
    if request.mode & ENABLE != 0 && !driver.queues.is_empty() {
        return Err(errno(libc::EEXIST));
    }
    request.capabilities = 0;
    Ok(())
}

fn acquire_vm(driver: &Driver, request: &abi::AcquireVm) -> io::Result<()> {
    let index = driver.gpu(request.gpu_id)?.model.index;
    if with_file(request.render_node, |file| driver.heap.gpu_behind(file)) != Some(index) {
        return Err(errno(libc::EINVAL));
    }
    driver.acquire(index);
    Ok(())
}

/// A policy is coherent or not.
fn memory_policy(driver: &Driver, request: &abi::MemoryPolicy) -> io::Result<()> {
    if request.policies.iter().any(|&policy| policy > 1) {
        return Err(errno(libc::EINVAL));
    }
    driver.acquired_gpu(request.gpu_id).map(drop)
}

fn create_event(driver: &Driver, request: &mut abi::CreateEvent) -> io::Result<()> {
    if request.page_offset != 0 {
        let page = driver.allocations.get(request.page_offset)?.range;
        driver.events.set_page(request.page_offset, page.end - page.start)?;
    }
    let kind = match request.kind {
        0 => events::Kind::Signal,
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
