//! Allocation, registration and windows.

use std::ptr::null_mut;

use rocm_libraries::raw::rccl;

use crate::driver::{Home, cuMemAlloc_v2, cuMemFree_v2};
use crate::nccl::communicator::{Communicator, Ready, Registration};
use crate::nccl::status::explained;
use crate::prelude::*;

/// The memory is the driver's, which would not know RCCL's.
pub fn ncclMemAlloc(address: Out<*mut c_void>, size: usize) -> Result {
    Home::new()?;
    let mut allocated = 0;
    if size != 0 {
        // SAFETY: the pointer leads to an address.
        unsafe { cuMemAlloc_v2(&mut allocated, size) }?;
    }
    address.give(allocated as *mut c_void)
}

pub fn ncclMemFree(address: *mut c_void) -> Result {
    if address.is_null() {
        return Ok(());
    }
    Home::new()?;
    // SAFETY: the driver looks the address up.
    unsafe { cuMemFree_v2(address as u64) }
}

fn register(communicator: &Communicator, buffer: *mut c_void, size: usize) -> Result<usize> {
    let mut raw = null_mut();
    // SAFETY: the pointer leads to a handle.
    with_rccl(communicator, |handle| unsafe { rccl::ncclCommRegister(handle, buffer, size, &mut raw) })?;
    Ok(communicator.registrations.insert(Registration { buffer: buffer as usize, raw: raw as usize }))
}

fn deregister(communicator: &Communicator, handle: usize) -> Result {
    if handle == 0 {
        return Ok(());
    }
    let unknown = |_| Error::Misuse("the buffer is not registered with this communicator");
    let raw = communicator.registrations.remove(handle).map_err(unknown)?.raw as *mut c_void;
    // SAFETY: this communicator gave the handle, and this is its last use.
    if raw.is_null() { Ok(()) } else { with_rccl(communicator, |it| unsafe { rccl::ncclCommDeregister(it, raw) }) }
}

fn with_rccl(communicator: &Communicator, call: impl FnOnce(rccl::ncclComm_t) -> rocm_libraries::Result) -> Result {
    let (_turn, share) = (communicator.turn.lock(), communicator.share()?);
    rocm_libraries::rccl::set_device(communicator.device.hip)?;
    call(share.raw).map_err(|error| explained(error.into()))
}

pub fn ncclCommRegister(Ready(owner): Ready, buffer: *mut c_void, size: usize, handle: Out<*mut c_void>) -> Result {
    handle.give(register(&owner, buffer, size)? as *mut c_void)
}

pub fn ncclCommDeregister(Ready(owner): Ready, handle: *mut c_void) -> Result {
    deregister(&owner, handle as usize)
}

pub fn ncclCommWindowRegister(
    Ready(owner): Ready,
    buffer: *mut c_void,
    size: usize,
    window: Out<ncclWindow_t>,
    _flags: i32,
) -> Result {
    ensure(!buffer.is_null() && size != 0)?;
    window.give(ncclWindow_t(register(&owner, buffer, size)?))
}

pub fn ncclCommWindowDeregister(Ready(owner): Ready, window: ncclWindow_t) -> Result {
    deregister(&owner, window.0)
}

pub fn ncclWinGetUserPtr(Ready(owner): Ready, window: ncclWindow_t, buffer: Out<*mut c_void>) -> Result {
    buffer.give(owner.registrations.get(window.0)?.buffer as *mut c_void)
}
