//! The `CARMINE_*` variables that steer the emulator, read when the process first looks for a GPU.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::OnceLock;
use std::thread::available_parallelism;

use crate::kernel::{Kernel, UnknownKernel};
use crate::model::{MAX_GPUS, Model};
use crate::report;
use crate::size::{BadSize, Size};

const GPUS: &str = "CARMINE_EMULATE";
const KERNEL: &str = "CARMINE_EMULATE_KERNEL";
const WITHOUT: &str = "CARMINE_EMULATE_WITHOUT";

/// What the emulated machine has, unless it is asked to be like the many real ones that do not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    /// The CPU and other GPUs can reach all of a GPU's memory.
    LargeBar,
    /// The kernel driver can map and migrate ordinary memory.
    SharedVirtualMemory,
    PcieAtomics,
    UniqueIds,
    /// Virtual memory is mapped before anything has waited for that.
    PromptMappings,
}

pub struct Settings {
    pub gpus: Vec<Model>,
    pub kernel: Kernel,
    pub stats: Option<PathBuf>,
    /// The seed of the checking mode, if that is on.
    pub check: Option<u64>,
    /// How many threads may share one dispatch.
    pub threads: usize,
    lacking: Vec<Feature>,
}

impl Settings {
    pub fn has(&self, feature: Feature) -> bool {
        !self.lacking.contains(&feature)
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("{GPUS}: {0}")]
    Gpu(#[from] amdgpu_isa::UnknownArch),
    #[error("{GPUS}: {0}")]
    Size(#[from] BadSize),
    #[error("{GPUS} lists more than {MAX_GPUS} GPUs")]
    TooManyGpus,
    #[error("{KERNEL} {0}")]
    Kernel(#[from] UnknownKernel),
    #[error("{WITHOUT} may list large-bar, svm, pcie-atomics, unique-ids and prompt-mappings, not `{0}`")]
    Feature(String),
    #[error("{name} must be {expected}, not `{value}`")]
    Number { name: &'static str, expected: &'static str, value: String },
}

/// `None` leaves the process alone. Wrong settings give a machine without GPUs, never the real ones.
pub fn get() -> Option<&'static Settings> {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    if let Some(settings) = SETTINGS.get() {
        return Some(settings);
    }
    let gpus = variable(GPUS)?;
    Some(SETTINGS.get_or_init(|| {
        read(&gpus).unwrap_or_else(|error| {
            report(error);
            Settings {
                gpus: Vec::new(),
                kernel: Kernel::default(),
                stats: None,
                check: None,
                threads: 1,
                lacking: Vec::new(),
            }
        })
    }))
}

fn read(gpus: &str) -> Result<Settings, Error> {
    let gpus = gpus.split(',').enumerate().map(|(index, name)| model(index, name.trim()));
    let gpus = gpus.collect::<Result<Vec<_>, _>>()?;
    if gpus.len() > MAX_GPUS {
        return Err(Error::TooManyGpus);
    }
    let threads = number::<NonZero<usize>>("CARMINE_EMULATE_THREADS", "a number above 0")?;
    Ok(Settings {
        gpus,
        kernel: variable(KERNEL).map(|name| name.parse()).transpose()?.unwrap_or_default(),
        stats: env::var_os("CARMINE_STATS").filter(|path| !path.is_empty()).map(PathBuf::from),
        check: number("CARMINE_EMULATE_CHECK", "a whole number")?,
        threads: threads.or_else(|| available_parallelism().ok()).map_or(1, NonZero::get),
        lacking: variable(WITHOUT).iter().flat_map(|list| list.split(',')).map(feature).collect::<Result<_, _>>()?,
    })
}

/// A processor's name, which a colon and its number of compute units may follow.
fn model(index: usize, name: &str) -> Result<Model, Error> {
    let Some((processor, units)) = name.split_once(':') else { return Ok(Model::new(index, name)?) };
    let model = Model::new(index, processor)?;
    Ok(Model { size: Size::parse(model.arch, units)?, ..model })
}

fn feature(name: &str) -> Result<Feature, Error> {
    match name.trim() {
        "large-bar" => Ok(Feature::LargeBar),
        "svm" => Ok(Feature::SharedVirtualMemory),
        "pcie-atomics" => Ok(Feature::PcieAtomics),
        "unique-ids" => Ok(Feature::UniqueIds),
        "prompt-mappings" => Ok(Feature::PromptMappings),
        other => Err(Error::Feature(other.to_owned())),
    }
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

fn number<T: FromStr>(name: &'static str, expected: &'static str) -> Result<Option<T>, Error> {
    variable(name).map(|value| value.parse().map_err(|_| Error::Number { name, expected, value })).transpose()
}
