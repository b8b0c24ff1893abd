//! The few functions of libdrm that the runtime calls: to describe a GPU, and to map buffers at addresses of its own.
//!
//! They fail with a negative error number. While the emulator is on, every handle is one of ours.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char, c_int, c_ulong, c_void};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{code_of, hidden, with_file};
use crate::driver::Driver;
use crate::gpu::Gpu;
use crate::ioctl::{buffer_behind, check_mapping};
use crate::memory::{Backing, Buffer, Metadata, PAGE, flags};
use crate::model::CLOCK_MHZ;
use crate::{errno, settings};

const DRM: &CStr = c"libdrm.so.2";
const AMDGPU: &CStr = c"libdrm_amdgpu.so.1";

const HANDLE_KMS: c_int = 1;
const HANDLE_DMA_BUF: c_int = 2;
const GEM_MMAP: c_ulong = 1;
const VA_MAP: u32 = 1;
const VA_UNMAP: u32 = 2;
const DOMAIN_GTT: u32 = 2;
const DOMAIN_VRAM: u32 = 4;

/// Lives as long as the process, because the runtime goes on using its descriptor.
struct Device {
    driver: &'static Driver,
    gpu: &'static Gpu,
    render_node: OwnedFd,
}

/// A buffer as one GPU has imported it. Its number serves as both libdrm's handle and the kernel's.
struct Import {
    driver: &'static Driver,
    gpu: &'static Gpu,
    buffer: Arc<Buffer>,
    /// The addresses and sizes at which it is mapped. Freeing it unmaps them.
    mappings: Vec<(u64, u64)>,
}

static DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());
static IMPORTS: Mutex<BTreeMap<usize, Import>> = Mutex::new(BTreeMap::new());

/// `amdgpu_gpu_info`.
#[repr(C)]
struct GpuInfo {
    asic_id: u32,
    _revisions: [u32; 2],
    family: u32,
    /// Bit 0 marks an integrated GPU.
    flags: u64,
    engine_khz: u64,
    _shape: [u32; 10],
    counter_khz: u32,
    _rest: [u32; 85],
}

/// `amdgpu_bo_info`.
#[repr(C)]
struct BufferInfo {
    size: u64,
    alignment: u64,
    heap: u32,
    flags: u64,
    metadata: Metadata,
}

fn invalid() -> io::Error {
    errno(libc::EINVAL)
}

fn status(attempt: impl FnOnce() -> io::Result<()>) -> c_int {
    attempt().map_or_else(|error| -code_of(&error), |()| 0)
}

fn with_import(handle: usize, act: impl FnOnce(&mut Import) -> io::Result<()>) -> c_int {
    status(|| act(IMPORTS.lock().get_mut(&handle).ok_or_else(invalid)?))
}

fn device_behind(descriptor: c_int) -> io::Result<&'static Device> {
    let driver = Driver::current().ok_or_else(invalid)?;
    let index = with_file(descriptor, |file| driver.heap.gpu_behind(file)).ok_or_else(invalid)?;
    let gpu = driver.gpus.get(index).ok_or_else(invalid)?;
    let mut devices = DEVICES.lock();
    if let Some(device) = devices.iter().find(|device| std::ptr::eq(device.gpu, gpu)) {
        return Ok(device);
    }
    let device = Box::leak(Box::new(Device { driver, gpu, render_node: driver.heap.open_device(Some(index))? }));
    devices.push(device);
    Ok(device)
}

/// Defines functions that run their body while the emulator is on, and the library's own otherwise.
macro_rules! stand_in {
    ($(#[in = $library:ident] fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $result {
            if settings::get().is_none() {
                // SAFETY: the signature is the library's, and the arguments are the caller's.
                return unsafe { hidden!($library, $name: unsafe extern "C" fn($($type),*) -> $result)($($argument),*) };
            }
            // SAFETY: callers pass the handles that we gave them, and room for the results.
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    )*};
}

