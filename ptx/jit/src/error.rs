//! Why a module did not load or a kernel did not compile. Each error displays as one line for the user.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use ptx_abi::CompileError;
use ptx_parser::SyntaxError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Machine code alone: CUDA's "no binary for GPU". It holds a [`ptx_container::Error::NoPtx`].
    #[error(transparent)]
    NoPtx(ptx_container::Error),
    /// A damaged container: CUDA's "invalid image".
    #[error(transparent)]
    Image(ptx_container::Error),
    #[error("invalid PTX: {0}")]
    Syntax(#[from] SyntaxError),
    #[error("invalid PTX: {0}")]
    Rejected(ptx_ir::Rejection),
    #[error("invalid PTX: `{0}` is defined more than once")]
    Duplicate(String),
    #[error("the initialiser of `{variable}` takes the address of `{name}`, which is not defined in device memory")]
    Undefined { variable: String, name: String },
    #[error("the module has no kernel `{0}`")]
    NoKernel(String),
    #[error("the module has no variable `{0}`")]
    NoVariable(String),
    #[error("kernel `{kernel}`{} {error}", if error.line.is_some() { "," } else { ":" })]
    Compile { kernel: String, error: CompileError },
    #[error("kernel `{kernel}`: {error}")]
    Worker { kernel: String, error: WorkerError },
    #[error("{name} must be a positive whole number, not `{value}`")]
    Setting { name: &'static str, value: String },
}

/// A worker gave no answer.
#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    #[error("cannot start the compiler {}: {cause}; reinstall Carmine, or set CARMINE_COMPILER", path.display())]
    Start { path: PathBuf, cause: io::Error },
    #[error("the compiler stopped without an answer; it crashed, or was killed for lack of memory")]
    Lost(#[source] io::Error),
    #[error("the compiler took more than {} s; CARMINE_COMPILE_TIMEOUT sets the limit", .0.as_secs())]
    TimedOut(Duration),
    #[error("the compilation was interrupted")]
    Abandoned,
}

impl From<ptx_container::Error> for Error {
    fn from(error: ptx_container::Error) -> Self {
        match error {
            ptx_container::Error::NoPtx(_) => Self::NoPtx(error),
            _ => Self::Image(error),
        }
    }
}
