//! Lets Ctrl-C end a wait for the compiler in Python.
//!
//! Elsewhere the signal ends the program, or runs its handler, at once. Python's handler only sets a flag, which the
//! interpreter looks at when our call returns. So during a wait we listen in, and fail the call if Python is going to
//! raise `KeyboardInterrupt`. A program with a handler of its own may mean to carry on, and is left alone.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr};

use parking_lot::Mutex;

use super::python::Python;
use crate::c_library;

/// Most compilations end sooner, and then the program sees nothing but its `KeyboardInterrupt`.
const GRACE: Duration = Duration::from_millis(300);

/// The handler that ours stands in front of.
static HANDLER: AtomicUsize = AtomicUsize::new(0);
static SIGNALS: AtomicU32 = AtomicU32::new(0);
static WATCHES: Mutex<usize> = Mutex::new(0);

pub struct Watch {
    python: &'static Python,
    signals_before: u32,
    /// When a signal was noticed, and what Python will make of it.
    signal: Option<(Instant, Arc<OnceLock<bool>>)>,
}

impl Watch {
    /// `None` unless Python handles the signal.
    pub fn begin() -> Option<Self> {
        let (python, mut watches) = (Python::get()?, WATCHES.lock());
        let action = current_action();
        if action.sa_sigaction != listener() {
            let home = c_library::file_holding(action.sa_sigaction)?;
            if action.sa_flags & libc::SA_SIGINFO != 0 || Some(home) != c_library::file_holding(python.address()) {
                return None;
            }
            HANDLER.store(action.sa_sigaction, Ordering::SeqCst);
            set_handler(action, listener());
        }
        *watches += 1;
        Some(Self { python, signals_before: SIGNALS.load(Ordering::SeqCst), signal: None })
    }

    pub fn ends_wait(&mut self) -> bool {
        if SIGNALS.load(Ordering::SeqCst) == self.signals_before {
            return false;
        }
        let (since, will_raise) = self.signal.get_or_insert_with(|| (Instant::now(), self.python.will_raise()));
        since.elapsed() >= GRACE && will_raise.get() == Some(&true)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let (mut watches, action) = (WATCHES.lock(), current_action());
        *watches -= 1;
        if *watches == 0 && action.sa_sigaction == listener() {
            set_handler(action, HANDLER.load(Ordering::SeqCst));
        }
    }
}

fn listener() -> usize {
    extern "C" fn listen(signal: c_int) {
        SIGNALS.fetch_add(1, Ordering::SeqCst);
        // SAFETY: this was installed in place of that handler, which takes no more than the number.
        let handler = unsafe { mem::transmute::<usize, extern "C" fn(c_int)>(HANDLER.load(Ordering::SeqCst)) };
        handler(signal);
    }
    listen as *const () as usize
}

fn current_action() -> libc::sigaction {
    // SAFETY: the record is plain data, and the call only fills it in.
    unsafe {
        let mut action = mem::zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &mut action);
        action
    }
}

fn set_handler(action: libc::sigaction, handler: usize) {
    // SAFETY: the handler is ours or Python's, and neither library is ever unloaded.
    unsafe { libc::sigaction(libc::SIGINT, &libc::sigaction { sa_sigaction: handler, ..action }, ptr::null_mut()) };
}
