//! A descriptor is a list of attributes, packed into the memory that the program sees as an opaque struct.
//!
//! It has to be there, since a program may keep that struct on its stack, copy it, and never destroy it. The struct has
//! grown with the releases, so each list has the oldest attributes first, and the first byte says how many of the last
//! there was no room for. Those keep their defaults.

use std::marker::PhantomData;
use std::mem::replace;
use std::ptr::NonNull;

use cuda_api::argument::{Argument, InvalidArgument};

use crate::prelude::*;

/// No release has had a smaller struct.
const LEAST_SIZE: usize = 64;

/// An opaque struct.
pub trait Kind: Default + 'static {
    type Id: Copy + PartialEq + std::fmt::Debug + 'static;
    const ATTRIBUTES: &[Attribute<Self::Id>];
}

pub struct Attribute<Id> {
    pub id: Id,
    pub size: usize,
    pub default: u64,
}

/// Implements [`Kind`].
macro_rules! kind {
    ($kind:ty, $id:ty { $($name:expr => $ty:ty $(= $default:expr)?,)* }) => {
        impl $crate::lt::attributes::Kind for $kind {
            type Id = $id;
            const ATTRIBUTES: &[$crate::lt::attributes::Attribute<$id>] = {
                assert!(0 $(+ size_of::<$ty>())* < size_of::<$kind>());
                &[$($crate::lt::attributes::Attribute {
                    id: $name,
                    size: size_of::<$ty>(),
                    default: 0 $(| $default as u64)?,
                },)*]
            };
        }
    };
}
pub(super) use kind;

pub struct Descriptor<K>(NonNull<u8>, PhantomData<K>);

impl<K> Argument<*const K> for Descriptor<K> {
    unsafe fn from_c(pointer: *const K) -> Result<Self, InvalidArgument> {
        NonNull::new(pointer.cast_mut().cast()).map(|bytes| Self(bytes, PhantomData)).ok_or(InvalidArgument)
    }
}

impl<K> Argument<*mut K> for Descriptor<K> {
    unsafe fn from_c(pointer: *mut K) -> Result<Self, InvalidArgument> {
        // SAFETY: the caller's promise is passed on.
        unsafe { Self::from_c(pointer.cast_const()) }
    }
}

