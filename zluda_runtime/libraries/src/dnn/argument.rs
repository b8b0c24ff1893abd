//! The forms in which cuDNN's entry points take descriptors, device memory and factors.

use std::ptr::NonNull;
use std::sync::Arc;

use cuda_api::argument::{self, Argument, InvalidArgument};
use half::{bf16, f16};
use parking_lot::Mutex;

use super::tensor::MOST_AXES;
use super::walk::Blend;
use super::{Tensor, Type};
use crate::export::Parameter;
use crate::handles::Handles;
use crate::prelude::*;

/// The contents of one kind of descriptor. A new one has the default.
pub trait Descriptor: Clone + Default + 'static {
    const TABLE: &'static Handles<Mutex<Self>>;

    fn find(handle: impl Into<usize>) -> Result<Self> {
        Ok(Self::TABLE.get(handle.into())?.lock().clone())
    }
}

/// A descriptor that is to be changed.
pub struct Slot<T>(pub Arc<Mutex<T>>);

impl<T> Slot<T> {
    pub fn set(&self, contents: T) -> Result {
        self.change(|old| *old = contents)
    }

    pub fn change(&self, change: impl FnOnce(&mut T)) -> Result {
        change(&mut self.0.lock());
        Ok(())
    }
}

/// An argument that may be null.
#[derive(Clone, Copy)]
pub struct Maybe<T>(pub Option<T>);

/// Defines the two functions that make and end a descriptor, and lets others take a copy of it, or its [`Slot`].
macro_rules! descriptor {
    ($contents:ty: $handle:ty, $create:ident, $destroy:ident) => {
        const _: () = {
            use $crate::dnn::argument::{Descriptor, Maybe, Slot};
            use $crate::export::Parameter;
            use $crate::handles::Handles;

            static TABLE: Handles<parking_lot::Mutex<$contents>> = Handles::new(16);

            impl Descriptor for $contents {
                const TABLE: &'static Handles<parking_lot::Mutex<Self>> = &TABLE;
            }

            impl Parameter<$handle> for $contents {
                unsafe fn take(handle: $handle) -> Result<Self> {
                    Self::find(handle)
                }
            }

            impl Parameter<$handle> for Maybe<$contents> {
                unsafe fn take(handle: $handle) -> Result<Self> {
                    (!handle.is_null()).then(|| Descriptor::find(handle)).transpose().map(Self)
                }
            }

            impl Parameter<$handle> for Slot<$contents> {
                unsafe fn take(handle: $handle) -> Result<Self> {
                    TABLE.get(handle.0).map(Self)
                }
            }
        };

        pub fn $create(handle: Out<$handle>) -> Result {
            handle.give(<$contents as $crate::dnn::argument::Descriptor>::TABLE.insert(Default::default()).into())
        }

        pub fn $destroy(handle: $handle) -> Result {
            let table = <$contents as $crate::dnn::argument::Descriptor>::TABLE;
            if handle.is_null() { Ok(()) } else { table.remove(handle.0).map(drop) }
        }
    };
}

/// The address of device memory, which is not null.
#[derive(Clone, Copy)]
pub struct Memory(pub usize);

macro_rules! from_pointers {
    ($($pointer:ty),*) => {$(
        impl Argument<$pointer> for Memory {
            unsafe fn from_c(pointer: $pointer) -> Result<Self, InvalidArgument> {
                if pointer.is_null() { Err(InvalidArgument) } else { Ok(Self(pointer as usize)) }
            }
        }

        impl Argument<$pointer> for Maybe<Memory> {
            unsafe fn from_c(pointer: $pointer) -> Result<Self, InvalidArgument> {
                Ok(Self((!pointer.is_null()).then_some(Memory(pointer as usize))))
            }
        }

        impl Argument<$pointer> for Maybe<Number> {
            unsafe fn from_c(pointer: $pointer) -> Result<Self, InvalidArgument> {
                Ok(Self(NonNull::new(pointer as *mut c_void).map(Number)))
            }
        }
    )*};
}

from_pointers!(*const c_void, *mut c_void, *const i32);

impl<T> Maybe<T> {
    pub fn required(self) -> Result<T> {
        self.0.ok_or(Error::InvalidValue)
    }
}

