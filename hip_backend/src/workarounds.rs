//! All that exists only because some release of HIP misbehaves, each with its cause.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, raw};

/// Without a usable GPU, `hipInit` blames the device or the kernel driver, depending on what it finds missing.
pub(crate) fn means_no_gpu(error: &Error) -> bool {
    matches!(error.status(), Some(raw::hipErrorNoDevice | raw::hipErrorInvalidDevice | raw::hipErrorInsufficientDriver))
}

/// The most blocks of `threads` threads that one launch may have along one axis.
///
/// A dispatch counts threads in 32 bits. HIP 6 refuses more, and HIP 7.2 silently drops the high bits.
#[inline]
pub fn max_blocks(threads: u32) -> u32 {
    u32::MAX / threads.max(1)
}

/// HIP 6 does not return from a prefetch until the stream has got that far.
pub(crate) fn prefetch_waits() -> crate::Result<bool> {
    Ok(version()? < 70_000_000)
}

/// HIP 6 uses its thread-locals after their destructors, and crashes, when a thread exits the process after using HIP
/// without being the one that loaded it.
pub(crate) fn uses_ended_thread_locals(version: i32) -> bool {
    version < 70_000_000
}

/// Enabling is ours to repeat: HIP keeps one flag for a pair of devices, whoever asked.
pub(crate) fn peer_access_is_on(error: &Error) -> bool {
    error.status() == Some(raw::hipErrorPeerAccessAlreadyEnabled)
}

/// Runs `start` so that pools make ordinary allocations. HIP 7 would map their memory, and not
/// [wait for that](crate::memory::await_mappings).
pub(crate) fn with_plain_pools<T>(start: impl FnOnce() -> T) -> T {
    crate::environment::with_default("DEBUG_HIP_MEM_POOL_VMHEAP", 0, start)
}

/// The argument that names a descriptor to import. Before 7.1 HIP wants its address, and from then on its value.
pub(crate) fn shareable_handle(descriptor: &mut i32) -> crate::Result<*mut std::ffi::c_void> {
    Ok(if version()? < 70_100_000 { std::ptr::from_mut(descriptor).cast() } else { *descriptor as usize as *mut _ })
}

/// HIP 6 ends each launch of a graph with a callback that the stream waits for.
pub(crate) fn graphs_end_on_the_host() -> crate::Result<bool> {
    Ok(version()? < 70_000_000)
}

/// Leave to have one executable graph.
///
/// HIP 6 gives each a stream, which takes up a hardware queue, so it gets only a few.
pub(crate) struct GraphPermit {
    is_counted: bool,
}

static COUNTED_GRAPHS: AtomicUsize = AtomicUsize::new(0);

impl GraphPermit {
    pub fn take() -> crate::Result<Option<Self>> {
        const MOST: usize = 4;
        let is_counted = version()? < 70_000_000;
        let count = |count| (count < MOST).then_some(count + 1);
        let is_granted = !is_counted || COUNTED_GRAPHS.fetch_update(Relaxed, Relaxed, count).is_ok();
        Ok(is_granted.then(|| Self { is_counted }))
    }

    pub fn is_counted(&self) -> bool {
        self.is_counted
    }
}

impl Drop for GraphPermit {
    fn drop(&mut self) {
        COUNTED_GRAPHS.fetch_sub(self.is_counted.into(), Relaxed);
    }
}

fn version() -> crate::Result<i32> {
    let mut version = 0;
    // SAFETY: the pointer leads to an integer.
    unsafe { raw::hipRuntimeGetVersion(&mut version) }.map(|()| version)
}
