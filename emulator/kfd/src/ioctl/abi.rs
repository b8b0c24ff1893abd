//! The arguments of the ioctls, as the kernel's `kfd_ioctl.h` lays them out. Some end early, after what we use.

use crate::memory::Published;

#[repr(C)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
pub struct CreateQueue {
    pub ring: u64,
    pub write_pointer: u64,
    pub read_pointer: u64,
    pub doorbell_offset: u64,
    pub ring_bytes: u32,
    pub gpu_id: u32,
    pub kind: u32,
    pub percentage: u32,
    pub priority: u32,
    pub queue_id: u32,
    pub end_of_pipe: u64,
    pub end_of_pipe_bytes: u64,
    pub context_save_area: u64,
    pub context_save_bytes: u32,
    pub control_stack_bytes: u32,
}

#[repr(C)]
pub struct UpdateQueue {
    pub ring: u64,
    pub queue_id: u32,
    pub ring_bytes: u32,
    pub percentage: u32,
    pub priority: u32,
}

#[repr(C)]
pub struct UnitMask {
    pub queue_id: u32,
    pub bits: u32,
    pub words: *mut u32,
}

#[repr(C)]
pub struct WaveSync {
    pub queue_id: u32,
    pub count: u32,
    pub first: u32,
}

#[repr(C)]
pub struct AcquireVm {
    pub render_node: i32,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct MemoryPolicy {
    _alternate_aperture: [u64; 2],
    pub gpu_id: u32,
    pub policies: [u32; 2],
}

#[repr(C)]
pub struct ScratchBacking {
    _address: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct TrapHandler {
    _code_and_memory: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct ClockCounters {
    pub gpu: u64,
    pub cpu: u64,
    pub system: u64,
    pub system_hz: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct GetApertures {
    pub apertures: *mut Apertures,
    pub count: u32,
}

/// Each is a first and a last address.
#[repr(C)]
pub struct Apertures {
    pub lds: [u64; 2],
    pub scratch: [u64; 2],
    pub memory: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct CreateEvent {
    /// It comes in holding the handle of the page of mailboxes, the first time.
    pub page_offset: u64,
    pub trigger_data: u32,
    pub kind: u32,
    pub auto_reset: u32,
    _node: u32,
    pub id: u32,
    pub slot: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub events: *mut EventData,
    pub count: u32,
    pub for_all: u32,
    pub milliseconds: u32,
    pub timed_out: u32,
}

#[repr(C)]
pub struct EventData {
    /// A signal's age in the first word; or a memory fault's four causes of 32 bits, its address and its GPU.
    pub payload: [u64; 4],
    _extension: u64,
    pub id: u32,
}

#[repr(C)]
pub struct TileConfig {
    _tables: [u64; 2],
    pub table_lengths: [u32; 2],
    pub gpu_id: u32,
    pub address_config: u32,
}

#[repr(C)]
pub struct Allocate {
    pub address: u64,
    pub size: u64,
    pub handle: u64,
    /// For a user pointer, it comes in holding the CPU's address.
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct Map {
    pub handle: u64,
    pub gpu_ids: *mut u32,
    pub count: u32,
    pub done: u32,
}

#[repr(C)]
pub struct AvailableMemory {
    pub bytes: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct DmabufInfo {
    pub size: u64,
    _metadata: u64,
    pub metadata_size: u32,
    pub gpu_id: u32,
    pub flags: u32,
    pub descriptor: i32,
}

#[repr(C)]
pub struct ImportDmabuf {
    pub address: u64,
    pub handle: u64,
    pub gpu_id: u32,
    pub descriptor: i32,
}

#[repr(C)]
pub struct ExportDmabuf {
    pub handle: u64,
    _flags: u32,
    pub descriptor: i32,
}

#[repr(C)]
pub struct ExportIpc {
    pub handle: u64,
    pub name: Published,
    pub gpu_id: u32,
    /// The runtime's own, which the importer gets back.
    pub flags: u32,
}

#[repr(C)]
pub struct ImportIpc {
    pub handle: u64,
    pub address: u64,
    pub mmap_offset: u64,
    pub name: Published,
    pub gpu_id: u32,
    pub flags: u32,
}

/// The attributes follow it.
#[repr(C)]
pub struct Svm {
    pub start: u64,
    pub size: u64,
    pub operation: u32,
    pub count: u32,
}

#[repr(C)]
pub struct SvmAttribute {
    pub kind: u32,
    pub value: u32,
}

#[repr(C)]
pub struct RuntimeEnable {
    _debugger_data: u64,
    pub mode: u32,
    pub capabilities: u32,
}
