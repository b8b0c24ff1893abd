//! Gives memory back without waiting for the GPU.
//!
//! HIP's frees wait for all the device's streams, which may be waiting for the caller. So while any stream is busy, a
//! thread of ours makes the call, once the work that might use the memory is done.

use std::mem;
use std::sync::{Condvar, Mutex, PoisonError};

use once_cell::sync::OnceCell;

use crate::error::released;
use crate::stream::queues;
use crate::threads::{self, lock};
use crate::{EventOptions, Result, backlog, notice};

type Release = Box<dyn FnOnce() + Send>;

struct Pending {
    waiting: Vec<Release>,
    /// Counts of all the releases that were put off, and of those that have been made since.
    given: u64,
    made: u64,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending { waiting: Vec::new(), given: 0, made: 0 });
static CHANGED: Condvar = Condvar::new();

thread_local! {
    static IS_RELEASER: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs `release` after all the work that streams have now.
pub(crate) fn when_unused(release: impl FnOnce() + Send + 'static) {
    static RELEASER: OnceCell<std::thread::Thread> = OnceCell::new();
    if may_wait() {
        return release();
    }
    if RELEASER.get_or_try_init(|| threads::spawn(serve)).is_err() {
        await_streams();
        return release();
    }
    let mut pending = lock(&PENDING);
    pending.waiting.push(Box::new(release));
    pending.given += 1;
    CHANGED.notify_all();
}

/// Lets a figure of free memory count what was released, if that waits for no stream.
pub(super) fn settle() {
    if is_pending() && is_quiet() {
        finish();
    }
}

/// If `allocate` fails, perhaps for releases that were put off, waits for those and tries again.
pub(super) fn with_room<T>(allocate: impl Fn() -> Result<T>) -> Result<T> {
    allocate().or_else(|error| {
        // A deferred job cannot wait, as the releases wait for it.
        if lock(&PENDING).given == 0 || backlog::is_deferred_job() {
            return Err(error);
        }
        let reason =
            "an allocation needs memory that was freed, and HIP gives that back only once all streams are idle";
        notice::explaining(reason, finish);
        allocate()
    })
}

/// Whether a call that waits for all streams holds nobody up.
pub(super) fn may_wait() -> bool {
    IS_RELEASER.get() || is_quiet()
}

fn is_quiet() -> bool {
    backlog::is_empty() && queues::busy().is_empty()
}

fn is_pending() -> bool {
    let pending = lock(&PENDING);
    pending.given != pending.made
}

fn finish() {
    let pending = lock(&PENDING);
    let given = pending.given;
    drop(CHANGED.wait_while(pending, |pending| pending.made < given));
}

fn serve() {
    IS_RELEASER.set(true);
    loop {
        let pending = CHANGED.wait_while(lock(&PENDING), |pending| pending.waiting.is_empty());
        let releases = mem::take(&mut pending.unwrap_or_else(PoisonError::into_inner).waiting);
        await_streams();
        for release in releases {
            release();
            lock(&PENDING).made += 1;
            CHANGED.notify_all();
        }
    }
}

/// Sleeps, where HIP's own wait would spin.
fn await_streams() {
    backlog::catch_up(|_| true);
    let options = EventOptions { blocking: true, ..EventOptions::default() };
    let marks: Vec<_> = queues::busy().iter().filter_map(|stream| stream.mark(options).transpose()).collect();
    marks.into_iter().for_each(|mark| released(mark.and_then(|mark| mark.synchronize())));
}
