//! The GPUs that the program sees.

mod attributes;
mod partition;
mod turns;
mod visible;

use std::num::NonZero;
use std::sync::Arc;

use cuda_api::*;
use hip_backend::locate::Machine;
use hip_backend::raw as hip;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use ptx_abi::Target;

pub use attributes::{CAPABILITY, MAX_BLOCKS_PER_MULTIPROCESSOR, SHARED_BYTES};
pub use partition::{Mask, Partition};
pub use turns::Turns;

use crate::context::Anchor;
use crate::error::{Error, Result};
use crate::log;
use crate::memory::Foreign;
use crate::stream::Cooperation;

pub struct Device {
    pub ordinal: CUdevice,
    pub hip: hip_backend::Device,
    pub name: String,
    pub uuid: [u8; 16],
    pub pci: Pci,
    pub target: Target,
    pub total_memory: usize,
    /// The chiplets that share its work.
    pub dies: u32,
    /// A launch with more scratch memory for each thread waits for the host.
    pub kept_scratch_bytes: u32,
    /// Whether its atomics work on coherent host memory.
    pub has_host_atomics: bool,
    pub primary: OnceCell<Arc<Anchor>>,
    /// The latest.
    pub cooperative: Mutex<Option<Arc<Cooperation>>>,
    /// Where HIP has no queue for cooperative launches.
    pub cooperative_turns: Option<Turns>,
    is_integrated: bool,
    /// What a kernel did wrong. As in CUDA, the device is then lost to the process, and a reset does not help.
    fault: OnceCell<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pci {
    pub domain: i32,
    pub bus: i32,
    pub device: i32,
}

/// How many streams keep a hardware queue while they are idle. The least is HIP's own default: a Radeon can have as few
/// as eight for all processes. Programs ask for fewer only to order their launches, and kernels in one AMD queue would
/// not overlap.
fn usual_queues() -> usize {
    let asked = std::env::var("CUDA_DEVICE_MAX_CONNECTIONS").ok().and_then(|count| count.parse().ok());
    asked.unwrap_or(0).clamp(4, 32)
}

/// Starts HIP and lists the GPUs that we can compile for and the user has not hidden.
pub fn discover() -> Result<Vec<Device>> {
    let no_device = |reason: String| Error::unable(CUDA_ERROR_NO_DEVICE, reason);
    let runtime = hip_backend::Runtime::load(usual_queues(), log::tell_once)
        .map_err(|error| no_device(format!("{error}; {}", error.remedy())))?;
    tracing::info!(version = ?runtime.version(), "HIP has started");
    let (machine, mut devices) = (Machine::own(), Vec::new());
    for hip in runtime.devices() {
        devices.extend(Device::describe(hip, machine)?);
    }
    if devices.is_empty() {
        return Err(no_device(runtime.explain_lack_of_devices()));
    }
    if std::env::var("CUDA_DEVICE_ORDER").is_ok_and(|order| order == "PCI_BUS_ID") {
        devices.sort_by_key(|device| device.pci);
    } else {
        // Most programs take device 0, which CUDA makes the fastest. HIP may list a processor's own graphics first.
        devices.sort_by_key(|device| device.is_integrated);
    }
    if let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") {
        devices = visible::select(devices, &list, |device| device.uuid)?;
    }
    for (device, ordinal) in devices.iter_mut().zip(0..) {
        device.ordinal = ordinal;
        tracing::info!("device {ordinal} is {} ({})", device.name, device.target);
    }
    Ok(devices)
}

fn kept_scratch_bytes(hip: hip_backend::Device, target: Target) -> Result<u32> {
    if target.hardware().reclaims_scratch {
        return Ok(u32::MAX);
    }
    let multiprocessors = hip.attribute(hip::hipDeviceAttributeMultiprocessorCount)?.unsigned_abs();
    let compute_units = if target.wave_size() == 32 { 2 * multiprocessors } else { multiprocessors };
    Ok(hip_backend::scratch::kept_bytes(compute_units, target.wave_size()))
}

