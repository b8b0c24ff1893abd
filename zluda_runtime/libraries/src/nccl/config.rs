//! The records that carry their own size, so that a program may have been built for any release.

use std::ffi::{CStr, CString};
use std::ptr::{from_mut, null};
use std::sync::LazyLock;

use cuda_api::CUevent;
use rocm_libraries::raw::rccl;

use crate::prelude::*;

/// An integer that the program has left to the library.
const UNSET: i32 = i32::MIN;

/// How each of the records begins.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Header {
    pub size: usize,
    magic: u32,
    version: u32,
}

impl Header {
    /// Refuses a record that its initialiser has not filled in.
    ///
    /// # Safety
    /// The pointer must be null or lead to such a record.
    pub unsafe fn of<T>(record: *const T, magic: u32) -> Result<Self> {
        ensure(!record.is_null())?;
        // SAFETY: the caller's promise.
        let header = unsafe { record.cast::<Self>().read_unaligned() };
        ensure(header.magic == magic && header.size >= size_of::<Self>()).map(|()| header)
    }
}

/// Reads as much of a record as both sides know.
///
/// # Safety
/// The pointer must lead to a record of the size that it states, and any bytes must make a valid `T`.
unsafe fn read_over<T>(mut defaults: T, record: *const T) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe {
        let size = Header::of(record, NCCL_API_MAGIC)?.size.min(size_of::<T>());
        from_mut(&mut defaults).cast::<u8>().copy_from_nonoverlapping(record.cast(), size);
    }
    Ok(defaults)
}

/// A communicator's settings. Those that NCCL has gained since 2.27 tune what RCCL lacks, and are passed over.
pub struct Config {
    pub is_blocking: bool,
    /// Its `netName` points into `_network`.
    rccl: rccl::ncclConfig_t,
    _network: Option<CString>,
}

// SAFETY: its only pointer leads to a string that it owns.
unsafe impl Send for Config {}

impl Config {
    /// `None` for a null pointer.
    ///
    /// # Safety
    /// The pointer must be null or lead to a configuration.
    pub unsafe fn read(config: *const ncclConfig_t) -> Result<Option<Self>> {
        // SAFETY: the caller's promise.
        (!config.is_null()).then(|| unsafe { Self::new(read_over(unset(), config)?) }).transpose()
    }

    pub fn plain() -> Result<Self> {
        // SAFETY: it names no network.
        unsafe { Self::new(unset()) }
    }

    /// # Safety
    /// `netName` must be null or a string.
    unsafe fn new(given: ncclConfig_t) -> Result<Self> {
        static FORCED: LazyLock<Option<i32>> =
            LazyLock::new(|| std::env::var("NCCL_COMM_BLOCKING").ok()?.parse().ok().filter(|it| matches!(it, 0 | 1)));
        ensure(matches!(given.blocking, UNSET | 0 | 1))?;
        // SAFETY: the caller's promise.
        let network = (!given.netName.is_null()).then(|| unsafe { CStr::from_ptr(given.netName) }.to_owned());
        let rccl = rccl::ncclConfig_t {
            size: size_of::<rccl::ncclConfig_t>(),
            magic: NCCL_API_MAGIC,
            // By this RCCL tells which fields are only an older record's padding.
            version: given.version,
            // The calls that must not block are made on a thread of ours.
            blocking: 1,
            cgaClusterSize: given.cgaClusterSize,
            minCTAs: given.minCTAs,
            // RCCL would find any minimum above a maximum that is unset.
            maxCTAs: if given.maxCTAs == UNSET && given.minCTAs != UNSET { i32::MAX } else { given.maxCTAs },
            netName: network.as_deref().map_or(null(), CStr::as_ptr),
            splitShare: given.splitShare,
            trafficClass: given.trafficClass,
            // RCCL would keep the pointer, for profilers alone.
            commName: null(),
            collnetEnable: given.collnetEnable,
            // RCCL refuses the newer policy, which is a hint like the others.
            CTAPolicy: given.CTAPolicy & !NCCL_CTA_POLICY_ZERO.cast_signed(),
            shrinkShare: given.shrinkShare,
            nvlsCTAs: given.nvlsCTAs,
        };
        Ok(Self { is_blocking: FORCED.unwrap_or(given.blocking) != 0, rccl, _network: network })
    }

    /// RCCL only reads it.
    pub fn for_rccl(&self) -> *mut rccl::ncclConfig_t {
        (&raw const self.rccl).cast_mut()
    }
}

/// In the fields that are used.
fn unset() -> ncclConfig_t {
    ncclConfig_t {
        version: NCCL_VERSION_CODE,
        blocking: UNSET,
        cgaClusterSize: UNSET,
        minCTAs: UNSET,
        maxCTAs: UNSET,
        splitShare: UNSET,
        trafficClass: UNSET,
        collnetEnable: UNSET,
        CTAPolicy: UNSET,
        shrinkShare: UNSET,
        nvlsCTAs: UNSET,
        ..ncclConfig_t::default()
    }
}

/// The event that the configuration of one collective wants recorded at its launch. The rest of it is hints.
///
/// # Safety
/// The pointer must be null or lead to such a configuration.
pub unsafe fn launch_event(config: *const ncclCollConfig_t) -> Result<Option<CUevent>> {
    if config.is_null() {
        return Ok(None);
    }
    // SAFETY: the caller's promise, which covers the string.
    let (config, names_algorithm) = unsafe {
        let config = read_over(ncclCollConfig_t::default(), config)?;
        (config, config.algSelection.as_ref().is_some_and(|&first| first != 0))
    };
    if names_algorithm && config.forceAlgSelection != 0 {
        return Err(Error::unsupported("`algSelection` with `forceAlgSelection`"));
    }
    Ok(Some(config.launchCompletionEvent).filter(|event| !event.is_null()))
}
