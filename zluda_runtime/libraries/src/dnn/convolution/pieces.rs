//! Cuts a convolution into smaller ones, which bounds its temporary memory and keeps its offsets within 32 bits.

use std::ops::Range;

use super::{Convolution, Direction};
use crate::dnn::Pass;
use crate::dnn::ops::elementwise::by_way_of;
use crate::dnn::walk::Blend;
use crate::prelude::*;

/// A product of this much input fills any GPU.
const MOST_BYTES: usize = 64 << 20;

/// Has `run` do each piece. `bytes` gives the temporary memory that a piece would need.
pub fn in_pieces(
    pass: &mut Pass,
    whole: &Convolution,
    blend: Blend,
    bytes: impl Fn(&Convolution) -> usize,
    run: impl Fn(&mut Pass, &Convolution, Blend) -> Result,
) -> Result {
    let mut pieces = Vec::new();
    cut(*whole, &bytes, &mut pieces);
    if whole.direction != Direction::Filter || pieces.len() == 1 {
        return pieces.iter().try_for_each(|piece| pass.scope(|pass| run(pass, piece, blend)));
    }
    // Every piece adds to the filter's gradient, which must be rounded only once.
    by_way_of(pass, whole.filter.compacted(whole.filter.ty.wide()), (whole.filter, blend), |pass, sums| {
        let mut pieces = pieces.iter().map(|piece| piece.with_result(sums)).enumerate();
        pieces.try_for_each(|(index, piece)| pass.scope(|pass| run(pass, &piece, Blend::term(index))))
    })
}

/// Cuts along the outermost axis that it can: the batch, or else a spatial one.
fn cut(whole: Convolution, bytes: &impl Fn(&Convolution) -> usize, pieces: &mut Vec<Convolution>) {
    let is_addressable = whole.x.is_addressable() && whole.y.is_addressable();
    let count = bytes(&whole).div_ceil(MOST_BYTES).max(if is_addressable { 1 } else { 2 });
    let images = if whole.direction == Direction::Data { whole.x } else { whole.y };
    let can_help = |&axis: &usize| count > 1 && images.sizes()[axis] > 1 && (is_addressable || axis == 0);
    let Some(axis) = [0, 2, 3, 4].into_iter().find(can_help) else { return pieces.push(whole) };
    let (size, length) = (images.sizes()[axis], images.sizes()[axis].div_ceil(count));
    for start in (0..size).step_by(length) {
        cut(part(whole, axis, start..size.min(start + length)), bytes, pieces);
    }
}

/// The range is of x for its own gradient, and else of y.
fn part(mut piece: Convolution, axis: usize, range: Range<usize>) -> Convolution {
    if axis == 0 {
        return Convolution { x: piece.x.narrowed(0, range.clone()), y: piece.y.narrowed(0, range), ..piece };
    }
    let slide = &mut piece.window.0[axis - 2];
    let mut outputs = range.clone();
    if piece.direction == Direction::Data {
        // The outputs that read those inputs, and at least one.
        let last = piece.y.sizes()[axis] as isize - 1;
        let output = |input: usize, tap: isize| {
            (input as isize + slide.padding - tap).div_euclid(slide.stride as isize).clamp(0, last) as usize
        };
        outputs = output(range.start, slide.reach().max(0))..output(range.end - 1, slide.reach().min(0)) + 1;
        slide.padding += range.start as isize;
        piece.x = piece.x.narrowed(axis, range);
    }
    slide.padding -= (outputs.start * slide.stride) as isize;
    Convolution { y: piece.y.narrowed(axis, outputs), ..piece }
}
