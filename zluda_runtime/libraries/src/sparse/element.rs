//! Addresses, the types of what is there, and scalars.

use cuda_api::argument::{Argument, InvalidArgument};
use half::{bf16, f16};

use crate::prelude::*;

/// A pointer to elements whose type is kept elsewhere. An entry point may take it in place of any pointer.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Address(pub usize);

impl<T> Argument<*const T> for Address {
    unsafe fn from_c(pointer: *const T) -> Result<Self, InvalidArgument> {
        Ok(Self(pointer as usize))
    }
}

impl<T> Argument<*mut T> for Address {
    unsafe fn from_c(pointer: *mut T) -> Result<Self, InvalidArgument> {
        Ok(Self(pointer as usize))
    }
}

impl Address {
    pub const NULL: Self = Self(0);

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }

    pub fn skip(self, count: i64, ty: cudaDataType) -> Self {
        Self(self.0.wrapping_add((count as usize).wrapping_mul(size(ty))))
    }
}

/// The place for an address that a program asks for, whether it is to be constant or not.
pub struct AddressOut(Out<usize>);

impl AddressOut {
    pub fn give(&self, address: Address) -> Result {
        self.0.give(address.0)
    }
}

impl Argument<*mut *mut c_void> for AddressOut {
    unsafe fn from_c(pointer: *mut *mut c_void) -> Result<Self, InvalidArgument> {
        // SAFETY: the caller's promise, and an address has the size of a pointer.
        unsafe { Out::from_c(pointer.cast::<usize>()) }.map(Self)
    }
}

impl Argument<*mut *const c_void> for AddressOut {
    unsafe fn from_c(pointer: *mut *const c_void) -> Result<Self, InvalidArgument> {
        // SAFETY: the caller's promise.
        unsafe { Self::from_c(pointer.cast::<*mut c_void>()) }
    }
}

/// Each type that values may have, with its size and the type that it is computed in.
const TYPES: [(cudaDataType, usize, cudaDataType); 10] = [
    (CUDA_R_32F, 4, CUDA_R_32F),
    (CUDA_R_64F, 8, CUDA_R_64F),
    (CUDA_C_32F, 8, CUDA_C_32F),
    (CUDA_C_64F, 16, CUDA_C_64F),
    (CUDA_R_16F, 2, CUDA_R_32F),
    (CUDA_R_16BF, 2, CUDA_R_32F),
    (CUDA_C_16F, 4, CUDA_C_32F),
    (CUDA_C_16BF, 4, CUDA_C_32F),
    (CUDA_R_8I, 1, CUDA_R_32I),
    (CUDA_R_32I, 4, CUDA_R_32I),
];

pub fn check_type(ty: cudaDataType) -> Result {
    ensure(TYPES.iter().any(|&(known, ..)| known == ty))
}

/// Of one of those, or of a 64-bit index.
pub fn size(ty: cudaDataType) -> usize {
    TYPES.iter().find(|&&(known, ..)| known == ty).map_or(8, |&(_, size, _)| size)
}

pub fn widened(ty: cudaDataType) -> cudaDataType {
    TYPES.iter().find(|&&(known, ..)| known == ty).map_or(ty, |&(.., wide)| wide)
}

pub fn is_complex(ty: cudaDataType) -> bool {
    matches!(widened(ty), CUDA_C_32F | CUDA_C_64F)
}

/// Whether it is one of the four that every routine has.
pub fn is_full(ty: cudaDataType) -> bool {
    matches!(ty, CUDA_R_32F | CUDA_R_64F | CUDA_C_32F | CUDA_C_64F)
}

/// The type in which to multiply `factors` into a `result`, if the program's `compute` suits them.
pub fn arithmetic(compute: cudaDataType, factors: [cudaDataType; 2], result: cudaDataType) -> Result<cudaDataType> {
    check_type(compute)?;
    let wide = widened(compute);
    let fits = |ty| {
        widened(ty) == wide
            || matches!((ty, wide), (CUDA_R_8I, CUDA_R_32F) | (CUDA_R_32F, CUDA_R_64F | CUDA_C_32F))
            || matches!((ty, wide), (CUDA_R_64F | CUDA_C_32F, CUDA_C_64F))
    };
    let suits = factors.into_iter().all(fits) && widened(result) == wide && ![compute, result].contains(&CUDA_R_8I);
    if suits { Ok(wide) } else { Err(mixture(compute, factors, result)) }
}

