//! Every entry point, under its C name.

mod communicators;
mod memory;
mod transfers;

pub use communicators::*;
pub use memory::*;
use rocm_libraries::raw::rccl;
pub use transfers::*;

use super::config::Header;
use super::group::{self, Group};
use super::status::{self, Progress};
use crate::prelude::*;

/// That of the interface, not RCCL's: programs refuse a library that is older than the one they were built with.
pub fn ncclGetVersion(version: Out<i32>) -> Result {
    version.give(NCCL_VERSION_CODE.cast_signed())
}

pub fn ncclGetErrorString(status: ncclResult_t) -> Result<Plain<*const c_char>> {
    Ok(Plain(status::describe(status).as_ptr()))
}

pub fn ncclGetLastError(_: ncclComm_t) -> Result<Plain<*const c_char>> {
    Ok(Plain(status::last_error()))
}

pub fn ncclGroupStart() -> Result {
    group::start();
    Ok(())
}

pub fn ncclGroupEnd() -> Result<Progress> {
    group::close()?.map_or(Ok(Progress::Done), Group::run)
}

pub unsafe fn ncclGroupSimulateEnd(info: *mut ncclSimInfo_t) -> Result<Progress> {
    const MAGIC: u32 = 0x7468_5283;
    let Some(group) = group::close()? else { return Ok(Progress::Done) };
    let size = size_of::<rccl::ncclSimInfo_t>();
    let mut answer = rccl::ncclSimInfo_t { size, magic: MAGIC, version: NCCL_VERSION_CODE, estimatedTime: -1.0 };
    let progress = group.simulate(&mut answer)?;
    // SAFETY: the program passes a record of the size that it states.
    unsafe {
        ensure(Header::of(info, MAGIC)?.size >= size_of::<ncclSimInfo_t>())?;
        (*info).estimatedTime = answer.estimatedTime;
    }
    Ok(progress)
}
