//! Convolution as a product of matrices: Y = W X, where a column of X has all the inputs that one output reads.
//!
//! MIOpen's own form of this takes one image at a time and only NCHW. Here many images make one product.

use super::pieces::in_pieces;
use super::{Convolution, Direction, MODULE};
use crate::dnn::ops::elementwise::{by_way_of, copy, fill, staged};
use crate::dnn::ops::product::{is_matrix, multiply, transposed};
use crate::dnn::ops::reduce::Reducer;
use crate::dnn::ops::window::{Images, Placed, Points, Slide, spatial};
use crate::dnn::walk::{Blend, Divisor};
use crate::dnn::{Pass, Tensor};
use crate::prelude::*;

arguments! {
    MODULE:
    struct Unfolding {
        points: Points,
        window: Placed,
        x: Images,
        columns: Images,
        group_stride: u32,
        tap_stride: u32,
        channels_per_group: u32,
        threads_per_group: Divisor,
        blend: Blend,
    }
}

/// Orders in memory of the axes of images and filters.
const CHANNELS_OUTERMOST: [usize; 5] = [1, 0, 2, 3, 4];
pub const CHANNELS_FIRST: [usize; 5] = [0, 1, 2, 3, 4];
pub const CHANNELS_LAST: [usize; 5] = [0, 2, 3, 4, 1];

pub fn run(pass: &mut Pass, whole: &Convolution, blend: Blend) -> Result {
    let mut whole = *whole;
    let plan = Plan::new(&whole);
    if whole.direction != Direction::Filter && plan.filter_matrices(whole.filter).is_none() {
        whole.filter = staged(pass, whole.filter, whole.filter.repacked(plan.order()))?;
    }
    let channels_last = plan.channels_last;
    let plan = |piece: &Convolution| Plan { channels_last, ..Plan::new(piece) };
    in_pieces(pass, &whole, blend, |piece| plan(piece).bytes(), |pass, piece, blend| plan(piece).run(pass, blend))
}

/// Writes X for cudnnIm2Col, with a row for each channel and tap.
pub fn unfold_all(pass: &mut Pass, convolution: &Convolution, address: usize) -> Result {
    let plan = Plan { channels_last: false, is_per_image: false, ..Plan::new(convolution) };
    plan.unfold(pass, plan.columns().at(address))
}

#[derive(Clone, Copy)]
struct Plan {
    piece: Convolution,
    /// X's rows go by tap and then by channel, and lie together in memory.
    channels_last: bool,
    /// The products' batch is the images. Otherwise it is the groups, and the images lie side by side in a matrix.
    is_per_image: bool,
}

impl Plan {
    fn new(piece: &Convolution) -> Self {
        let Convolution { direction, x, filter, y, window, .. } = *piece;
        let plan = Self { piece: *piece, channels_last: x.has_adjacent_channels(), is_per_image: false };
        let (outputs, rows) = (spatial(&y).iter().product::<usize>(), y.sizes()[1]);
        let pays = if direction == Direction::Filter {
            // It spreads long sums over the GPU, but each image's gradient must not dwarf the two factors.
            filter.count() <= 2 * outputs * (rows + filter.count() / rows)
        } else {
            // It saves a copy of y, but a small image wastes much of a tile. With one tap, the copy weighs more.
            outputs >= if window.taps() == 1 { 32 } else { 128 } && plan.image_matrices(y).is_none()
        };
        Self { is_per_image: pays && y.sizes()[0] > 1 && piece.groups() == 1, ..plan }
    }

    fn order(&self) -> [usize; 5] {
        if self.channels_last { CHANNELS_LAST } else { CHANNELS_FIRST }
    }

    /// The filter's gradient from each product of the batch. On a Radeon, rocBLAS would not use the matrix instructions
    /// for a result that is wider than the factors.
    fn partial_gradients(&self) -> Tensor {
        let Convolution { x, filter, y, .. } = self.piece;
        let batch = if self.is_per_image { y.sizes()[0] } else { self.piece.groups() };
        Tensor::packed(x.ty, &[batch, self.piece.group_channels()[1], filter.count() / y.sizes()[1]])
    }

    fn bytes(&self) -> usize {
        let has_partials = self.is_per_image && self.piece.direction == Direction::Filter;
        self.columns().bytes() + if has_partials { self.partial_gradients().bytes() } else { 0 }
    }

