//! The descriptors of tensors and filters.

use super::common::*;

/// Any type can be described. Those that we lack are refused where they are used.
#[derive(Clone, Copy, Default)]
pub struct Layout {
    ty: cudnnDataType_t,
    /// It has no axes until it is set.
    shape: Tensor,
}

#[derive(Clone, Copy, Default)]
pub struct Filter {
    pub layout: Layout,
    format: cudnnTensorFormat_t,
}

descriptor!(Layout: cudnnTensorDescriptor_t, cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
descriptor!(Filter: cudnnFilterDescriptor_t, cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);

impl Layout {
    fn strided(ty: cudnnDataType_t, sizes: &[usize], strides: &[usize]) -> Result<Self> {
        known!(ty)?;
        Ok(Self { ty, shape: Tensor::checked(Type::default(), sizes, strides)? })
    }

    pub fn packed(ty: cudnnDataType_t, format: cudnnTensorFormat_t, sizes: &[usize]) -> Result<Self> {
        let shape = Self::strided(ty, sizes, &vec![0; sizes.len()])?.shape;
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        match format {
            CUDNN_TENSOR_NCHW => {}
            CUDNN_TENSOR_NHWC => order[1..].rotate_left(usize::from(sizes.len() > 1)),
            CUDNN_TENSOR_NCHW_VECT_C => return Err(Error::unsupported("CUDNN_TENSOR_NCHW_VECT_C")),
            _ => return Err(Error::InvalidValue),
        }
        Ok(Self { ty, shape: shape.repacked(order) })
    }

    /// Without regard to the type.
    pub fn shape(&self) -> Result<Tensor> {
        ensure(self.shape.rank() > 0).map(|()| self.shape)
    }

    /// It has no address.
    pub fn tensor(&self) -> Result<Tensor> {
        Ok(self.shape()?.with_type(Type::of(self.ty)?))
    }

    pub fn at(&self, memory: Memory) -> Result<Tensor> {
        Ok(self.tensor()?.at(memory.0))
    }

    pub fn data_type(&self) -> cudnnDataType_t {
        self.ty
    }

    fn bytes(&self) -> Result<usize> {
        let size = match self.ty {
            CUDNN_DATA_INT8 | CUDNN_DATA_UINT8 | CUDNN_DATA_FP8_E4M3 | CUDNN_DATA_FP8_E5M2 => 1,
            CUDNN_DATA_INT32 | CUDNN_DATA_UINT32 => 4,
            CUDNN_DATA_INT64 => 8,
            ty => Type::of(ty)?.size(),
        };
        Ok(self.shape()?.span() * size)
    }
}

impl Maybe<Layout> {
    /// A tensor that the program may leave out, in which case its descriptor does not count.
    pub fn at(self, memory: Maybe<Memory>) -> Result<Option<Tensor>> {
        memory.0.map(|memory| self.required()?.at(memory)).transpose()
    }

    pub fn required_at(self, memory: Maybe<Memory>) -> Result<Tensor> {
        self.at(memory)?.ok_or(Error::InvalidValue)
    }
}

impl Filter {
    pub fn new(ty: cudnnDataType_t, format: cudnnTensorFormat_t, sizes: &[usize]) -> Result<Self> {
        Ok(Self { layout: Layout::packed(ty, format, sizes)?, format })
    }
}

fn positive(numbers: [i32; 4]) -> Result<Vec<usize>> {
    numbers.into_iter().map(|number| at_least(1, number)).collect()
}

pub fn cudnnSetTensor4dDescriptor(
    slot: Slot<Layout>,
    format: cudnnTensorFormat_t,
    ty: cudnnDataType_t,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Result {
    slot.set(Layout::packed(ty, format, &positive([n, c, h, w])?)?)
}

#[rustfmt::skip]
pub fn cudnnSetTensor4dDescriptorEx(
    slot: Slot<Layout>, ty: cudnnDataType_t, n: i32, c: i32, h: i32, w: i32,
    n_stride: i32, c_stride: i32, h_stride: i32, w_stride: i32,
) -> Result {
    slot.set(Layout::strided(ty, &positive([n, c, h, w])?, &positive([n_stride, c_stride, h_stride, w_stride])?)?)
}

pub fn cudnnSetTensorNdDescriptor(
    slot: Slot<Layout>,
    ty: cudnnDataType_t,
    rank: i32,
    sizes: Integers,
    strides: Integers,
) -> Result {
    slot.set(Layout::strided(ty, &sizes.per_axis(rank, 1)?, &strides.per_axis(rank, 1)?)?)
}

pub fn cudnnSetTensorNdDescriptorEx(
    slot: Slot<Layout>,
    format: cudnnTensorFormat_t,
    ty: cudnnDataType_t,
    rank: i32,
    sizes: Integers,
) -> Result {
    slot.set(Layout::packed(ty, format, &sizes.per_axis(rank, 1)?)?)
}

#[rustfmt::skip]
pub fn cudnnGetTensor4dDescriptor(
    layout: Layout, ty: Out<cudnnDataType_t>, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
    n_stride: Out<i32>, c_stride: Out<i32>, h_stride: Out<i32>, w_stride: Out<i32>,
) -> Result {
    give_all([n, c, h, w], layout.shape.sizes().to_vec())?;
    give_all([n_stride, c_stride, h_stride, w_stride], layout.shape.strides().to_vec())?;
    ty.give(layout.ty)
}

pub fn cudnnGetTensorNdDescriptor(
    layout: Layout,
    room: i32,
    ty: Out<cudnnDataType_t>,
    rank: Out<i32>,
    sizes: Integers<*mut i32>,
    strides: Integers<*mut i32>,
) -> Result {
    sizes.write(room, layout.shape.sizes())?;
    strides.write(room, layout.shape.strides())?;
    ty.set(layout.ty);
    rank.give(layout.shape.rank() as i32)
}

pub fn cudnnGetTensorSizeInBytes(layout: Layout, bytes: Out<usize>) -> Result {
    bytes.give(layout.bytes()?)
}

pub fn cudnnSetFilter4dDescriptor(
    slot: Slot<Filter>,
    ty: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    k: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Result {
    slot.set(Filter::new(ty, format, &positive([k, c, h, w])?)?)
}

pub fn cudnnSetFilterNdDescriptor(
    slot: Slot<Filter>,
    ty: cudnnDataType_t,
    format: cudnnTensorFormat_t,
    rank: i32,
    sizes: Integers,
) -> Result {
    slot.set(Filter::new(ty, format, &sizes.per_axis(rank, 1)?)?)
}

#[rustfmt::skip]
pub fn cudnnGetFilter4dDescriptor(
    filter: Filter, ty: Out<cudnnDataType_t>, format: Out<cudnnTensorFormat_t>,
    k: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
) -> Result {
    give_all([k, c, h, w], filter.layout.shape.sizes().to_vec())?;
    ty.set(filter.layout.ty);
    format.give(filter.format)
}

pub fn cudnnGetFilterNdDescriptor(
    filter: Filter,
    room: i32,
    ty: Out<cudnnDataType_t>,
    format: Out<cudnnTensorFormat_t>,
    rank: Out<i32>,
    sizes: Integers<*mut i32>,
) -> Result {
    sizes.write(room, filter.layout.shape.sizes())?;
    ty.set(filter.layout.ty);
    format.set(filter.format);
    rank.give(filter.layout.shape.rank() as i32)
}

pub fn cudnnGetFilterSizeInBytes(filter: Filter, bytes: Out<usize>) -> Result {
    bytes.give(filter.layout.bytes()?)
}