pub fn mixture(compute: cudaDataType, [a, b]: [cudaDataType; 2], result: cudaDataType) -> Error {
    Error::unsupported(format!("computing {result:?} from {a:?} and {b:?} in {compute:?}"))
}

pub fn datatype(ty: cudaDataType) -> Result<rocsparse_datatype> {
    Ok(match ty {
        CUDA_R_32F => rocsparse_datatype_f32_r,
        CUDA_R_64F => rocsparse_datatype_f64_r,
        CUDA_C_32F => rocsparse_datatype_f32_c,
        CUDA_C_64F => rocsparse_datatype_f64_c,
        CUDA_R_16F => rocsparse_datatype_f16_r,
        CUDA_R_16BF => rocsparse_datatype_bf16_r,
        CUDA_R_8I => rocsparse_datatype_i8_r,
        CUDA_R_32I => rocsparse_datatype_i32_r,
        _ => return Err(Error::unsupported(format!("the type {ty:?}"))),
    })
}

/// What the older routines, which have a name for each type, take pointers to.
pub trait Number {
    const TYPE: cudaDataType;
}

macro_rules! numbers {
    ($($number:ty: $ty:ident),*) => {$(
        impl Number for $number {
            const TYPE: cudaDataType = $ty;
        }
    )*};
}

numbers!(f32: CUDA_R_32F, f64: CUDA_R_64F, [f32; 2]: CUDA_C_32F, [f64; 2]: CUDA_C_64F);

/// A scalar such as `alpha`, which rocSPARSE and our kernels can use after the program's variable has gone.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Factor {
    /// If it was on the host, its bytes, and its real and imaginary part.
    bits: [u64; 2],
    value: [f64; 2],
    /// Null if it was on the host.
    address: Address,
    pub ty: cudaDataType,
}

impl Factor {
    pub fn on_device(address: Address, ty: cudaDataType) -> Self {
        Self { bits: [0; 2], value: [0.0; 2], address, ty }
    }

    pub fn read(address: Address, ty: cudaDataType) -> Result<Self> {
        check_type(ty)?;
        let mut bits = [0; 2];
        // SAFETY: the program has a scalar of this type there, and none is larger than the room.
        unsafe { bits.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(address.pointer(), size(ty)) };
        let parts = 1 + usize::from(is_complex(ty));
        let part = |index: usize| {
            let raw = (u128::from(bits[1]) << 64 | u128::from(bits[0])) >> (8 * index * size(ty) / parts);
            match ty {
                CUDA_R_32F | CUDA_C_32F => f32::from_bits(raw as u32).into(),
                CUDA_R_16F | CUDA_C_16F => f16::from_bits(raw as u16).into(),
                CUDA_R_16BF | CUDA_C_16BF => bf16::from_bits(raw as u16).into(),
                CUDA_R_32I => (raw as i32).into(),
                _ => f64::from_bits(raw as u64),
            }
        };
        Ok(Self { bits, value: [part(0), part(1)], address: Address::NULL, ty })
    }

    pub fn zero(ty: cudaDataType) -> Self {
        Self::on_device(Address::NULL, ty)
    }

    /// The type must be one that is computed in.
    pub fn one(ty: cudaDataType) -> Self {
        let bits = match ty {
            CUDA_R_32F | CUDA_C_32F => 1f32.to_bits().into(),
            CUDA_R_32I => 1,
            _ => 1f64.to_bits(),
        };
        Self { bits: [bits, 0], value: [1.0, 0.0], ..Self::zero(ty) }
    }

    pub fn is_on_host(&self) -> bool {
        self.address.is_null()
    }

    /// Whether it is known to be, which one on the device never is.
    pub fn is_zero(&self) -> bool {
        self.is_on_host() && self.value == [0.0; 2]
    }

    pub fn pointer<T>(&self) -> *const T {
        if self.is_on_host() { self.bits.as_ptr().cast() } else { self.address.pointer() }
    }
}
