//! Keeps calls out of the libraries once exit has reached their destructors, or the process has forked.
//!
//! Other threads go on during exit, and a program's destructors can run after the libraries'.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;

use crate::{Error, Result};

/// How long exit waits for calls under way, one of which may be waiting for the GPU.
const PATIENCE: Duration = Duration::from_secs(5);

static IS_OVER: AtomicBool = AtomicBool::new(false);
/// Each call has a share in it.
static CALLS: RwLock<()> = RwLock::new(());

pub fn is_over() -> bool {
    IS_OVER.load(Ordering::SeqCst)
}

/// Makes a call of the function that `first` belongs to.
pub fn call<T>(first: &Once, function: impl FnOnce() -> Result<T>) -> Result<T> {
    extern "C" fn forked() {
        IS_OVER.store(true, Ordering::SeqCst);
    }
    extern "C" fn exiting() {
        if !IS_OVER.swap(true, Ordering::SeqCst) {
            drop(CALLS.try_write_for(PATIENCE));
        }
    }
    static WATCHING_FORKS: Once = Once::new();

    let _share = CALLS.try_read_recursive().filter(|_| !is_over()).ok_or(Error::Ended)?;
    let outcome = function();
    // Exit handlers run last to first, and a library registers more of them as its parts are first used.
    // SAFETY: this library is never unloaded.
    first.call_once(|| unsafe {
        WATCHING_FORKS.call_once(|| _ = libc::pthread_atfork(None, None, Some(forked)));
        libc::atexit(exiting);
    });
    outcome
}
