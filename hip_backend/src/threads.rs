//! Threads of our own, in somebody else's process.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, Thread};
use std::{io, mem, ptr};

/// Starts a thread that takes none of the program's signals.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    // SAFETY: a set of signals is plain bits, and the calling thread gets its own mask back.
    unsafe {
        let (mut all, mut own) = mem::zeroed();
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut own);
        let started = Builder::new().name("carmine".into()).spawn(work);
        libc::pthread_sigmask(libc::SIG_SETMASK, &own, ptr::null_mut());
        Ok(started?.thread().clone())
    }
}

/// A panic elsewhere is no reason to fail this call too.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
