//! The loss of connectionist temporal classification.

use super::elementwise::upload;
use super::reduce::Softmax;
use super::{address, ensure_alike};
use crate::dnn::walk::Blend;
use crate::dnn::{Pass, Tensor};
use crate::module::Module;
use crate::prelude::*;

static MODULE: Module = module!("dnn_ctc");

arguments! {
    MODULE:
    struct Arguments {
        scores: usize,
        gradients: usize,
        costs: usize,
        labels: [usize; 3],
        paths: usize,
        likelihoods: usize,
        starts: usize,
        strides: [[u32; 3]; 2],
        sizes: [u32; 3],
        most_states: u32,
        scores_are_logs: u32,
        skips_impossible: u32,
    }
}

/// Three lists: all sequences' labels, how many each sequence has, and its number of steps.
pub enum Labels {
    Host([Vec<usize>; 3]),
    Device { lists: [usize; 3], longest: usize },
}

pub struct Ctc {
    /// By step, sequence and symbol.
    pub scores: Tensor,
    pub gradients: Option<Tensor>,
    pub costs: usize,
    pub labels: Labels,
    /// Otherwise the scores are probabilities.
    pub applies_softmax: bool,
    /// The gradients of a sequence that no path spells are left alone, and not zeroed.
    pub skips_impossible: bool,
}

impl Ctc {
    pub fn run(&self, pass: &mut Pass) -> Result {
        let (mut scores, gradients) = (self.scores, self.gradients.unwrap_or(self.scores));
        let &[steps, batch, symbols] = scores.sizes() else { return Err(Error::InvalidValue) };
        ensure_alike(&[scores, gradients]).and(scores.check_addressable()).and(gradients.check_addressable())?;
        if scores.ty != scores.ty.wide() {
            return Err(Error::unsupported(format!("the CTC loss of {}", scores.ty)));
        }
        let (labels, longest) = match &self.labels {
            Labels::Device { lists, longest } => (*lists, *longest),
            Labels::Host([labels, lengths, inputs]) => {
                ensure(labels.iter().all(|&label| label < symbols) && inputs.iter().all(|&input| input <= steps))?;
                let longest = lengths.iter().copied().max().unwrap_or(0);
                ([upload(pass, labels)?, upload(pass, lengths)?, upload(pass, inputs)?], longest)
            }
        };
        if self.applies_softmax {
            let logs = pass.arena.packed(scores.ty, scores.sizes());
            let [from, to] = [scores, logs].map(|tensor| tensor.permuted(&[0, 2, 1]));
            Softmax { is_log: true, last_axis: 1 }.forward(pass, from, to, Blend::SET)?;
            scores = logs;
        }
        // Each label takes a step.
        let most_states = 2 * longest.min(steps) + 1;
        let sides = if self.gradients.is_some() { 2 } else { 1 };
        let arguments = Arguments {
            scores: scores.address,
            gradients: address(self.gradients),
            costs: self.costs,
            labels,
            paths: pass.arena.packed(scores.ty, &[sides, batch, steps, most_states]).address,
            likelihoods: pass.arena.packed(scores.ty, &[batch]).address,
            starts: pass.arena.take(batch * size_of::<u32>()),
            strides: [scores, gradients].map(|tensor| std::array::from_fn(|axis| tensor.strides()[axis] as u32)),
            sizes: [steps, batch, symbols].map(|size| size as u32),
            most_states: most_states as u32,
            scores_are_logs: self.applies_softmax.into(),
            skips_impossible: self.skips_impossible.into(),
        };
        pass.launch(format_args!("ctc_paths_{}", scores.ty), [batch, sides], &arguments)?;
        if self.gradients.is_some() {
            pass.launch(format_args!("ctc_gradients_{}", scores.ty), [steps * batch, 1], &arguments)?;
        }
        Ok(())
    }
}
