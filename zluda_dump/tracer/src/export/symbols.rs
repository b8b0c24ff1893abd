//! Expands the list of declarations into the exported symbols.
//!
//! Every name has a hook here that only passes the call on. The exports sit in an inner scope that imports all of
//! `hooks`, so a function there shadows it.

use std::ffi::{c_char, c_void};

use cuda_api::*;
use dump_cuda::{DefaultStream, Function};

use super::call::{Call, trace};
use super::decode::{Direct, Plain, Value};

/// Namespaces, so that one name can stand for a hook, for what an export and its twin share, and for the export.
struct Traced;
struct Exported;

macro_rules! pass_on {
    ($name:ident($($parameter:ident: $ty:ty),*)) => {
        #[allow(dead_code, reason = "shadowed if hooked")]
        unsafe fn $name(call: &Call, $($parameter: $ty),*) -> CUresult {
            // SAFETY: the arguments are the program's.
            unsafe { call.driver.$name($($parameter),*) }
        }
    };
}

macro_rules! traced {
    ($name:ident($($parameter:ident: $ty:ty),*)) => {
        unsafe fn $name(symbol: &'static str, stream: DefaultStream, $($parameter: $ty),*) -> CUresult {
            trace(
                symbol,
                stream,
                // SAFETY: the program keeps CUDA's contract for this function.
                &|driver| unsafe { driver.$name($($parameter),*) },
                // SAFETY: as above, which is also what a hook may assume.
                &|call| unsafe { $name(call, $($parameter),*) },
                &|_arguments| {
                    $((&Value(stringify!($parameter), stringify!($ty), $parameter)).decode(_arguments);)*
                },
            )
        }
    };
}

macro_rules! export {
    ($symbol:ident = $name:ident($($parameter:ident: $ty:ty),*), $stream:ident) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $symbol($($parameter: $ty),*) -> CUresult {
            // SAFETY: the arguments are the program's.
            unsafe { Traced::$name(stringify!($symbol), DefaultStream::$stream, $($parameter),*) }
        }
    };
}

macro_rules! exports {
    ($(fn $name:ident $parameters:tt -> CUresult $(, lookup $lookup:literal since $since:literal)?;
       $(per_thread $twin:ident since $twin_since:literal;)?)*) => {
        $(pass_on!($name $parameters);)*

        const _: () = {
            use crate::hooks::*;

            impl Traced {
                $(traced!($name $parameters);)*
            }
        };

        impl Exported {$(
            export!($name = $name $parameters, Legacy);
            $(export!($twin = $name $parameters, PerThread);)?
        )*}

        /// Our symbol for a function, or for its twin if it has one.
        pub fn exported_address(function: Function, stream: DefaultStream) -> *mut c_void {
            match (function, stream) {$(
                $((Function::$name, DefaultStream::PerThread) => Exported::$twin as *mut c_void,)?
                (Function::$name, _) => Exported::$name as *mut c_void,
            )*}
        }
    };
}

driver_functions!(exports);
