//! What can be asked about an address.

use std::ffi::c_void;
use std::sync::atomic::Ordering;

use cuda_api::*;
use hip_backend::memory::Access;

use crate::error::{Error, Result, ensure};
use crate::export::{Call, slice};
use crate::memory::{Kind, Outline, Residence, access_flags};

/// A value whose width depends on the attribute that it belongs to.
pub(super) enum Value {
    Narrow(u32),
    Wide(u64),
}

impl Value {
    /// # Safety
    /// `place` must be null or have room for the value.
    pub unsafe fn write(self, place: *mut c_void) -> Result<()> {
        ensure(!place.is_null())?;
        // SAFETY: the caller promises the room.
        unsafe {
            match self {
                Self::Narrow(value) => place.cast::<u32>().write_unaligned(value),
                Self::Wide(value) => place.cast::<u64>().write_unaligned(value),
            }
        }
        Ok(())
    }
}

pub unsafe fn cuPointerGetAttribute(
    call: Call,
    data: *mut c_void,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> Result<()> {
    let Some(outline) = call.memory.space.outline(address) else {
        return Err(Error::invalid(format!("{address:#x} is not in an allocation")));
    };
    match attribute {
        CU_POINTER_ATTRIBUTE_HOST_POINTER => ensure(matches!(outline.residence, Residence::Host | Residence::Managed))?,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER => drop(call.anchor(CUcontext::NULL)?),
        _ => {}
    }
    // SAFETY: the program has room for the attribute that it asks for.
    unsafe { describe(call, &outline, address, attribute)?.write(data) }
}

/// Unlike the call for one attribute, this succeeds for any address.
pub unsafe fn cuPointerGetAttributes(
    call: Call,
    count: u32,
    attributes: *mut CUpointer_attribute,
    data: *mut *mut c_void,
    address: CUdeviceptr,
) -> Result<()> {
    ensure(count != 0)?;
    // SAFETY: the program gave the arrays' length.
    let (attributes, data) = unsafe { (slice(attributes, count as usize)?, slice(data, count as usize)?) };
    let outline = call.memory.space.outline(address);
    for (&attribute, &place) in attributes.iter().zip(data) {
        let value = match &outline {
            Some(outline) => Some(describe(call, outline, address, attribute)?),
            None => describe_unknown(address, attribute)?,
        };
        // SAFETY: the program has room for each attribute that it asks for.
        value.map_or(Ok(()), |value| unsafe { value.write(place) })?;
    }
    Ok(())
}

pub unsafe fn cuPointerSetAttribute(
    call: Call,
    value: *const c_void,
    attribute: CUpointer_attribute,
    address: CUdeviceptr,
) -> Result<()> {
    ensure(attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS && !value.is_null())?;
    // SAFETY: the value is a boolean. Programs pass one byte or four, and the first is enough.
    let on = unsafe { value.cast::<u8>().read() } != 0;
    call.memory.space.set_synchronous(address, on)
}

/// The attributes here are those that the runtime asks for.
#[inline(always)]
fn describe(call: Call, outline: &Outline, address: u64, attribute: CUpointer_attribute) -> Result<Value> {
    use Value::{Narrow, Wide};
    Ok(match (attribute, outline.residence) {
        (CU_POINTER_ATTRIBUTE_CONTEXT, _) => Wide(outline.context.0 as u64),
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, Residence::Host) => Narrow(CU_MEMORYTYPE_HOST.0),
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, _) => Narrow(CU_MEMORYTYPE_DEVICE.0),
        (CU_POINTER_ATTRIBUTE_DEVICE_POINTER, _) => Wide(address.wrapping_add(outline.device_offset)),
        (CU_POINTER_ATTRIBUTE_HOST_POINTER, Residence::Host | Residence::Managed) => {
            Wide(address.wrapping_add(outline.host_offset))
        }
        (CU_POINTER_ATTRIBUTE_HOST_POINTER, _) => Wide(0),
        (CU_POINTER_ATTRIBUTE_IS_MANAGED, residence) => Narrow((residence == Residence::Managed).into()),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, _) => Narrow(outline.device.cast_unsigned()),
        (CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL, _) => Narrow(u32::MAX),
        _ => return describe_allocation(call, address, attribute),
    })
}

#[inline(never)]
fn describe_allocation(call: Call, address: u64, attribute: CUpointer_attribute) -> Result<Value> {
    use Value::{Narrow, Wide};
    let found = call.memory.space.get(address)?;
    let allocation = &found.allocation;
    let mapping = if let Kind::Mapped(mapping) = &allocation.kind { Some(mapping) } else { None };
    let pool = if let Kind::Pooled(lease) = &allocation.kind { Some(&lease.pool) } else { None };
    let (range_start, range_size) = mapping.map_or(found.range(), |mapping| mapping.reserved);
    Ok(match attribute {
        CU_POINTER_ATTRIBUTE_SYNC_MEMOPS => Narrow(allocation.synchronous.load(Ordering::Relaxed).into()),
        CU_POINTER_ATTRIBUTE_BUFFER_ID => Wide(allocation.id),
        CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => Wide(mapping.map_or(allocation.id, |mapping| mapping.physical.handle)),
        CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE => Narrow(matches!(allocation.kind, Kind::Device(_)).into()),
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => Wide(range_start),
        CU_POINTER_ATTRIBUTE_RANGE_SIZE => Wide(range_size as u64),
        CU_POINTER_ATTRIBUTE_MAPPED => Narrow(1),
        CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES => {
            Wide(mapping.map_or(0, |each| each.physical.handle_types().0.into()))
        }
        CU_POINTER_ATTRIBUTE_ACCESS_FLAGS => {
            let device = call.anchor(CUcontext::NULL).map_or(allocation.device, |anchor| anchor.device);
            let granted = mapping.map(|mapping| mapping.access(device)).or(pool.map(|pool| pool.access(device)));
            Narrow(access_flags(granted.unwrap_or(Access::ReadWrite)).0)
        }
        CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE => Wide(pool.map_or(0, |pool| pool.handle.0 as u64)),
        CU_POINTER_ATTRIBUTE_MAPPING_SIZE => Wide(allocation.size as u64),
        CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR => Wide(allocation.start),
        CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE | CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE => Narrow(0),
        CU_POINTER_ATTRIBUTE_P2P_TOKENS => return Err(Error::unsupported("CU_POINTER_ATTRIBUTE_P2P_TOKENS")),
        _ => return Err(Error::InvalidValue),
    })
}

/// What NVIDIA's driver says of the program's own memory. It leaves the range unwritten.
fn describe_unknown(address: u64, attribute: CUpointer_attribute) -> Result<Option<Value>> {
    use Value::{Narrow, Wide};
    Ok(Some(match attribute {
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR | CU_POINTER_ATTRIBUTE_RANGE_SIZE => return Ok(None),
        CU_POINTER_ATTRIBUTE_HOST_POINTER => Wide(address),
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => Narrow(CU_DEVICE_INVALID.cast_unsigned()),
        CU_POINTER_ATTRIBUTE_LOCALITY_DOMAIN_ORDINAL => Narrow(u32::MAX),
        CU_POINTER_ATTRIBUTE_CONTEXT
        | CU_POINTER_ATTRIBUTE_DEVICE_POINTER
        | CU_POINTER_ATTRIBUTE_BUFFER_ID
        | CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES
        | CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE
        | CU_POINTER_ATTRIBUTE_MAPPING_SIZE
        | CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR
        | CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID => Wide(0),
        _ if attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS || attribute.name().is_none() => {
            return Err(Error::InvalidValue);
        }
        _ => Narrow(0),
    }))
}
