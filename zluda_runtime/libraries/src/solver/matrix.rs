//! Matrices in device memory, in column order.

use std::ptr::{from_ref, null_mut};

use host_solvers::c64;

use crate::prelude::*;

/// Named by LAPACK's letters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    S,
    D,
    C,
    Z,
}

impl Precision {
    pub fn of(ty: cudaDataType) -> Option<Self> {
        match ty {
            CUDA_R_32F => Some(Self::S),
            CUDA_R_64F => Some(Self::D),
            CUDA_C_32F => Some(Self::C),
            CUDA_C_64F => Some(Self::Z),
            _ => None,
        }
    }

    pub fn is_double(self) -> bool {
        matches!(self, Self::D | Self::Z)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::C | Self::Z)
    }

    pub fn real(self) -> Self {
        if self.is_double() { Self::D } else { Self::S }
    }

    pub fn size(self) -> usize {
        4 << usize::from(self.is_double()) << usize::from(self.is_complex())
    }

    pub fn epsilon(self) -> f64 {
        if self.is_double() { f64::EPSILON } else { f32::EPSILON.into() }
    }

    /// As a factor for rocBLAS.
    pub fn one<T>(self) -> *const T {
        if self.is_double() { from_ref(&[1f64, 0.0]).cast() } else { from_ref(&[1f32, 0.0]).cast() }
    }

    pub fn minus_one<T>(self) -> *const T {
        if self.is_double() { from_ref(&[-1f64, 0.0]).cast() } else { from_ref(&[-1f32, 0.0]).cast() }
    }

    pub fn zero<T>(self) -> *const T {
        from_ref(&[0f64; 2]).cast()
    }
}

/// A type of the typed interface.
pub trait Element: Copy + Default + 'static {
    const PRECISION: Precision;
    type Real: Element + Into<f64>;
    /// As a parameter.
    type Argument: Copy;

    fn from_argument(argument: Self::Argument) -> Self;
    fn widen(self) -> c64;
    fn narrow(number: c64) -> Self;
}

macro_rules! elements {
    ($($real:ty: $real_precision:ident, $complex_precision:ident;)*) => {$(
        impl Element for $real {
            const PRECISION: Precision = Precision::$real_precision;
            type Real = $real;
            type Argument = Self;

            fn from_argument(argument: Self) -> Self {
                argument
            }

            fn widen(self) -> c64 {
                f64::from(self).into()
            }

            fn narrow(number: c64) -> Self {
                number.re as _
            }
        }

        impl Element for [$real; 2] {
            const PRECISION: Precision = Precision::$complex_precision;
            type Real = $real;
            type Argument = ByValue<Self>;

            fn from_argument(argument: ByValue<Self>) -> Self {
                argument.0
            }

            fn widen(self) -> c64 {
                c64::new(self[0].into(), self[1].into())
            }

            fn narrow(number: c64) -> Self {
                [number.re as _, number.im as _]
            }
        }
    )*};
}

elements! {
    f32: S, C;
    f64: D, Z;
}

/// One, or a batch. Whoever makes it vouches that the memory has this shape for as long as work refers to it.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub precision: Precision,
    pub data: *mut c_void,
    pub rows: i32,
    pub columns: i32,
    pub ld: i32,
    /// Elements from one member to the next.
    pub stride: i64,
    pub count: i32,
}

impl Matrix {
    /// A packed one that has no memory yet.
    pub fn shaped(precision: Precision, rows: i32, columns: i32) -> Self {
        let stride = i64::from(rows) * i64::from(columns);
        Self { precision, data: null_mut(), rows, columns, ld: rows.max(1), stride, count: 1 }
    }

    /// Another packed shape of the same precision and count.
    pub fn reshaped(self, rows: i32, columns: i32) -> Self {
        Self { count: self.count, ..Self::shaped(self.precision, rows, columns) }
    }

    /// The shape of a real column for each member.
    pub fn reals(self, length: i32) -> Self {
        Self { precision: self.precision.real(), ..self.reshaped(length, 1) }
    }

    pub fn at<T>(self, data: *const T) -> Self {
        Self { data: data.cast_mut().cast(), ..self }
    }

    pub fn has_type(self, ty: cudaDataType) -> bool {
        Precision::of(ty) == Some(self.precision)
    }

    pub fn pointer<T>(self) -> *mut T {
        self.data.cast()
    }

    pub fn shorter_side(self) -> i32 {
        self.rows.min(self.columns)
    }

    pub fn is_empty(self) -> bool {
        self.shorter_side().min(self.count) == 0
    }

    /// The upper left corner.
    pub fn leading(self, rows: i32, columns: i32) -> Self {
        Self { rows, columns, ..self }
    }

    /// What is left without so many rows at the top and columns on the left.
    pub fn without(self, rows: i32, columns: i32) -> Self {
        let rest = self.advanced(i64::from(rows) + i64::from(columns) * i64::from(self.ld));
        rest.leading(self.rows - rows, self.columns - columns)
    }

    pub fn members(self, first: i32, count: i32) -> Self {
        Self { count, ..self.advanced(i64::from(first) * self.stride) }
    }

    fn advanced(self, elements: i64) -> Self {
        self.at(self.data.wrapping_byte_offset(elements as isize * self.precision.size() as isize))
    }

    /// Refuses what a routine with 32-bit offsets would get wrong.
    pub fn within_32_bits(self) -> Result<Self> {
        let fits = self.ld.checked_mul(self.columns).is_some();
        fits.then_some(self).ok_or_else(|| Error::unsupported("a matrix of 2^31 elements or more in this routine"))
    }
}

/// A batch whose members may be anywhere.
#[derive(Clone, Copy)]
pub struct Scattered {
    /// Its address is null.
    pub shape: Matrix,
    /// The members' addresses, on the device.
    pub list: *mut *mut c_void,
}

impl Scattered {
    pub fn starting_at<T>(self, first: i32) -> *mut *mut T {
        self.list.wrapping_add(first as usize).cast()
    }
}

/// The first member and the count of each part in which a batch goes to rocSOLVER. That numbers the members with a
/// grid's second or third dimension, and needs a workspace for each.
pub fn batch_parts(count: i32) -> impl Iterator<Item = (i32, i32)> {
    const MOST: i32 = u16::MAX as i32;
    (0..count).step_by(MOST as usize).map(move |first| (first, MOST.min(count - first)))
}

/// The row interchanges of a factorisation.
#[derive(Clone, Copy)]
pub enum Pivots {
    None,
    Narrow(*mut i32),
    Wide(*mut i64),
}

impl Pivots {
    pub fn narrow(rows: *const i32) -> Self {
        if rows.is_null() { Self::None } else { Self::Narrow(rows.cast_mut()) }
    }

    pub fn wide(rows: *const i64) -> Self {
        if rows.is_null() { Self::None } else { Self::Wide(rows.cast_mut()) }
    }
}
