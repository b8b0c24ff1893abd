//! The root of the model: the devices, and every object that has a handle.

use std::sync::{Arc, OnceLock};

use cuda_api::*;
use hip_backend::loan::Lasting;

use crate::code::{self, Function, Kernel, Library, Module};
use crate::context::{Anchor, Green};
use crate::device::{self, Device};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::graph::Graphs;
use crate::memory::Memory;
use crate::registry::Registry;
use crate::stream::Stream;
use crate::texture::Textures;
use crate::{log, process};

/// A failed start is final, as in CUDA.
static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();

pub struct Driver {
    devices: Vec<Device>,
    /// `CUDA_LAUNCH_BLOCKING`: every launch waits for its kernel.
    pub launches_block: bool,
    pub compiler: ptx_jit::Compiler,
    pub background: Option<Arc<ptx_jit::Background>>,
    pub shows_progress: bool,
    pub memory: Memory,
    pub textures: Textures,
    pub contexts: Registry<CUcontext, Anchor, Lasting>,
    pub greens: Registry<CUgreenCtx, Green>,
    pub streams: Registry<CUstream, Stream, Lasting>,
    pub graphs: Graphs,
    pub events: Registry<CUevent, Event>,
    pub libraries: Registry<CUlibrary, Library>,
    pub kernels: Registry<CUkernel, Kernel>,
    pub modules: Registry<CUmodule, Module>,
    pub functions: Registry<CUfunction, Function, Lasting>,
}

impl Driver {
    /// Starts the driver if this is the first call.
    pub fn init() -> Result<&'static Self> {
        process::check()?;
        DRIVER.get_or_init(Self::start).as_ref().map_err(Error::clone)
    }

    #[inline]
    pub fn get() -> Result<&'static Self> {
        process::check()?;
        if let Some(driver) = Self::started() { Ok(driver) } else { Err(Error::NotInitialized) }
    }

    /// The driver even after a fork or during exit, for work that does not call HIP.
    pub fn started() -> Option<&'static Self> {
        DRIVER.get()?.as_ref().ok()
    }

    fn start() -> Result<Self> {
        log::start();
        process::watch_for_forks();
        let devices = device::discover()?;
        process::watch_for_exit();
        let launches_block = std::env::var("CUDA_LAUNCH_BLOCKING").is_ok_and(|value| value.trim() == "1");
        let settings = code::compiler_settings()?;
        Ok(Self {
            devices,
            launches_block,
            background: ptx_jit::Background::new(&settings),
            shows_progress: settings.shows_progress,
            compiler: ptx_jit::Compiler::urgent(settings),
            memory: Memory::default(),
            textures: Textures::default(),
            contexts: Registry::remembered(),
            greens: Registry::default(),
            streams: Registry::remembered(),
            events: Registry::default(),
            graphs: Graphs::default(),
            libraries: Registry::default(),
            kernels: Registry::remembered(),
            modules: Registry::default(),
            functions: Registry::remembered(),
        })
    }

    /// The visible devices, by ordinal.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    pub fn device(&self, ordinal: CUdevice) -> Result<&Device> {
        usize::try_from(ordinal).ok().and_then(|index| self.devices.get(index)).ok_or(Error::InvalidDevice)
    }
}
