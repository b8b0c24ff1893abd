//! Dropout. Each use draws a key from the generator's state, and the mask follows from that key.
//!
//! So the way back needs only the key, and a graph gets a new mask at each launch.

use super::elementwise::{MODULE, store};
use super::ensure_alike;
use crate::dnn::walk::{Real, Walk};
use crate::dnn::{Pass, Tensor};
use crate::prelude::*;

pub const STATE_BYTES: usize = 16;
pub const KEY_BYTES: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub probability: f32,
    /// Null if the program gave none.
    pub state: usize,
    pub seed: u64,
}

arguments! {
    MODULE:
    struct DrawKey { state: usize, key: usize }
    struct Masking { walk: Walk<3>, to: usize, from: usize, key: usize, threshold: u64, scale: Real }
}

impl Dropout {
    pub fn seed(&self, pass: &mut Pass) -> Result {
        store(pass, &[self.seed as u32 as usize, (self.seed >> 32) as usize, 0, 0], self.state)
    }

    pub fn draw_key(&self, pass: &mut Pass, key: usize) -> Result {
        if self.probability == 0.0 {
            return Ok(());
        }
        ensure(self.state != 0)?;
        pass.launch_threads(format_args!("draw_key"), 1, &DrawKey { state: self.state, key })
    }

    /// It is its own gradient.
    pub fn apply(&self, pass: &mut Pass, key: usize, from: Tensor, to: Tensor) -> Result {
        ensure_alike(&[from, to])?;
        let (walk, probability) = (Walk::new([to, from, to.numbering()])?, f64::from(self.probability));
        let (threshold, scale) = ((probability * 2f64.powi(32)) as u64, Real::new(1.0 / (1.0 - probability)));
        let arguments = Masking { walk, to: to.address, from: from.address, key, threshold, scale };
        pass.launch(format_args!("dropout_{}", to.ty), walk.blocks(), &arguments)
    }
}