    /// X by image, group, channel, tap and the output's three axes.
    fn columns(&self) -> Tensor {
        let Convolution { x, y, window, .. } = self.piece;
        let ([channels, _], [depth, height, width]) = (self.piece.group_channels(), spatial(&y));
        let sizes = [y.sizes()[0], self.piece.groups(), channels, window.taps(), depth, height, width];
        Tensor::packed(x.ty, &sizes).repacked(match (self.channels_last, self.is_per_image) {
            (true, _) => [0, 4, 5, 6, 1, 3, 2],
            (false, true) => [0, 1, 2, 3, 4, 5, 6],
            (false, false) => [1, 2, 3, 0, 4, 5, 6],
        })
    }

    fn column_matrices(&self, columns: Tensor) -> Result<Tensor> {
        let in_order = if self.channels_last { columns.permuted(&[0, 1, 3, 2, 4, 5, 6]) } else { columns };
        self.image_matrices(in_order).ok_or(Error::Panicked)
    }

    /// With a column for each position. The axes between the first and the last three make the groups' rows.
    fn image_matrices(&self, images: Tensor) -> Option<Tensor> {
        let (count, groups, positions) = (images.sizes()[0], self.piece.groups(), spatial(&images).iter().product());
        let rows = images.count() / (count * groups * positions);
        let matrices = if self.is_per_image {
            images.reshaped(&[count, rows, positions])
        } else {
            let by_group = images.reshaped(&[count, groups, rows, positions])?.permuted(&[1, 2, 0, 3]);
            by_group.reshaped(&[groups, rows, count * positions])
        };
        matrices.filter(is_matrix)
    }

    fn filter_matrices(&self, filter: Tensor) -> Option<Tensor> {
        let (groups, [_, rows]) = (self.piece.groups(), self.piece.group_channels());
        filter.permuted(&self.order()).reshaped(&[groups, rows, filter.count() / (groups * rows)]).filter(is_matrix)
    }

    /// x itself is X if each output reads only the input at its own place.
    fn x_as_matrices(&self) -> Option<Tensor> {
        let Convolution { x, y, window, .. } = self.piece;
        self.image_matrices(x).filter(|_| window.0 == [Slide::NONE; _] && spatial(&x) == spatial(&y))
    }

    /// A layout of y that makes matrices.
    fn packed_y(&self) -> Tensor {
        self.piece.y.repacked(if self.piece.y.has_adjacent_channels() { CHANNELS_LAST } else { CHANNELS_OUTERMOST })
    }

    fn read_x(&self, pass: &mut Pass) -> Result<Tensor> {
        if let Some(matrices) = self.x_as_matrices() {
            return Ok(matrices);
        }
        let columns = pass.arena.place(self.columns());
        self.unfold(pass, columns).and_then(|()| self.column_matrices(columns))
    }

    fn read_y(&self, pass: &mut Pass) -> Result<Tensor> {
        match self.image_matrices(self.piece.y) {
            Some(matrices) => Ok(matrices),
            None => self.image_matrices(staged(pass, self.piece.y, self.packed_y())?).ok_or(Error::Panicked),
        }
    }

    fn run(&self, pass: &mut Pass, blend: Blend) -> Result {
        let Convolution { direction, filter, y, .. } = self.piece;
        let weights = || self.filter_matrices(filter).ok_or(Error::Panicked);
        match direction {
            Direction::Forward => {
                let (weights, x) = (weights()?, self.read_x(pass)?);
                let write = |pass: &mut Pass, y, blend| multiply(pass, weights, x, y, blend);
                write_through(pass, (y, blend), |y| self.image_matrices(y), self.packed_y(), write)
            }
            Direction::Data => {
                let (weights, dy) = (transposed(weights()?), self.read_y(pass)?);
                if let Some(dx) = self.x_as_matrices() {
                    return multiply(pass, weights, dy, dx, blend);
                }
                let columns = pass.arena.place(self.columns());
                multiply(pass, weights, dy, self.column_matrices(columns)?, Blend::SET)?;
                self.fold(pass, columns, blend)
            }
            Direction::Filter => {
                let (x, dy) = (transposed(self.read_x(pass)?), self.read_y(pass)?);
                let write = |pass: &mut Pass, gradient: Tensor, blend| {
                    if !self.is_per_image && gradient.ty == x.ty {
                        return multiply(pass, dy, x, gradient, blend);
                    }
                    let partials = pass.arena.place(self.partial_gradients());
                    multiply(pass, dy, x, partials, Blend::SET)?;
                    Reducer::SUM.run(pass, partials, gradient, blend)
                };
                write_through(
                    pass,
                    (filter, blend),
                    |it| self.filter_matrices(it),
                    filter.repacked(self.order()),
                    write,
                )
            }
        }
    }

