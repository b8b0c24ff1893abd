//! What happens around every call.

use std::borrow::Cow;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_api::*;
use dump_capture::RawCall;
use dump_cuda::{DefaultStream, Driver};

use super::decode::Arguments;
use crate::real::Real;
use crate::session::{Session, monotonic_nanoseconds, thread_id};

/// The starts of the names of the calls that wait while a launch is being saved: they change, move or free memory, or
/// make it an error to wait for the device. Launches see to this themselves.
const DISTURBING: [&str; 8] = [
    "cuMem",
    "cuLaunchHostFunc",
    "cuModuleUnload",
    "cuLibraryUnload",
    "cuStreamAddCallback",
    "cuStreamBatchMemOp",
    "cuStreamBegin",
    "cuStreamWriteValue",
];

thread_local! {
    // It has no destructor, so it works in the program's own.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is in the tracer or, through it, in the driver.
pub fn is_inside() -> bool {
    IS_INSIDE.get()
}

pub struct Call {
    pub session: &'static Session,
    pub real: &'static Real,
    /// The real driver's functions, in which the null stream means what it does in the symbol that was called.
    pub driver: &'static Driver,
    pub thread: u32,
    note: Cell<String>,
}

impl Call {
    /// Adds to the call's line in the log.
    pub fn note(&self, text: String) {
        self.note.set(text);
    }
}

/// Makes a call through its `hook` and logs it, or, if it is not to be recorded, through `forward`.
pub fn trace(
    symbol: &'static str,
    stream: DefaultStream,
    forward: &dyn Fn(&Driver) -> CUresult,
    hook: &dyn Fn(&Call) -> CUresult,
    decode: &dyn Fn(&mut Arguments),
) -> CUresult {
    let is_nested = IS_INSIDE.replace(true);
    let run = || {
        let Some(real) = Real::get() else { return CUDA_ERROR_NO_DEVICE };
        let driver = real.driver(stream);
        let Some(session) = (!is_nested).then(|| Session::get(real)).flatten() else { return forward(driver) };
        let thread = thread_id();
        let call = Call { session, real, driver, thread, note: Cell::default() };

        let must_wait = session.settings.data && DISTURBING.iter().any(|start| symbol.starts_with(start));
        let pass = must_wait.then(|| session.gate.read());
        let start = monotonic_nanoseconds();
        let status = hook(&call);
        let nanoseconds = monotonic_nanoseconds() - start;
        drop(pass);

        let mut arguments = Arguments::new(status == CUDA_SUCCESS);
        decode(&mut arguments);
        let result = status.name().map_or_else(|| Cow::Owned(format!("{status:?}")), Cow::Borrowed);
        let (arguments, result, note) = (&arguments.bytes, &result, &call.note.take());
        session.log_call(RawCall { function: symbol, thread, start, nanoseconds, arguments, result, note });
        status
    };
    // The panic hook has already said what went wrong.
    let status = catch_unwind(AssertUnwindSafe(run)).unwrap_or(CUDA_ERROR_UNKNOWN);
    IS_INSIDE.set(is_nested);
    status
}
