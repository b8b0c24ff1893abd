//! Why a call failed: the code that the program gets, and what the user is told.

use std::borrow::Cow;

use cuda_api::*;
use hip_backend::raw as hip;

use crate::log;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("an argument is out of range or null")]
    InvalidValue,
    #[error("the handle is unknown, or its object was destroyed")]
    InvalidHandle,
    #[error("there is no such device")]
    InvalidDevice,
    #[error("there is no such context, or none is current")]
    InvalidContext,
    #[error("the context was destroyed or reset")]
    ContextDestroyed,
    #[error("out of memory")]
    OutOfMemory,
    #[error("nothing has that name or address")]
    NotFound,
    #[error("the work is not finished")]
    NotReady,
    #[error("cuInit has not succeeded in this process")]
    NotInitialized,
    #[error("the process is exiting")]
    Deinitialized,
    /// The program broke a rule that has a code of its own, or that takes words to explain.
    #[error("{1}")]
    Refused(CUresult, Cow<'static, str>),
    /// CUDA would have done it, so the user is told why we cannot.
    #[error("{1}")]
    Unable(CUresult, Cow<'static, str>),
    /// The whole function is missing.
    #[error("this function is not supported")]
    Unimplemented,
    /// The named feature is missing.
    #[error("{0} is not supported")]
    Unsupported(Cow<'static, str>),
    #[error(transparent)]
    Hip(#[from] hip_backend::Error),
}

impl Error {
    pub fn refused(code: CUresult, reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Refused(code, reason.into())
    }

    pub fn invalid(reason: impl Into<Cow<'static, str>>) -> Self {
        Self::refused(CUDA_ERROR_INVALID_VALUE, reason)
    }

    pub fn unable(code: CUresult, reason: impl Into<Cow<'static, str>>) -> Self {
        Self::Unable(code, reason.into())
    }

    pub fn unsupported(feature: impl Into<Cow<'static, str>>) -> Self {
        Self::Unsupported(feature.into())
    }

    pub fn code(&self) -> CUresult {
        match self {
            Self::InvalidValue => CUDA_ERROR_INVALID_VALUE,
            Self::InvalidHandle => CUDA_ERROR_INVALID_HANDLE,
            Self::InvalidDevice => CUDA_ERROR_INVALID_DEVICE,
            Self::InvalidContext => CUDA_ERROR_INVALID_CONTEXT,
            Self::ContextDestroyed => CUDA_ERROR_CONTEXT_IS_DESTROYED,
            Self::OutOfMemory => CUDA_ERROR_OUT_OF_MEMORY,
            Self::NotFound => CUDA_ERROR_NOT_FOUND,
            Self::NotReady => CUDA_ERROR_NOT_READY,
            Self::NotInitialized => CUDA_ERROR_NOT_INITIALIZED,
            Self::Deinitialized => CUDA_ERROR_DEINITIALIZED,
            Self::Refused(code, _) | Self::Unable(code, _) => *code,
            Self::Unimplemented | Self::Unsupported(_) => CUDA_ERROR_NOT_SUPPORTED,
            Self::Hip(hip_backend::Error::System(_)) => CUDA_ERROR_OPERATING_SYSTEM,
            Self::Hip(error) => error.status().map_or(CUDA_ERROR_NOT_SUPPORTED, translate),
        }
    }

    /// Logs the failure of `function`, and gives what it returns.
    #[cold]
    pub fn report(self, function: &str) -> CUresult {
        let code = self.code();
        match self {
            // Destructors that outlive HIP still check their results, and the kernel is about to free everything.
            Self::Deinitialized if releases(function) => return CUDA_SUCCESS,
            Self::Unable(..) => log::tell_once(self.to_string()),
            Self::Unimplemented => log::tell_once(format!("{function} is not supported")),
            Self::Unsupported(_) => log::tell_once(format!("{function}: {self}")),
            Self::Hip(_) if matches!(code, CUDA_ERROR_NOT_SUPPORTED | CUDA_ERROR_UNKNOWN) => {
                log::tell_once(format!("{function}: {self}"));
            }
            _ => {}
        }
        log::record(format!("{function} returns {code:?}: {self}"));
        code
    }
}

impl From<argument::InvalidArgument> for Error {
    fn from(_: argument::InvalidArgument) -> Self {
        Self::InvalidValue
    }
}

/// Refuses an argument unless `valid`.
pub fn ensure(valid: bool) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::InvalidValue) }
}

