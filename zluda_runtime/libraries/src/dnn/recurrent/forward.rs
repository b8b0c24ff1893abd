//! The way forward through a recurrent network.

use super::tape::{Run, Step};
use super::{Cell, MODULE, Network, Sequences, States, Tape, Weights, all_rows};
use crate::dnn::ops::address;
use crate::dnn::ops::elementwise::{copy, fill, upload};
use crate::dnn::ops::product::{multiply, transposed};
use crate::dnn::pass::Arena;
use crate::dnn::walk::Blend;
use crate::dnn::{Pass, Tensor};
use crate::prelude::*;

arguments! {
    MODULE:
    struct Forward { step: Step, recurrent: usize, biases: [usize; 2], output: usize }
}

impl Network {
    /// The sequences come with their addresses, and the states are the first and the last. Training has a `reserve`.
    pub fn forward(
        &self,
        pass: &mut Pass,
        [(x, x_address), (y, y_address)]: [(&Sequences, usize); 2],
        [first, last]: [States; 2],
        weights: usize,
        reserve: Option<usize>,
    ) -> Result {
        self.check(x, y, &[first, last])?;
        let tape = match reserve {
            Some(reserve) => Tape::new(self, x, true, &mut Arena::at(reserve)),
            None => Tape::new(self, x, false, &mut pass.arena),
        };
        let (weights, lengths) = (self.weights(weights).0, upload(pass, &x.lengths)?);
        x.read(pass, lengths, x_address, tape.activations[0])?;
        for (index, (run, weights)) in tape.runs.iter().zip(&weights).enumerate() {
            let (layer, [start, end]) = (index / self.directions, run.ends());
            let (input, output) = (tape.activations[layer], tape.activations[layer + 1]);
            let states = [Some(run.hidden), run.memory.filter(|_| self.cell == Cell::Lstm)];
            for (states, given) in states.into_iter().zip(first).filter_map(|(states, given)| Some((states?, given))) {
                load(pass, given.map(|given| given.slice(index)), states.slice(start))?;
            }
            pass.scope(|pass| self.run_forward(pass, run, weights, (x, lengths), input, run.share(output)))?;
            for (states, wanted) in states.into_iter().zip(last).filter_map(|(states, wanted)| states.zip(wanted)) {
                copy(pass, states.slice(end), wanted.slice(index), Blend::SET)?;
            }
            if reserve.is_some() && self.drops_after(index) {
                self.dropout.draw_key(pass, tape.keys[layer])?;
                self.dropout.apply(pass, tape.keys[layer], output, output)?;
            }
        }
        y.write(pass, lengths, tape.activations[self.layers], y_address)
    }

    /// Whether this run completes a layer whose output has dropout.
    pub(super) fn drops_after(&self, run: usize) -> bool {
        self.dropout.probability > 0.0 && (run + 1).is_multiple_of(self.directions) && run + 1 < self.runs()
    }

    fn run_forward(
        &self,
        pass: &mut Pass,
        run: &Run,
        weights: &Weights,
        (x, lengths): (&Sequences, usize),
        input: Tensor,
        output: Tensor,
    ) -> Result {
        match weights.input {
            Some(matrix) => multiply(pass, all_rows(input), transposed(matrix), all_rows(run.gates), Blend::SET)?,
            None => copy(pass, self.by_gate(input), self.by_gate(run.gates), Blend::SET)?,
        }
        let products = pass.arena.place(run.gates.slice(0));
        let projected = pass.arena.packed(products.ty, output.slice(0).sizes());
        for time in run.times() {
            let rows = x.under_way(time);
            let mut step =
                |cell, [state, matrix, product]: [Tensor; 3], biases: [Option<Tensor>; 2], output: Tensor| {
                    if rows > 0 {
                        let [state, product] = [state, product].map(|it| it.narrowed(1, 0..rows));
                        multiply(pass, state, transposed(matrix), product, Blend::SET)?;
                    }
                    let (step, biases) = (run.step(self, cell, lengths, time, &output), biases.map(address));
                    let arguments = Forward { step, recurrent: product.address, biases, output: output.address };
                    pass.launch_threads(format_args!("recurrent_forward_{}", self.ty), output.count(), &arguments)
                };
            let (state, cells) = (run.earlier_hidden().slice(time), run.unprojected.unwrap_or(output).slice(time));
            step(self.cell, [state, weights.recurrent, products], weights.biases, cells)?;
            if let Some(matrix) = weights.projection {
                step(Cell::Projection, [cells, matrix, projected], [None; 2], output.slice(time))?;
            }
        }
        Ok(())
    }

    /// A packed tensor by row, gate and hidden unit. An input that is skipped has one gate, and so broadcasts.
    pub(super) fn by_gate(&self, tensor: Tensor) -> Tensor {
        let &[_, rows, width] = all_rows(tensor).sizes() else { return tensor };
        Tensor::packed(tensor.ty, &[rows, width / self.hidden, self.hidden]).at(tensor.address)
    }
}

/// A state that the program does not give is zero.
pub(super) fn load(pass: &mut Pass, given: Option<Tensor>, state: Tensor) -> Result {
    match given {
        Some(given) => copy(pass, given, state, Blend::SET),
        None => fill(pass, state, 0.0),
    }
}
