//! Recurrent networks, as rocBLAS's products with a kernel of our own for each step.
//!
//! MIOpen's have another layout of weights, no projections and no padded sequences. Every tensor here has three axes,
//! and those that change with time have that first, then the sequence, and then the vector.

mod backward;
mod forward;
mod sequences;
mod tape;

pub use backward::Gradients;
pub use sequences::{Packing, Sequences};
pub use tape::Tape;

use super::ops::dropout::Dropout;
use super::{Tensor, Type};
use crate::module::Module;
use crate::prelude::*;

static MODULE: Module = module!("dnn_recurrent");

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell {
    Relu,
    Tanh,
    Lstm,
    Gru,
    /// What follows an LSTM whose output is narrower than its memory.
    Projection,
}

impl Cell {
    pub fn gates(self) -> usize {
        match self {
            Self::Relu | Self::Tanh | Self::Projection => 1,
            Self::Gru => 3,
            Self::Lstm => 4,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Network {
    pub cell: Cell,
    pub ty: Type,
    /// The widths of the first layer's input, of a cell, and of what it gives.
    pub inputs: usize,
    pub hidden: usize,
    pub outputs: usize,
    pub layers: usize,
    pub directions: usize,
    /// For the products with the input and with the state.
    pub has_biases: [bool; 2],
    /// The first layer adds its input to each gate as it is.
    pub skips_input: bool,
    /// The bounds of an LSTM's memory.
    pub clip: [f64; 2],
    /// Between layers.
    pub dropout: Dropout,
}

/// Those of one layer in one direction. The gates' rows follow each other.
#[derive(Clone, Copy)]
pub struct Weights {
    pub input: Option<Tensor>,
    pub recurrent: Tensor,
    pub projection: Option<Tensor>,
    pub biases: [Option<Tensor>; 2],
}

/// The hidden state and an LSTM's memory, by layer and direction. What is missing is zero, or is not wanted.
pub type States = [Option<Tensor>; 2];

impl Network {
    /// What cuDNN calls pseudo-layers: each layer in each direction.
    pub fn runs(&self) -> usize {
        self.layers * self.directions
    }

    fn gate_rows(&self) -> usize {
        self.cell.gates() * self.hidden
    }

    fn projects(&self) -> bool {
        self.outputs != self.hidden
    }

    /// The width of a layer's input, or of the last one's output.
    fn width(&self, layer: usize) -> usize {
        if layer == 0 { self.inputs } else { self.outputs * self.directions }
    }

    /// Those of each run, and their bytes. Saved models depend on this layout: all matrices, and then all biases.
    pub fn weights(&self, start: usize) -> (Vec<Weights>, usize) {
        let mut bytes = 0;
        let mut next = |rows, columns| {
            let matrix = Tensor::packed(self.ty, &[1, rows, columns]).at(start + bytes);
            bytes += matrix.bytes();
            matrix
        };
        let matrices = |run| {
            let layer = run / self.directions;
            let input = (layer > 0 || !self.skips_input).then(|| next(self.gate_rows(), self.width(layer)));
            let recurrent = next(self.gate_rows(), self.outputs);
            let projection = self.projects().then(|| next(self.outputs, self.hidden));
            Weights { input, recurrent, projection, biases: [None; 2] }
        };
        let mut all: Vec<Weights> = (0..self.runs()).map(matrices).collect();
        for weights in &mut all {
            weights.biases = self.has_biases.map(|has_one| has_one.then(|| next(1, self.gate_rows())));
        }
        (all, bytes)
    }

    fn check(&self, x: &Sequences, y: &Sequences, states: &[States]) -> Result {
        ensure(x.steps == y.steps && x.lengths == y.lengths && x.ty == self.ty && y.ty == self.ty)?;
        ensure(x.width == self.inputs && y.width == self.width(self.layers))?;
        let fits = |state: &Option<Tensor>, width| {
            state.is_none_or(|state| state.sizes() == [self.runs(), x.lengths.len(), width] && state.ty == self.ty)
        };
        ensure(states.iter().all(|[hidden, memory]| fits(hidden, self.outputs) && fits(memory, self.hidden)))
    }
}

/// A packed tensor as one matrix, with a row for each step of each sequence.
fn all_rows(tensor: Tensor) -> Tensor {
    Tensor::packed(tensor.ty, &[1, tensor.sizes()[0] * tensor.sizes()[1], tensor.sizes()[2]]).at(tensor.address)
}
