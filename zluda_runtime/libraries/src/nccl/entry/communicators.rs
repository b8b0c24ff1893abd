//! Making, ending and asking about communicators.

use std::sync::Arc;

use cuda_api::argument::slice;
use rocm_libraries::raw::rccl;

use crate::nccl::change::Change;
use crate::nccl::communicator::{COMMUNICATORS, Communicator, Ready};
use crate::nccl::config::{Config, Header};
use crate::nccl::device::Device;
use crate::nccl::ending::Ending;
use crate::nccl::exports::Properties;
use crate::nccl::group::{self, Group};
use crate::nccl::status::{Progress, explained};
use crate::prelude::*;

pub fn ncclGetUniqueId(id: Out<ncclUniqueId>) -> Result {
    id.give(ncclUniqueId { internal: new_id()?.internal })
}

fn new_id() -> Result<rccl::ncclUniqueId> {
    // RCCL would start HIP itself, without the driver's preparations.
    // SAFETY: it takes a number.
    unsafe { crate::driver::cuInit(0) }?;
    rocm_libraries::rccl::load()?;
    let mut id = rccl::ncclUniqueId::default();
    // SAFETY: the pointer leads to an id.
    unsafe { rccl::ncclGetUniqueId(&mut id) }.map(|()| id).map_err(|error| explained(error.into()))
}

pub fn ncclCommInitRank(new: Out<ncclComm_t>, ranks: i32, id: ncclUniqueId, rank: i32) -> Result<Progress> {
    // SAFETY: there is no configuration.
    unsafe { ncclCommInitRankConfig(new, ranks, id, rank, std::ptr::null_mut()) }
}

pub unsafe fn ncclCommInitRankConfig(
    new: Out<ncclComm_t>,
    ranks: i32,
    mut id: ncclUniqueId,
    rank: i32,
    config: *mut ncclConfig_t,
) -> Result<Progress> {
    // SAFETY: there is one id, and the program vouches for the configuration.
    unsafe { ncclCommInitRankScalable(new, ranks, rank, 1, &mut id, config) }
}

pub unsafe fn ncclCommInitRankScalable(
    new: Out<ncclComm_t>,
    ranks: i32,
    rank: i32,
    id_count: i32,
    ids: *mut ncclUniqueId,
    config: *mut ncclConfig_t,
) -> Result<Progress> {
    making(new, |group| {
        ensure((0..ranks).contains(&rank) && (1..=ranks).contains(&id_count))?;
        // SAFETY: the program passes that many ids, and a configuration or null.
        let (ids, config) = unsafe { (slice(ids, id_count as usize)?, Config::read(config)?) };
        let ids = ids.iter().map(|id| rccl::ncclUniqueId { internal: id.internal }).collect();
        let config = config.map_or_else(Config::plain, Ok)?;
        join(group, Device::current()?, ranks, rank, ids, config)
    })
}

/// The program has the handle before the wait for the other ranks, so that it can abort that. One that RCCL has refused
/// outright is taken back.
fn making(new: Out<ncclComm_t>, call: impl FnOnce(&mut Group) -> Result<ncclComm_t>) -> Result<Progress> {
    let mut handle = ncclComm_t::NULL;
    new.set(handle);
    let outcome = group::add(|group| {
        handle = call(group)?;
        new.give(handle)
    });
    if outcome.is_err() && COMMUNICATORS.get(handle.0).is_ok_and(|refused| refused.raw().0 == 0) {
        _ = COMMUNICATORS.remove(handle.0);
        new.set(ncclComm_t::NULL);
    }
    outcome
}

pub unsafe fn ncclCommInitAll(new: *mut ncclComm_t, count: i32, ordinals: *const i32) -> Result<Progress> {
    group::add(|group| {
        ensure(!new.is_null() && count >= 0)?;
        // SAFETY: the program passes that many numbers, or null.
        let listed = (!ordinals.is_null()).then(|| unsafe { slice(ordinals, count as usize) }).transpose()?;
        let mut devices: Vec<Device> = Vec::new();
        for rank in 0..count {
            let device = Device::new(listed.map_or(rank, |list| list[rank as usize]))?;
            if devices.iter().any(|earlier| earlier.ordinal == device.ordinal) {
                return Err(Error::Misuse("a communicator can have only one rank on a device"));
            }
            devices.push(device);
        }
        let id = new_id()?;
        let ranks = (0..).zip(devices);
        let handles = ranks.map(|(rank, device)| join(group, device, count, rank, vec![id], Config::plain()?));
        // SAFETY: the program has room for that many.
        Ok(unsafe { cuda_api::argument::write_all(new, &handles.collect::<Result<Vec<_>>>()?) }?)
    })
}

