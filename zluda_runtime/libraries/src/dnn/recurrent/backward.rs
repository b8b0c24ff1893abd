//! The gradients of a recurrent network. Those of the data come first, and leave on the tape what the weights' need.

use super::forward::load;
use super::tape::{Run, Step};
use super::{Cell, MODULE, Network, Sequences, States, Tape, Weights, all_rows};
use crate::dnn::ops::address;
use crate::dnn::ops::elementwise::{converted, copy, upload};
use crate::dnn::ops::product::{multiply, transposed};
use crate::dnn::ops::reduce::Reducer;
use crate::dnn::pass::Arena;
use crate::dnn::walk::Blend;
use crate::dnn::{Pass, Tensor};
use crate::prelude::*;

arguments! {
    MODULE:
    struct Backward { step: Step, output: usize, hidden: usize, memory: usize, products: [usize; 2] }
}

/// What to do with the old contents of the weights' gradients.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gradients {
    Add,
    Set,
}

impl Network {
    /// As for [`forward`](Self::forward), with the gradient of each thing in its place.
    pub fn backward_data(
        &self,
        pass: &mut Pass,
        [(x, dx), (y, dy)]: [(&Sequences, usize); 2],
        [first, last]: [States; 2],
        weights: usize,
        reserve: usize,
    ) -> Result {
        self.check(x, y, &[first, last])?;
        let tape = Tape::new(self, x, true, &mut Arena::at(reserve));
        let (weights, lengths, wide) = (self.weights(weights).0, upload(pass, &x.lengths)?, self.ty.wide());
        let padded = pass.arena.place(tape.activations[self.layers]);
        y.read(pass, lengths, dy, padded)?;
        // The layers take turns with these.
        let (mut output, mut spare) = (converted(pass, padded, wide)?, pass.arena.place(padded.with_type(wide)));
        let states = [self.outputs, self.hidden].map(|width| pass.arena.packed(wide, &[1, x.lengths.len(), width]));
        let state_count = if self.cell == Cell::Lstm { 2 } else { 1 };

        for layer in (0..self.layers).rev() {
            let input = if layer == 0 { pass.arena.place(tape.activations[0].with_type(wide)) } else { spare };
            for (direction, index) in (layer * self.directions..(layer + 1) * self.directions).rev().enumerate() {
                let (run, weights) = (&tape.runs[index], &weights[index]);
                if self.drops_after(index) {
                    self.dropout.apply(pass, tape.keys[layer], output, output)?;
                }
                for (state, given) in states.into_iter().zip(last).take(state_count) {
                    load(pass, given.map(|given| given.slice(index)), state)?;
                }
                pass.scope(|pass| self.run_backward(pass, run, weights, (x, lengths), run.share(output), states))?;
                for (state, wanted) in states.into_iter().zip(first).take(state_count) {
                    wanted.map_or(Ok(()), |wanted| copy(pass, state, wanted.slice(index), Blend::SET))?;
                }
                let (gates, blend) = (run.gradients[0], Blend::term(direction));
                match weights.input {
                    Some(matrix) => multiply(pass, all_rows(gates), matrix, all_rows(input), blend)?,
                    None => Reducer::SUM.run(pass, self.by_gate(gates), self.by_gate(input), blend)?,
                }
            }
            (output, spare) = (input, output);
        }
        let padded = converted(pass, output, self.ty)?;
        x.write(pass, lengths, padded, dx)
    }

    /// Takes the gradients of the two states from after the last step to before the first.
    fn run_backward(
        &self,
        pass: &mut Pass,
        run: &Run,
        weights: &Weights,
        (x, lengths): (&Sequences, usize),
        output: Tensor,
        [hidden, memory]: [Tensor; 2],
    ) -> Result {
        let unprojected = if self.projects() { pass.arena.place(memory) } else { hidden };
        for time in run.times().rev() {
            let (rows, [from_input, from_state, projected]) = (x.under_way(time), run.gradients);
            // The cell reads `state`, and the product with the matrix goes on to `earlier`.
            let mut step = |cell, output: Option<Tensor>, state, products: [Tensor; 2], (matrix, earlier, blend)| {
                let (shape, products) = (output.unwrap_or(state), products.map(|it| it.slice(time)));
                let arguments = Backward {
                    step: run.step(self, cell, lengths, time, &shape),
                    output: address(output),
                    hidden: state.address,
                    memory: memory.address,
                    products: products.map(|it| it.address),
                };
                pass.launch_threads(format_args!("recurrent_backward_{}", self.ty), shape.count(), &arguments)?;
                let [product, earlier]: [Tensor; 2] = [products[1], earlier].map(|it| it.narrowed(1, 0..rows));
                if rows == 0 { Ok(()) } else { multiply(pass, product, matrix, earlier, blend) }
            };
            let mut output = Some(output.slice(time));
            if let Some(matrix) = weights.projection {
                step(Cell::Projection, output.take(), hidden, [projected; 2], (matrix, unprojected, Blend::SET))?;
            }
            step(self.cell, output, unprojected, [from_input, from_state], (weights.recurrent, hidden, Blend::ADD))?;
        }
        Ok(())
    }

    /// `start` is that of the gradients, which have the weights' layout.
    pub fn backward_weights(
        &self,
        pass: &mut Pass,
        x: &Sequences,
        start: usize,
        mode: Gradients,
        reserve: usize,
    ) -> Result {
        let tape = Tape::new(self, x, true, &mut Arena::at(reserve));
        let blend = if mode == Gradients::Add { Blend::ADD } else { Blend::SET };
        for (index, (run, weights)) in tape.runs.iter().zip(self.weights(start).0).enumerate() {
            let matrices = [weights.input, Some(weights.recurrent), weights.projection];
            let inputs = [Some(tape.activations[index / self.directions]), Some(run.earlier_hidden()), run.unprojected];
            for ((matrix, input), products) in matrices.into_iter().zip(inputs).zip(run.gradients) {
                if let Some((matrix, input)) = matrix.zip(input) {
                    multiply(pass, transposed(all_rows(products)), all_rows(input), matrix, blend)?;
                }
            }
            for (bias, products) in weights.biases.into_iter().zip(run.gradients) {
                bias.map_or(Ok(()), |bias| Reducer::SUM.run(pass, all_rows(products), bias, blend))?;
            }
        }
        Ok(())
    }
}
