//! Convolution and its two gradients, for both of cuDNN's interfaces.
//!
//! There are three ways: kernels of our own for groups of very few channels (`direct`), a tuned kernel of MIOpen's
//! where it has one (`tuned`), and else products of matrices (`products`).

mod direct;
mod pieces;
mod products;
mod tuned;

pub use products::unfold_all;
pub use rocm_libraries::convolution::Direction;

use super::ops::activation::{Activation, Function, Term};
use super::ops::window::{Slide, Window, images};
use super::walk::Blend;
use super::{Pass, Tensor};
use crate::module::Module;
use crate::prelude::*;

static MODULE: Module = module!("dnn_convolution");

/// What a convolution's descriptor says. Each list has an entry for each spatial axis.
#[derive(Clone, Default)]
pub struct Geometry {
    pub before: Vec<usize>,
    pub after: Vec<usize>,
    pub strides: Vec<usize>,
    pub dilations: Vec<usize>,
    /// It is a true convolution, and no cross-correlation.
    pub flips: bool,
}

impl Geometry {
    fn slides(&self, filter: &Tensor) -> Result<Vec<Slide>> {
        let rank = self.strides.len();
        ensure(
            filter.rank() == 2 + rank && [&self.before, &self.after, &self.dilations].iter().all(|it| it.len() == rank),
        )?;
        let slide = |axis: usize| {
            Slide::new(filter.sizes()[2 + axis], self.strides[axis], self.dilations[axis], self.before[axis])
        };
        (0..rank).map(slide).collect()
    }

    pub fn output_sizes(&self, x: &Tensor, filter: &Tensor) -> Result<Vec<usize>> {
        let slides = self.slides(filter)?;
        ensure(x.rank() == filter.rank())?;
        let spatial =
            slides.iter().enumerate().map(|(axis, slide)| slide.outputs(x.sizes()[2 + axis], self.after[axis]));
        [Ok(x.sizes()[0]), Ok(filter.sizes()[0])].into_iter().chain(spatial).collect()
    }
}

/// In a backward direction, y and the result are gradients. The tensors have five axes.
#[derive(Clone, Copy)]
pub struct Convolution {
    pub direction: Direction,
    pub x: Tensor,
    /// Its first axes are the output channel, and the input channel within the group.
    pub filter: Tensor,
    pub y: Tensor,
    window: Window,
    /// Sums may be taken in an order that changes from run to run.
    pub may_vary: bool,
}

impl Convolution {
    pub fn new(direction: Direction, geometry: &Geometry, [x, filter, y]: [Tensor; 3]) -> Result<Self> {
        ensure(y.sizes() == geometry.output_sizes(&x, &filter)?)?;
        let Window(slides) = Window::new(&geometry.slides(&filter)?)?;
        let window = Window(if geometry.flips { slides.map(Slide::flipped) } else { slides });
        let (x, filter, y) = (images(x)?, images(filter)?, images(y)?);
        let convolution = Self { direction, x, filter, y, window, may_vary: false };
        ensure(x.sizes()[1].is_multiple_of(filter.sizes()[1]) && y.sizes()[1].is_multiple_of(convolution.groups()))?;
        ensure(x.ty == filter.ty && x.ty == y.ty).map(|()| convolution)
    }

    pub fn groups(&self) -> usize {
        self.x.sizes()[1] / self.filter.sizes()[1]
    }

    /// A group's channels in x and in y.
    fn group_channels(&self) -> [usize; 2] {
        [self.filter.sizes()[1], self.filter.sizes()[0] / self.groups()]
    }

    pub fn result_mut(&mut self) -> &mut Tensor {
        match self.direction {
            Direction::Forward => &mut self.y,
            Direction::Data => &mut self.x,
            Direction::Filter => &mut self.filter,
        }
    }

    pub fn result(mut self) -> Tensor {
        *self.result_mut()
    }

    fn with_result(mut self, result: Tensor) -> Self {
        *self.result_mut() = result;
        self
    }

    pub fn run(&self, pass: &mut Pass, blend: Blend) -> Result {
        pass.scope(|pass| {
            if direct::suits(self) {
                direct::run(pass, self, blend)
            } else if let Some(tuned) = tuned::find(pass, self)? {
                tuned.run(pass, self, blend)
            } else {
                products::run(pass, self, blend)
            }
        })
    }

    /// Sets the result to the activation of alpha times the convolution, plus the addends.
    pub fn run_fused(&self, pass: &mut Pass, alpha: f64, addends: &[Term], activation: Activation) -> Result {
        let result = self.result();
        // Programs leave garbage in an addend whose factor is zero.
        let addends = addends.iter().filter(|&&(_, factor)| factor != 0.0);
        let mut terms = addends.map(|&(addend, factor)| Ok((images(addend)?, factor))).collect::<Result<Vec<_>>>()?;
        let is_in_place = terms.iter().any(|(addend, _)| addend.address == result.address);
        // Addresses mean nothing while a workspace is sized, so any addend that might be the result gets room.
        let might_be = terms.iter().any(|(addend, _)| addend.sizes() == result.sizes());
        let spare = if might_be { pass.arena.place(result.compacted(result.ty)) } else { result };
        let sums = if is_in_place { spare } else { result };
        self.with_result(sums).run(pass, Blend::new(alpha, 0.0))?;
        if terms.is_empty() && activation.function == Function::Identity {
            return Ok(());
        }
        terms.push((sums, 1.0));
        activation.forward(pass, &terms, result, Blend::SET)
    }
}
