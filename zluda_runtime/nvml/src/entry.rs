//! The exported functions. A device's handle is its index plus one.

#![allow(non_snake_case, reason = "the names are NVML's")]

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuda_api::CUDA_VERSION;
use cuda_api::argument::{Argument, Out, write_text};

use crate::abi::{
    self, Error, FieldValue, Memory, MemoryV2, PciInfo, PciInfoV3, ProcessInfo, ProcessInfoV2, Result, Temperature,
    Utilization,
};
use crate::gpu::{self, Gpu};
use crate::processes::{self, Process};
use crate::sensors::{Clock, Link};

const CAPABILITY: (i32, i32) = (ptx_abi::CAPABILITY as i32 / 10, ptx_abi::CAPABILITY as i32 % 10);

/// Programs compare this with the least driver that their CUDA needs, and 580 is the first that runs CUDA 13.
const DRIVER_VERSION: &str = "580.95.05";

const INIT_WITHOUT_GPUS: u32 = 1;
const INIT_WITHOUT_ATTACHING: u32 = 2;
const GPU_TEMPERATURE: u32 = 0;
const NO_INSTANCE: u32 = u32::MAX;
const NVLINK_COUNT: u32 = 91;
const UNSIGNED_INT: u32 = 1;

static GPUS: OnceLock<Result<Vec<Gpu>>> = OnceLock::new();

/// How many initialisations have not been shut down.
static USERS: AtomicUsize = AtomicUsize::new(0);

fn init(flags: u32) -> Result<()> {
    if flags & !(INIT_WITHOUT_GPUS | INIT_WITHOUT_ATTACHING) != 0 {
        return Err(Error::InvalidArgument);
    }
    match GPUS.get_or_init(gpu::discover) {
        Err(error) if flags & INIT_WITHOUT_GPUS == 0 => Err(*error),
        _ => {
            USERS.fetch_add(1, Ordering::AcqRel);
            Ok(())
        }
    }
}

fn gpus() -> Result<&'static [Gpu]> {
    let found = GPUS.get().filter(|_| USERS.load(Ordering::Acquire) != 0).ok_or(Error::Uninitialized)?;
    Ok(found.as_deref().unwrap_or_default())
}

fn gpu(handle: usize) -> Result<&'static Gpu> {
    gpus()?.get(handle.wrapping_sub(1)).ok_or(Error::InvalidArgument)
}

fn find(text: &CStr, matches: fn(&Gpu, &str) -> bool) -> Result<usize> {
    let text = text.to_string_lossy();
    Ok(gpus()?.iter().position(|gpu| matches(gpu, &text)).ok_or(Error::NotFound)? + 1)
}

fn memory(gpu: &Gpu) -> Result<Memory> {
    let (total, used) = (gpu.total_memory, gpu.sensors.used_memory(gpu.total_memory)?.min(gpu.total_memory));
    Ok(Memory { total, free: total - used, used })
}

fn pci_info(gpu: &Gpu) -> PciInfo {
    let ([domain, bus, device], subsystem_ids) = (gpu.pci, gpu.sensors.subsystem_ids().unwrap_or(0));
    PciInfo { short_bus_id: abi::characters(&gpu.bus_id(4)), domain, bus, device, ids: gpu.pci_ids, subsystem_ids }
}

fn celsius(gpu: &Gpu, sensor: u32) -> Result<u32> {
    if sensor == GPU_TEMPERATURE { gpu.sensors.celsius() } else { Err(Error::InvalidArgument) }
}

/// # Safety
/// `buffer` must be null or have `room` bytes.
unsafe fn give_text(buffer: *mut c_char, room: u32, text: &str) -> Result<()> {
    if text.len() >= room as usize {
        return Err(Error::InsufficientSize);
    }
    // SAFETY: the caller's promise.
    unsafe { write_text(buffer, room as usize, text) }?;
    Ok(())
}

fn processes(gpu: &Gpu) -> impl Iterator<Item = ProcessInfo> {
    processes::on_gpu(gpu.id).into_iter().map(|Process { id, used_memory }| ProcessInfo { id, used_memory })
}

/// `count` says how much room there is, and then how much is needed.
///
/// # Safety
/// `list` must be null or have that room.
unsafe fn give_list<T>(count: &mut u32, list: *mut T, items: impl Iterator<Item = T>) -> Result<()> {
    let items = Vec::from_iter(items);
    let room = std::mem::replace(count, items.len() as u32);
    if room < *count {
        return Err(Error::InsufficientSize);
    }
    if list.is_null() && !items.is_empty() {
        return Err(Error::InvalidArgument);
    }
    // SAFETY: the caller's promise.
    items.into_iter().enumerate().for_each(|(index, item)| unsafe { list.add(index).write(item) });
    Ok(())
}

fn guard(body: impl FnOnce() -> Result<()>) -> u32 {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::Unknown)).map_or_else(|error| error as u32, |()| 0)
}

