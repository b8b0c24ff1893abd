//! NVML's result codes and records. No installed header has them: the tests check them through NVIDIA's Python binding.

use std::ffi::{CStr, c_char};

use cuda_api::argument::InvalidArgument;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    Uninitialized = 1,
    InvalidArgument = 2,
    NotSupported = 3,
    NotFound = 6,
    InsufficientSize = 7,
    DriverNotLoaded = 9,
    VersionMismatch = 25,
    Unknown = 999,
}

impl From<InvalidArgument> for Error {
    fn from(_: InvalidArgument) -> Self {
        Self::InvalidArgument
    }
}

pub fn describe(code: u32) -> &'static CStr {
    let texts = [
        (0, c"Success"),
        (Error::Uninitialized as u32, c"nvmlInit has not been called"),
        (Error::InvalidArgument as u32, c"An argument is not valid"),
        (Error::NotSupported as u32, c"Not Supported"),
        (Error::NotFound as u32, c"Nothing matches"),
        (Error::InsufficientSize as u32, c"The buffer is too small"),
        (Error::DriverNotLoaded as u32, c"AMD's kernel driver is not loaded"),
        (Error::VersionMismatch as u32, c"The record's version is not known"),
    ];
    texts.iter().find(|&&(known, _)| known == code).map_or(c"Unknown Error", |&(_, text)| text)
}

/// A record that the caller stamps with its size and version.
pub fn check_version<T>(stamp: u32, version: u32) -> Result<()> {
    if stamp == size_of::<T>() as u32 | version << 24 { Ok(()) } else { Err(Error::VersionMismatch) }
}

#[repr(C)]
pub struct Memory {
    pub total: u64,
    pub free: u64,
    pub used: u64,
}

#[repr(C)]
pub struct MemoryV2 {
    pub version: u32,
    pub total: u64,
    pub reserved: u64,
    pub free: u64,
    pub used: u64,
}

#[repr(C)]
pub struct ProcessInfo {
    pub id: u32,
    pub used_memory: u64,
}

/// The third version of the functions takes it too.
#[repr(C)]
pub struct ProcessInfoV2 {
    pub first: ProcessInfo,
    /// Of a GPU that MIG has divided.
    pub instances: [u32; 2],
}

/// One of several readings that are asked for at once. Each has a result of its own.
#[repr(C)]
pub struct FieldValue {
    pub field: u32,
    pub scope: u32,
    pub timestamp: i64,
    pub latency: i64,
    pub value_type: u32,
    pub result: u32,
    pub value: u64,
}

#[repr(C)]
pub struct Utilization {
    pub gpu: u32,
    pub memory: u32,
}

#[repr(C)]
pub struct Temperature {
    pub version: u32,
    pub sensor: u32,
    pub celsius: i32,
}

/// What all versions of the record start with. The first two have only reserved words after it.
#[repr(C)]
pub struct PciInfo {
    pub short_bus_id: [c_char; 16],
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    /// The device's id above the vendor's.
    pub ids: u32,
    pub subsystem_ids: u32,
}

#[repr(C)]
pub struct PciInfoV3 {
    pub first: PciInfo,
    pub bus_id: [c_char; 32],
}

/// Text that is short enough to leave a terminator.
pub fn characters<const N: usize>(text: &str) -> [c_char; N] {
    std::array::from_fn(|index| text.as_bytes().get(index).filter(|_| index + 1 < N).map_or(0, |&byte| byte as c_char))
}
