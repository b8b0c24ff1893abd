//! What the program is told of a call's outcome.

use std::ffi::CStr;

use parking_lot::Mutex;
use rocm_libraries::{Cause, Error as Rocm};

use crate::error::Kind;
use crate::export::{Reply, Status};
use crate::prelude::*;

/// How far a call has got when it returns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Done,
    /// Only with communicators that do not block.
    UnderWay,
}

impl Reply<ncclResult_t> for Progress {
    fn reply(result: Result<Self>) -> ncclResult_t {
        match result {
            Ok(Self::Done) => ncclSuccess,
            Ok(Self::UnderWay) => ncclInProgress,
            Err(error) => ncclResult_t::of(&error),
        }
    }
}

impl Status for ncclResult_t {
    const SUCCESS: Self = ncclSuccess;

    fn of(error: &Error) -> Self {
        remember(error);
        match (error, error.kind()) {
            (Error::Misuse(_) | Error::Rocm(Rocm::Call { cause: Cause::Misuse, .. }), _) => ncclInvalidUsage,
            (Error::Rocm(Rocm::Call { cause: Cause::System, .. }), _) => ncclSystemError,
            (Error::Rocm(Rocm::Call { cause: Cause::Remote, .. }), _) => ncclRemoteError,
            (Error::Rocm(Rocm::Call { cause: Cause::Internal, .. }) | Error::Panicked, _) => ncclInternalError,
            (Error::Driver(_), _) | (_, Kind::OutOfMemory | Kind::Failed) => ncclUnhandledCudaError,
            (_, Kind::Invalid) => ncclInvalidArgument,
            (_, Kind::NotSupported) => ncclInvalidUsage,
            (_, Kind::NotStarted) => ncclSystemError,
        }
    }
}

/// Programs keep its address, so it is rewritten in place. Its last byte stays zero.
static LAST_ERROR: Mutex<[u8; 1024]> = Mutex::new([0; _]);

fn remember(error: &Error) {
    let (text, mut place) = (error.to_string(), LAST_ERROR.lock());
    let length = text.floor_char_boundary(place.len() - 1);
    place[..length].copy_from_slice(&text.as_bytes()[..length]);
    place[length] = 0;
}

pub fn last_error() -> *const c_char {
    LAST_ERROR.data_ptr().cast()
}

/// Adds RCCL's reason to a failure of one of its calls, whose status says little.
pub fn explained(mut error: Error) -> Error {
    if let Error::Rocm(Rocm::Call { status, .. }) = &mut error
        && let Some(warning) = rocm_libraries::rccl::new_warning()
    {
        *status = format!("{status} (RCCL's last warning: {})", warning.trim());
    }
    error
}

pub fn describe(status: ncclResult_t) -> &'static CStr {
    match status {
        ncclSuccess => c"no error",
        ncclUnhandledCudaError => c"a call for the GPU failed; NCCL_DEBUG=INFO shows which",
        ncclSystemError => c"a call to the system failed; NCCL_DEBUG=INFO shows which",
        ncclInternalError => c"an internal error in RCCL or Carmine",
        ncclInvalidArgument => c"invalid argument",
        ncclInvalidUsage => c"invalid usage",
        ncclRemoteError => c"another rank has ended, or the network has failed",
        ncclInProgress => c"the operation is in progress",
        ncclTimeout => c"the operation has timed out",
        _ => c"unknown result code",
    }
}
