//! What happens around every entry point.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_api::{CUDA_ERROR_NOT_READY, CUDA_ERROR_UNKNOWN, CUDA_SUCCESS, CUresult, CUstream};
use hip_backend::loan::Loan;

use crate::Driver;
use crate::error::{Error, Result};
use crate::stream::Stream;

/// The first parameter of an entry point.
pub trait Entry: Sized {
    fn enter(default_stream: CUstream) -> Result<Self>;
}

/// A call to a driver that is initialised, and has neither shut down nor been forked.
#[derive(Clone, Copy)]
pub struct Call {
    pub driver: &'static Driver,
    default_stream: CUstream,
}

impl Call {
    /// Replaces the null stream by the one it means in the symbol that was called: legacy or per-thread.
    pub fn stream_handle(self, handle: CUstream) -> CUstream {
        if handle.is_null() { self.default_stream } else { handle }
    }

    /// The stream that a handle names in this call.
    #[inline(always)]
    pub fn stream(self, handle: CUstream) -> Result<Loan<Stream>> {
        self.driver.stream(self.stream_handle(handle))
    }
}

impl Entry for Call {
    fn enter(default_stream: CUstream) -> Result<Self> {
        Ok(Self { driver: Driver::get()?, default_stream })
    }
}

impl Deref for Call {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.driver
    }
}

/// A call that needs no initialised driver.
pub struct Anytime;

impl Entry for Anytime {
    fn enter(_: CUstream) -> Result<Self> {
        Ok(Self)
    }
}

/// Runs the body of a function that C called, and turns its error or panic into a result code.
///
/// In a release it is part of each entry point, whose arguments then stay in registers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn guard(function: &'static str, body: &dyn Fn() -> Result<()>) -> CUresult {
    let run = || {
        let result = match body() {
            Ok(()) => CUDA_SUCCESS,
            // Programs poll, and it is no failure.
            Err(Error::NotReady) => CUDA_ERROR_NOT_READY,
            Err(error) => error.report(function),
        };
        if tracing::level_filters::LevelFilter::current() >= tracing::Level::TRACE {
            trace(function, result);
        }
        result
    };
    // The panic hook has already said what went wrong.
    catch_unwind(AssertUnwindSafe(run)).unwrap_or(CUDA_ERROR_UNKNOWN)
}

#[cold]
fn trace(function: &str, result: CUresult) {
    tracing::trace!("{function}: {result:?}");
}