/// Exports a function under each of its names. A parameter is `name: C type`, or `name: C type => checked form`.
macro_rules! exports {
    ($(fn [$($name:ident)|+] $parameters:tt $body:block)*) => {
        $($(exports!($name $parameters $body);)+)*
    };
    ($name:ident($($parameter:ident: $c:ty $(=> $form:ty)?),* $(,)?) $body:block) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $c),*) -> u32 {
            #[allow(unused_unsafe, reason = "not every function takes a pointer")]
            // SAFETY: the program keeps NVML's contract for its pointers and the sizes of its buffers.
            guard(|| unsafe {
                $($(let $parameter: $form = Argument::from_c($parameter)?;)?)*
                $body
            })
        }
    };
}

exports! {
    fn [nvmlInit | nvmlInit_v2]() {
        init(0)
    }
    fn [nvmlInitWithFlags](flags: u32) {
        init(flags)
    }
    fn [nvmlShutdown]() {
        let fewer = |users: usize| users.checked_sub(1);
        USERS.fetch_update(Ordering::AcqRel, Ordering::Acquire, fewer).map(drop).map_err(|_| Error::Uninitialized)
    }

    fn [nvmlSystemGetDriverVersion](buffer: *mut c_char, room: u32) {
        gpus().and_then(|_| give_text(buffer, room, DRIVER_VERSION))
    }
    fn [nvmlSystemGetNVMLVersion](buffer: *mut c_char, room: u32) {
        give_text(buffer, room, &format!("{}.{DRIVER_VERSION}", CUDA_VERSION / 1000))
    }
    fn [nvmlSystemGetCudaDriverVersion | nvmlSystemGetCudaDriverVersion_v2](version: *mut u32 => Out<u32>) {
        version.give(CUDA_VERSION)
    }

    fn [nvmlDeviceGetCount | nvmlDeviceGetCount_v2](count: *mut u32 => Out<u32>) {
        count.give(gpus()?.len() as u32)
    }
    fn [nvmlDeviceGetHandleByIndex | nvmlDeviceGetHandleByIndex_v2](index: u32, device: *mut usize => Out<usize>) {
        let handle = index as usize + 1;
        gpu(handle).and_then(|_| device.give(handle))
    }
    fn [nvmlDeviceGetHandleByUUID](uuid: *const c_char => &CStr, device: *mut usize => Out<usize>) {
        device.give(find(uuid, |gpu, uuid| gpu.uuid.eq_ignore_ascii_case(uuid))?)
    }
    fn [nvmlDeviceGetHandleByPciBusId | nvmlDeviceGetHandleByPciBusId_v2](
        bus_id: *const c_char => &CStr,
        device: *mut usize => Out<usize>,
    ) {
        device.give(find(bus_id, Gpu::is_at)?)
    }
    fn [nvmlDeviceGetIndex | nvmlDeviceGetMinorNumber](device: usize, index: *mut u32 => Out<u32>) {
        gpu(device).and_then(|_| index.give(device as u32 - 1))
    }
    fn [nvmlDeviceGetName](device: usize, buffer: *mut c_char, room: u32) {
        give_text(buffer, room, &gpu(device)?.name)
    }
    fn [nvmlDeviceGetUUID](device: usize, buffer: *mut c_char, room: u32) {
        give_text(buffer, room, &gpu(device)?.uuid)
    }
    fn [nvmlDeviceGetPciInfo | nvmlDeviceGetPciInfo_v2](device: usize, info: *mut PciInfo => Out<PciInfo>) {
        info.give(pci_info(gpu(device)?))
    }
    fn [nvmlDeviceGetPciInfo_v3](device: usize, info: *mut PciInfoV3 => Out<PciInfoV3>) {
        let gpu = gpu(device)?;
        info.give(PciInfoV3 { first: pci_info(gpu), bus_id: abi::characters(&gpu.bus_id(8)) })
    }
    fn [nvmlDeviceGetCurrPcieLinkGeneration](device: usize, generation: *mut u32 => Out<u32>) {
        generation.give(gpu(device)?.sensors.link_generation(Link::Current)?)
    }
    fn [nvmlDeviceGetMaxPcieLinkGeneration](device: usize, generation: *mut u32 => Out<u32>) {
        generation.give(gpu(device)?.sensors.link_generation(Link::Best)?)
    }
    fn [nvmlDeviceGetCurrPcieLinkWidth](device: usize, lanes: *mut u32 => Out<u32>) {
        lanes.give(gpu(device)?.sensors.link_lanes(Link::Current)?)
    }
    fn [nvmlDeviceGetMaxPcieLinkWidth](device: usize, lanes: *mut u32 => Out<u32>) {
        lanes.give(gpu(device)?.sensors.link_lanes(Link::Best)?)
    }
    fn [nvmlDeviceGetFieldValues](device: usize, count: i32, values: *mut FieldValue) {
        gpu(device)?;
        let count = usize::try_from(count).ok().filter(|_| !values.is_null()).ok_or(Error::InvalidArgument)?;
        for asked in std::slice::from_raw_parts_mut(values, count) {
            // XLA logs an error unless it is told that there are no links.
            let result = if asked.field == NVLINK_COUNT { 0 } else { Error::NotSupported as u32 };
            *asked = FieldValue { timestamp: 0, latency: 0, value_type: UNSIGNED_INT, result, value: 0, ..*asked };
        }
        Ok(())
    }
    fn [nvmlDeviceGetCudaComputeCapability](device: usize, major: *mut i32 => Out<i32>, minor: *mut i32 => Out<i32>) {
        gpu(device)?;
        major.set(CAPABILITY.0);
        minor.give(CAPABILITY.1)
    }
    fn [nvmlDeviceGetComputeMode](device: usize, mode: *mut u32 => Out<u32>) {
        // The default mode, in which any number of processes share the GPU.
        gpu(device).and_then(|_| mode.give(0))
    }

    fn [nvmlDeviceGetMemoryInfo](device: usize, info: *mut Memory => Out<Memory>) {
        info.give(memory(gpu(device)?)?)
    }
    fn [nvmlDeviceGetMemoryInfo_v2](device: usize, info: *mut MemoryV2 => &mut MemoryV2) {
        abi::check_version::<MemoryV2>(info.version, 2)?;
        let Memory { total, free, used } = memory(gpu(device)?)?;
        *info = MemoryV2 { version: info.version, total, reserved: 0, free, used };
        Ok(())
    }
    fn [nvmlDeviceGetComputeRunningProcesses](device: usize, count: *mut u32 => &mut u32, list: *mut ProcessInfo) {
        give_list(count, list, processes(gpu(device)?))
    }
    fn [nvmlDeviceGetComputeRunningProcesses_v2 | nvmlDeviceGetComputeRunningProcesses_v3](
        device: usize,
        count: *mut u32 => &mut u32,
        list: *mut ProcessInfoV2,
    ) {
        let widened = |first| ProcessInfoV2 { first, instances: [NO_INSTANCE; 2] };
        give_list(count, list, processes(gpu(device)?).map(widened))
    }
    fn [nvmlSystemGetProcessName](id: u32, buffer: *mut c_char, room: u32) {
        gpus()?;
        // Unlike the other texts, this one is cut to fit.
        Ok(write_text(buffer, room as usize, &processes::name(id)?).map(drop)?)
    }

    fn [nvmlDeviceGetUtilizationRates](device: usize, rates: *mut Utilization => Out<Utilization>) {
        let sensors = &gpu(device)?.sensors;
        // An integrated GPU does not measure its memory's use.
        rates.give(Utilization { gpu: sensors.busy_percent()?, memory: sensors.memory_busy_percent().unwrap_or(0) })
    }
    fn [nvmlDeviceGetTemperature](device: usize, sensor: u32, degrees: *mut u32 => Out<u32>) {
        degrees.give(celsius(gpu(device)?, sensor)?)
    }
    fn [nvmlDeviceGetTemperatureV](device: usize, reading: *mut Temperature => &mut Temperature) {
        abi::check_version::<Temperature>(reading.version, 1)?;
        celsius(gpu(device)?, reading.sensor).map(|degrees| reading.celsius = degrees.cast_signed())
    }
    fn [nvmlDeviceGetPowerUsage](device: usize, milliwatts: *mut u32 => Out<u32>) {
        milliwatts.give(gpu(device)?.sensors.milliwatts()?)
    }
    fn [nvmlDeviceGetPowerManagementLimit | nvmlDeviceGetEnforcedPowerLimit](
        device: usize,
        limit: *mut u32 => Out<u32>,
    ) {
        limit.give(gpu(device)?.sensors.milliwatt_limit()?)
    }
    fn [nvmlDeviceGetFanSpeed](device: usize, percent: *mut u32 => Out<u32>) {
        percent.give(gpu(device)?.sensors.fan_percent()?)
    }
    fn [nvmlDeviceGetClockInfo](device: usize, kind: u32, megahertz: *mut u32 => Out<u32>) {
        // Graphics, multiprocessor, memory, video.
        let clocks = [Ok(Clock::Shader), Ok(Clock::Shader), Ok(Clock::Memory), Err(Error::NotSupported)];
        let sensors = &gpu(device)?.sensors;
        megahertz.give(sensors.megahertz((*clocks.get(kind as usize).ok_or(Error::InvalidArgument)?)?)?)
    }
}

/// Programs require functions to exist, and take "not supported" for an answer, as they get it from some NVIDIA GPUs.
macro_rules! refusals {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u32 {
            guard(|| gpus().and(Err(Error::NotSupported)))
        }
    )*};
}
include!("generated/refusals.rs");

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(code: u32) -> *const c_char {
    abi::describe(code).as_ptr()
}
