//! Pooling, and the spatial transformer.

use super::common::*;
use crate::dnn::ops::resample::{Grid, Mode, Pool, sample, sample_backward};
use crate::dnn::ops::window::{Slide, Window, images};

#[derive(Clone, Default)]
pub struct Pooling {
    mode: cudnnPoolingMode_t,
    nan: cudnnNanPropagation_t,
    slides: Vec<Slide>,
}

descriptor!(Pooling: cudnnPoolingDescriptor_t, cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor);

impl Pooling {
    fn lists(&self) -> [Vec<usize>; 3] {
        let parts: [fn(&Slide) -> usize; 3] = [|it| it.taps, |it| it.padding as usize, |it| it.stride];
        parts.map(|part| self.slides.iter().map(part).collect())
    }

    fn output_sizes(&self, of_x: &Layout) -> Result<Vec<usize>> {
        let x = of_x.shape()?;
        ensure(x.rank() == 2 + self.slides.len())?;
        let spatial = self.slides.iter().zip(&x.sizes()[2..]).map(|(it, &size)| it.outputs(size, it.padding as usize));
        x.sizes()[..2].iter().copied().map(Ok).chain(spatial).collect()
    }

    /// The sizes of y are the program's choice, so that it can round them up.
    fn pool(&self, x: &Tensor, y: &Tensor) -> Result<Pool> {
        ensure(x.rank() == 2 + self.slides.len() && y.rank() == x.rank())?;
        let mode = match self.mode {
            CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING => Mode::MeanWithPadding,
            CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING => Mode::MeanWithoutPadding,
            _ => Mode::Maximum,
        };
        Ok(Pool { window: Window::new(&self.slides)?, mode, keeps_nan: self.nan == CUDNN_PROPAGATE_NAN })
    }
}

#[rustfmt::skip]
pub fn cudnnSetPoolingNdDescriptor(
    slot: Slot<Pooling>, mode: cudnnPoolingMode_t, nan: cudnnNanPropagation_t,
    rank: i32, taps: Integers, padding: Integers, strides: Integers,
) -> Result {
    known!(mode, nan)?;
    let (taps, padding, strides) = (taps.per_axis(rank, 1)?, padding.per_axis(rank, 0)?, strides.per_axis(rank, 1)?);
    let slides = (0..taps.len()).map(|axis| Slide::new(taps[axis], strides[axis], 1, padding[axis]));
    slot.set(Pooling { mode, nan, slides: slides.collect::<Result<_>>()? })
}

#[rustfmt::skip]
pub fn cudnnSetPooling2dDescriptor(
    slot: Slot<Pooling>, mode: cudnnPoolingMode_t, nan: cudnnNanPropagation_t,
    height: i32, width: i32, pad_h: i32, pad_w: i32, stride_h: i32, stride_w: i32,
) -> Result {
    let lists = [[height, width], [pad_h, pad_w], [stride_h, stride_w]];
    let [taps, padding, strides] = lists.each_ref().map(|list| Integers::of(list));
    cudnnSetPoolingNdDescriptor(slot, mode, nan, 2, taps, padding, strides)
}

#[rustfmt::skip]
pub fn cudnnGetPoolingNdDescriptor(
    it: Pooling, room: i32, mode: Option<Out<cudnnPoolingMode_t>>, nan: Option<Out<cudnnNanPropagation_t>>,
    rank: Option<Out<i32>>, taps: Integers<*mut i32>, padding: Integers<*mut i32>, strides: Integers<*mut i32>,
) -> Result {
    [taps, padding, strides].into_iter().zip(it.lists()).try_for_each(|(array, list)| array.write(room, &list))?;
    give!(mode = it.mode, nan = it.nan, rank = it.slides.len() as i32)
}

#[rustfmt::skip]
pub fn cudnnGetPooling2dDescriptor(
    it: Pooling, mode: Option<Out<cudnnPoolingMode_t>>, nan: Option<Out<cudnnNanPropagation_t>>,
    height: Out<i32>, width: Out<i32>, pad_h: Out<i32>, pad_w: Out<i32>, stride_h: Out<i32>, stride_w: Out<i32>,
) -> Result {
    give_all([height, width, pad_h, pad_w, stride_h, stride_w], it.lists().concat())?;
    give!(mode = it.mode, nan = it.nan)
}

pub fn cudnnGetPoolingNdForwardOutputDim(it: Pooling, x: Layout, rank: i32, sizes: Integers<*mut i32>) -> Result {
    sizes.write(rank, &it.output_sizes(&x)?)
}

