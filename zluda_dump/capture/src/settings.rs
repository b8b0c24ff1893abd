//! What to record. `zluda_dump record` passes it to the tracer in the variables that a user can also set.

use std::env;
use std::ffi::OsString;
use std::path::{self, PathBuf};

use crate::{Error, Result};

const FOLDER: &str = "CARMINE_DUMP_DIR";
const DATA: &str = "CARMINE_DUMP_DATA";
const KERNELS: &str = "CARMINE_DUMP_KERNELS";
const PER_KERNEL: &str = "CARMINE_DUMP_PER_KERNEL";
const LIMIT: &str = "CARMINE_DUMP_LIMIT_MB";
const REPLACE: &str = "CARMINE_DUMP_REPLACE";
const AS_CARMINE: &str = "CARMINE_DUMP_AS_CARMINE";
const SPOOL: &str = "CARMINE_DUMP_SPOOL";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub folder: PathBuf,
    /// Keep the arguments and memory of launches.
    pub data: bool,
    /// Keep data only for kernels with one of these in their name, if there are any.
    pub kernels: Vec<String>,
    /// Keep data for only so many launches of each kernel.
    pub per_kernel: Option<u64>,
    /// Bounds both the data that a process stores and the memory that one launch may reach, in MiB.
    pub limit_mb: u64,
    /// A folder of edited units of PTX.
    pub replace: Option<PathBuf>,
    /// Report Carmine's compute capability, and run modules from the PTX that Carmine would choose.
    pub as_carmine: bool,
    /// Leave the writing of text to another thread. After a crash, the last of it is then only in the spool.
    pub spool: bool,
}

impl Settings {
    pub const DEFAULT_LIMIT_MB: u64 = 4096;

    pub fn from_environment() -> Result<Self> {
        let kernels = text(KERNELS).unwrap_or_default();
        Ok(Self {
            folder: folder(env::var_os(FOLDER)).or_else(|| folder(Some("capture".into()))).unwrap_or_default(),
            data: number(DATA)?.is_some_and(|value| value != 0),
            kernels: kernels.split(',').filter(|name| !name.is_empty()).map(Into::into).collect(),
            per_kernel: number(PER_KERNEL)?,
            limit_mb: number(LIMIT)?.unwrap_or(Self::DEFAULT_LIMIT_MB),
            replace: folder(env::var_os(REPLACE)),
            as_carmine: number(AS_CARMINE)?.is_some_and(|value| value != 0),
            spool: number(SPOOL)?.is_some_and(|value| value != 0),
        })
    }

    /// Every variable, so that none is left over from an enclosing recording. An empty one counts as not set.
    pub fn to_environment(&self) -> [(&'static str, OsString); 8] {
        [
            (FOLDER, self.folder.clone().into()),
            (DATA, u8::from(self.data).to_string().into()),
            (KERNELS, self.kernels.join(",").into()),
            (PER_KERNEL, self.per_kernel.map(|count| count.to_string()).unwrap_or_default().into()),
            (LIMIT, self.limit_mb.to_string().into()),
            (REPLACE, self.replace.clone().unwrap_or_default().into()),
            (AS_CARMINE, u8::from(self.as_carmine).to_string().into()),
            (SPOOL, u8::from(self.spool).to_string().into()),
        ]
    }

    pub fn limit_bytes(&self) -> u64 {
        self.limit_mb.saturating_mul(1 << 20)
    }
}

/// Made absolute, since the program may change its directory later.
fn folder(value: Option<OsString>) -> Option<PathBuf> {
    path::absolute(value?).ok()
}

fn text(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

fn number(name: &'static str) -> Result<Option<u64>> {
    text(name).map(|value| value.parse().map_err(|_| Error::Setting { name, value })).transpose()
}