fn join(
    group: &mut Group,
    device: Device,
    ranks: i32,
    rank: i32,
    ids: Vec<rccl::ncclUniqueId>,
    config: Config,
) -> Result<ncclComm_t> {
    let (handle, new) = Communicator::announce(device, config.is_blocking)?;
    group.changes.push(Change::Join { new, ranks, rank, ids, config });
    Ok(handle)
}

pub unsafe fn ncclCommSplit(
    parent: ncclComm_t,
    color: i32,
    key: i32,
    child: Out<ncclComm_t>,
    config: *mut ncclConfig_t,
) -> Result<Progress> {
    making(child, |group| {
        // SAFETY: the program passes a configuration or null.
        let (parent, config) = (Communicator::ready(parent)?, unsafe { Config::read(config) }?);
        let child = (color != NCCL_SPLIT_NOCOLOR).then(|| child_of(&parent, config.as_ref()));
        let (handle, new) = child.transpose()?.unzip();
        group.changes.push(Change::Split { parent, new, color, key, config });
        Ok(handle.unwrap_or_default())
    })
}

pub unsafe fn ncclCommShrink(
    parent: ncclComm_t,
    without: *mut i32,
    count: i32,
    child: Out<ncclComm_t>,
    config: *mut ncclConfig_t,
    flags: i32,
) -> Result<Progress> {
    making(child, |group| {
        ensure(count > 0)?;
        // SAFETY: the program passes that many ranks, and a configuration or null.
        let (without, config) = unsafe { (slice(without, count as usize)?.to_vec(), Config::read(config)?) };
        let parent = Communicator::ready(parent)?;
        let place = parent.place()?;
        ensure(without.iter().all(|&rank| rank != place.rank && (0..place.ranks).contains(&rank)))?;
        let (handle, new) = child_of(&parent, config.as_ref())?;
        group.changes.push(Change::Shrink { parent, new, without, flags, config });
        Ok(handle)
    })
}

fn child_of(parent: &Communicator, config: Option<&Config>) -> Result<(ncclComm_t, Arc<Communicator>)> {
    Communicator::announce(parent.device, config.map_or(parent.is_blocking, |config| config.is_blocking))
}

pub fn ncclCommFinalize(handle: ncclComm_t) -> Result<Progress> {
    group::add(|group| {
        let communicator = (!handle.is_null()).then(|| Communicator::ready(handle)).transpose()?;
        group.changes.extend(communicator.map(Change::Finalize));
        Ok(())
    })
}

pub fn ncclCommDestroy(handle: ncclComm_t) -> Result<Progress> {
    end(handle, false)
}

pub fn ncclCommAbort(handle: ncclComm_t) -> Result<Progress> {
    end(handle, true)
}

fn end(handle: ncclComm_t, aborts: bool) -> Result<Progress> {
    group::add(|group| {
        if !handle.is_null() {
            ensure(aborts || !matches!(COMMUNICATORS.get(handle.0)?.progress(), Ok(Progress::UnderWay)))?;
            group.endings.push(Ending { communicator: COMMUNICATORS.remove(handle.0)?, aborts });
        }
        Ok(())
    })
}

pub fn ncclCommGetAsyncError(handle: ncclComm_t, status: Out<ncclResult_t>) -> Result {
    status.give(COMMUNICATORS.get(handle.0)?.status())
}

pub fn ncclCommCount(Ready(communicator): Ready, count: Out<i32>) -> Result {
    count.give(communicator.place()?.ranks)
}

pub fn ncclCommUserRank(Ready(communicator): Ready, rank: Out<i32>) -> Result {
    rank.give(communicator.place()?.rank)
}

pub fn ncclCommCuDevice(Ready(communicator): Ready, device: Out<i32>) -> Result {
    device.give(communicator.device.ordinal)
}

/// Everything after the fields that we name tells of a feature, and zero says that it is lacking.
pub unsafe fn ncclCommQueryProperties(Ready(communicator): Ready, properties: *mut Properties) -> Result {
    let (place, device) = (communicator.place()?, communicator.device);
    // SAFETY: the program passes a record of the size that it states.
    unsafe {
        let header = Header::of(properties, NCCL_API_MAGIC)?;
        ensure(header.size >= size_of::<Properties>())?;
        properties.cast::<u8>().write_bytes(0, header.size);
        let (rank, ranks) = (place.rank, place.ranks);
        properties.write_unaligned(Properties { header, rank, ranks, device: device.ordinal, physical: device.hip });
    }
    Ok(())
}
