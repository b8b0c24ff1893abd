//! What happens around every entry point.

use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::api::*;
use crate::contexts::Contexts;
use crate::driver::{DefaultStream, Driver};
use crate::error::{self, Error, Result};

pub trait Entry: Sized {
    fn enter(stream: DefaultStream) -> Result<Self>;
}

/// A call that needs no driver.
pub struct Anytime;

/// A call that needs the driver started, but no context.
#[derive(Clone, Copy)]
pub struct Started {
    driver: &'static Driver,
    pub contexts: &'static Contexts,
    pub default_stream: DefaultStream,
}

/// A call with a context current.
#[derive(Clone, Copy)]
pub struct Call {
    started: Started,
    pub context: CUcontext,
}

impl Entry for Anytime {
    fn enter(_: DefaultStream) -> Result<Self> {
        Ok(Self)
    }
}

impl Entry for Started {
    fn enter(default_stream: DefaultStream) -> Result<Self> {
        Ok(Self { contexts: Contexts::get()?, driver: Driver::get(default_stream)?, default_stream })
    }
}

impl Entry for Call {
    fn enter(stream: DefaultStream) -> Result<Self> {
        let started = Started::enter(stream)?;
        Ok(Self { started, context: started.contexts.bind()? })
    }
}

impl Deref for Started {
    type Target = Driver;

    fn deref(&self) -> &Driver {
        self.driver
    }
}

impl Deref for Call {
    type Target = Started;

    fn deref(&self) -> &Started {
        &self.started
    }
}

/// Turns an entry point's result into the C function's.
pub trait Reply<C>: Sized {
    fn reply(result: Result<Self>) -> C;
}

impl Reply<cudaError_t> for () {
    fn reply(result: Result) -> cudaError_t {
        error::record(result)
    }
}

/// The result of a function that has no way to report an error.
pub struct Plain<T>(pub T);

impl<T: Default> Reply<T> for Plain<T> {
    fn reply(result: Result<Self>) -> T {
        result.map(|Plain(value)| value).unwrap_or_default()
    }
}

/// In a release it is part of each entry point, whose arguments then stay in registers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn guard<C, T: Reply<C>>(body: &dyn Fn() -> Result<T>) -> C {
    let run = || match body() {
        Err(error @ Error(cudaErrorContextIsDestroyed | cudaErrorDeviceUninitialized)) => retry(body, error),
        result => result,
    };
    T::reply(catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err(Error(cudaErrorUnknown))))
}

#[cold]
fn retry<T>(body: &dyn Fn() -> Result<T>, error: Error) -> Result<T> {
    if Contexts::get().and_then(Contexts::recover) == Ok(true) { body() } else { Err(error) }
}
