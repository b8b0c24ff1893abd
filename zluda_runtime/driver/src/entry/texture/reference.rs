//! Texture and surface references.

use std::ffi::CStr;
use std::sync::Arc;

use cuda_api::*;

use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out, slice, write_all};
use crate::texture::{Binding, Format, Reference, Resource};

fn reference(call: Call, handle: CUtexref, is_surface: bool) -> Result<Arc<Reference>> {
    let reference = call.textures.references.get(handle)?;
    if reference.is_surface == is_surface { Ok(reference) } else { Err(Error::InvalidHandle) }
}

fn binding(call: Call, texture: CUtexref) -> Result<Binding> {
    Ok(*reference(call, texture, false)?.binding.lock())
}

fn sampler(call: Call, texture: CUtexref) -> Result<CUDA_TEXTURE_DESC> {
    Ok(binding(call, texture)?.sampler.0)
}

fn change(call: Call, texture: CUtexref, change: impl FnOnce(&mut CUDA_TEXTURE_DESC)) -> Result<()> {
    reference(call, texture, false).map(|reference| change(&mut reference.binding.lock().sampler.0))
}

pub fn cuModuleGetTexRef(call: Call, texture: Out<CUtexref>, module: CUmodule, name: &CStr) -> Result<()> {
    texture.give(call.modules.get(module)?.named_reference(&name.to_string_lossy(), false)?.handle)
}

pub fn cuModuleGetSurfRef(call: Call, surface: Out<CUsurfref>, module: CUmodule, name: &CStr) -> Result<()> {
    surface.give(CUsurfref(call.modules.get(module)?.named_reference(&name.to_string_lossy(), true)?.handle.0))
}

pub fn cuTexRefCreate(call: Call, texture: Out<CUtexref>) -> Result<()> {
    texture.give(Reference::create(&*call.current_context()?, false)?.handle)
}

pub fn cuTexRefDestroy(call: Call, texture: CUtexref) -> Result<()> {
    reference(call, texture, false)?;
    call.textures.references.remove(texture).map(drop)
}

/// A kernel has the references that it names, whether or not this is called.
pub fn cuParamSetTexRef(call: Call, function: CUfunction, _unit: i32, texture: CUtexref) -> Result<()> {
    call.function(function)?;
    ensure(binding(call, texture)?.resource.is_some())
}

pub fn cuSurfRefSetArray(call: Call, surface: CUsurfref, array: CUarray, flags: u32) -> Result<()> {
    let reference = reference(call, CUtexref(surface.0), true)?;
    ensure(flags == 0)?;
    reference.bind(Resource::Array(array), true)
}

pub fn cuSurfRefGetArray(call: Call, array: Out<CUarray>, surface: CUsurfref) -> Result<()> {
    let resource = reference(call, CUtexref(surface.0), true)?.binding.lock().resource;
    if let Some(Resource::Array(handle)) = resource { array.give(handle) } else { Err(Error::InvalidValue) }
}

fn bind_array(call: Call, texture: CUtexref, resource: Resource, flags: u32) -> Result<()> {
    let reference = reference(call, texture, false)?;
    ensure(flags & !CU_TRSA_OVERRIDE_FORMAT == 0)?;
    reference.bind(resource, flags != 0)
}

pub fn cuTexRefSetArray(call: Call, texture: CUtexref, array: CUarray, flags: u32) -> Result<()> {
    bind_array(call, texture, Resource::Array(array), flags)
}

pub fn cuTexRefSetMipmappedArray(call: Call, texture: CUtexref, mipmap: CUmipmappedArray, flags: u32) -> Result<()> {
    bind_array(call, texture, Resource::Mipmap(mipmap), flags)
}

/// The texture starts at the aligned address below, and `offset` says how far. A null address unbinds it.
pub fn cuTexRefSetAddress_v2(
    call: Call,
    offset: Option<Out<usize>>,
    texture: CUtexref,
    address: CUdeviceptr,
    bytes: usize,
) -> Result<()> {
    let reference = reference(call, texture, false)?;
    let excess = address % reference.context.device.attribute(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)? as u64;
    ensure(excess == 0 || offset.is_some())?;
    if address == 0 {
        reference.binding.lock().resource = None;
    } else {
        let (code, channels) = reference.binding.lock().format;
        let (format, bytes) = (Format::new(code, channels)?, bytes.saturating_add(excess as usize));
        reference.bind(Resource::Linear { address: address - excess, format, bytes }, false)?;
    }
    offset.map_or(Ok(()), |offset| offset.give(excess as usize))
}

pub fn cuTexRefSetAddress2D_v3(
    call: Call,
    texture: CUtexref,
    given: &CUDA_ARRAY_DESCRIPTOR,
    address: CUdeviceptr,
    pitch: usize,
) -> Result<()> {
    let (reference, format) = (reference(call, texture, false)?, Format::of_memory(given.Format, given.NumChannels)?);
    ensure(given.Width <= pitch / format.bytes())?;
    reference.bind(Resource::Pitched { address, format, width: given.Width, height: given.Height, pitch }, true)
}

pub use cuTexRefSetAddress2D_v3 as cuTexRefSetAddress2D_v2;

