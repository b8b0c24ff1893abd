//! Measures Carmine's code against native code from the same source, on the emulator.
//!
//! Every suite asserts that the results of both sides are right before it counts anything.

mod figures;
mod kernels;
mod llama;
mod triton;

use clap::ValueEnum;
pub use figures::{Figures, generated_file};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Dispatch, Launch, Outcome};

const TARGETS: [&str; 3] = ["gfx1100", "gfx1201", "gfx942"];
/// These and two without matrix cores, one of which has no dot products either.
const KERNEL_TARGETS: [&str; 5] = ["gfx1100", "gfx1201", "gfx942", "gfx906", "gfx1010"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Suite {
    /// Triton's PTX against the code of its own AMD back end
    Triton,
    /// llama.cpp's CUDA back end against its HIP back end
    Llama,
    /// The same on a model of two layers, which is quick enough for CI
    LlamaCut,
    /// Kernels built by nvcc against the same built as HIP
    Kernels,
}

impl Suite {
    pub fn measure(self) -> Vec<Comparison> {
        match self {
            Self::Triton => self.on_each(&TARGETS, triton::prepare(&TARGETS)),
            Self::Llama => self.on_each(&llama::TARGETS, llama::prepare(&llama::WHOLE)),
            Self::LlamaCut => self.on_each(&llama::TARGETS, llama::prepare(&llama::CUT)),
            Self::Kernels => self.on_each(&KERNEL_TARGETS, kernels::prepare(&KERNEL_TARGETS)),
        }
    }

    fn on_each(self, targets: &[&str], compare: impl Fn(&str) -> Costs + Sync) -> Vec<Comparison> {
        let on_target = |&target: &&str| {
            let label = |(name, [carmine, native]): (_, [_; 2])| Comparison {
                suite: self,
                target: target.into(),
                name,
                carmine,
                native,
            };
            compare(target).into_iter().map(label).collect::<Vec<_>>()
        };
        targets.par_iter().flat_map(on_target).collect()
    }
}

/// Each piece of work by name, with its cost under Carmine and then natively.
type Costs = Vec<(String, [Cost; 2])>;

/// One piece of work on one GPU.
#[derive(Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub suite: Suite,
    pub target: String,
    pub name: String,
    pub carmine: Cost,
    pub native: Cost,
}

impl Comparison {
    pub fn cycle_ratio(&self) -> f64 {
        self.carmine.cycles as f64 / self.native.cycles as f64
    }

    pub fn instruction_ratio(&self) -> f64 {
        self.carmine.instructions as f64 / self.native.instructions as f64
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub cycles: u64,
    pub instructions: u64,
    /// How many waves the registers of one SIMD can hold, in the kernel that has the fewest.
    pub waves: u32,
    /// For each lane, in the kernel that has the most.
    pub scratch_bytes: u32,
}

impl Cost {
    fn of(dispatches: &[&Dispatch], target: &str) -> Self {
        let (registers, step, most_waves) = if target.starts_with("gfx9") { (512, 8, 8) } else { (1536, 24, 16) };
        let most = |field: fn(&Dispatch) -> u32| dispatches.iter().map(|it| field(it)).max().expect("a kernel ran");
        Self {
            cycles: dispatches.iter().map(|dispatch| dispatch.cycles).sum(),
            instructions: dispatches.iter().map(|dispatch| dispatch.instructions).sum(),
            waves: (registers / most(|dispatch| dispatch.vgprs).next_multiple_of(step)).min(most_waves),
            scratch_bytes: most(|dispatch| dispatch.scratch_bytes),
        }
    }
}

/// One thread and one seed make the counts repeat exactly.
fn run_both(launches: [Launch; 2]) -> [Outcome; 2] {
    let [carmine, native] = launches.map(|launch| || launch.env("CARMINE_EMULATE_THREADS", "1").succeeds());
    rayon::join(carmine, native).into()
}

/// Without the kernels with which HIP copies and fills.
fn own_dispatches(outcome: &Outcome) -> Vec<&Dispatch> {
    let is_own = |name: &str| name != "(unnamed)" && !name.starts_with("__amd_rocclr_");
    outcome.dispatches.iter().filter(|dispatch| is_own(&dispatch.kernel)).collect()
}