    fn unfold(&self, pass: &mut Pass, columns: Tensor) -> Result {
        const VECTOR: usize = 16;
        let (x, y, size) = (self.piece.x, self.piece.y, self.piece.x.ty.size());
        let lanes = VECTOR / size;
        let (arguments, size) = match (vectorized(x, 1, lanes), vectorized(columns, 2, lanes)) {
            (Some(x), Some(columns)) => (self.unfolding(x, columns, &y, 1, Blend::SET)?, VECTOR),
            _ => (self.unfolding(x, columns, &y, CHANNELS_PER_THREAD, Blend::SET)?, size),
        };
        pass.launch_threads(format_args!("unfold_{size}"), arguments.points.count(), &arguments)
    }

    /// With one tap and no padding, X is evenly spaced elements of x. This gives them X's sizes.
    fn inputs_read_once(&self, sizes: &[usize]) -> Option<Tensor> {
        let Convolution { x, y, window, .. } = self.piece;
        let spaced = |((slide, outputs), (inputs, stride)): ((Slide, usize), (usize, usize))| {
            let is_plain = slide.taps == 1 && slide.padding == 0 && (outputs - 1) * slide.stride < inputs;
            is_plain.then_some((outputs, stride * slide.stride))
        };
        let spatial = window.0.into_iter().zip(spatial(&y)).zip(x.axes().skip(2)).map(spaced);
        let axes: Vec<_> = x.axes().take(2).map(Some).chain(spatial).collect::<Option<_>>()?;
        Tensor::new(x.ty, axes).at(x.address).reshaped(sizes)
    }

    fn fold(&self, pass: &mut Pass, columns: Tensor, blend: Blend) -> Result {
        let x = self.piece.x;
        if let Some(read) = self.inputs_read_once(columns.sizes()).filter(|_| blend.beta.get() == 0.0) {
            return fill(pass, x, 0.0).and_then(|()| copy(pass, columns, read, blend));
        }
        let arguments = self.unfolding(x, columns, &x, CHANNELS_PER_THREAD, blend)?;
        pass.launch_threads(format_args!("fold_{}", x.ty), arguments.points.count(), &arguments)
    }

    /// There is a thread for each position of `visited`, and each `share` of a group's channels.
    fn unfolding(&self, x: Tensor, columns: Tensor, visited: &Tensor, share: usize, blend: Blend) -> Result<Unfolding> {
        columns.check_addressable()?;
        let (groups, channels) = (columns.sizes()[1], columns.sizes()[2]);
        let threads = channels.div_ceil(share);
        Ok(Unfolding {
            points: Points::new(x.sizes()[0], groups * threads, spatial(visited), self.channels_last),
            window: self.piece.window.between(&x, &self.piece.y),
            x: Images::of(&x)?,
            columns: Images::of(&columns.permuted(&[0, 2, 4, 5, 6]))?,
            group_stride: columns.strides()[1] as u32,
            tap_stride: columns.strides()[3] as u32,
            channels_per_group: channels as u32,
            threads_per_group: Divisor::new(threads),
            blend,
        })
    }
}

const CHANNELS_PER_THREAD: usize = 4;

/// Its sizes and strides in aligned vectors of elements along an axis, if it consists of such.
fn vectorized(tensor: Tensor, axis: usize, lanes: usize) -> Option<Tensor> {
    let divided = |number: usize| number.is_multiple_of(lanes).then_some(number / lanes);
    let convert = |(index, (size, stride))| match size {
        _ if index == axis => divided(size).filter(|_| stride == 1).zip(Some(1)),
        1 => Some((1, 0)),
        _ => Some(size).zip(divided(stride)),
    };
    let axes: Vec<_> = tensor.axes().enumerate().map(convert).collect::<Option<_>>()?;
    tensor.address.is_multiple_of(lanes * tensor.ty.size()).then(|| Tensor::new(tensor.ty, axes).at(tensor.address))
}

/// Has `write` blend into the result's matrices, by way of a temporary with the other layout if it has none.
fn write_through(
    pass: &mut Pass,
    (result, blend): (Tensor, Blend),
    matrices: impl Fn(Tensor) -> Option<Tensor>,
    layout: Tensor,
    write: impl Fn(&mut Pass, Tensor, Blend) -> Result,
) -> Result {
    match matrices(result) {
        Some(matrices) => write(pass, matrices, blend),
        None => by_way_of(pass, layout, (result, blend), |pass, temporary| {
            write(pass, matrices(temporary).ok_or(Error::Panicked)?, Blend::SET)
        }),
    }
}
