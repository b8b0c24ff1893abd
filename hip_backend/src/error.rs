//! Why HIP could not be loaded, or refused a call.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use crate::locate::{CXX_RUNTIME, Machine, ROCM_SETTING};
use crate::raw::hipError_t;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("no HIP runtime (libamdhip64.so.6 or .7) was found")]
    NotInstalled,
    #[error("{} could not be loaded: {reason}", path.display())]
    Unloadable { path: PathBuf, reason: String },
    #[error("this release of HIP lacks {0}")]
    Missing(&'static str),
    #[error("{function} failed with {status:?}")]
    Call { function: &'static str, status: hipError_t },
    #[error("this release of HIP cannot map memory across {0:#x}, in a reservation larger than the host's memory")]
    Seam(u64),
    #[error(transparent)]
    System(Arc<io::Error>),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::System(Arc::new(error))
    }
}

impl Error {
    /// What a user can do about a failure to load HIP.
    pub fn remedy(&self) -> String {
        match self {
            // A process holds one libstdc++, and a C++ program has loaded the system's before HIP can bring its own.
            Self::Unloadable { path, reason }
                if reason.contains(CXX_RUNTIME) && path.with_file_name(CXX_RUNTIME).exists() =>
            {
                format!("use `carmine run`, or add {} to LD_PRELOAD", path.with_file_name(CXX_RUNTIME).display())
            }
            Self::NotInstalled if Machine::own().is_wsl => "install AMD's ROCm for WSL".into(),
            _ => format!("install ROCm 6 or 7, run `carmine setup`, or name ROCm's folder in {ROCM_SETTING}"),
        }
    }

    /// What HIP answered, if it was reached.
    pub fn status(&self) -> Option<hipError_t> {
        match *self {
            Self::Call { status, .. } => Some(status),
            _ => None,
        }
    }
}

/// Turns the answer to a query into whether the work is done.
pub(crate) fn readiness(answer: Result<()>) -> Result<bool> {
    match answer {
        Err(error) if error.status() == Some(crate::raw::hipErrorNotReady) => Ok(false),
        answer => answer.map(|()| true),
    }
}

/// A destructor has nobody to return its failure to.
pub(crate) fn released(answer: Result<()>) {
    if let Err(error) = answer {
        tracing::debug!("{error}");
    }
}
