//! What one pass through a network leaves for the next. In training it is the program's reserve space.

use super::{Cell, Network, Sequences};
use crate::dnn::ops::address;
use crate::dnn::ops::dropout::KEY_BYTES;
use crate::dnn::pass::Arena;
use crate::dnn::walk::{Divisor, Real};
use crate::dnn::{Tensor, Type};

pub struct Tape {
    /// Each layer's input, and then the last one's output.
    pub(super) activations: Vec<Tensor>,
    /// Those of the dropout after each layer.
    pub(super) keys: Vec<usize>,
    pub(super) runs: Vec<Run>,
}

/// The record of one layer in one direction.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub is_reversed: bool,
    pub gates: Tensor,
    /// These two have the states between the steps, and so an entry more.
    pub hidden: Tensor,
    pub memory: Option<Tensor>,
    /// An LSTM's output before its projection.
    pub unprojected: Option<Tensor>,
    /// The gradients of the products with the input, with the state, and with the projection. Only training has them.
    pub gradients: [Tensor; 3],
}

impl Tape {
    pub fn new(network: &Network, x: &Sequences, is_training: bool, arena: &mut Arena) -> Self {
        let (ty, steps, batch) = (network.ty, x.steps, x.lengths.len());
        let mut activations: Vec<Tensor> = Vec::new();
        for layer in 0..=network.layers {
            // Inference lets the layers take turns with two.
            let reused = (!is_training && layer > 2).then(|| activations[layer - 2]);
            activations.push(reused.unwrap_or_else(|| arena.packed(ty, &[steps, batch, network.width(layer)])));
        }
        let keys = (0..network.layers).map(|_| arena.take(KEY_BYTES)).collect();
        let mut runs: Vec<Run> = Vec::new();
        for index in 0..network.runs() {
            let reused = runs.first().copied().filter(|_| !is_training);
            let run = reused.unwrap_or_else(|| Run::new(network, [steps, batch], is_training, arena));
            runs.push(Run { is_reversed: index % network.directions == 1, ..run });
        }
        Self { activations, keys, runs }
    }

    pub fn training_bytes(network: &Network, x: &Sequences) -> usize {
        let mut arena = Arena::default();
        Self::new(network, x, true, &mut arena);
        arena.peak()
    }
}

impl Run {
    fn new(network: &Network, [steps, batch]: [usize; 2], is_training: bool, arena: &mut Arena) -> Self {
        let Network { cell, ty, hidden, outputs, .. } = *network;
        let mut take =
            |is_needed: bool, ty: Type, steps, width| is_needed.then(|| arena.packed(ty, &[steps, batch, width]));
        let from_input = take(is_training, ty, steps, network.gate_rows()).unwrap_or_default();
        let from_state = take(is_training && cell == Cell::Gru, ty, steps, network.gate_rows()).unwrap_or(from_input);
        let projected = take(is_training && network.projects(), ty, steps, outputs).unwrap_or_default();
        Self {
            is_reversed: false,
            memory: take(matches!(cell, Cell::Lstm | Cell::Gru), ty.wide(), steps + 1, hidden),
            unprojected: take(network.projects(), ty, steps, hidden),
            gates: arena.packed(ty.wide(), &[steps, batch, network.gate_rows()]),
            hidden: arena.packed(ty, &[steps + 1, batch, outputs]),
            gradients: [from_input, from_state, projected],
        }
    }

    fn steps(&self) -> usize {
        self.gates.sizes()[0]
    }

    /// The steps in the order in which they are taken.
    pub fn times(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        let (steps, is_reversed) = (self.steps(), self.is_reversed);
        (0..steps).map(move |step| if is_reversed { steps - 1 - step } else { step })
    }

    /// Of the two entries at the ends of a range of steps, the one before them and the one after.
    pub fn around(&self, steps: std::ops::Range<usize>) -> [usize; 2] {
        if self.is_reversed { [steps.end, steps.start] } else { [steps.start, steps.end] }
    }

    /// The entries of the first state and of the last.
    pub fn ends(&self) -> [usize; 2] {
        self.around(0..self.steps())
    }

    /// The state that each step began with.
    pub fn earlier_hidden(&self) -> Tensor {
        let first = usize::from(self.is_reversed);
        self.hidden.narrowed(0, first..first + self.steps())
    }

    /// Its part of a layer's output.
    pub fn share(&self, output: Tensor) -> Tensor {
        let width = self.hidden.sizes()[2];
        let first = if self.is_reversed { width } else { 0 };
        output.narrowed(2, first..first + width)
    }

    /// `cell` is the network's or its projection, and `output` is where it writes, or that place's gradient.
    pub fn step(&self, network: &Network, cell: Cell, lengths: usize, time: usize, output: &Tensor) -> Step {
        let (batch, width) = (output.sizes()[1], output.sizes()[2]);
        let around =
            |states: Option<Tensor>| self.around(time..time + 1).map(|at| address(states.map(|it| it.slice(at))));
        let gives_state = cell == Cell::Projection || !network.projects();
        Step {
            lengths,
            cell,
            time: time as u32,
            count: (batch * width) as u32,
            gate_count: cell.gates() as u32,
            width: Divisor::new(width),
            output_width: output.strides()[1] as u32,
            gates: self.gates.slice(time).address,
            hidden: around(gives_state.then_some(self.hidden)),
            memory: around(self.memory),
            clip: network.clip.map(Real::new),
        }
    }
}

#[repr(C)]
pub(super) struct Step {
    lengths: usize,
    cell: Cell,
    time: u32,
    count: u32,
    gate_count: u32,
    width: Divisor,
    output_width: u32,
    gates: usize,
    hidden: [usize; 2],
    memory: [usize; 2],
    clip: [Real; 2],
}
