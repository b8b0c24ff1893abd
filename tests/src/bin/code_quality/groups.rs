//! The comparisons that are summed up together, and the goal for each such group.

use carmine_tests::code_quality::{Comparison, Figures, Suite};

pub struct Group {
    pub title: &'static str,
    suite: Suite,
    includes: fn(&str) -> bool,
    pub goal: Option<Goal>,
}

/// Limits on Carmine's cycles and instructions, as multiples of the native figures.
pub struct Goal {
    pub mean: Option<f64>,
    pub worst: f64,
    /// Whether its largest scratch must also be no more than native code's.
    pub scratch: bool,
}

pub const GROUPS: [Group; 6] = [
    Group {
        title: "Triton",
        suite: Suite::Triton,
        includes: |_| true,
        goal: Some(Goal { mean: Some(1.25), worst: 1.6, scratch: false }),
    },
    Group {
        title: "llama.cpp, prompt",
        suite: Suite::Llama,
        includes: |name| name.starts_with("prompt"),
        goal: Some(Goal { mean: None, worst: 1.1, scratch: true }),
    },
    Group {
        title: "llama.cpp, generation",
        suite: Suite::Llama,
        includes: |name| name.starts_with("generation"),
        goal: Some(Goal { mean: None, worst: 0.95, scratch: true }),
    },
    Group {
        title: "CUDA kernels",
        suite: Suite::Kernels,
        includes: |name| !name.starts_with("tensor_"),
        goal: Some(Goal { mean: Some(0.95), worst: 1.15, scratch: false }),
    },
    Group {
        title: "CUDA kernels on matrix cores",
        suite: Suite::Kernels,
        includes: |name| name.starts_with("tensor_"),
        goal: None,
    },
    Group { title: "llama.cpp, cut to two layers", suite: Suite::LlamaCut, includes: |_| true, goal: None },
];

/// A group's comparisons on one GPU.
pub struct Series<'a> {
    pub target: &'a str,
    pub comparisons: Vec<&'a Comparison>,
}

impl Group {
    pub fn series<'a>(&self, figures: &'a Figures) -> Vec<Series<'a>> {
        let own: Vec<_> = figures.0.iter().filter(|it| it.suite == self.suite && (self.includes)(&it.name)).collect();
        let by_target = own.chunk_by(|one, other| one.target == other.target);
        by_target.map(|chunk| Series { target: &chunk[0].target, comparisons: chunk.to_vec() }).collect()
    }
}

pub struct Ratios {
    /// Geometric.
    pub mean: f64,
    pub worst: f64,
}

impl Series<'_> {
    /// Of cycles, and then of instructions.
    pub fn ratios(&self) -> [Ratios; 2] {
        [Comparison::cycle_ratio, Comparison::instruction_ratio].map(|ratio| {
            let ratios = self.comparisons.iter().map(|comparison| ratio(comparison));
            let mean = (ratios.clone().map(f64::ln).sum::<f64>() / self.comparisons.len() as f64).exp();
            Ratios { mean, worst: ratios.fold(0.0, f64::max) }
        })
    }

    /// Carmine's, and then native code's.
    pub fn largest_scratch(&self) -> [u32; 2] {
        self.comparisons.iter().fold([0, 0], |[carmine, native], comparison| {
            [carmine.max(comparison.carmine.scratch_bytes), native.max(comparison.native.scratch_bytes)]
        })
    }

    /// The measures in which it misses the goal.
    pub fn misses(&self, goal: &Goal) -> Vec<&'static str> {
        let too_high = |ratios: Ratios| ratios.worst > goal.worst || goal.mean.is_some_and(|mean| ratios.mean > mean);
        let ([cycles, instructions], [carmine, native]) = (self.ratios().map(too_high), self.largest_scratch());
        let measures =
            [("cycles", cycles), ("instructions", instructions), ("scratch", goal.scratch && carmine > native)];
        measures.into_iter().filter_map(|(name, missed)| missed.then_some(name)).collect()
    }
}