pub fn cuTexRefGetAddress_v2(call: Call, place: Out<CUdeviceptr>, texture: CUtexref) -> Result<()> {
    match binding(call, texture)?.resource {
        Some(Resource::Linear { address, .. } | Resource::Pitched { address, .. }) => place.give(address),
        _ => Err(Error::InvalidValue),
    }
}

pub fn cuTexRefGetArray(call: Call, array: Out<CUarray>, texture: CUtexref) -> Result<()> {
    let Some(Resource::Array(handle)) = binding(call, texture)?.resource else { return Err(Error::InvalidValue) };
    array.give(handle)
}

pub fn cuTexRefGetMipmappedArray(call: Call, mipmap: Out<CUmipmappedArray>, texture: CUtexref) -> Result<()> {
    let Some(Resource::Mipmap(handle)) = binding(call, texture)?.resource else { return Err(Error::InvalidValue) };
    mipmap.give(handle)
}

pub fn cuTexRefSetFormat(call: Call, texture: CUtexref, format: CUarray_format, channels: i32) -> Result<()> {
    let reference = reference(call, texture, false)?;
    ensure(matches!(channels, 1 | 2 | 4)).map(|()| reference.binding.lock().format = (format, channels as u32))
}

pub fn cuTexRefGetFormat(
    call: Call,
    format: Option<Out<CUarray_format>>,
    channels: Option<Out<i32>>,
    texture: CUtexref,
) -> Result<()> {
    let (code, count) = binding(call, texture)?.format;
    format.inspect(|format| format.set(code));
    channels.map_or(Ok(()), |channels| channels.give(count as i32))
}

pub fn cuTexRefSetAddressMode(call: Call, texture: CUtexref, axis: i32, mode: CUaddress_mode) -> Result<()> {
    ensure((0..3).contains(&axis))?;
    change(call, texture, |sampler| sampler.addressMode[axis as usize] = mode)
}

pub fn cuTexRefGetAddressMode(call: Call, mode: Out<CUaddress_mode>, texture: CUtexref, axis: i32) -> Result<()> {
    mode.give(*sampler(call, texture)?.addressMode.get(axis as usize).ok_or(Error::InvalidValue)?)
}

pub fn cuTexRefSetFlags(call: Call, texture: CUtexref, flags: u32) -> Result<()> {
    reference(call, texture, false)?.set_flags(flags)
}

pub fn cuTexRefGetFlags(call: Call, flags: Out<u32>, texture: CUtexref) -> Result<()> {
    flags.give(sampler(call, texture)?.flags)
}

pub fn cuTexRefSetMipmapFilterMode(call: Call, texture: CUtexref, mode: CUfilter_mode) -> Result<()> {
    ensure(mode.name().is_some())?;
    change(call, texture, |sampler| sampler.mipmapFilterMode = mode)
}

pub fn cuTexRefGetMipmapFilterMode(call: Call, mode: Out<CUfilter_mode>, texture: CUtexref) -> Result<()> {
    mode.give(sampler(call, texture)?.mipmapFilterMode)
}

pub fn cuTexRefSetFilterMode(call: Call, texture: CUtexref, mode: CUfilter_mode) -> Result<()> {
    change(call, texture, |sampler| sampler.filterMode = mode)
}

pub fn cuTexRefGetFilterMode(call: Call, mode: Out<CUfilter_mode>, texture: CUtexref) -> Result<()> {
    mode.give(sampler(call, texture)?.filterMode)
}

pub fn cuTexRefSetMaxAnisotropy(call: Call, texture: CUtexref, ratio: u32) -> Result<()> {
    change(call, texture, |sampler| sampler.maxAnisotropy = ratio)
}

pub fn cuTexRefGetMaxAnisotropy(call: Call, ratio: Out<i32>, texture: CUtexref) -> Result<()> {
    ratio.give(sampler(call, texture)?.maxAnisotropy as i32)
}

pub fn cuTexRefSetMipmapLevelBias(call: Call, texture: CUtexref, bias: f32) -> Result<()> {
    change(call, texture, |sampler| sampler.mipmapLevelBias = bias)
}

pub fn cuTexRefGetMipmapLevelBias(call: Call, bias: Out<f32>, texture: CUtexref) -> Result<()> {
    bias.give(sampler(call, texture)?.mipmapLevelBias)
}

pub fn cuTexRefSetMipmapLevelClamp(call: Call, texture: CUtexref, least: f32, most: f32) -> Result<()> {
    change(call, texture, |sampler| (sampler.minMipmapLevelClamp, sampler.maxMipmapLevelClamp) = (least, most))
}

pub fn cuTexRefGetMipmapLevelClamp(call: Call, least: Out<f32>, most: Out<f32>, texture: CUtexref) -> Result<()> {
    let sampler = sampler(call, texture)?;
    least.set(sampler.minMipmapLevelClamp);
    most.give(sampler.maxMipmapLevelClamp)
}

pub unsafe fn cuTexRefSetBorderColor(call: Call, texture: CUtexref, color: *mut f32) -> Result<()> {
    // SAFETY: a colour is four floats.
    let color = unsafe { slice(color, 4) }?;
    change(call, texture, |sampler| sampler.borderColor.copy_from_slice(color))
}

pub unsafe fn cuTexRefGetBorderColor(call: Call, color: *mut f32, texture: CUtexref) -> Result<()> {
    // SAFETY: a colour is four floats.
    Ok(unsafe { write_all(color, &sampler(call, texture)?.borderColor) }?)
}