impl<K: Kind> Descriptor<K> {
    /// # Safety
    /// The pointer must be null or lead to a descriptor.
    pub unsafe fn optional(pointer: *mut K) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(pointer) }.ok()
    }

    /// Makes one on the heap, if `initialize` accepts it.
    pub fn create(result: Out<*mut K>, initialize: impl FnOnce(Self, usize) -> Result) -> Result {
        let mut memory = Box::<K>::default();
        initialize(Self(NonNull::from(&mut *memory).cast(), PhantomData), size_of::<K>())?;
        result.give(Box::into_raw(memory))
    }

    /// Gives every attribute its default, in a struct of `size` bytes.
    pub fn reset(&self, size: usize) -> Result {
        if size < LEAST_SIZE {
            return Err(Error::NoRoom);
        }
        let fitting = Self::places().take_while(|(start, attribute)| start + attribute.size <= size).count();
        // SAFETY: the struct is the program's, and not empty.
        unsafe { self.0.write((K::ATTRIBUTES.len() - fitting) as u8) };
        K::ATTRIBUTES[..fitting].iter().try_for_each(|attribute| self.set(attribute.id, attribute.default))
    }

    /// Each attribute, after the byte at which it starts.
    fn places() -> impl Iterator<Item = (usize, &'static Attribute<K::Id>)> {
        K::ATTRIBUTES.iter().scan(1, |next, attribute| Some((replace(next, *next + attribute.size), attribute)))
    }

    /// An attribute, and where it is if the struct has room for it.
    fn find(&self, id: K::Id) -> Result<(&'static Attribute<K::Id>, Option<*mut u8>)> {
        // SAFETY: as in `reset`.
        let fitting = K::ATTRIBUTES.len().saturating_sub(unsafe { self.0.read() }.into());
        let found = Self::places().enumerate().find(|(_, (_, attribute))| attribute.id == id);
        let (index, (start, attribute)) = found.ok_or(Error::InvalidValue)?;
        Ok((attribute, (index < fitting).then(|| self.0.as_ptr().wrapping_add(start))))
    }

    /// The attribute's bits, with zeros above them.
    pub fn get(&self, id: K::Id) -> Result<u64> {
        let ((attribute, place), mut bytes) = (self.find(id)?, [0; 8]);
        let Some(place) = place else { return Ok(attribute.default) };
        // SAFETY: the attribute lies in the program's struct, and none has more than 8 bytes.
        unsafe { place.copy_to_nonoverlapping(bytes.as_mut_ptr(), attribute.size) };
        Ok(u64::from_le_bytes(bytes))
    }

    /// An attribute of 64 bits with a sign.
    pub fn number(&self, id: K::Id) -> Result<i64> {
        self.get(id).map(u64::cast_signed)
    }

    /// An attribute of 32 bits.
    pub fn word(&self, id: K::Id) -> Result<u32> {
        self.get(id).map(|bits| bits as u32)
    }

    pub fn set(&self, id: K::Id, bits: impl Into<u64>) -> Result {
        let (attribute, place) = self.find(id)?;
        let place = place.ok_or(Error::InvalidValue)?;
        // SAFETY: as in `get`.
        unsafe { place.copy_from_nonoverlapping(bits.into().to_le_bytes().as_ptr(), attribute.size) };
        Ok(())
    }

    /// The first of these attributes that is not zero.
    pub fn first_set(&self, ids: &[K::Id]) -> Option<K::Id> {
        ids.iter().copied().find(|&id| self.get(id).is_ok_and(|bits| bits != 0))
    }

    /// Fails unless all of these attributes are zero.
    pub fn refuse(&self, ids: &[K::Id]) -> Result {
        self.first_set(ids).map_or(Ok(()), |id| Err(Error::unsupported(format!("{id:?}"))))
    }
}

pub unsafe fn set_attribute<K: Kind>(
    descriptor: Descriptor<K>,
    id: K::Id,
    value: *const c_void,
    size: usize,
) -> Result {
    ensure(!value.is_null() && size == descriptor.find(id)?.0.size)?;
    let mut bytes = [0; 8];
    // SAFETY: the program's value has the attribute's size, which is at most 8 bytes.
    unsafe { bytes.as_mut_ptr().copy_from_nonoverlapping(value.cast(), size) };
    descriptor.set(id, u64::from_le_bytes(bytes))
}

pub unsafe fn get_attribute<K: Kind>(
    descriptor: Descriptor<K>,
    id: K::Id,
    value: *mut c_void,
    room: usize,
    written: Option<Out<usize>>,
) -> Result {
    let size = descriptor.find(id)?.0.size;
    // SAFETY: the arguments are the program's.
    unsafe { give_bytes(&descriptor.get(id)?.to_le_bytes()[..size], value, room, written) }
}

/// Without room, the program is asking only for the size.
///
/// # Safety
/// `value` must be null or lead to `room` bytes.
pub unsafe fn give_bytes(bytes: &[u8], value: *mut c_void, room: usize, written: Option<Out<usize>>) -> Result {
    ensure(if room == 0 { written.is_some() } else { !value.is_null() && room >= bytes.len() })?;
    written.inspect(|written| written.set(bytes.len()));
    if room > 0 {
        // SAFETY: the caller's promise, and the bytes fit.
        unsafe { value.cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    }
    Ok(())
}

/// # Safety
/// The pointer must be null, or come from [`Descriptor::create`] and not be used again.
pub unsafe fn destroy<K>(descriptor: *mut K) -> Result {
    if !descriptor.is_null() {
        // SAFETY: the caller's promise.
        drop(unsafe { Box::from_raw(descriptor) });
    }
    Ok(())
}
