//! Keeps the process alive and responsive after a kernel has gone wrong.
//!
//! Left alone, HIP 6 aborts at a fault, and HIP 7 does unless core dumps are off. Merely preventing the abort would
//! leave every wait hanging, those inside HIP and ROCr too. So a thread of ours watches for a fault, has the kernel
//! driver stop all the process's queues, and from then on plays a GPU that finishes everything at once and runs
//! nothing. Calls go on succeeding, and whoever has waited must ask [`fault`].

mod kfd;
mod rocr;
mod save_area;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread::{self, Thread};
use std::time::Duration;

use once_cell::sync::OnceCell;

use crate::loan::fence;
use crate::memory::Mailbox;
use crate::{Device, Result, threads};

/// How often the watcher looks. A kernel that has raised the alarm keeps its queue waiting meanwhile.
const WATCH_INTERVAL: Duration = Duration::from_millis(20);
/// How often the stopped queues are emptied.
const DISCARD_INTERVAL: Duration = Duration::from_millis(1);

/// Why all the GPUs have stopped for this process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A kernel stored this at the [`alarm`].
    Alarm(u32),
    /// With the page, where the hardware names it.
    Address(Option<u64>),
    Instruction,
    /// There was no memory for a kernel's stack.
    Resources,
    Ecc,
    /// A hardware trap, a packet that the GPU refused, or a reset.
    Other,
    /// The process is ending, and the work has not.
    Exit,
}

/// What we have been told, which the watcher may not have acted on yet.
static REPORTED: OnceLock<Fault> = OnceLock::new();
static FAULT: OnceLock<Fault> = OnceLock::new();
static ALARM: OnceCell<Mailbox> = OnceCell::new();
static WATCHER: OnceCell<Thread> = OnceCell::new();

/// It is set before any wait ends whose work did not run.
pub fn fault() -> Option<Fault> {
    FAULT.get().copied()
}

/// The address of two 64-bit words in host memory. A kernel that stores a number in the first stops all the GPUs. It
/// must then go on running until the second is set, so that nothing behind it starts.
pub fn alarm(device: Device) -> Result<u64> {
    Ok(ALARM.get_or_try_init(|| Mailbox::new(device, 16))?.address())
}

/// Comes between loading HIP and starting it.
pub(crate) fn prepare() -> Result<()> {
    kfd::intercept()?;
    rocr::intercept()
}

/// Comes after HIP has started.
pub(crate) fn watch() -> Result<()> {
    WATCHER.get_or_try_init(|| threads::spawn(run))?;
    rocr::listen()
}

pub(crate) fn report(fault: Fault) {
    REPORTED.get_or_init(|| fault);
    WATCHER.get().inspect(|watcher| watcher.unpark());
}

fn run() {
    fence::prepare();
    let raised = || ALARM.get().map(|alarm| alarm.words()[0].load(Acquire) as u32).filter(|&number| number != 0);
    let notice = || raised().map(Fault::Alarm).or(REPORTED.get().copied()).or_else(kfd::exception);
    loop {
        thread::park_timeout(WATCH_INTERVAL);
        match rocr::while_running(notice) {
            None => return,
            Some(None) => {}
            Some(Some(_)) => break,
        }
    }
    // Other threads of the kernel may be in the middle of their last words, and ROCr may know more of the cause.
    thread::sleep(WATCH_INTERVAL);
    rocr::while_running(|| {
        kfd::stop_all();
        FAULT.get_or_init(|| notice().unwrap_or(Fault::Other));
        // This only matters to a kernel in a queue that we never saw.
        ALARM.get().inspect(|alarm| alarm.words()[1].store(1, Release));
    });
    while kfd::is_present() && rocr::while_running(|| kfd::discard_work(rocr::signals())).is_some() {
        thread::sleep(DISCARD_INTERVAL);
    }
}
