//! A program's batch of sequences, and the copies between its layout and ours.

use super::MODULE;
use crate::dnn::ops::elementwise::upload;
use crate::dnn::walk::{Divisor, Real};
use crate::dnn::{Pass, Tensor, Type};
use crate::prelude::*;

arguments! {
    MODULE:
    struct Rows {
        program: usize,
        padded: usize,
        lengths: usize,
        starts: usize,
        width: Divisor,
        batch: Divisor,
        count: u32,
        step_rows: u32,
        sequence_rows: u32,
        is_result: u32,
        padding: Real,
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Packing {
    #[default]
    PaddedByStep,
    PaddedBySequence,
    /// By step, with rows only for the sequences that are under way. The longest comes first.
    Packed,
}

#[derive(Clone, Default)]
pub struct Sequences {
    pub ty: Type,
    pub packing: Packing,
    pub steps: usize,
    pub width: usize,
    pub lengths: Vec<usize>,
    /// What a result has after the end of a sequence.
    pub padding: f64,
}

impl Sequences {
    /// The rows of a step that products must cover.
    pub fn under_way(&self, step: usize) -> usize {
        self.lengths.iter().rposition(|&length| length > step).map_or(0, |last| last + 1)
    }

    /// `lengths` is the address of their copy on the device. The padding becomes zero.
    pub fn read(&self, pass: &mut Pass, lengths: usize, program: usize, padded: Tensor) -> Result {
        self.copy(pass, lengths, program, padded, false)
    }

    pub fn write(&self, pass: &mut Pass, lengths: usize, padded: Tensor, program: usize) -> Result {
        self.copy(pass, lengths, program, padded, true)
    }

    fn copy(&self, pass: &mut Pass, lengths: usize, program: usize, padded: Tensor, is_result: bool) -> Result {
        padded.check_addressable()?;
        let batch = self.lengths.len();
        let start = |next: &mut usize, step| Some(std::mem::replace(next, *next + self.under_way(step)));
        let starts = match self.packing {
            Packing::Packed => upload(pass, &(0..self.steps).scan(0, start).collect::<Vec<_>>())?,
            _ => 0,
        };
        let [step_rows, sequence_rows] =
            if self.packing == Packing::PaddedBySequence { [1, self.steps] } else { [batch, 1] };
        let arguments = Rows {
            program,
            padded: padded.address,
            lengths,
            starts,
            width: Divisor::new(self.width),
            batch: Divisor::new(batch),
            count: padded.count() as u32,
            step_rows: step_rows as u32,
            sequence_rows: sequence_rows as u32,
            is_result: is_result.into(),
            padding: Real::new(self.padding),
        };
        pass.launch_threads(format_args!("recurrent_rows_{}", self.ty), padded.count(), &arguments)
    }
}
