//! What the user can choose about compiling.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, path, thread};

use crate::{Cache, Error};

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
    pub ahead: Ahead,
    /// Whether a program that waits for the compiler says so.
    pub shows_progress: bool,
}

/// When work may be done that nothing is waiting for yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ahead {
    Never,
    WhenIdle,
    Always,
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
            ahead: match env::var("CARMINE_COMPILE_AHEAD").as_deref() {
                Ok("0") => Ahead::Never,
                Ok("1") => Ahead::Always,
                _ => Ahead::WhenIdle,
            },
            shows_progress: env::var_os("CARMINE_PROGRESS").is_none_or(|value| value != "0"),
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