impl Device {
    fn describe(hip: hip_backend::Device, machine: &Machine) -> Result<Option<Self>> {
        let identity = hip.identity()?;
        let target = match identity.target.parse() {
            Ok(target) => target,
            Err(error) => {
                log::tell_once(format!("{} is left out: {error}", identity.name));
                return Ok(None);
            }
        };
        if hip.attribute(hip::hipDeviceAttributePageableMemoryAccess)? != 0 {
            Foreign::for_ever();
        }
        let pci = Pci {
            domain: hip.attribute(hip::hipDeviceAttributePciDomainID)?,
            bus: hip.attribute(hip::hipDeviceAttributePciBusId)?,
            device: hip.attribute(hip::hipDeviceAttributePciDeviceId)?,
        };
        Ok(Some(Self {
            ordinal: 0,
            hip,
            name: identity.name,
            // HIP calls every GPU without a serial number `XX`.
            uuid: if identity.uuid.starts_with(b"XX") { pci.as_uuid() } else { identity.uuid },
            pci,
            target,
            total_memory: identity.memory,
            dies: machine.dies_at([pci.domain, pci.bus, pci.device].map(|number| number as u64)),
            kept_scratch_bytes: kept_scratch_bytes(hip, target)?,
            has_host_atomics: hip.has_host_atomics()?,
            primary: OnceCell::new(),
            cooperative: Mutex::default(),
            cooperative_turns: (hip.attribute(hip::hipDeviceAttributeCooperativeLaunch)? == 0).then(Turns::default),
            is_integrated: hip.attribute(hip::hipDeviceAttributeIntegrated)? != 0,
            fault: OnceCell::new(),
        }))
    }

    #[inline(always)]
    pub fn check(&self) -> Result<()> {
        if let Some(fault) = self.fault.get() { Err(fault.clone()) } else { Ok(()) }
    }

    /// Only the first fault is kept.
    pub fn fail(&self, fault: Error) {
        self.fault.get_or_init(|| fault);
    }

    pub fn can_access(&self, peer: &Self) -> Result<bool> {
        Ok(self.ordinal != peer.ordinal && self.hip.can_access(peer.hip)?)
    }

    /// Lets its kernels reach the memory of `peer` from now on.
    pub fn enable_access(&self, peer: &Self) -> Result<()> {
        Foreign::for_ever();
        Ok(self.hip.enable_access(peer.hip)?)
    }

    pub fn multiprocessors(&self) -> Result<u32> {
        let count = self.hip.attribute(hip::hipDeviceAttributeMultiprocessorCount)?.unsigned_abs();
        // Programs size cooperative grids by this, and an MI200 cannot give one all its compute units. The formula is
        // ROCr's, which applies it only under `HSA_COOP_CU_COUNT`.
        Ok(if self.target.hardware().withholds_compute_units && count >= 16 { count / 8 * 8 - 8 } else { count })
    }

    pub fn timer_khz(&self) -> Result<NonZero<u32>> {
        let rate = NonZero::new(self.hip.attribute(hip::hipDeviceAttributeWallClockRate)?.unsigned_abs());
        rate.ok_or_else(|| Error::unsupported("`%globaltimer` on a GPU for which HIP reports no rate"))
    }

    /// The greatest priority of a stream. The least is 0, the default, as in CUDA; HIP's lower one goes unused.
    pub fn greatest_priority(&self) -> Result<i32> {
        Ok(self.hip.priorities()?.1.min(0))
    }
}

impl Pci {
    /// Sixteen digits, like HIP's UUIDs. NVML makes the same.
    fn as_uuid(self) -> [u8; 16] {
        let digits = format!("{:08x}{:04x}{:04x}", self.domain, self.bus, self.device);
        std::array::from_fn(|index| digits.as_bytes()[index])
    }

    /// Reads `domain:bus:device.function`, in which the domain or the function may be left out.
    pub fn parse(text: &str) -> Option<Self> {
        let (place, function) = text.split_once('.').unwrap_or((text, "0"));
        let numbers: Vec<i32> =
            place.split(':').map(|part| i32::from_str_radix(part, 16).ok()).collect::<Option<_>>()?;
        u8::from_str_radix(function, 16).ok()?;
        match numbers[..] {
            [domain, bus, device] => Some(Self { domain, bus, device }),
            [bus, device] => Some(Self { domain: 0, bus, device }),
            _ => None,
        }
    }
}

impl std::fmt::Display for Pci {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{:04X}:{:02X}:{:02X}.0", self.domain, self.bus, self.device)
    }
}
