//! The recording of one process, which begins at its first call to the driver.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};
use std::sync::{Once, OnceLock};
use std::time::SystemTime;
use std::{env, process, ptr};

use cuda_api::{CUdevice, CUgraph, CUgraphExec};
use dump_capture::calls::Origin;
use dump_capture::{Capture, Event, Launch, Log, RawCall, Settings, Start, failure};
use dump_cuda::{Driver, ask};
use parking_lot::{Mutex, RwLock};

use crate::allocations::Allocations;
use crate::code::Code;
use crate::real::Real;
use crate::snapshot::Snapshots;
use crate::warn;

pub struct Session {
    pub settings: Settings,
    pub capture: Capture,
    pub code: Mutex<Code>,
    pub allocations: Mutex<Allocations>,
    /// `None` unless data is recorded.
    pub snapshots: Option<Mutex<Snapshots>>,
    /// Held alone from the snapshot before a launch to the one after it, and shared by calls that change memory.
    pub gate: RwLock<()>,
    /// How many streams are being captured into graphs.
    pub stream_captures: AtomicU32,
    /// For each executable graph whose contents are known, a graph of our own that has the same.
    pub graphs: Mutex<HashMap<CUgraphExec, CUgraph>>,
    history: Mutex<History>,
    /// A write has failed, so nothing more is recorded.
    failed: AtomicBool,
}

struct History {
    log: Log,
    launches: u64,
    device: Option<CUdevice>,
}

/// A child of `fork` forgets its parent's session, whose locks may be held, and begins its own. None is ever freed.
static CURRENT: AtomicPtr<OnceLock<Option<Session>>> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    /// The thread's id, or 0 until it is asked for. It has no destructor, so it works in the program's own.
    static THREAD: Cell<u32> = const { Cell::new(0) };
}

pub fn thread_id() -> u32 {
    if THREAD.get() == 0 {
        // SAFETY: it takes nothing and cannot fail.
        THREAD.set(unsafe { libc::gettid() }.cast_unsigned());
    }
    THREAD.get()
}

pub fn monotonic_nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer leads to a `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut time) };
    (time.tv_sec * 1_000_000_000 + time.tv_nsec).cast_unsigned()
}

extern "C" fn forget_session() {
    THREAD.set(0);
    CURRENT.store(ptr::null_mut(), Ordering::Release);
}

extern "C" fn end_session() {
    // SAFETY: it is null or leaked.
    if let Some(Some(session)) = unsafe { CURRENT.load(Ordering::Acquire).as_ref() }.and_then(OnceLock::get) {
        session.write(|history| history.log.end_spool().and_then(|()| history.log.event(&Event::End { exited: true })));
    }
}

/// Runs after the program's exit handlers and static destructors, which often free device memory.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = end_session;

impl Session {
    /// `None` if there is nowhere to record to.
    pub fn get(real: &Real) -> Option<&'static Self> {
        static WATCHING_FORKS: Once = Once::new();
        // SAFETY: the handler only stores two numbers, and the library is never unloaded.
        WATCHING_FORKS.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(forget_session)) });
        let fill = |slot: *mut OnceLock<_>| slot.is_null().then(|| Box::into_raw(Box::default()));
        let _ = CURRENT.fetch_update(Ordering::AcqRel, Ordering::Acquire, fill);
        // SAFETY: it is null or leaked.
        let slot = unsafe { CURRENT.load(Ordering::Acquire).as_ref() }?;
        let begin = || {
            let session = Settings::from_environment().and_then(|settings| {
                Self::begin(real, settings.clone(), slot).inspect_err(|error| failure::mark(&settings.folder, error))
            });
            session.inspect_err(|error| warn(format!("not recording: {error}"))).ok()
        };
        slot.get_or_init(begin).as_ref()
    }

    fn begin(real: &Real, settings: Settings, slot: &'static OnceLock<Option<Self>>) -> dump_capture::Result<Self> {
        let capture = Capture::create(&settings.folder)?;
        let folder = capture.add_process(process::id())?;
        let command: Vec<String> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let origin = Origin { pid: process::id(), nanoseconds: monotonic_nanoseconds() };
        let mut log = folder.create_log(origin, command.first().map_or("", String::as_str))?;
        log.event(&Event::Start(Start {
            pid: process::id(),
            parent: std::os::unix::process::parent_id(),
            command,
            driver: real.path.to_string_lossy().into_owned(),
            unix_microseconds: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64,
            data: settings.data,
            as_carmine: settings.as_carmine,
        }))?;
        let memory = settings.data.then(|| folder.create_memory()).transpose()?;
        if let Some(flusher) = settings.spool.then(|| log.start_spool()).flatten() {
            let flush = move || {
                if let (Err(error), Some(session)) = (flusher.run(), slot.wait()) {
                    session.fail(&error);
                }
            };
            ptx_jit::quiet_thread(flush).or_else(|_| log.end_spool())?;
        }
        Ok(Self {
            snapshots: memory.map(|memory| Mutex::new(Snapshots::new(memory, settings.limit_bytes()))),
            settings,
            capture,
            code: Mutex::default(),
            allocations: Mutex::default(),
            gate: RwLock::default(),
            stream_captures: AtomicU32::new(0),
            graphs: Mutex::default(),
            history: Mutex::new(History { log, launches: 0, device: None }),
            failed: AtomicBool::new(false),
        })
    }

    pub fn is_capturing(&self) -> bool {
        self.stream_captures.load(Ordering::Relaxed) > 0
    }

    /// Ends the recording after a write that failed. What came before stays usable.
    pub fn fail(&self, error: &dump_capture::Error) {
        self.history.lock().log.abandon();
        if !self.failed.swap(true, Ordering::Relaxed) {
            failure::mark(&self.settings.folder, error);
            warn(format!("{error}; the capture ends here"));
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    #[inline]
    fn write(&self, write: impl FnOnce(&mut History) -> dump_capture::Result<()>) {
        let written = write(&mut self.history.lock());
        written.unwrap_or_else(|error| self.fail(&error));
    }

    pub fn log(&self, event: &Event) {
        self.write(|history| history.log.event(event));
    }

    /// Gives the launch its number, and returns that.
    pub fn log_launch(&self, driver: &Driver, launch: Launch) -> u64 {
        // SAFETY: the pointer leads to a number.
        let device = ask("cuCtxGetDevice", |device| unsafe { driver.cuCtxGetDevice(device) }).ok();
        let mut number = 0;
        self.write(|history| {
            history.launches += 1;
            number = history.launches;
            if let Some(device) = device.filter(|&device| history.device.replace(device) != Some(device)) {
                history.log.event(&Event::Device { name: driver.device_name(device).unwrap_or_default() })?;
            }
            history.log.event(&Event::Launch(Launch { number, ..launch }))
        });
        number
    }

    pub fn log_call(&self, call: RawCall) {
        if !self.has_failed() {
            self.write(|history| history.log.call(call));
        }
    }
}
