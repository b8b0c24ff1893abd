//! The life of the process that we are a guest in.
//!
//! HIP survives neither `fork` nor its own exit handlers, and calling it then hangs or crashes. So from either event
//! on, every call is answered without it. Nothing is freed at exit.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering};

use cuda_api::CUDA_ERROR_NOT_PERMITTED;

use crate::error::{Error, Result};

const RUNNING: u8 = 0;
const FORKED: u8 = 1;
const EXITING: u8 = 2;

static PHASE: AtomicU8 = AtomicU8::new(RUNNING);

thread_local! {
    static IN_HOST_FUNCTION: Cell<bool> = const { Cell::new(false) };
}

/// Comes before HIP starts, or a child that another thread forks meanwhile would wait for that start for ever.
pub fn watch_for_forks() {
    extern "C" fn forked() {
        PHASE.store(FORKED, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, and this library is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(forked)) };
}

/// Comes after HIP has started, so that our handler runs before its own.
pub fn watch_for_exit() {
    extern "C" fn exiting() {
        // A forked child has none of the threads whose calls this waits for.
        if PHASE.compare_exchange(RUNNING, EXITING, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            ptx_jit::stop_writing();
            hip_backend::close();
        }
    }
    // SAFETY: this library is never unloaded.
    unsafe { libc::atexit(exiting) };
}

pub fn was_forked() -> bool {
    PHASE.load(Ordering::Relaxed) == FORKED
}

/// Whether HIP may still be called.
#[inline]
pub fn check() -> Result<()> {
    match PHASE.load(Ordering::Relaxed) {
        RUNNING => Ok(()),
        FORKED => Err(Error::NotInitialized),
        _ => Err(Error::Deinitialized),
    }
}

/// Runs a program's host function on the thread that HIP lends for it.
pub fn host_function(body: impl FnOnce()) {
    IN_HOST_FUNCTION.set(true);
    body();
    IN_HOST_FUNCTION.set(false);
}

/// Refuses work for the GPU from inside a host function, where it could wait for itself.
#[inline]
pub fn check_thread() -> Result<()> {
    if IN_HOST_FUNCTION.get() {
        return Err(Error::refused(CUDA_ERROR_NOT_PERMITTED, "a host function may not call CUDA"));
    }
    Ok(())
}
