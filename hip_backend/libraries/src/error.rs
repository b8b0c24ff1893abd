//! Why one of ROCm's libraries could not be loaded, or refused a call.

use std::path::PathBuf;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{library} is needed, and {} is missing; {remedy}", path.display())]
    NotInstalled { library: &'static str, path: PathBuf, remedy: String },
    #[error("{} could not be loaded: {reason}", path.display())]
    Unloadable { path: PathBuf, reason: String },
    #[error("{library} was built for another HIP than {}, and a process has one; {remedy}", hip.display())]
    OtherHip { library: &'static str, hip: PathBuf, remedy: String },
    #[error(
        "the {library} that goes with the HIP in {} was not built for {processor}; install a ROCm that was, and name \
         it in CARMINE_ROCM",
        hip.display()
    )]
    NoCode { library: &'static str, processor: String, hip: PathBuf },
    #[error("this release of {library} lacks {function}; that of ROCm 6.3 or later is needed")]
    Missing { library: &'static str, function: &'static str },
    #[error("{function} failed with {status}")]
    Call { function: &'static str, status: String, cause: Cause },
    #[error("the process is exiting, or has forked")]
    Ended,
    #[error(transparent)]
    Hip(#[from] hip_backend::Error),
}

/// What the statuses of all the libraries tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Invalid,
    NotSupported,
    OutOfMemory,
    /// The calls do not go together.
    Misuse,
    /// The operating system refused something.
    System,
    /// Another process has gone, or cannot be reached.
    Remote,
    Internal,
    Other,
}
