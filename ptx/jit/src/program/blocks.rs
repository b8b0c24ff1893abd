//! Which kernels are compiled for the shape of their blocks.
//!
//! The compiler places matrix fragments by what it can prove of addresses and branches, and for that it needs the exact
//! shape. Other kernels would gain too little to pay for a compilation for each.

use ptx_abi::Options;
use ptx_abi::launch::is_valid_block;
use ptx_parser::index::references;

use super::Program;
use super::slice::Slice;
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocks {
    /// One piece of code serves every launch.
    Any,
    /// Each shape gets its own.
    Each {
        /// What to compile for when code is needed before a launch.
        guess: Option<[u32; 3]>,
    },
}

impl Blocks {
    /// [`Options::block`] for a launch.
    pub fn for_launch(self, block: [u32; 3]) -> Option<[u32; 3]> {
        (self != Self::Any).then_some(block)
    }

    pub fn guess(self) -> Option<[u32; 3]> {
        match self {
            Self::Any => None,
            Self::Each { guess } => guess,
        }
    }
}

impl Program {
    /// Reads all the text that the kernel reaches, so the caller should keep the answer.
    pub fn blocks(&self, kernel: &str) -> Result<Blocks, Error> {
        let tuning = self.kernel(kernel)?.tuning;
        let slice = Slice::of(self, kernel)?;
        let multiplies =
            |text: &str| text.contains("mma") && references(text).any(|at| matches!(at.name, "mma" | "wmma"));
        if tuning.required_threads.is_some() || !slice.texts().any(multiplies) {
            return Ok(Blocks::Any);
        }
        let guess = tuning.max_threads.map(|bound| match bound {
            [threads, 1, 1] if threads.is_multiple_of(32) && slice.texts().any(|text| text.contains("%tid.y")) => {
                [32, threads / 32, 1]
            }
            shape => shape,
        });
        Ok(Blocks::Each { guess: guess.filter(|&shape| is_valid_block(shape)) })
    }

    /// The options that a kernel's first launch is most likely to ask for.
    pub fn likely_options(&self, kernel: &str) -> Result<Options, Error> {
        Ok(Options { block: self.blocks(kernel)?.guess(), ..Options::default() })
    }
}
