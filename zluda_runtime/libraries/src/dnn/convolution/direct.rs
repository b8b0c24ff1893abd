//! Convolutions whose groups are so narrow that a product's tiles would be nearly empty, such as depthwise ones.

use super::pieces::in_pieces;
use super::{Convolution, Direction, MODULE};
use crate::dnn::ops::elementwise::{by_way_of, staged};
use crate::dnn::ops::window::{Images, Placed, Points, spatial};
use crate::dnn::walk::{Blend, Divisor, Reduction, Visits, Walk};
use crate::dnn::{Pass, Tensor};
use crate::prelude::*;

arguments! {
    MODULE:
    struct Direct {
        points: Points,
        window: Placed,
        x_filter_y: [Images; 3],
        group_channels: [Divisor; 2],
        blend: Blend,
    }
    struct DirectFilter { convolution: Direct, outputs: Points, reduction: Reduction<2> }
}

/// The taps of a row for which one thread sums.
const RUN: usize = 4;

pub fn suits(convolution: &Convolution) -> bool {
    let (pairs, y) = (convolution.group_channels().iter().product::<usize>(), convolution.y);
    // Merging the threads' parts of a short sum would cost more than the sum.
    let has_short_sums = convolution.direction == Direction::Filter && y.count() / y.sizes()[1] <= 1024;
    pairs <= if has_short_sums { 1 } else { 8 }
}

pub fn run(pass: &mut Pass, whole: &Convolution, blend: Blend) -> Result {
    if whole.direction == Direction::Filter {
        return in_pieces(pass, whole, blend, |_| 0, filter_gradient);
    }
    // The kernels number the taps, and take one stride for them all.
    let flat = |filter: Tensor| filter.reshaped(&[filter.sizes()[0], filter.sizes()[1], 1, 1, whole.window.taps()]);
    let filter = match flat(whole.filter) {
        Some(filter) => filter,
        None => flat(staged(pass, whole.filter, whole.filter.numbering())?).ok_or(Error::Panicked)?,
    };
    let direction = if whole.direction == Direction::Forward { "forward" } else { "data" };
    let run = |pass: &mut Pass, piece: &Convolution, blend| {
        let arguments = arguments(piece, Points::of(&piece.result()), blend)?;
        pass.launch_threads(format_args!("direct_{direction}_{}", piece.x.ty), piece.result().count(), &arguments)
    };
    in_pieces(pass, &Convolution { filter, ..*whole }, blend, |_| 0, run)
}

fn filter_gradient(pass: &mut Pass, piece: &Convolution, blend: Blend) -> Result {
    let Convolution { x, filter, y, .. } = *piece;
    if filter.ty != x.ty {
        let write = |pass: &mut Pass, narrow| filter_gradient(pass, &piece.with_result(narrow), Blend::SET);
        return by_way_of(pass, filter.compacted(x.ty), (filter, blend), write);
    }
    let ([depth, height, width], channels_are_adjacent) = (spatial(&filter), y.has_adjacent_channels());
    let pairs = filter.sizes()[0] * filter.sizes()[1];
    let runs = Points::new(1, pairs, [depth, height, width.div_ceil(RUN)], channels_are_adjacent);
    let outputs = Points::new(y.sizes()[0], 1, spatial(&y), false);
    let (kept, reduced) = (Walk::of_axes(&[(runs.count(), [1, 0])]), Walk::of_axes(&[(outputs.count(), [0, 1])]));
    let convolution = arguments(piece, runs, blend)?;
    let arguments = |reduction| DirectFilter { convolution: Direct { ..convolution }, outputs, reduction };
    let reduction = Reduction::of_walks(kept, reduced, !channels_are_adjacent);
    reduction.launch(pass, format_args!("direct_filter_{}", x.ty), Visits::Once, arguments)
}

fn arguments(piece: &Convolution, points: Points, blend: Blend) -> Result<Direct> {
    let Convolution { x, filter, y, window, .. } = piece;
    let x_filter_y = [Images::of(x)?, Images::of(filter)?, Images::of(y)?];
    let group_channels = piece.group_channels().map(Divisor::new);
    Ok(Direct { points, window: window.between(x, y), x_filter_y, group_channels, blend })
}
