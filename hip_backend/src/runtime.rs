//! Loads and starts HIP.

use std::mem;
use std::path::Path;

use libloading::Library;
use once_cell::sync::OnceCell;

use crate::locate::{Hip, Machine};
use crate::stream::queues::{self, Limits, MAX_QUEUES};
use crate::{
    Device, Error, Result, calls, chatter, environment, fault, imports, ipc_socket, locate, notice, raw, workarounds,
};

const WSL_BRIDGE: &str = "librocdxg.so";

static LIBRARY: OnceCell<(Hip, Library)> = OnceCell::new();

/// A HIP runtime that has started.
pub struct Runtime {
    version: i32,
    device_count: i32,
    hip: &'static Hip,
}

impl Runtime {
    /// Loads what [`locate::find_hip`] finds. A machine without a GPU gives a runtime without devices.
    ///
    /// The streams of one priority get `usual_queues` hardware queues, and more only while all of those are busy.
    /// `tell` is given what the user should hear of.
    pub fn load(usual_queues: usize, tell: fn(String)) -> Result<Self> {
        const QUEUES_SETTING: &str = "GPU_MAX_HW_QUEUES";
        let allowed = std::env::var(QUEUES_SETTING).ok().and_then(|count| count.parse().ok());
        queues::set_limits(Limits { usual: usual_queues, most: allowed.unwrap_or(MAX_QUEUES).clamp(1, MAX_QUEUES) });
        notice::listen(tell);
        let machine = Machine::own();
        let hip = open_once(|| locate::find_hip(machine))?;
        fault::prepare()?;
        chatter::divert()?;
        ipc_socket::intercept()?;
        let start = || workarounds::with_plain_pools(|| environment::showing_all_devices(|| Self::start(hip)));
        let start = || environment::with_defaults(&settings_for(hip, machine), &start);
        // HIP has streams of its own too, and must never make two share a queue.
        let runtime = environment::with_default(QUEUES_SETTING, 2 * MAX_QUEUES as u32, start)?;
        if runtime.device_count != 0 {
            fault::watch()?;
            if let Some(misfit) = hip.misfit(machine).filter(|_| (runtime.device_count as usize) < machine.gpus.len()) {
                tell(misfit);
            }
        }
        Ok(runtime)
    }

    /// For another library in a process whose HIP has been loaded. It leaves the environment alone.
    pub fn join() -> Result<Self> {
        let is_hip = |path: &Path| locate::SONAMES.iter().any(|soname| path.ends_with(soname));
        let loaded = || imports::loaded_libraries().into_iter().rfind(|(path, _)| is_hip(path));
        Self::start(open_once(|| {
            loaded().and_then(|(path, _)| Hip::at(path)).or_else(|| locate::find_hip(Machine::own()))
        })?)
    }

    fn start(hip: &'static Hip) -> Result<Self> {
        let (mut version, mut device_count) = (0, 0);
        // SAFETY: both pointers lead to integers.
        let started = unsafe {
            raw::hipRuntimeGetVersion(&mut version)
                .and_then(|()| raw::hipInit(0))
                .and_then(|()| raw::hipGetDeviceCount(&mut device_count))
        };
        if workarounds::uses_ended_thread_locals(version) {
            // SAFETY: the address is only kept as a number.
            calls::renew_thread_locals_of(unsafe { resolve("hipInit") }?);
        }
        match started {
            Err(error) if !workarounds::means_no_gpu(&error) => Err(error),
            _ => Ok(Self { version, device_count, hip }),
        }
    }

    /// The major and minor version.
    pub fn version(&self) -> (i32, i32) {
        (self.version / 10_000_000, self.version / 100_000 % 100)
    }

    pub fn hip(&self) -> &'static Hip {
        self.hip
    }

    /// Why it has no devices, and what to do about it.
    pub fn explain_lack_of_devices(&self) -> String {
        let machine = Machine::own();
        let cause = machine.has_gpu().then(|| machine.lack_of_rights().or_else(|| self.hip.misfit(machine))).flatten();
        let advice = match machine.is_wsl {
            true => "under WSL it takes an AMD GPU, AMD's driver for Windows and AMD's ROCm for WSL, with librocdxg",
            false if machine.has_gpu() => {
                "check ROCR_VISIBLE_DEVICES and HIP_VISIBLE_DEVICES, and run `carmine doctor`"
            }
            false => "load the amdgpu module",
        };
        let cause = cause.unwrap_or(format!("{advice}, or use `carmine run --emulate gfx1100`"));
        format!("HIP finds no usable AMD GPU: {cause}")
    }

    pub fn devices(&self) -> impl Iterator<Item = Device> {
        (0..self.device_count).map(|ordinal| Device::new(ordinal, self.device_count == 1))
    }
}

/// What ROCr has to be told, to work on this machine.
fn settings_for(hip: &Hip, machine: &Machine) -> Vec<(String, String)> {
    let posing = machine.gpus.iter().map(|gpu| (gpu, hip.processor_for(gpu))).filter(|(gpu, name)| gpu.name != *name);
    let mut settings: Vec<_> = posing.filter_map(|(gpu, name)| gpu.posing_as(name)).collect();
    let mut set = |name: &str, value: &str| settings.push((name.into(), value.into()));
    // ROCr 6 shares memory between processes by an ioctl that Linux itself lacks, unless it is to pass dma-bufs.
    if !Machine::has_packaged_driver() {
        set("HSA_ENABLE_IPC_MODE_LEGACY", "0");
    }
    if machine.is_wsl {
        // From 7.2, ROCr reaches Windows through this library, and crashes if it looks for it in vain.
        let has_bridge = hip.folder().join(WSL_BRIDGE).exists() || open(Path::new(WSL_BRIDGE)).map(mem::forget).is_ok();
        set("HSA_ENABLE_DXG_DETECTION", if has_bridge { "1" } else { "0" });
    }
    // A libdrm that was moved looks for the GPUs' names where it was built to, and complains if they are not there.
    if let Some(names) = Some(hip.folder().with_file_name("share/libdrm")).filter(|it| hip.is_own() && it.exists()) {
        set("AMDGPU_ASIC_ID_TABLE_PATHS", &names.to_string_lossy());
    }
    tracing::debug!("starting HIP with {settings:?}");
    settings
}

fn open_once(find: impl FnOnce() -> Option<Hip>) -> Result<&'static Hip> {
    let load = || find().ok_or(Error::NotInstalled).and_then(|hip| open(&hip.path).map(|library| (hip, library)));
    LIBRARY.get_or_try_init(load).map(|(hip, _)| hip)
}

fn open(path: &Path) -> Result<Library> {
    tracing::debug!("loading {}", path.display());
    // SAFETY: HIP's initialisers ask nothing of the caller, and the library is never unloaded.
    unsafe { Library::new(path) }.map_err(|error| Error::Unloadable { path: path.into(), reason: error.to_string() })
}

/// # Safety
/// `F` must be the type of a pointer to the function called `name`.
pub(crate) unsafe fn resolve<F: Copy>(name: &'static str) -> Result<F> {
    let (_, library) = LIBRARY.get().ok_or(Error::NotInstalled)?;
    // SAFETY: the caller vouches for the type, and the library outlives the copied pointer.
    unsafe { library.get::<F>(name.as_bytes()) }.map(|symbol| *symbol).map_err(|_| Error::Missing(name))
}
