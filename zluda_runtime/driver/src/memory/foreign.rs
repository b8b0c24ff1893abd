//! Whether kernels can reach any memory but their own GPU's.
//!
//! Most atomics before RDNA 4 and MI300 silently do nothing to host, managed or peer memory, so they are
//! compiled as loops of compare-and-swap, which can be a hundred times slower. While there is no such memory in the
//! process, a launch takes code with the real instructions instead.

use std::sync::atomic::{AtomicUsize, Ordering};

static COUNT: AtomicUsize = AtomicUsize::new(0);

/// Stands for some memory that may be foreign to a kernel, for as long as it lasts.
pub struct Foreign(());

impl Foreign {
    pub fn begin() -> Self {
        COUNT.fetch_add(1, Ordering::Relaxed);
        Self(())
    }

    /// For a way to foreign memory that never closes again.
    pub fn for_ever() {
        std::mem::forget(Self::begin());
    }

    pub fn exists() -> bool {
        COUNT.load(Ordering::Relaxed) != 0
    }
}

impl Drop for Foreign {
    fn drop(&mut self) {
        COUNT.fetch_sub(1, Ordering::Relaxed);
    }
}
