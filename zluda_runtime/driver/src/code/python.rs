//! The Python interpreter of this process, as far as [Ctrl-C](super::interrupt) concerns it.
//!
//! Nothing here runs Python code, so the signal stays pending.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Arc, LazyLock, OnceLock};
use std::{mem, ptr, thread};

/// One of the two numbers in `sys.monitoring` that no kind of tool has been given.
const TOOL: c_int = 4;

type Object = *mut c_void;

/// The few functions of the interpreter that we need.
pub struct Python {
    holds_lock: unsafe extern "C" fn() -> c_int,
    lock: unsafe extern "C" fn() -> c_int,
    unlock: unsafe extern "C" fn(c_int),
    module: unsafe extern "C" fn(*const c_char) -> Object,
    attribute: unsafe extern "C" fn(Object, *const c_char) -> Object,
    call: unsafe extern "C" fn(Object, *const c_char, *const c_char, ...) -> Object,
    release: unsafe extern "C" fn(Object),
    clear_error: unsafe extern "C" fn(),
    in_sys: unsafe extern "C" fn(*const c_char) -> Object,
    function: unsafe extern "C" fn(*const Method, Object, Object) -> Object,
    build: unsafe extern "C" fn(*const c_char, ...) -> Object,
    check_signals: unsafe extern "C" fn() -> c_int,
}

impl Python {
    pub fn get() -> Option<&'static Self> {
        static PYTHON: LazyLock<Option<Python>> = LazyLock::new(Python::find);
        PYTHON.as_ref()
    }

    /// One in its code.
    pub fn address(&self) -> usize {
        self.lock as usize
    }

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
                in_sys: function(c"PySys_GetObject")?,
                function: function(c"PyCFunction_NewEx")?,
                build: function(c"Py_BuildValue")?,
                check_signals: function(c"PyErr_CheckSignals")?,
            })
        }
    }

    /// Whether it will make a `KeyboardInterrupt` of the signal. If so, that comes before any other exception.
    ///
    /// The answer may come later or never. A thread that has the interpreter's lock may be waiting for this one, which
    /// therefore must not wait for that lock.
    pub fn will_raise(&'static self) -> Arc<OnceLock<bool>> {
        let answer = Arc::new(OnceLock::new());
        let place = Arc::clone(&answer);
        let ask = move || _ = place.set(self.prepare());
        // SAFETY: any thread may ask.
        if unsafe { (self.holds_lock)() } != 0 {
            ask();
        } else {
            _ = thread::Builder::new().name("carmine".into()).spawn(ask);
        }
        answer
    }

    fn prepare(&self) -> bool {
        // SAFETY: the interpreter is running, since its handler is installed, and we hold its lock meanwhile.
        unsafe {
            let state = (self.lock)();
            let is_default = self.has_default_handler();
            if is_default {
                self.watch_for_exception();
            }
            (self.clear_error)();
            (self.unlock)(state);
            is_default
        }
    }

    /// The caller must hold the interpreter's lock, and clear any error.
    unsafe fn has_default_handler(&self) -> bool {
        // SAFETY: the module is borrowed, the other two objects are ours, and none is used if it is null.
        unsafe {
            let module = (self.module)(c"_signal".as_ptr());
            let Some(default) = self.member(module, c"default_int_handler") else { return false };
            let current = (self.call)(module, c"getsignal".as_ptr(), c"i".as_ptr(), libc::SIGINT);
            [default, current].into_iter().for_each(|object| (self.release)(object));
            current == default
        }
    }

    /// A library raises its own error for the call that we fail, and that would pass an `except KeyboardInterrupt`
    /// before Python looks at signals again. From 3.12 on, Python can tell us of an exception as it is raised.
    ///
    /// The caller must hold the interpreter's lock, and clear any error.
    unsafe fn watch_for_exception(&self) -> Option<()> {
        // SAFETY: `sys.monitoring` is borrowed, the other objects are ours, and none is used if it is null. Each format
        // fits its arguments, of which `N` hands one over. The method lasts for ever.
        unsafe {
            let monitoring = (self.in_sys)(c"monitoring".as_ptr());
            let events = self.member(monitoring, c"events")?;
            let raise = self.member(events, c"RAISE");
            (self.release)(events);
            let (raise, null) = (raise?, ptr::null_mut());
            let succeeds = |result: Object| {
                (self.release)(result);
                !result.is_null()
            };
            let is_watching =
                succeeds((self.call)(monitoring, c"use_tool_id".as_ptr(), c"is".as_ptr(), TOOL, ON_RAISE.name))
                    && succeeds({
                        let callback = (self.function)(ON_RAISE, null, null);
                        (self.call)(monitoring, c"register_callback".as_ptr(), c"iON".as_ptr(), TOOL, raise, callback)
                    })
                    && succeeds((self.call)(monitoring, c"set_events".as_ptr(), c"iO".as_ptr(), TOOL, raise));
            (self.release)(raise);
            is_watching.then_some(())
        }
    }

    /// The caller must hold the interpreter's lock. `object` is live or null, and the result is the caller's.
    unsafe fn member(&self, object: Object, name: &CStr) -> Option<Object> {
        // SAFETY: the object is live, and the name is a C string.
        (!object.is_null()).then(|| unsafe { (self.attribute)(object, name.as_ptr()) }).filter(|it| !it.is_null())
    }
}

/// `PyMethodDef`
#[repr(C)]
struct Method {
    name: *const c_char,
    function: extern "C" fn(Object, Object) -> Object,
    flags: c_int,
    description: *const c_char,
}

const METH_VARARGS: c_int = 1;
const ON_RAISE: &Method =
    &Method { name: c"carmine".as_ptr(), function: on_raise, flags: METH_VARARGS, description: ptr::null() };

/// What this raises takes the place of the exception that it was called for. Only the main thread handles signals.
extern "C" fn on_raise(_: Object, _: Object) -> Object {
    let Some(python) = Python::get() else { return ptr::null_mut() };
    // SAFETY: Python calls this with its lock held and no error set. `sys.monitoring` is borrowed, and is there since
    // it is the caller. Each result is ours or null, and each format fits its arguments.
    unsafe {
        if libc::gettid() == libc::getpid() {
            let monitoring = (python.in_sys)(c"monitoring".as_ptr());
            (python.release)((python.call)(monitoring, c"set_events".as_ptr(), c"ii".as_ptr(), TOOL, 0));
            (python.release)((python.call)(monitoring, c"free_tool_id".as_ptr(), c"i".as_ptr(), TOOL));
            (python.clear_error)();
        }
        if (python.check_signals)() < 0 { ptr::null_mut() } else { (python.build)(c"".as_ptr()) }
    }
}