fn releases(function: &str) -> bool {
    ["Free", "Destroy", "Release", "Unload", "Unregister", "Unmap", "Close"].iter().any(|verb| function.contains(verb))
}

/// The two APIs number most errors alike, but not all, so each goes by its name.
fn translate(status: hip::hipError_t) -> CUresult {
    match status {
        hip::hipErrorInvalidValue
        | hip::hipErrorInvalidConfiguration
        | hip::hipErrorInvalidPitchValue
        | hip::hipErrorInvalidDevicePointer
        | hip::hipErrorInvalidMemcpyDirection => CUDA_ERROR_INVALID_VALUE,
        hip::hipErrorOutOfMemory => CUDA_ERROR_OUT_OF_MEMORY,
        hip::hipErrorNotInitialized => CUDA_ERROR_NOT_INITIALIZED,
        hip::hipErrorDeinitialized => CUDA_ERROR_DEINITIALIZED,
        hip::hipErrorNoDevice | hip::hipErrorInsufficientDriver => CUDA_ERROR_NO_DEVICE,
        hip::hipErrorInvalidDevice => CUDA_ERROR_INVALID_DEVICE,
        hip::hipErrorInvalidImage => CUDA_ERROR_INVALID_IMAGE,
        hip::hipErrorInvalidContext => CUDA_ERROR_INVALID_CONTEXT,
        hip::hipErrorMapFailed => CUDA_ERROR_MAP_FAILED,
        hip::hipErrorUnmapFailed => CUDA_ERROR_UNMAP_FAILED,
        hip::hipErrorAlreadyMapped => CUDA_ERROR_ALREADY_MAPPED,
        hip::hipErrorNoBinaryForGpu => CUDA_ERROR_NO_BINARY_FOR_GPU,
        hip::hipErrorNotMapped => CUDA_ERROR_NOT_MAPPED,
        hip::hipErrorECCNotCorrectable => CUDA_ERROR_ECC_UNCORRECTABLE,
        hip::hipErrorUnsupportedLimit => CUDA_ERROR_UNSUPPORTED_LIMIT,
        hip::hipErrorPeerAccessUnsupported => CUDA_ERROR_PEER_ACCESS_UNSUPPORTED,
        hip::hipErrorOperatingSystem => CUDA_ERROR_OPERATING_SYSTEM,
        hip::hipErrorInvalidHandle => CUDA_ERROR_INVALID_HANDLE,
        hip::hipErrorIllegalState => CUDA_ERROR_ILLEGAL_STATE,
        hip::hipErrorNotFound => CUDA_ERROR_NOT_FOUND,
        hip::hipErrorNotReady => CUDA_ERROR_NOT_READY,
        hip::hipErrorIllegalAddress => CUDA_ERROR_ILLEGAL_ADDRESS,
        hip::hipErrorLaunchOutOfResources => CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
        hip::hipErrorLaunchTimeOut => CUDA_ERROR_LAUNCH_TIMEOUT,
        hip::hipErrorPeerAccessAlreadyEnabled => CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
        hip::hipErrorPeerAccessNotEnabled => CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
        hip::hipErrorContextIsDestroyed => CUDA_ERROR_CONTEXT_IS_DESTROYED,
        hip::hipErrorAssert => CUDA_ERROR_ASSERT,
        hip::hipErrorHostMemoryAlreadyRegistered => CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
        hip::hipErrorHostMemoryNotRegistered => CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED,
        hip::hipErrorLaunchFailure => CUDA_ERROR_LAUNCH_FAILED,
        hip::hipErrorCooperativeLaunchTooLarge => CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
        hip::hipErrorNotSupported => CUDA_ERROR_NOT_SUPPORTED,
        _ => CUDA_ERROR_UNKNOWN,
    }
}
