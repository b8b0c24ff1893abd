//! Whether the libraries may still be called to destroy things. A program's destructors can run after theirs.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

static IS_OVER: AtomicBool = AtomicBool::new(false);

pub fn is_over() -> bool {
    IS_OVER.load(Ordering::Relaxed)
}

/// Exit handlers run last to first, so this has to follow the first use of a library, which registers its own.
pub fn watch(once: &Once) {
    extern "C" fn over() {
        IS_OVER.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only stores to an atomic, and this library is never unloaded.
    once.call_once(|| unsafe {
        libc::atexit(over);
        libc::pthread_atfork(None, None, Some(over));
    });
}
