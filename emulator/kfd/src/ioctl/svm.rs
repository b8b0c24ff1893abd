//! The ioctl that lets GPUs reach the process's ordinary memory, with the checks of `kfd_svm.c`.

use std::io;

use super::{abi, array};
use crate::driver::Driver;
use crate::errno;
use crate::memory::{Attribute, NO_LOCATION, PAGE, is_mapped};
use crate::settings::Feature;

const SET: u32 = 0;
const GET: u32 = 1;
const HOST: u32 = 0;

/// # Safety
/// The request must be followed by its attributes.
pub unsafe fn serve(driver: &Driver, request: *mut abi::Svm) -> io::Result<()> {
    if !driver.settings.has(Feature::SharedVirtualMemory) {
        return Err(errno(libc::EPERM));
    }
    // SAFETY: as the caller promises.
    let (request, records) = unsafe { (&*request, array(request.add(1).cast(), (*request).count)) };
    let is_pages = |number: u64| number != 0 && number.is_multiple_of(PAGE);
    let end = request.start.checked_add(request.size).filter(|_| is_pages(request.start) && is_pages(request.size));
    let range = request.start..end.ok_or_else(|| errno(libc::EINVAL))?;
    let attributes = records.iter().map(|record| decode(driver, record)).collect::<io::Result<Vec<_>>>()?;
    let is_allowed = |&attribute: &Attribute| match (request.operation, attribute) {
        (SET, Attribute::PreferredLocation(NO_LOCATION)) => true,
        (SET, Attribute::PreferredLocation(id) | Attribute::PrefetchLocation(id)) => {
            id == HOST || driver.gpu(id).is_ok()
        }
        (GET, Attribute::Access { in_place: true, .. } | Attribute::NoAccess { .. }) => false,
        _ => true,
    };
    if request.operation > GET || !attributes.iter().all(is_allowed) {
        return Err(errno(libc::EINVAL));
    }
    if !is_mapped(&range) {
        return Err(errno(libc::EFAULT));
    }
    if driver.gpus.iter().any(|gpu| gpu.space.has_buffer_in(range.clone())) {
        return Err(errno(libc::EADDRINUSE));
    }
    if request.operation == GET {
        for (record, question) in records.iter_mut().zip(attributes) {
            *record = encode(driver, driver.shared_memory.get(range.clone(), question));
        }
    } else {
        driver.shared_memory.set(range, &attributes);
        driver.gpus.iter().for_each(|gpu| gpu.space.invalidate());
    }
    Ok(())
}

fn decode(driver: &Driver, &abi::SvmAttribute { kind, value }: &abi::SvmAttribute) -> io::Result<Attribute> {
    Ok(match kind {
        0 => Attribute::PreferredLocation(value),
        1 => Attribute::PrefetchLocation(value),
        2 | 3 => Attribute::Access { gpu: driver.gpu(value)?.model.index, in_place: kind == 3 },
        4 => Attribute::NoAccess { gpu: driver.gpu(value)?.model.index },
        5 => Attribute::SetFlags(value),
        6 => Attribute::ClearFlags(value),
        7 => Attribute::Granularity(value),
        _ => return Err(errno(libc::EINVAL)),
    })
}

fn encode(driver: &Driver, attribute: Attribute) -> abi::SvmAttribute {
    let (kind, value) = match attribute {
        Attribute::PreferredLocation(location) => (0, location),
        Attribute::PrefetchLocation(location) => (1, location),
        Attribute::Access { gpu, in_place } => (2 + u32::from(in_place), driver.gpus[gpu].model.id()),
        Attribute::NoAccess { gpu } => (4, driver.gpus[gpu].model.id()),
        Attribute::SetFlags(flags) => (5, flags),
        Attribute::ClearFlags(flags) => (6, flags),
        Attribute::Granularity(granularity) => (7, granularity),
    };
    abi::SvmAttribute { kind, value }
}
