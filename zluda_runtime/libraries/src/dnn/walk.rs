//! Numbers, and orders in which kernels visit elements. They mirror `common.h` and `reduction.h` in `device/dnn`.

use std::array;
use std::fmt;

use super::pass::{Arguments, BLOCK};
use super::tensor::MOST_AXES;
use super::{Pass, Tensor};
use crate::prelude::*;

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct Real {
    wide: f64,
    narrow: f32,
}

impl Real {
    pub const fn new(value: f64) -> Self {
        Self { wide: value, narrow: value as f32 }
    }

    pub fn get(self) -> f64 {
        self.wide
    }
}

/// result = alpha value + beta result.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct Blend {
    pub alpha: Real,
    pub beta: Real,
}

impl Blend {
    pub const SET: Self = Self::new(1.0, 0.0);
    pub const ADD: Self = Self::new(1.0, 1.0);

    pub const fn new(alpha: f64, beta: f64) -> Self {
        Self { alpha: Real::new(alpha), beta: Real::new(beta) }
    }

    /// For one of several terms of a result.
    pub fn term(index: usize) -> Self {
        if index == 0 { Self::SET } else { Self::ADD }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Divisor {
    value: u32,
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    /// By Granlund and Montgomery's method.
    pub fn new(value: usize) -> Self {
        let shift = value.next_power_of_two().ilog2();
        let multiplier = (((1 << shift) - value) << 32) / value + 1;
        Self { value: value as u32, multiplier: multiplier as u32, shift }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Walk<const K: usize> {
    count: u32,
    rank: u32,
    axes: [Axis<K>; MOST_AXES],
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Axis<const K: usize> {
    size: Divisor,
    strides: [u32; K],
}

/// How many elements a thread loads at once.
const BATCH: usize = 4;

impl<const K: usize> Walk<K> {
    /// In the order of the first tensor's memory. The others must broadcast to it.
    pub fn new(tensors: [Tensor; K]) -> Result<Self> {
        Self::along(&tensors, |_| true)
    }

    fn along(tensors: &[Tensor; K], is_chosen: impl Fn(usize) -> bool) -> Result<Self> {
        ensure(tensors.iter().all(|tensor| tensor.broadcasts_to(&tensors[0])))?;
        tensors.iter().try_for_each(Tensor::check_addressable)?;
        let stride = |tensor: &Tensor, axis: usize| if tensor.sizes()[axis] == 1 { 0 } else { tensor.strides()[axis] };
        let sizes = tensors[0].sizes().iter().enumerate().filter(|&(axis, &size)| size > 1 && is_chosen(axis));
        let mut axes: Vec<_> =
            sizes.map(|(axis, &size)| (size, tensors.each_ref().map(|it| stride(it, axis)))).collect();
        axes.sort_by_key(|(_, strides)| strides[0]);
        // Each axis that is left costs a division.
        axes.dedup_by(|(outer_size, outer), (size, inner)| {
            let continues = *outer == inner.map(|stride| stride * *size);
            *size *= if continues { *outer_size } else { 1 };
            continues
        });
        Ok(Self::of_axes(&axes))
    }

    /// From the size and strides of each, the fastest first.
    pub fn of_axes(axes: &[(usize, [usize; K])]) -> Self {
        let axis = |index| {
            let (size, strides) = axes.get(index).copied().unwrap_or((1, [0; K]));
            Axis { size: Divisor::new(size), strides: strides.map(|stride| stride as u32) }
        };
        let count = axes.iter().map(|&(size, _)| size as u32).product();
        Self { count, rank: axes.len().max(1) as u32, axes: array::from_fn(axis) }
    }

    fn count(&self) -> usize {
        self.count as usize
    }

    /// The grid of a kernel that calls `each`.
    pub fn blocks(&self) -> [usize; 2] {
        [self.count().div_ceil(BLOCK * BATCH), 1]
    }
}

/// Calls `body` with parts of the tensors that a [`Walk`] can cover. The others must broadcast to the first.
pub fn in_parts<const K: usize>(tensors: [Tensor; K], body: &mut impl FnMut([Tensor; K]) -> Result) -> Result {
    let too_large = tensors.iter().find(|tensor| !tensor.is_addressable());
    let extent = |&(_, (size, stride)): &(usize, (usize, usize))| (size - 1) * stride.max(1);
    let Some((axis, (size, _))) = too_large.and_then(|tensor| tensor.axes().enumerate().max_by_key(extent)) else {
        return body(tensors);
    };
    ensure(tensors.iter().all(|tensor| tensor.broadcasts_to(&tensors[0])))?;
    [0..size / 2, size / 2..size].into_iter().try_for_each(|half| {
        in_parts(tensors.map(|it| if it.sizes()[axis] == 1 { it } else { it.narrowed(axis, half.clone()) }), body)
    })
}

#[repr(u32)]
#[derive(Clone, Copy)]
enum Phase {
    Whole,
    Partial,
    Finish,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Reduction<const K: usize> {
    kept: Walk<K>,
    reduced: Walk<K>,
    lane_bits: u32,
    lanes_are_adjacent: u32,
    splits: u32,
    phase: Phase,
    partials: usize,
}

/// What a reduction's kernel does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visits {
    /// It stores the totals.
    Once,
    /// It goes through the elements again with their totals.
    Twice,
    /// It has been given the totals.
    WithoutTotal,
}

impl<const K: usize> Reduction<K> {
    /// The tensors are as for a [`Walk`].
    pub fn new(tensors: [Tensor; K], is_reduced: impl Fn(usize) -> bool) -> Result<Self> {
        let (kept, reduced) = (Walk::along(&tensors, |axis| !is_reduced(axis))?, Walk::along(&tensors, is_reduced)?);
        Ok(Self::of_walks(kept, reduced, reduced.axes[0].strides[0] < kept.axes[0].strides[0]))
    }

    /// Neighbouring threads take neighbouring elements: those of one result, or else of different ones.
    pub fn of_walks(kept: Walk<K>, reduced: Walk<K>, lanes_are_adjacent: bool) -> Self {
        /// Enough to fill the largest GPU.
        const BLOCKS: usize = 1024;
        /// A thread's elements must outweigh the cost of merging.
        const LEAST_SHARE: usize = 32;
        const WAVE: usize = 64;
        let side_by_side = if lanes_are_adjacent { 1 } else { kept.count().next_power_of_two().min(WAVE) };
        let lanes = reduced.count().div_ceil(2 * BATCH).next_power_of_two().min(BLOCK / side_by_side);
        let blocks = kept.count().div_ceil(BLOCK / lanes);
        // In the second launch, each lane reads its share of the partial results.
        let splits = (BLOCKS / blocks).min(reduced.count() / (lanes * LEAST_SHARE)).clamp(1, lanes * LEAST_SHARE);
        let (lane_bits, lanes_are_adjacent, splits) = (lanes.ilog2(), lanes_are_adjacent.into(), splits as u32);
        Self { kept, reduced, lane_bits, lanes_are_adjacent, splits, phase: Phase::Whole, partials: 0 }
    }

    pub fn launch<A: Arguments>(
        self,
        pass: &mut Pass,
        kernel: fmt::Arguments,
        visits: Visits,
        arguments: impl Fn(Self) -> A,
    ) -> Result {
        const LARGEST_PARTIAL: usize = 32;
        let (blocks, splits) = (self.kept.count().div_ceil(BLOCK >> self.lane_bits), self.splits as usize);
        if splits == 1 || visits == Visits::WithoutTotal {
            return pass.launch(kernel, [blocks, splits], &arguments(self));
        }
        pass.scope(|pass| {
            let partials = pass.arena.take(self.kept.count() * splits * LARGEST_PARTIAL);
            pass.launch(kernel, [blocks, splits], &arguments(Self { phase: Phase::Partial, partials, ..self }))?;
            let blocks = [blocks, if visits == Visits::Twice { splits } else { 1 }];
            pass.launch(kernel, blocks, &arguments(Self { phase: Phase::Finish, partials, ..self }))
        })
    }
}
