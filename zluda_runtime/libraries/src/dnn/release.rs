//! What differs between `libcudnn.so.9` and `libcudnn.so.8`: the version, and the numbers of all statuses.

use std::cell::RefCell;
use std::ffi::CStr;

use crate::error::Kind;
use crate::export::Status;
use crate::prelude::*;

thread_local! {
    /// For `cudnnGetLastErrorString`.
    static LAST_ERROR: RefCell<String> = const { RefCell::new(String::new()) };
}

impl Status for cudnnStatus_t {
    const SUCCESS: Self = CUDNN_STATUS_SUCCESS;

    fn of(error: &Error) -> Self {
        _ = LAST_ERROR.try_with(|last| last.replace(error.to_string()));
        match error.kind() {
            Kind::Invalid => CUDNN_STATUS_BAD_PARAM,
            Kind::NotSupported => CUDNN_STATUS_NOT_SUPPORTED,
            Kind::NotStarted => CUDNN_STATUS_NOT_INITIALIZED,
            Kind::OutOfMemory => CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
            Kind::Failed => CUDNN_STATUS_EXECUTION_FAILED,
        }
    }
}

/// A status of cuDNN 8, which is a place in [`OLD_NAMES`].
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct OldStatus(u32);

const OLD_NAMES: [&CStr; 15] = [
    c"CUDNN_STATUS_SUCCESS",
    c"CUDNN_STATUS_NOT_INITIALIZED",
    c"CUDNN_STATUS_ALLOC_FAILED",
    c"CUDNN_STATUS_BAD_PARAM",
    c"CUDNN_STATUS_INTERNAL_ERROR",
    c"CUDNN_STATUS_INVALID_VALUE",
    c"CUDNN_STATUS_ARCH_MISMATCH",
    c"CUDNN_STATUS_MAPPING_ERROR",
    c"CUDNN_STATUS_EXECUTION_FAILED",
    c"CUDNN_STATUS_NOT_SUPPORTED",
    c"CUDNN_STATUS_LICENSE_ERROR",
    c"CUDNN_STATUS_RUNTIME_PREREQUISITE_MISSING",
    c"CUDNN_STATUS_RUNTIME_IN_PROGRESS",
    c"CUDNN_STATUS_RUNTIME_FP_OVERFLOW",
    c"CUDNN_STATUS_VERSION_MISMATCH",
];

impl Status for OldStatus {
    const SUCCESS: Self = Self(0);

    fn of(error: &Error) -> Self {
        Self(match error.kind() {
            Kind::NotStarted => 1,
            Kind::OutOfMemory => 2,
            Kind::Invalid => 3,
            Kind::Failed => 8,
            Kind::NotSupported => 9,
        })
    }
}

fn status_name(name: Option<&'static CStr>) -> Result<Plain<*const c_char>> {
    Ok(Plain(name.unwrap_or(c"CUDNN_UNKNOWN_STATUS").as_ptr()))
}

/// Frameworks refuse a library that is older than the headers that they were built with, so this is the newest.
pub mod v9 {
    use cuda_api::argument::write_text;

    use super::{LAST_ERROR, status_name};
    use crate::prelude::*;

    const VERSION: [i32; 3] = [9, 29, 0];

    pub fn cudnnGetVersion() -> Result<Plain<usize>> {
        Ok(Plain((VERSION[0] * 10000 + VERSION[1] * 100 + VERSION[2]) as usize))
    }

    pub fn cudnnGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
        value.give(crate::version::part(property, VERSION)?)
    }

    pub fn cudnnGetCudartVersion() -> Result<Plain<usize>> {
        Ok(Plain(12090))
    }

    pub fn cudnnGetMaxDeviceVersion() -> Result<Plain<usize>> {
        Ok(Plain((CUDNN_MAX_SM_MAJOR_NUMBER * 100 + CUDNN_MAX_SM_MINOR_NUMBER * 10) as usize))
    }

    pub fn cudnnGetErrorString(status: cudnnStatus_t) -> Result<Plain<*const c_char>> {
        status_name(status.c_name())
    }

    pub unsafe fn cudnnGetLastErrorString(message: *mut c_char, room: usize) -> Result<Plain<()>> {
        // SAFETY: the program gives the buffer's size.
        unsafe { write_text(message, room, &LAST_ERROR.try_with(|last| last.take()).unwrap_or_default()) }?;
        Ok(Plain(()))
    }
}

/// The entry points of release 8.
mod v8 {
    use super::{OLD_NAMES, OldStatus, status_name};
    pub use crate::dnn::entry::*;
    use crate::dnn::handle::Dnn;
    use crate::export::Status;
    use crate::prelude::*;

    const VERSION: [i32; 3] = [8, 9, 7];

    pub fn cudnnGetVersion() -> Result<Plain<usize>> {
        Ok(Plain((VERSION[0] * 1000 + VERSION[1] * 100 + VERSION[2]) as usize))
    }

    pub fn cudnnGetProperty(property: libraryPropertyType, value: Out<i32>) -> Result {
        value.give(crate::version::part(property, VERSION)?)
    }

    pub fn cudnnGetMaxDeviceVersion() -> Result<Plain<usize>> {
        Ok(Plain(CUDNN_SM_90 as usize))
    }

    pub fn cudnnGetErrorString(status: OldStatus) -> Result<Plain<*const c_char>> {
        status_name(OLD_NAMES.get(status.0 as usize).copied())
    }

    pub fn cudnnQueryRuntimeError(_: Dnn, status: Out<OldStatus>, _: cudnnErrQueryMode_t, _: *mut c_void) -> Result {
        status.give(OldStatus::SUCCESS)
    }
}

/// Exports each function again for release 8, with its statuses.
mod exports {
    use super::OldStatus as cudnnStatus_t;
    use crate::prelude::*;

    macro_rules! exports {
        ("libcudnn" from $($entries:ident)::+: $(fn $name:ident $parameters:tt -> $result:ty;)*) => {
            $(export!("libcudnn_8", {use super::v8::*;}, $name $parameters -> $result);)*
        };
        ($($another_library:tt)*) => {};
    }

    include!("../generated/exports.rs");
}

// NVIDIA's library exports these, and no header declares them.
refused! {
    "libcudnn" -> cudnnStatus_t:
    cudnnGetBackdoor cudnnGetRNNDropoutLocationsInternal cudnnSetBackdoor cudnnSetBackdoorEx
}