/// A number on the host, whose type follows from a tensor's.
#[derive(Clone, Copy)]
pub struct Number(NonNull<c_void>);

impl Parameter<*const c_void> for Number {
    unsafe fn take(pointer: *const c_void) -> Result<Self> {
        NonNull::new(pointer.cast_mut()).map(Self).ok_or(Error::InvalidValue)
    }
}

impl Number {
    /// One of the elements' own type.
    pub fn element(self, ty: Type) -> f64 {
        // SAFETY: cuDNN's contract gives the type, and a `Number` lasts only for the call.
        unsafe {
            match ty {
                Type::F16 => self.0.cast::<f16>().read_unaligned().into(),
                Type::Bf16 => self.0.cast::<bf16>().read_unaligned().into(),
                Type::F32 => self.0.cast::<f32>().read_unaligned().into(),
                Type::F64 => self.0.cast::<f64>().read_unaligned(),
            }
        }
    }

    pub fn set_element(self, ty: Type, value: f64) {
        // SAFETY: as above.
        unsafe {
            match ty {
                Type::F16 => self.0.cast().write_unaligned(f16::from_f64(value)),
                Type::Bf16 => self.0.cast().write_unaligned(bf16::from_f64(value)),
                Type::F32 => self.0.cast().write_unaligned(value as f32),
                Type::F64 => self.0.cast().write_unaligned(value),
            }
        }
    }

    /// One that scales the tensor.
    pub fn factor(self, tensor: &Tensor) -> f64 {
        self.element(tensor.ty.wide())
    }
}

pub fn blend(alpha: Number, beta: Number, result: &Tensor) -> Blend {
    Blend::new(alpha.factor(result), beta.factor(result))
}

/// An array of `int` on the host, whose length is another argument.
#[derive(Clone, Copy)]
pub struct Integers<P = *const i32>(P);

impl<P> Argument<P> for Integers<P> {
    unsafe fn from_c(pointer: P) -> Result<Self, InvalidArgument> {
        Ok(Self(pointer))
    }
}

impl Integers {
    /// For passing on to another entry point.
    pub fn of(numbers: &[i32]) -> Self {
        Self(numbers.as_ptr())
    }

    /// None may be less than `least`.
    pub fn read(self, length: impl TryInto<usize>, least: usize) -> Result<Vec<usize>> {
        // SAFETY: cuDNN's contract gives the length, and an `Integers` lasts only for the call.
        let numbers = unsafe { argument::slice(self.0, length.try_into().map_err(|_| Error::InvalidValue)?) }?;
        numbers.iter().map(|&number| at_least(least, number)).collect()
    }

    /// One for each axis.
    pub fn per_axis(self, rank: i32, least: usize) -> Result<Vec<usize>> {
        ensure((1..=MOST_AXES as i32).contains(&rank)).and_then(|()| self.read(rank, least))
    }
}

impl Integers<*mut i32> {
    /// As many as there is room for.
    pub fn write(self, room: i32, numbers: &[usize]) -> Result {
        let numbers: Vec<i32> = numbers.iter().take(at_least(0, room)?).map(|&number| number as i32).collect();
        // SAFETY: as above.
        if numbers.is_empty() { Ok(()) } else { Ok(unsafe { argument::write_all(self.0, &numbers) }?) }
    }
}

pub fn at_least(least: usize, number: impl TryInto<usize>) -> Result<usize> {
    number.try_into().ok().filter(|&number| number >= least).ok_or(Error::InvalidValue)
}

/// Gives each of several results its number.
pub fn give_all<const N: usize>(results: [Out<i32>; N], numbers: impl IntoIterator<Item = usize>) -> Result {
    let numbers: Vec<usize> = numbers.into_iter().collect();
    ensure(numbers.len() == N)?;
    results.iter().zip(numbers).try_for_each(|(result, number)| result.give(number as i32))
}

/// Sets results that may be null.
macro_rules! give {
    ($($result:ident = $value:expr),* $(,)?) => {{
        $(if let Some(result) = &$result {
            result.set($value);
        })*
        Ok(())
    }};
}

/// Refuses values that their enums lack.
macro_rules! known {
    ($($value:expr),*) => {
        ensure($($value.name().is_some())&&*)
    };
}
