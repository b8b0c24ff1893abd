//! Batch normalisation and local response normalisation.

use super::{address, ensure_alike};
use crate::dnn::walk::{Blend, Real, Reduction, Visits, Walk};
use crate::dnn::{Pass, Tensor};
use crate::module::Module;
use crate::prelude::*;

static MODULE: Module = module!("dnn_normalize");

arguments! {
    MODULE:
    struct BatchNormForward {
        reduction: Reduction<3>,
        x: usize,
        y: usize,
        affine: [usize; 2],
        running: [usize; 2],
        saved: [usize; 2],
        blend: Blend,
        averaging: Blend,
        epsilon: Real,
        is_training: u32,
    }
    struct BatchNormBackward {
        reduction: Reduction<4>,
        x_dy_dx: [usize; 3],
        scale: usize,
        saved: [usize; 2],
        gradients: [usize; 2],
        blends: [Blend; 2],
    }
    struct LocalResponse {
        walk: Walk<4>,
        result_x_dy: [usize; 3],
        channel_strides: [u32; 2],
        channels: u32,
        behind: u32,
        ahead: u32,
        alpha: Real,
        beta: Real,
        bias: Real,
        blend: Blend,
    }
}

#[derive(Clone, Copy)]
pub struct BatchNorm {
    pub x: Tensor,
    /// The layout of every parameter and statistic. Its axes of size 1 are those that are averaged over.
    pub parameters: Tensor,
    pub epsilon: f64,
}

/// The addresses of a mean, and of a variance or the inverse of its root. Both may be null.
pub type Pair = [usize; 2];

#[derive(Clone, Copy)]
pub enum Statistics {
    Given {
        estimated: Pair,
    },
    /// `weight` is that of this batch in the running averages.
    Measured {
        running: Pair,
        weight: f64,
        saved: Pair,
    },
}

impl BatchNorm {
    fn reduction<const K: usize>(&self, tensors: [Tensor; K]) -> Result<Reduction<K>> {
        ensure_alike(&tensors[..K - 1])?;
        ensure(
            self.epsilon >= 0.0 && self.parameters.ty == self.x.ty.wide() && self.parameters.broadcasts_to(&self.x),
        )?;
        Reduction::new(tensors, |axis| self.parameters.sizes()[axis] == 1)
    }

    /// `affine` has the addresses of the scale and the bias. Without y, it only finds the statistics.
    pub fn forward(
        &self,
        pass: &mut Pass,
        affine: [usize; 2],
        statistics: Statistics,
        y: Option<Tensor>,
        blend: Blend,
    ) -> Result {
        let (running, weight, saved, visits) = match statistics {
            Statistics::Given { estimated } => (estimated, 0.0, [0; 2], Visits::WithoutTotal),
            Statistics::Measured { running, weight, saved } => {
                (running, weight, saved, if y.is_some() { Visits::Twice } else { Visits::Once })
            }
        };
        let arguments = |reduction| BatchNormForward {
            reduction,
            x: self.x.address,
            y: address(y),
            affine,
            running,
            saved,
            blend,
            averaging: Blend::new(weight, 1.0 - weight),
            epsilon: Real::new(self.epsilon),
            is_training: (visits != Visits::WithoutTotal).into(),
        };
        let reduction = self.reduction([self.x, y.unwrap_or(self.x), self.parameters])?;
        reduction.launch(pass, format_args!("batch_norm_forward_{}", self.x.ty), visits, arguments)
    }

    /// `gradients` are those of the scale and the bias. The first blend is for dx, and the second for those.
    pub fn backward(
        &self,
        pass: &mut Pass,
        scale: usize,
        saved: Option<Pair>,
        [dy, dx]: [Tensor; 2],
        gradients: [usize; 2],
        blends: [Blend; 2],
    ) -> Result {
        let Some(saved) = saved else {
            let saved = [(); 2].map(|()| pass.arena.place(self.parameters).address);
            self.forward(pass, [0; 2], Statistics::Measured { running: [0; 2], weight: 0.0, saved }, None, Blend::SET)?;
            return self.backward(pass, scale, Some(saved), [dy, dx], gradients, blends);
        };
        let x_dy_dx = [self.x, dy, dx].map(|tensor| tensor.address);
        let arguments = |reduction| BatchNormBackward { reduction, x_dy_dx, scale, saved, gradients, blends };
        let reduction = self.reduction([self.x, dy, dx, self.parameters])?;
        reduction.launch(pass, format_args!("batch_norm_backward_{}", self.x.ty), Visits::Twice, arguments)
    }
}

/// y = x / (bias + alpha * the mean square of the nearest channels) ^ beta.
#[derive(Clone, Copy)]
pub struct Lrn {
    pub channels: u32,
    pub alpha: f64,
    pub beta: f64,
    pub bias: f64,
}

impl Default for Lrn {
    fn default() -> Self {
        Self { channels: 5, alpha: 1e-4, beta: 0.75, bias: 2.0 }
    }
}

impl Lrn {
    /// With dy, the result is dx, and else y.
    pub fn run(&self, pass: &mut Pass, x: Tensor, dy: Option<Tensor>, result: Tensor, blend: Blend) -> Result {
        let (direction, dy) = dy.map_or(("forward", x), |dy| ("backward", dy));
        ensure_alike(&[result, x, dy]).and(ensure(x.rank() > 1))?;
        let channel = Tensor::new(x.ty, x.axes().enumerate().map(|(axis, (size, _))| (size, (axis == 1).into())));
        let walk = Walk::new([result, x, dy, channel])?;
        let arguments = LocalResponse {
            walk,
            result_x_dy: [result, x, dy].map(|tensor| tensor.address),
            channel_strides: [x, dy].map(|tensor| tensor.strides()[1] as u32),
            channels: x.sizes()[1] as u32,
            behind: (self.channels - 1) / 2,
            ahead: self.channels / 2,
            alpha: Real::new(self.alpha / f64::from(self.channels)),
            beta: Real::new(self.beta),
            bias: Real::new(self.bias),
            blend,
        };
        pass.launch(format_args!("local_response_{direction}_{}", x.ty), walk.blocks(), &arguments)
    }
}
