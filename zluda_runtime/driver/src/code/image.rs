//! Reading what programs load, and what the compiler's errors mean in CUDA.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use cuda_api::*;
use library_manifest::{FileName, Library};
use ptx_abi::ErrorKind;
use ptx_container::Format;
use ptx_jit::{Program, Settings, WorkerError};

use crate::error::{Error, Result};
use crate::{c_library, log};

/// The PTX of the CUDA release that we report.
const NEWEST_PTX: (u32, u32) = (9, 5);

pub fn compiler_settings() -> Result<Settings> {
    let library =
        c_library::file_holding(compiler_settings as *const () as usize).and_then(|file| file.canonicalize().ok());
    Ok(Settings::from_environment(library.as_deref().and_then(Path::parent).unwrap_or(Path::new("")))?)
}

/// Loads images that lie in the program's memory.
pub fn load_images(images: &[&[u8]]) -> Result<Program> {
    images.iter().try_for_each(|image| check_text(image))?;
    let origin = || c_library::file_holding(images.first()?.as_ptr() as usize);
    Program::linked(images).map_err(|error| blame(origin().as_deref(), error))
}

pub fn load_file(path: &Path) -> Result<Program> {
    let image = read(path)?;
    check_text(&image)?;
    Program::new(&image).map_err(|error| blame(Some(path), error))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| {
        let missing = error.kind() == io::ErrorKind::NotFound;
        let code = if missing { CUDA_ERROR_FILE_NOT_FOUND } else { CUDA_ERROR_INVALID_IMAGE };
        Error::refused(code, format!("cannot read {}: {error}", path.display()))
    })
}

/// CUDA tells bad PTX from text that is no PTX at all, and from PTX of the future.
pub fn check_text(image: &[u8]) -> Result<()> {
    // Loading has words for UTF-16.
    if Format::of(image) != Format::Text || ptx_container::is_utf16(image) {
        return Ok(());
    }
    let text = String::from_utf8_lossy(image);
    if !text.contains(".version") {
        return Err(Error::refused(CUDA_ERROR_INVALID_IMAGE, "the image is neither PTX, a fatbin nor a cubin"));
    }
    match ptx_parser::version_of(&text) {
        Some(version @ (major, minor)) if version > NEWEST_PTX => Err(Error::unable(
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            format!("PTX {major}.{minor} is newer than {}.{}, the newest supported", NEWEST_PTX.0, NEWEST_PTX.1),
        )),
        _ => Ok(()),
    }
}

/// Names the file that an error is about.
pub fn blame(file: Option<&Path>, error: ptx_jit::Error) -> Error {
    match (file, error) {
        (file, ptx_jit::Error::NoPtx(cause)) => no_ptx(file, &cause),
        (file, error) => match (file, Error::from(error)) {
            (Some(file), Error::Unable(code, reason)) => Error::unable(code, format!("{}: {reason}", file.display())),
            (_, error) => error,
        },
    }
}

/// The way out depends on who made the image.
fn no_ptx(file: Option<&Path>, cause: &ptx_container::Error) -> Error {
    const CODE: CUresult = CUDA_ERROR_NO_BINARY_FOR_GPU;
    let Some(path) = file else {
        return Error::unable(CODE, format!("{cause}; if the program compiled it without Carmine, clear its cache"));
    };
    let name = path.file_name().and_then(OsStr::to_str).and_then(FileName::parse);
    let path = path.display();
    let Some(library) = name.and_then(Library::replacing).filter(|library| library.runs_through_ptx) else {
        let is_pytorch = name.is_some_and(|file| file.name.starts_with("torch_cuda"));
        let way_out = if is_pytorch { "; conda-forge's build of PyTorch (`pytorch-gpu`) does" } else { "" };
        return Error::unable(CODE, format!("{path}: {cause}{way_out}"));
    };
    // These libraries, or their callers, try one kernel after another until one loads.
    let reason = format!(
        "{path}: some kernels that NVIDIA's {} tried have no PTX; `carmine run` uses Carmine's instead if `carmine \
         doctor` finds ROCm's libraries and `carmine check` no gap, unless `--libraries program` is given",
        library.title
    );
    log::tell_on_failure(reason.clone());
    Error::refused(CODE, reason)
}

impl From<ptx_jit::Error> for Error {
    fn from(error: ptx_jit::Error) -> Self {
        use ptx_jit::Error as Jit;
        let code = match &error {
            Jit::NoKernel(_) | Jit::NoVariable(_) => return Self::refused(CUDA_ERROR_NOT_FOUND, error.to_string()),
            Jit::NoPtx(_) => CUDA_ERROR_NO_BINARY_FOR_GPU,
            Jit::Image(_) => CUDA_ERROR_INVALID_IMAGE,
            Jit::Setting { .. } => CUDA_ERROR_INVALID_VALUE,
            Jit::Worker { error: WorkerError::Start { .. }, .. } => CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
            Jit::Worker { error: WorkerError::Abandoned, .. } => {
                return Self::unable(
                    CUDA_ERROR_OPERATING_SYSTEM,
                    "Ctrl-C ended a wait for the compiler, so the call failed",
                );
            }
            Jit::Compile { error: cause, .. } if cause.kind == ErrorKind::Unsupported => {
                let advice = "the module's other kernels still run, and `carmine check` lists those that cannot";
                return Self::unable(CUDA_ERROR_NOT_SUPPORTED, format!("{error}; {advice}"));
            }
            Jit::Compile { error, .. } if error.kind == ErrorKind::Limit => CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
            // CUDA's code for any compilation that fails.
            _ => CUDA_ERROR_INVALID_PTX,
        };
        Self::unable(code, error.to_string())
    }
}
