//! Loads and starts HIP.

use std::path::Path;

use libloading::Library;
use once_cell::sync::OnceCell;

use crate::stream::queues::{self, Limits, MAX_QUEUES};
use crate::{Device, Error, Result, calls, environment, fault, locate, notice, raw, workarounds};

static LIBRARY: OnceCell<Library> = OnceCell::new();

/// A HIP runtime that has started.
pub struct Runtime {
    version: i32,
    device_count: i32,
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
        open_once()?;
        fault::prepare()?;
        let start = || workarounds::with_plain_pools(|| environment::showing_all_devices(Self::start));
        // HIP has streams of its own too, and must never make two share a queue.
        let runtime = environment::with_default(QUEUES_SETTING, 2 * MAX_QUEUES as u32, start)?;
        if runtime.device_count != 0 {
            fault::watch()?;
        }
        Ok(runtime)
    }

    /// For another library in a process whose HIP has been loaded. It leaves the environment alone.
    pub fn join() -> Result<Self> {
        open_once()?;
        Self::start()
    }

    fn start() -> Result<Self> {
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
            _ => Ok(Self { version, device_count }),
        }
    }

    /// The major and minor version.
    pub fn version(&self) -> (i32, i32) {
        (self.version / 10_000_000, self.version / 100_000 % 100)
    }

    pub fn devices(&self) -> impl Iterator<Item = Device> {
        (0..self.device_count).map(|ordinal| Device::new(ordinal, self.device_count == 1))
    }
}

fn open_once() -> Result<()> {
    LIBRARY.get_or_try_init(|| open(&locate::find_hip().ok_or(Error::NotInstalled)?)).map(drop)
}

fn open(path: &Path) -> Result<Library> {
    tracing::debug!("loading {}", path.display());
    // SAFETY: HIP's initialisers ask nothing of the caller, and the library is never unloaded.
    unsafe { Library::new(path) }.map_err(|error| Error::Unloadable { path: path.into(), reason: error.to_string() })
}

/// # Safety
/// `F` must be the type of a pointer to the function called `name`.
pub(crate) unsafe fn resolve<F: Copy>(name: &'static str) -> Result<F> {
    let library = LIBRARY.get().ok_or(Error::NotInstalled)?;
    // SAFETY: the caller vouches for the type, and the library outlives the copied pointer.
    unsafe { library.get::<F>(name.as_bytes()) }.map(|symbol| *symbol).map_err(|_| Error::Missing(name))
}
