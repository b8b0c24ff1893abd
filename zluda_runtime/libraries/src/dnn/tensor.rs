//! A strided view of device memory.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use crate::prelude::*;

pub const MOST_AXES: usize = CUDNN_DIM_MAX as usize;

/// The types that we compute with.
#[repr(u32)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Type {
    F16,
    Bf16,
    #[default]
    F32,
    F64,
}

impl Type {
    pub fn of(ty: cudnnDataType_t) -> Result<Self> {
        match ty {
            CUDNN_DATA_HALF => Ok(Self::F16),
            CUDNN_DATA_BFLOAT16 => Ok(Self::Bf16),
            CUDNN_DATA_FLOAT => Ok(Self::F32),
            CUDNN_DATA_DOUBLE => Ok(Self::F64),
            _ if ty.name().is_none() => Err(Error::InvalidValue),
            _ => Err(Error::unsupported(format!("a tensor of {ty:?}"))),
        }
    }

    pub fn name(self) -> cudnnDataType_t {
        [CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE][self as usize]
    }

    pub fn size(self) -> usize {
        match self {
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    /// The type of sums and of factors such as alpha.
    pub fn wide(self) -> Self {
        if self == Self::F64 { self } else { Self::F32 }
    }
}

/// As in the names of kernels.
impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(["f16", "bf16", "f32", "f64"][*self as usize])
    }
}

/// No axis is empty. Strides count elements, and that of an axis of size 1 means nothing.
#[derive(Clone, Copy, Default)]
pub struct Tensor {
    pub address: usize,
    pub ty: Type,
    rank: usize,
    sizes: [usize; MOST_AXES],
    strides: [usize; MOST_AXES],
}

impl Tensor {
    /// From each axis's size and stride. It has no address yet.
    pub fn new(ty: Type, axes: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut tensor = Self { ty, ..Self::default() };
        for (size, stride) in axes {
            (tensor.sizes[tensor.rank], tensor.strides[tensor.rank]) = (size, stride);
            tensor.rank += 1;
        }
        tensor
    }

    /// The same for numbers that a program gave.
    pub fn checked<N: Copy + TryInto<usize>>(ty: Type, sizes: &[N], strides: &[N]) -> Result<Self> {
        const MOST_ELEMENTS: usize = 1 << 56;
        ensure((1..=MOST_AXES).contains(&sizes.len()) && strides.len() == sizes.len())?;
        let (mut count, mut span) = (1usize, 1usize);
        let mut axis = |(&size, &stride): (&N, &N)| {
            let (size, stride): (usize, usize) = (size.try_into().ok()?, stride.try_into().ok()?);
            count = count.checked_mul(size)?;
            span = span.checked_add(size.checked_sub(1)?.checked_mul(stride)?)?;
            (count.max(span) <= MOST_ELEMENTS).then_some((size, stride))
        };
        let axes: Option<Vec<_>> = sizes.iter().zip(strides).map(&mut axis).collect();
        Ok(Self::new(ty, axes.ok_or(Error::InvalidSize)?))
    }

    /// Without gaps, and with the last axis fastest.
    pub fn packed(ty: Type, sizes: &[usize]) -> Self {
        Self::new(ty, sizes.iter().map(|&size| (size, 0))).repacked(0..sizes.len())
    }

    /// Without gaps, and with the axes in this order in memory, the slowest first.
    pub fn repacked(mut self, order: impl IntoIterator<Item = usize, IntoIter: DoubleEndedIterator>) -> Self {
        let mut stride = 1;
        for axis in order.into_iter().rev() {
            self.strides[axis] = stride;
            stride *= self.sizes[axis];
        }
        self
    }

    /// Without gaps, in the order that it has, and of another type.
    pub fn compacted(self, ty: Type) -> Self {
        let mut order: Vec<usize> = (0..self.rank).collect();
        order.sort_by_key(|&axis| Reverse(self.strides[axis]));
        Self { ty, ..self }.repacked(order)
    }

    /// Its "offsets" are the elements' numbers, with the last axis fastest.
    pub fn numbering(self) -> Self {
        self.repacked(0..self.rank)
    }

    pub fn at(self, address: usize) -> Self {
        Self { address, ..self }
    }

    pub fn with_type(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn rank(&self) -> usize {
        self.rank
    }

    pub fn sizes(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }

    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.rank]
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> + use<> {
        let Self { sizes, strides, rank, .. } = *self;
        (0..rank).map(move |axis| (sizes[axis], strides[axis]))
    }

    pub fn count(&self) -> usize {
        self.sizes().iter().product()
    }

    /// The elements from its first to its last, with the gaps.
    pub fn span(&self) -> usize {
        1 + self.axes().map(|(size, stride)| (size - 1) * stride).sum::<usize>()
    }

    pub fn bytes(&self) -> usize {
        self.span() * self.ty.size()
    }

    /// Whether kernels can number and reach its elements with 32 bits.
    pub fn is_addressable(&self) -> bool {
        self.count() < 1 << 31 && self.span() < 1 << 32
    }

    pub fn check_addressable(&self) -> Result {
        if self.is_addressable() { Ok(()) } else { Err(Error::unsupported("a tensor of 2^31 or more elements")) }
    }

    /// Whether it has the sizes of the other, or 1 in their place.
    pub fn broadcasts_to(&self, other: &Self) -> bool {
        self.rank == other.rank && self.sizes().iter().zip(other.sizes()).all(|(own, its)| own == its || *own == 1)
    }

    pub fn is_packed_in(&self, order: &[usize]) -> bool {
        let packed = self.repacked(order.iter().copied());
        self.axes().zip(packed.strides()).all(|((size, stride), &wanted)| size == 1 || stride == wanted)
    }

    /// Whether axis 1 is faster than all that follow it.
    pub fn has_adjacent_channels(&self) -> bool {
        self.sizes[1] > 1 && self.axes().skip(2).all(|(size, stride)| size == 1 || self.strides[1] < stride)
    }

    pub fn permuted(self, order: &[usize]) -> Self {
        Self::new(self.ty, order.iter().map(|&axis| (self.sizes[axis], self.strides[axis]))).at(self.address)
    }

    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        self.address += range.start * self.strides[axis] * self.ty.size();
        self.sizes[axis] = range.len();
        self
    }

    /// One entry of the first axis, which stays.
    pub fn slice(self, index: usize) -> Self {
        self.narrowed(0, index..index + 1)
    }

    /// The same elements in the same order with other sizes, if strides can describe that.
    pub fn reshaped(self, sizes: &[usize]) -> Option<Self> {
        let mut old = self.axes().rev().filter(|&(size, _)| size > 1);
        let mut new = Self::packed(self.ty, sizes).at(self.address);
        // Evenly spaced elements that no new axis has taken yet.
        let (mut left, mut stride) = (1, 1);
        for (axis, &size) in sizes.iter().enumerate().rev() {
            while left % size != 0 {
                let (more, its_stride) = old.next().filter(|&(_, its)| left == 1 || its == left * stride)?;
                (left, stride) = (left * more, if left == 1 { its_stride } else { stride });
            }
            new.strides[axis] = stride;
            (left, stride) = (left / size, stride * size);
        }
        (new.count() == self.count()).then_some(new)
    }
}
