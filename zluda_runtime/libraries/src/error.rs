//! Why a call failed, and what the user is told. Each library turns this into a status of its own.

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};

use cuda_api::argument::InvalidArgument;
use cuda_api::*;
use library_manifest::{KEEP_SETTING, Library};
use parking_lot::Mutex;
use rocm_libraries::{Cause, Error as Rocm};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("an argument is out of range or null")]
    InvalidValue,
    #[error("a size is out of range")]
    InvalidSize,
    #[error("the types do not go together")]
    InvalidType,
    #[error("the program's struct is too small")]
    NoRoom,
    #[error("the handle is unknown, or was destroyed")]
    InvalidHandle,
    #[error("{0}")]
    Misuse(&'static str),
    #[error("this function is not supported")]
    Unimplemented,
    #[error("{0} is not supported")]
    Unsupported(String),
    /// The program was only asking, and has another way.
    #[error("{0} is not supported")]
    Declined(&'static str),
    #[error("{feature} needs NVIDIA's own {library}, and the program has no copy of that")]
    NeedsCopy { feature: String, library: &'static str },
    #[error("this library works only with Carmine's libcuda.so.1; start the program with `carmine run`")]
    OtherDriver,
    #[error("the driver answered {0:?}")]
    Driver(CUresult),
    #[error(transparent)]
    Rocm(#[from] Rocm),
    #[error("this is a fault in Carmine")]
    Panicked,
}

/// What the libraries' statuses tell apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Invalid,
    NotSupported,
    NotStarted,
    OutOfMemory,
    Failed,
}

impl Error {
    pub fn unsupported(feature: impl Into<String>) -> Self {
        Self::Unsupported(feature.into())
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::InvalidValue | Self::InvalidSize | Self::InvalidType | Self::InvalidHandle => Kind::Invalid,
            Self::Misuse(_) => Kind::Invalid,
            Self::Unimplemented | Self::Unsupported(_) | Self::Rocm(Rocm::Missing { .. }) => Kind::NotSupported,
            Self::Declined(_) => Kind::NotSupported,
            Self::NoRoom | Self::Driver(CUDA_ERROR_OUT_OF_MEMORY) => Kind::OutOfMemory,
            Self::Driver(CUDA_ERROR_NO_DEVICE | CUDA_ERROR_NOT_INITIALIZED | CUDA_ERROR_DEINITIALIZED)
            | Self::NeedsCopy { .. }
            | Self::OtherDriver
            | Self::Rocm(Rocm::Ended)
            | Self::Rocm(
                Rocm::NotInstalled { .. } | Rocm::Unloadable { .. } | Rocm::OtherHip { .. } | Rocm::NoCode { .. },
            ) => Kind::NotStarted,
            Self::Rocm(Rocm::Call { cause, .. }) => match cause {
                Cause::Invalid => Kind::Invalid,
                Cause::NotSupported => Kind::NotSupported,
                Cause::OutOfMemory => Kind::OutOfMemory,
                Cause::Misuse | Cause::System | Cause::Remote | Cause::Internal | Cause::Other => Kind::Failed,
            },
            Self::Rocm(Rocm::Hip(error)) if error.status() == Some(hip_backend::raw::hipErrorOutOfMemory) => {
                Kind::OutOfMemory
            }
            Self::Driver(_) | Self::Rocm(_) | Self::Panicked => Kind::Failed,
        }
    }

    /// Whether the status alone would leave the user guessing. The driver explains its own failures.
    pub fn needs_telling(&self) -> bool {
        !matches!(self, Self::Declined(_) | Self::Driver(_) | Self::Rocm(Rocm::Ended))
            && !matches!(self.kind(), Kind::Invalid | Kind::OutOfMemory)
    }

    /// Writes a line to stderr, unless it was written before.
    pub fn tell(&self, subject: &str) {
        static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let advice = self.way_out(subject).unwrap_or_default();
        let line = match self {
            Self::Unimplemented => format!("carmine: {subject} is not supported{advice}\n"),
            _ => format!("carmine: {subject}: {self}{advice}\n"),
        };
        if TOLD.lock().insert(line.clone()) {
            // A closed stderr is the program's choice.
            let _ = io::stderr().write_all(line.as_bytes());
        }
    }

    /// Offers NVIDIA's library, if that would run and the launcher has not looked for the program's copy already.
    fn way_out(&self, function: &str) -> Option<String> {
        let library = Library::of_function(function).filter(|library| library.runs_through_ptx)?;
        let was_sought = env::var(KEEP_SETTING).ok()?.split(',').any(|name| name == library.name());
        let is_our_lack = self.kind() == Kind::NotSupported || matches!(self, Self::Rocm(Rocm::NoCode { .. }));
        (is_our_lack && !was_sought)
            .then(|| format!("; `carmine run --libraries program` uses the program's own {}", library.title))
    }
}

impl From<InvalidArgument> for Error {
    fn from(_: InvalidArgument) -> Self {
        Self::InvalidValue
    }
}

/// Refuses an argument unless `valid`.
pub fn ensure(valid: bool) -> Result {
    if valid { Ok(()) } else { Err(Error::InvalidValue) }
}
