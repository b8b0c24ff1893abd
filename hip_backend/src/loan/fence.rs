//! A pair of fences that order memory as two full ones would, with all the cost on one side.
//!
//! The heavy one has Linux make a full fence in each running thread of the process, so the light one need only bind the
//! compiler. Both are full fences until that is [prepared](prepare), and where Linux or a sandbox refuses it.

use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};
use std::thread;
use std::time::Duration;

static IS_PREPARED: AtomicBool = AtomicBool::new(false);

/// This waits for some milliseconds, so it is for a thread of our own.
pub(crate) fn prepare() {
    IS_PREPARED.store(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), SeqCst);
}

#[inline(always)]
pub(crate) fn light() {
    if IS_PREPARED.load(Acquire) { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

pub(crate) fn heavy() {
    fence(SeqCst);
    if IS_PREPARED.load(SeqCst) && !membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) {
        // The program has entered a sandbox since. Each core that is running takes an interrupt within this time.
        thread::sleep(Duration::from_millis(20));
    }
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it takes numbers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}
