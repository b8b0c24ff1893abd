//! All that the kernel driver keeps for a process. It is made when a device is first opened, and never freed.
//!
//! A forked child starts without one, so its inherited descriptors answer no ioctl, as with the real driver.

use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::{io, ptr};

use crate::dispatch::{Dispatches, Stats};
use crate::events::Events;
use crate::gpu::Gpu;
use crate::memory::{Allocations, Heap, SharedMemory};
use crate::queue::Queues;
use crate::settings::Settings;
use crate::threads::Progress;
use crate::{errno, report};

static CURRENT: AtomicPtr<Driver> = AtomicPtr::new(ptr::null_mut());

pub struct Driver {
    pub settings: &'static Settings,
    pub gpus: Vec<Gpu>,
    pub heap: Arc<Heap>,
    pub allocations: Allocations,
    pub shared_memory: Arc<SharedMemory>,
    pub events: Events,
    pub queues: Queues,
    pub progress: Progress,
    pub dispatches: Dispatches,
    pub stats: Option<Stats>,
    /// A bit for each GPU whose address space the process has taken over from the render node.
    acquired: AtomicU32,
}

impl Driver {
    pub fn current() -> Option<&'static Self> {
        // SAFETY: the pointer is null or comes from a leaked box.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    pub fn start(settings: &'static Settings) -> io::Result<&'static Self> {
        extern "C" fn forget_in_child() {
            CURRENT.store(ptr::null_mut(), Ordering::Release);
        }
        static STARTING: Mutex<()> = Mutex::new(());

        let _alone = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(driver) = Self::current() {
            return Ok(driver);
        }
        let driver = Self::new(settings).map_err(|error| {
            report(format_args!("cannot start: {error}"));
            errno(libc::ENODEV)
        })?;
        let driver: &'static Self = Box::leak(Box::new(driver));
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(forget_in_child)) };
        CURRENT.store(ptr::from_ref(driver).cast_mut(), Ordering::Release);
        Ok(driver)
    }

    fn new(settings: &'static Settings) -> io::Result<Self> {
        let heap = Heap::new()?;
        let shared_memory = Arc::<SharedMemory>::default();
        let gpus = settings.gpus.iter().map(|model| Gpu::new(model, shared_memory.clone()));
        Ok(Self {
            settings,
            gpus: gpus.collect::<Result<_, _>>().map_err(io::Error::other)?,
            queues: Queues::new(&heap, &settings.gpus)?,
            heap,
            allocations: Allocations::default(),
            shared_memory,
            events: Events::default(),
            progress: Progress::default(),
            dispatches: Dispatches::default(),
            stats: settings.stats.as_deref().map(Stats::open).transpose()?,
            acquired: AtomicU32::new(0),
        })
    }

    pub fn gpu(&self, id: u32) -> io::Result<&Gpu> {
        self.gpus.iter().find(|gpu| gpu.model.id() == id).ok_or_else(|| errno(libc::EINVAL))
    }

    pub fn acquire(&self, gpu: usize) {
        self.acquired.fetch_or(1 << gpu, Ordering::Relaxed);
    }

    /// For the requests that need the GPU's address space.
    pub fn acquired_gpu(&self, id: u32) -> io::Result<&Gpu> {
        let is_acquired = |gpu: &&Gpu| self.acquired.load(Ordering::Relaxed) >> gpu.model.index & 1 != 0;
        Some(self.gpu(id)?).filter(is_acquired).ok_or_else(|| errno(libc::ENODEV))
    }
}