stand_in! {
    #[in = DRM]
    fn drmOpenRender(minor: c_int) -> c_int {
        super::files::open(format!("/dev/dri/renderD{minor}\0").as_ptr().cast(), libc::O_RDWR | libc::O_CLOEXEC, 0)
    }

    #[in = DRM]
    fn drmClose(descriptor: c_int) -> c_int {
        libc::close(descriptor)
    }

    #[in = DRM]
    fn drmCommandWriteRead(_descriptor: c_int, command: c_ulong, data: *mut u64, _size: c_ulong) -> c_int {
        if command != GEM_MMAP {
            return -libc::ENOTTY;
        }
        with_import(*data as u32 as usize, |import| {
            *data = import.buffer.device_offset();
            Ok(())
        })
    }

    #[in = AMDGPU]
    fn amdgpu_device_initialize(descriptor: c_int, major: *mut u32, minor: *mut u32, out: *mut *const Device) -> c_int {
        status(|| device_behind(descriptor).map(|device| (*major, *minor, *out) = (3, 59, device)))
    }

    #[in = AMDGPU]
    fn amdgpu_device_deinitialize(_device: *const Device) -> c_int {
        0
    }

    #[in = AMDGPU]
    fn amdgpu_device_get_fd(device: *const Device) -> c_int {
        (*device).render_node.as_raw_fd()
    }

    #[in = AMDGPU]
    fn amdgpu_get_marketing_name(device: *const Device) -> *const c_char {
        (*device).gpu.model.marketing_name.as_ptr()
    }

    #[in = AMDGPU]
    fn amdgpu_query_gpu_info(device: *const Device, info: *mut GpuInfo) -> c_int {
        let model = (*device).gpu.model;
        *info = GpuInfo {
            asic_id: model.device_id(),
            family: model.family(),
            flags: model.is_integrated().into(),
            engine_khz: CLOCK_MHZ * 1000,
            counter_khz: model.timer_mhz * 1000,
            ..std::mem::zeroed()
        };
        0
    }

    #[in = AMDGPU]
    fn amdgpu_bo_import(device: *const Device, kind: c_int, shared: c_int, handle_and_size: *mut [u64; 2]) -> c_int {
        status(|| {
            let descriptor = (kind == HANDLE_DMA_BUF).then_some(shared).ok_or_else(invalid)?;
            let Device { driver, gpu, .. } = *device;
            let buffer = buffer_behind(driver, descriptor)?;
            let mut imports = IMPORTS.lock();
            let handle = imports.last_key_value().map_or(1, |(last, _)| last + 1);
            *handle_and_size = [handle as u64, buffer.size()];
            imports.insert(handle, Import { driver, gpu, buffer, mappings: Vec::new() });
            Ok(())
        })
    }

    #[in = AMDGPU]
    fn amdgpu_bo_export(handle: usize, kind: c_int, shared: *mut c_int) -> c_int {
        with_import(handle, |import| {
            *shared = match kind {
                HANDLE_KMS => handle as c_int,
                HANDLE_DMA_BUF => import.buffer.export()?.into_raw_fd(),
                _ => return Err(invalid()),
            };
            Ok(())
        })
    }

    #[in = AMDGPU]
    fn amdgpu_bo_free(handle: usize) -> c_int {
        status(|| {
            let import = IMPORTS.lock().remove(&handle).ok_or_else(invalid)?;
            import.mappings.iter().for_each(|&(address, size)| import.gpu.space.unmap(address..address + size));
            Ok(())
        })
    }

    #[in = AMDGPU]
    fn amdgpu_bo_cpu_map(handle: usize, address: *mut *mut c_void) -> c_int {
        with_import(handle, |import| {
            *address = import.buffer.host() as *mut c_void;
            Ok(())
        })
    }

    // libdrm ignores the flags, and always maps for reading and writing.
    #[in = AMDGPU]
    fn amdgpu_bo_va_op(handle: usize, offset: u64, size: u64, address: u64, _flags: u64, operation: u32) -> c_int {
        with_import(handle, |import| {
            let size = size.checked_next_multiple_of(PAGE).ok_or_else(invalid)?;
            let end = address.checked_add(size).ok_or_else(invalid)?;
            let backing = Backing::of(import.buffer.clone()).part(offset, size);
            let backing = backing.filter(|_| offset.is_multiple_of(PAGE)).ok_or_else(invalid)?;
            match operation {
                VA_MAP => {
                    check_mapping(import.driver, import.gpu, address..end, &backing)?;
                    import.gpu.space.queue_map(address, backing);
                    import.mappings.push((address, size));
                }
                // The driver finds the mapping by its start, and removes all of it.
                VA_UNMAP => {
                    let index = import.mappings.iter().position(|&(start, _)| start == address);
                    let (_, size) = import.mappings.swap_remove(index.ok_or_else(|| errno(libc::ENOENT))?);
                    import.gpu.space.unmap(address..address + size);
                }
                _ => return Err(invalid()),
            }
            Ok(())
        })
    }

    #[in = AMDGPU]
    fn amdgpu_bo_query_info(handle: usize, info: *mut BufferInfo) -> c_int {
        with_import(handle, |Import { buffer, .. }| {
            let heap = if buffer.origin().flags & flags::VRAM != 0 { DOMAIN_VRAM } else { DOMAIN_GTT };
            *info = BufferInfo { size: buffer.size(), alignment: PAGE, heap, flags: 0, metadata: buffer.metadata()? };
            Ok(())
        })
    }

    #[in = AMDGPU]
    fn amdgpu_bo_set_metadata(handle: usize, metadata: *const Metadata) -> c_int {
        with_import(handle, |import| import.buffer.set_metadata(&*metadata))
    }
}
