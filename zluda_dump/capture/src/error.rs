//! What can go wrong with a capture. Each error displays as one line for the user.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} is not a capture: it has no capture.json; `zluda_dump record` makes one", .0.display())]
    NotACapture(PathBuf),
    #[error("the capture's format is version {0}, and this release reads up to {newest}", newest = crate::VERSION)]
    TooNew(u32),
    #[error("{} is damaged: {problem}", path.display())]
    Damaged { path: PathBuf, problem: String },
    #[error("{} is cut short: the file is truncated, or its process crashed, could not write it, or is still running", .0.display())]
    CutShort(PathBuf),
    #[error("the capture in {} is cut short, because a write failed while it was recorded: {cause}", path.display())]
    Incomplete { path: PathBuf, cause: io::Error },
    #[error("{name} must be a whole number, not `{value}`")]
    Setting { name: &'static str, value: String },
}

impl Error {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Read { path: path.into(), cause }
    }

    pub(crate) fn writing(path: &Path) -> impl Fn(io::Error) -> Self {
        |cause| Self::Write { path: path.into(), cause }
    }

    pub(crate) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.into(), problem: problem.to_string() }
    }
}
