//! Totals for each pipeline.

use std::ops::AddAssign;

use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ByPipeline {
    pub vector: u64,
    /// As a count, also scalar loads, branches, waits and hints.
    pub scalar: u64,
    pub matrix: u64,
    pub lds: u64,
    pub memory: u64,
}

impl ByPipeline {
    pub fn total(&self) -> u64 {
        self.vector + self.scalar + self.matrix + self.lds + self.memory
    }
}

impl AddAssign for ByPipeline {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.vector += other.vector;
        self.scalar += other.scalar;
        self.matrix += other.matrix;
        self.lds += other.lds;
        self.memory += other.memory;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub executed: ByPipeline,
    /// Cycles, summed over all copies of a pipeline.
    pub busy: ByPipeline,
}

impl AddAssign for Tally {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.executed += other.executed;
        self.busy += other.busy;
    }
}
