//! The C boundary, which every library shares.
//!
//! A function `NAME` of `libLIBRARY.so.*` is exported here as `libLIBRARY__NAME`, or as `libLIBRARY_12__NAME` if it is
//! for release 12 alone. It calls the function of the same name in the library's entry module, each of whose parameters
//! has the header's type or a checked form of it. A name with no such function is refused, with a message.
//!
//! A refusal leaves its export's name in the section `.carmine.refusals`, from which `cargo xtask generate api-support`
//! learns what has a body. The compiler emits no code, and so no name, for one that an entry point shadows.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_api::argument::{Argument, InvalidArgument};

use crate::error::{Error, Result};

macro_rules! exports {
    ($library:literal from $($entries:ident)::+: $($rows:tt)*) => {
        exports!(@each $library, {use $($entries)::+::*;}, $($rows)*);
    };
    (@each $library:literal, $import:tt, $(fn $name:ident $parameters:tt -> $result:ty;)*) => {
        $(export!($library, $import, $name $parameters -> $result);)*
    };
}

macro_rules! note_refusal {
    ($library:literal, $name:ident) => {
        // SAFETY: it adds data to the file, and no instruction.
        unsafe {
            std::arch::asm!(
                ".pushsection .carmine.refusals",
                concat!(".asciz \"", $library, "__", stringify!($name), "\""),
                ".popsection",
            )
        }
    };
}

macro_rules! export {
    ($library:literal, {$import:item}, $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty) => {
        const _: () = {
            #[allow(dead_code, reason = "shadowed if implemented")]
            fn $name($(_: $ty),*) -> $crate::error::Result {
                note_refusal!($library, $name);
                Err($crate::error::Error::Unimplemented)
            }

            #[allow(unused_unsafe, unused_imports, reason = "depends on the entry point")]
            #[unsafe(export_name = concat!($library, "__", stringify!($name)))]
            unsafe extern "C" fn exported($($parameter: $ty),*) -> $result {
                $import
                // SAFETY: the program keeps NVIDIA's contract for this function, which an entry point may assume.
                $crate::export::guard(stringify!($name), &|| unsafe {
                    $name($($crate::export::Parameter::take($parameter)?),*)
                })
            }
        };
    };
}

/// Exports names that are always refused, so that their parameters do not matter.
macro_rules! refused {
    ($library:literal -> $status:ty: $($name:ident)*) => {$(
        const _: () = {
            #[unsafe(export_name = concat!($library, "__", stringify!($name)))]
            extern "C" fn exported() -> $status {
                note_refusal!($library, $name);
                $crate::export::refuse(stringify!($name))
            }
        };
    )*};
}

/// A form in which an entry point takes a C argument: those of [`cuda_api::argument`], and live handles.
pub trait Parameter<C>: Sized {
    /// # Safety
    /// A pointer must be null, or valid for what the form allows until the call returns.
    unsafe fn take(value: C) -> Result<Self>;
}

impl<C, A: Argument<C>> Parameter<C> for A {
    unsafe fn take(value: C) -> Result<Self> {
        // SAFETY: the caller's promise is passed on.
        Ok(unsafe { A::from_c(value) }?)
    }
}

/// An argument as ROCm takes it. `As<i64>` lets one function serve both the 32-bit and the 64-bit interface.
#[derive(Clone, Copy)]
pub struct As<T>(pub T);

impl<T> Argument<T> for As<T> {
    unsafe fn from_c(value: T) -> Result<Self, InvalidArgument> {
        Ok(Self(value))
    }
}

impl Argument<i32> for As<i64> {
    unsafe fn from_c(value: i32) -> Result<Self, InvalidArgument> {
        Ok(Self(value.into()))
    }
}

/// Lets entry points take NVIDIA's enums [as](As) ROCm's.
macro_rules! enums {
    ($($from:ty => $to:ty { $($theirs:pat => $ours:ident,)* })*) => {$(
        impl cuda_api::argument::Argument<$from> for As<$to> {
            unsafe fn from_c(value: $from) -> Result<Self, cuda_api::argument::InvalidArgument> {
                value.try_into()
            }
        }

        impl TryFrom<$from> for As<$to> {
            type Error = cuda_api::argument::InvalidArgument;

            fn try_from(value: $from) -> Result<Self, cuda_api::argument::InvalidArgument> {
                match value {
                    $($theirs => Ok(Self($ours)),)*
                    _ => Err(cuda_api::argument::InvalidArgument),
                }
            }
        }
    )*};
}

/// A library's status type.
pub trait Status {
    const SUCCESS: Self;
    /// For a library whose callers probe it, and do without.
    const REFUSES_SILENTLY: bool = false;

    fn of(error: &Error) -> Self;
}

/// Turns an entry point's result into the C function's.
pub trait Reply<C>: Sized {
    fn reply(result: Result<Self>) -> C;
}

impl<S: Status> Reply<S> for () {
    fn reply(result: Result) -> S {
        result.map_or_else(|error| S::of(&error), |()| S::SUCCESS)
    }
}

/// The result of a function that has no way to report an error.
pub struct Plain<T>(pub T);

impl<T: Default> Reply<T> for Plain<T> {
    fn reply(result: Result<Self>) -> T {
        result.map(|Plain(value)| value).unwrap_or_default()
    }
}

pub fn guard<C, T: Reply<C>>(function: &str, body: &dyn Fn() -> Result<T>) -> C {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Error::Panicked));
    crate::blas::log::record(function, result.as_ref().err());
    if let Some(error) = result.as_ref().err().filter(|error| error.needs_telling()) {
        error.tell(function);
    }
    T::reply(result)
}

pub fn refuse<S: Status>(function: &str) -> S {
    if S::REFUSES_SILENTLY {
        return S::of(&Error::Unimplemented);
    }
    guard::<S, ()>(function, &|| Err(Error::Unimplemented))
}
