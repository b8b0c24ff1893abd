//! Lets Ctrl-C end a wait for the compiler in Python.
//!
//! Elsewhere the signal ends the program, or runs its handler, at once. Python's handler only sets a flag, which the
//! interpreter looks at when our call returns. So during a wait we listen in, and fail the call if Python is going to
//! raise `KeyboardInterrupt`. A program with a handler of its own may mean to carry on, and is left alone.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use parking_lot::Mutex;

use crate::c_library;

/// Most compilations end sooner, and then the program sees nothing but its `KeyboardInterrupt`.
const GRACE: Duration = Duration::from_millis(300);

static PYTHON: LazyLock<Option<Python>> = LazyLock::new(Python::find);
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
        let (python, mut watches) = (PYTHON.as_ref()?, WATCHES.lock());
        let action = current_action();
        if action.sa_sigaction != listener() {
            let home = c_library::file_holding(action.sa_sigaction)?;
            if action.sa_flags & libc::SA_SIGINFO != 0 || Some(home) != c_library::file_holding(python.lock as usize) {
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

type Object = *mut c_void;

/// The few functions of the interpreter that we need.
struct Python {
    holds_lock: unsafe extern "C" fn() -> c_int,
    lock: unsafe extern "C" fn() -> c_int,
    unlock: unsafe extern "C" fn(c_int),
    module: unsafe extern "C" fn(*const c_char) -> Object,
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object,
    call: unsafe extern "C" fn(Object, *const c_char, *const c_char, ...) -> Object,
    release: unsafe extern "C" fn(Object),
    clear_error: unsafe extern "C" fn(),
}

impl Python {
    fn find() -> Option<Self> {
        /// `T` must be the function's type.
        unsafe fn function<T>(name: &CStr) -> Option<T> {
            // SAFETY: the name is a C string, and the rest is the caller's promise.
            unsafe {
                let address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
                (!address.is_null()).then(|| mem::transmute_copy(&address))
            }
        }
        // SAFETY: these have had the same types in every Python since 3.4.
        unsafe {
            Some(Self {
                holds_lock: function(c"PyGILState_Check")?,
                lock: function(c"PyGILState_Ensure")?,
                unlock: function(c"PyGILState_Release")?,
                module: function(c"PyImport_AddModule")?,
                attribute: function(c"PyObject_GetAttrString")?,
                call: function(c"PyObject_CallMethod")?,
                release: function(c"Py_DecRef")?,
                clear_error: function(c"PyErr_Clear")?,
            })
        }
    }

    /// The answer may come later or never. A thread that has the interpreter's lock may be waiting for this one, which
    /// therefore must not wait for that lock.
    fn will_raise(&'static self) -> Arc<OnceLock<bool>> {
        let answer = Arc::new(OnceLock::new());
        let place = Arc::clone(&answer);
        let ask = move || _ = place.set(self.has_default_handler());
        // SAFETY: any thread may ask.
        if unsafe { (self.holds_lock)() } != 0 {
            ask();
        } else {
            _ = thread::Builder::new().name("carmine".into()).spawn(ask);
        }
        answer
    }

    /// It runs no Python code, so the signal stays pending.
    fn has_default_handler(&self) -> bool {
        // SAFETY: the interpreter is running, since its handler is installed, and we hold its lock. The module is
        // borrowed, the other two objects are ours or null, and releasing null does nothing.
        unsafe {
            let state = (self.lock)();
            let module = (self.module)(c"_signal".as_ptr());
            let mut is_default = false;
            if !module.is_null() {
                let default = (self.attribute)(module, c"default_int_handler".as_ptr());
                if !default.is_null() {
                    let current = (self.call)(module, c"getsignal".as_ptr(), c"i".as_ptr(), libc::SIGINT);
                    is_default = current == default;
                    [default, current].into_iter().for_each(|object| (self.release)(object));
                }
            }
            (self.clear_error)();
            (self.unlock)(state);
            is_default
        }
    }
}