#[rustfmt::skip]
pub fn cudnnGetPooling2dForwardOutputDim(
    it: Pooling, x: Layout, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
) -> Result {
    give_all([n, c, h, w], it.output_sizes(&x)?)
}

#[rustfmt::skip]
pub fn cudnnPoolingForward(
    dnn: Dnn, it: Pooling, alpha: Number, of_x: Layout, x: Memory, beta: Number, of_y: Layout, y: Memory,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    let (pool, blend) = (it.pool(&x, &y)?, blend(alpha, beta, &y));
    dnn.submit(move |pass| pool.forward(pass, images(x)?, images(y)?, blend))
}

#[rustfmt::skip]
pub fn cudnnPoolingBackward(
    dnn: Dnn, it: Pooling, alpha: Number, of_y: Maybe<Layout>, y: Maybe<Memory>, of_dy: Layout, dy: Memory,
    of_x: Maybe<Layout>, x: Maybe<Memory>, beta: Number, of_dx: Layout, dx: Memory,
) -> Result {
    let (dy, dx) = (of_dy.at(dy)?, of_dx.at(dx)?);
    let (pool, blend) = (it.pool(&dx, &dy)?, blend(alpha, beta, &dx));
    let (x, y) = if pool.mode == Mode::Maximum { (of_x.required_at(x)?, of_y.required_at(y)?) } else { (dx, dy) };
    dnn.submit(move |pass| pool.backward(pass, [images(x)?, images(y)?, images(dy)?], images(dx)?, blend))
}

/// The layout of the transformer's output.
#[derive(Clone, Default)]
pub struct Transformer(Layout);

descriptor!(
    Transformer: cudnnSpatialTransformerDescriptor_t,
    cudnnCreateSpatialTransformerDescriptor,
    cudnnDestroySpatialTransformerDescriptor
);

impl Transformer {
    fn grid(&self) -> Result<Grid> {
        let output = self.0.tensor()?;
        match *output.sizes() {
            [images, _, height, width] => Ok(Grid { ty: output.ty, images, height, width }),
            _ => Err(Error::unsupported("a spatial transformer that has not two spatial axes")),
        }
    }
}

pub fn cudnnSetSpatialTransformerNdDescriptor(
    slot: Slot<Transformer>,
    sampler: cudnnSamplerType_t,
    ty: cudnnDataType_t,
    rank: i32,
    sizes: Integers,
) -> Result {
    known!(sampler)?;
    slot.set(Transformer(Layout::packed(ty, CUDNN_TENSOR_NCHW, &sizes.per_axis(rank, 1)?)?))
}

pub fn cudnnSpatialTfGridGeneratorForward(dnn: Dnn, it: Transformer, maps: Memory, grid: Memory) -> Result {
    dnn.submit(move |pass| it.grid()?.generate(pass, maps.0, grid.0))
}

pub fn cudnnSpatialTfGridGeneratorBackward(dnn: Dnn, it: Transformer, grid: Memory, maps: Memory) -> Result {
    dnn.submit(move |pass| it.grid()?.generate_backward(pass, grid.0, maps.0))
}

#[rustfmt::skip]
pub fn cudnnSpatialTfSamplerForward(
    dnn: Dnn, it: Transformer, alpha: Number, of_x: Layout, x: Memory, grid: Memory,
    beta: Number, of_y: Layout, y: Memory,
) -> Result {
    let (x, y) = it.grid().and_then(|_| Ok((images(of_x.at(x)?)?, images(of_y.at(y)?)?)))?;
    let blend = blend(alpha, beta, &y);
    dnn.submit(move |pass| sample(pass, x, grid.0, y, blend))
}

#[rustfmt::skip]
pub fn cudnnSpatialTfSamplerBackward(
    dnn: Dnn, it: Transformer, alpha: Number, of_x: Layout, x: Memory, beta: Number, of_dx: Layout, dx: Memory,
    grid_alpha: Number, of_dy: Layout, dy: Memory, grid: Memory, grid_beta: Number, grid_gradient: Memory,
) -> Result {
    it.grid()?;
    let (x, dx, dy) = (images(of_x.at(x)?)?, images(of_dx.at(dx)?)?, images(of_dy.at(dy)?)?);
    let (dx, grid_gradient) = ((dx, blend(alpha, beta, &x)), (grid_gradient.0, blend(grid_alpha, grid_beta, &x)));
    dnn.submit(move |pass| sample_backward(pass, [x, dy], grid.0, dx, grid_gradient))
}
