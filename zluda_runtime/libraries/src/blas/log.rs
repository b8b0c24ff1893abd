//! The logs of cuBLAS and cuBLASLt. A record names a call, and says why it failed if it did.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::{env, process};

use parking_lot::Mutex;

use crate::prelude::*;

/// cuBLASLt's levels. Each has the bit of its mask that is one lower.
const ERROR: i32 = 1;
const API: i32 = 5;

struct Log {
    mask: AtomicU32,
    outlets: Mutex<Outlets>,
}

#[derive(Default)]
struct Outlets {
    streams: Vec<Box<dyn Write + Send>>,
    callback: cublasLogCallback,
    lt_callback: cublasLtLoggerCallback_t,
    is_disabled_for_good: bool,
}

static BLAS: LazyLock<Log> = LazyLock::new(|| {
    let is_on = number("CUBLAS_LOGINFO_DBG") == Some(1);
    let stream = env::var("CUBLAS_LOGDEST_DBG").ok().filter(|_| is_on).and_then(|name| match name.as_str() {
        "stdout" => Some(Box::new(io::stdout()) as _),
        "stderr" => Some(Box::new(io::stderr()) as _),
        _ => open(Path::new(&name)).ok(),
    });
    Log::new(if is_on { u32::MAX } else { 0 }, stream)
});

static LT: LazyLock<Log> = LazyLock::new(|| {
    let mask = number("CUBLASLT_LOG_LEVEL").and_then(|level| mask_up_to(level).ok());
    let mask = mask.or(number("CUBLASLT_LOG_MASK").map(i32::cast_unsigned)).unwrap_or(0);
    let name = env::var("CUBLASLT_LOG_FILE").ok().filter(|_| mask != 0);
    let file = name.and_then(|name| open(Path::new(&name.replace("%i", &process::id().to_string()))).ok());
    Log::new(mask, Some(file.unwrap_or_else(|| Box::new(io::stdout()))))
});

/// Follows every call of every library.
pub fn record(function: &str, failure: Option<&Error>) {
    let Some(rest) = function.strip_prefix("cublas") else { return };
    let log = if rest.starts_with("Lt") { &LT } else { &BLAS };
    if log.wants(API) {
        log.write(API, function, "called");
    }
    if let Some(error) = failure.filter(|_| log.wants(ERROR)) {
        log.write(ERROR, function, &error.to_string());
    }
}

impl Log {
    fn new(mask: u32, stream: Option<Box<dyn Write + Send>>) -> Self {
        Self {
            mask: mask.into(),
            outlets: Mutex::new(Outlets { streams: Vec::from_iter(stream), ..Outlets::default() }),
        }
    }

    fn wants(&self, level: i32) -> bool {
        self.mask.load(Ordering::Relaxed) >> (level - 1) & 1 == 1
    }

    fn set_mask(&self, mask: u32) -> Result {
        self.change(|outlets| self.mask.store(if outlets.is_disabled_for_good { 0 } else { mask }, Ordering::Relaxed))
    }

    fn change(&self, change: impl FnOnce(&mut Outlets)) -> Result {
        change(&mut self.outlets.lock());
        Ok(())
    }

    fn write(&self, level: i32, function: &str, message: &str) {
        let line =
            format!("[{}][{}][{function}] {message}\n", process::id(), if level == ERROR { "Error" } else { "Api" });
        let mut outlets = self.outlets.lock();
        for stream in &mut outlets.streams {
            // The call has been made, whatever becomes of its record.
            _ = stream.write_all(line.as_bytes());
        }
        let (callback, lt_callback) = (outlets.callback, outlets.lt_callback);
        drop(outlets);
        let [line, function, message] = [&line, function, message].map(|text| CString::new(text).unwrap_or_default());
        // SAFETY: the program gave the functions to be called so.
        unsafe {
            callback.inspect(|call| call(line.as_ptr()));
            lt_callback.inspect(|call| call(level, function.as_ptr(), message.as_ptr()));
        }
    }
}

fn number(variable: &str) -> Option<i32> {
    env::var(variable).ok()?.parse().ok()
}

fn mask_up_to(level: i32) -> Result<u32> {
    ensure((0..=API + 1).contains(&level)).map(|()| (1 << level) - 1)
}

fn open(path: &Path) -> Result<Box<dyn Write + Send>> {
    File::create(path).map(|file| Box::new(file) as _).map_err(|_| Error::InvalidValue)
}

/// A `FILE` that the program keeps open.
struct CStream(usize);

impl Write for CStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the program gave the stream to be written.
        let written = unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.0 as _) };
        self.flush().map(|()| written)
    }

    fn flush(&mut self) -> io::Result<()> {
        // SAFETY: as above.
        if unsafe { libc::fflush(self.0 as _) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

pub mod entry {
    use cuda_api::argument::path;

    use super::*;

    /// As in NVIDIA's, a file that cannot be made is no failure.
    pub fn cublasLoggerConfigure(is_on: i32, to_stdout: i32, to_stderr: i32, file: Option<&CStr>) -> Result {
        let streams = [
            (to_stdout != 0).then(|| Box::new(io::stdout()) as _),
            (to_stderr != 0).then(|| Box::new(io::stderr()) as _),
            file.filter(|_| is_on != 0).and_then(|name| open(path(name)).ok()),
        ];
        BLAS.change(|outlets| outlets.streams = streams.into_iter().flatten().collect())?;
        BLAS.set_mask(if is_on != 0 { u32::MAX } else { 0 })
    }

    /// A callback turns the log on.
    pub fn cublasSetLoggerCallback(callback: cublasLogCallback) -> Result {
        BLAS.change(|outlets| outlets.callback = callback)?;
        callback.map_or(Ok(()), |_| BLAS.set_mask(u32::MAX))
    }

    pub fn cublasGetLoggerCallback(callback: Out<cublasLogCallback>) -> Result {
        callback.give(BLAS.outlets.lock().callback)
    }

    pub fn cublasLtLoggerSetCallback(callback: cublasLtLoggerCallback_t) -> Result {
        LT.change(|outlets| outlets.lt_callback = callback)
    }

    pub fn cublasLtLoggerSetFile(file: *mut c_void) -> Result {
        let stream = (!file.is_null()).then(|| Box::new(CStream(file as usize)) as _);
        LT.change(|outlets| outlets.streams = Vec::from_iter(stream))
    }

    pub fn cublasLtLoggerOpenFile(name: Option<&CStr>) -> Result {
        let stream = name.map(|name| open(path(name))).transpose()?;
        LT.change(|outlets| outlets.streams = Vec::from_iter(stream))
    }

    pub fn cublasLtLoggerSetLevel(level: i32) -> Result {
        LT.set_mask(mask_up_to(level)?)
    }

    pub fn cublasLtLoggerSetMask(mask: i32) -> Result {
        LT.set_mask(mask.cast_unsigned())
    }

    pub fn cublasLtLoggerForceDisable() -> Result {
        LT.change(|outlets| outlets.is_disabled_for_good = true)?;
        LT.set_mask(0)
    }
}
