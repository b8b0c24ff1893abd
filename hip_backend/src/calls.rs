//! Keeps calls into HIP safe while a thread or the process ends.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use crate::loan::{Hazard, fence};
use crate::stream::queues;
use crate::{Error, Fault, Result, fault, imports, raw};

/// How long exit waits for the GPU's work, which may never end, and then for other threads' calls.
const WORK_PATIENCE: Duration = Duration::from_secs(2);
const CALL_PATIENCE: Duration = Duration::from_secs(5);

static CLOSED: AtomicBool = AtomicBool::new(false);
static RENEWED: OnceLock<usize> = OnceLock::new();

/// A call that is under way. It has a hazard on [`CLOSED`].
pub(crate) struct Call(&'static Hazard);

impl Call {
    #[inline(always)]
    pub fn begin(function: &'static str) -> Result<Self> {
        let call = Self(Hazard::announce(ptr::from_ref(&CLOSED).addr()));
        fence::light();
        if CLOSED.load(Relaxed) { Err(Error::Call { function, status: raw::hipErrorDeinitialized }) } else { Ok(call) }
    }
}

impl Drop for Call {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.clear();
    }
}

/// For an exit handler that runs before HIP's, which free what other threads may be using. Lets the GPU finish
/// or stops it, refuses all later calls, and waits for those that are under way.
pub fn close() {
    forget_thread();
    // HIP's handlers may wait for the GPU, which crashes on a thread that it does not know. Any call introduces it.
    // SAFETY: the pointer leads to an integer.
    _ = unsafe { raw::hipGetDeviceCount(&mut 0) };
    if !wait_until(WORK_PATIENCE, || queues::busy().is_empty()) {
        fault::report(Fault::Exit);
        wait_until(WORK_PATIENCE, || fault::fault().is_some());
    }
    CLOSED.store(true, Relaxed);
    fence::heavy();
    wait_until(CALL_PATIENCE, || Hazard::all_on(ptr::from_ref(&CLOSED).addr()).next().is_none());
}

/// Whether it came true in time.
fn wait_until(patience: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > patience {
            return false;
        }
        thread::sleep(Duration::from_millis(1));
    }
    true
}

/// The library is named by an address in it. That is found at the start, since a lookup takes the loader's lock, which
/// a library that is being closed holds while it waits for its threads to end.
pub(crate) fn renew_thread_locals_of(inside_hip: usize) {
    RENEWED.get_or_init(|| inside_hip);
}

/// Puts HIP's thread-locals back as a new thread finds them, once their destructors have run, if this HIP
/// [needs that](crate::workarounds::uses_ended_thread_locals).
pub(crate) fn forget_thread() {
    let Some(&inside_hip) = RENEWED.get() else { return };
    imports::each_library(|library, segments| {
        let offset = (inside_hip as u64).wrapping_sub(library.dlpi_addr);
        let is_hip = segments.iter().any(|segment| offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz);
        let image = segments.iter().find(|segment| segment.p_type == libc::PT_TLS);
        if let Some(image) = image.filter(|_| is_hip && !library.dlpi_tls_data.is_null()) {
            let (initial, copy) = ((library.dlpi_addr + image.p_vaddr) as *const u8, library.dlpi_tls_data.cast());
            // SAFETY: this is the thread's copy of the TLS segment, which starts as the segment's bytes and then
            // zeros. No call into HIP is on this stack.
            unsafe {
                ptr::write_bytes(copy, 0, image.p_memsz as usize);
                ptr::copy_nonoverlapping(initial, copy, image.p_filesz as usize);
            }
        }
    });
}
