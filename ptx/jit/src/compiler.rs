//! The way from a kernel's name to its code: slice, look in the cache, ask a worker, store.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, io, path, thread};

use ptx_abi::{CompileError, Emit, ErrorKind, Kernel, Options, Output, Request, Target};

use crate::cache::{Cache, Key};
use crate::pool::Pool;
use crate::{Error, Program, WorkerError, identity};

#[derive(Clone, Debug)]
pub struct Settings {
    /// The `carmine-compiler` executable.
    pub worker: PathBuf,
    pub max_workers: NonZeroUsize,
    /// For each attempt at a kernel.
    pub time_limit: Duration,
    /// `None` turns the cache off.
    pub cache_folder: Option<PathBuf>,
    pub max_cache_bytes: u64,
}

impl Settings {
    pub fn cache(&self) -> Option<Cache> {
        self.cache_folder.clone().map(|folder| Cache { folder, max_bytes: self.max_cache_bytes })
    }

    /// The user's settings, for a Carmine whose libraries are in the folder `lib`.
    pub fn from_environment(lib: &Path) -> Result<Self, Error> {
        let worker = path_variable("CARMINE_COMPILER").unwrap_or_else(|| lib.join("carmine/carmine-compiler"));
        let cache_is_off = env::var_os("CUDA_CACHE_DISABLE").is_some_and(|value| value == "1");
        Ok(Self {
            worker,
            max_workers: thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            time_limit: Duration::from_secs(number_variable("CARMINE_COMPILE_TIMEOUT")?.unwrap_or(600)),
            cache_folder: path_variable("CARMINE_CACHE_DIR").or_else(default_cache_folder).filter(|_| !cache_is_off),
            max_cache_bytes: number_variable("CARMINE_CACHE_MB")?.unwrap_or(2048).saturating_mul(1 << 20),
        })
    }
}

fn default_cache_folder() -> Option<PathBuf> {
    // By XDG's rules a relative path counts as none.
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let root = chosen.or_else(|| Some(path_variable("HOME")?.join(".cache")))?;
    Some(root.join("carmine/kernels"))
}

/// Made absolute, since the program may change its directory later. An empty value counts as none.
fn path_variable(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}

fn number_variable(name: &'static str) -> Result<Option<u64>, Error> {
    let Some(value) = env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    value.parse().map(|number: NonZeroU64| Some(number.get())).map_err(|_| Error::Setting { name, value })
}

/// One serves a whole process, from any number of threads. Making it starts nothing and touches no file.
pub struct Compiler {
    pool: Pool,
    cache: Option<Cache>,
    worker_identity: OnceLock<Option<Vec<u8>>>,
}

impl Compiler {
    pub fn new(settings: Settings) -> Self {
        Self {
            pool: Pool::new(settings.worker, settings.max_workers, settings.time_limit),
            cache: settings.cache_folder.map(|folder| Cache { folder, max_bytes: settings.max_cache_bytes }),
            worker_identity: OnceLock::new(),
        }
    }

    /// A kernel's code, from the disk cache or a worker. Nothing is kept in memory, so the caller should keep it.
    pub fn compile(&self, program: &Program, kernel: &str, target: Target, options: Options) -> Result<Kernel, Error> {
        self.compile_and_store(program, kernel, target, options).map(|(code, _)| code)
    }

    /// As [`Self::compile`], with the file of the cache that now holds the code, or the reason why none does.
    pub fn compile_and_store(
        &self,
        program: &Program,
        kernel: &str,
        target: Target,
        options: Options,
    ) -> Result<(Kernel, io::Result<PathBuf>), Error> {
        let request = program.request(kernel, target, options, Emit::Code)?;
        let entry = self.cache.as_ref().and_then(|cache| Some((cache, self.key(&request)?)));
        if let Some((code, path)) = entry.and_then(|(cache, key)| Some((cache.get(key)?, cache.path(key)))) {
            tracing::debug!(kernel, %target, "found in the cache");
            return Ok((code, Ok(path)));
        }
        let (Output::Kernel(code), is_repeatable) = self.run_with_retry(request)? else {
            let error = CompileError::internal("the worker answered with something other than code");
            return Err(Error::Compile { kernel: kernel.to_owned(), error });
        };
        let stored = match entry {
            _ if !is_repeatable => Err(io::Error::new(
                io::ErrorKind::Interrupted,
                "the compiler was stopped, so the code is not optimised",
            )),
            Some((cache, key)) => cache.put(key, &code).map(|()| cache.path(key)),
            None => Err(io::Error::other("the cache is off, or the compiler's file cannot be read")),
        };
        Ok((*code, stored))
    }

    /// Has a worker answer a request, with no cache. If LLVM fails, crashes or hangs, there is a second try without
    /// optimisation; if that fails too, the first error is the one reported.
    pub fn run(&self, request: Request) -> Result<Output, Error> {
        self.run_with_retry(request).map(|(output, _)| output)
    }

    /// Also says whether another run would end the same way. A worker that was lost or too slow may only have been
    /// short of memory or of a processor.
    fn run_with_retry(&self, mut request: Request) -> Result<(Output, bool), Error> {
        let first = match self.attempt(&request) {
            Err(error)
                if may_be_llvms_fault(&error) && request.emit != Emit::Verify && !request.options.unoptimized =>
            {
                error
            }
            outcome => return outcome.map(|output| (output, true)),
        };
        tracing::warn!("{first}; trying again without optimisation");
        request.options.unoptimized = true;
        let is_repeatable = matches!(first, Error::Compile { .. });
        self.attempt(&request).map(|output| (output, is_repeatable)).map_err(|_| first)
    }

    fn attempt(&self, request: &Request) -> Result<Output, Error> {
        let (kernel, start) = (request.kernel.clone(), Instant::now());
        let outcome = self.pool.ask(request);
        tracing::debug!(kernel, target = %request.target, time = ?start.elapsed(), "asked a worker");
        match outcome {
            Ok(response) => response.map_err(|error| Error::Compile { kernel, error }),
            Err(error) => Err(Error::Worker { kernel, error }),
        }
    }

    /// `None` if the worker cannot be read; starting it will then say why.
    fn key(&self, request: &Request) -> Option<Key> {
        let identity = self.worker_identity.get_or_init(|| identity::of_executable(&self.pool.executable).ok());
        Key::new(identity.as_ref()?, request).ok()
    }
}

fn may_be_llvms_fault(error: &Error) -> bool {
    match error {
        Error::Compile { error, .. } => error.kind == ErrorKind::Internal,
        Error::Worker { error, .. } => !matches!(error, WorkerError::Start { .. }),
        _ => false,
    }
}
