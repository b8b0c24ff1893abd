//! Debian's llama.cpp, with the CUDA and HIP back ends that it builds from one source.

use std::env;

use super::{Cost, Costs, own_dispatches, run_both};
use crate::{Build, Launch, Outcome, source, toolchain, work_folder};

/// The HIP back end has no code for gfx942 or RDNA 4.
pub const TARGETS: [&str; 2] = ["gfx1100", "gfx90a"];

const QUANTISATIONS: [&str; 2] = ["Q8_0", "Q4_K_M"];

pub struct Size {
    /// For `llama_model.py`.
    args: &'static [&'static str],
    /// The root mean square by which the two sides' logits may differ, as a share of their standard deviation. Each
    /// layer quantises its inputs again, so a difference in rounding grows with the depth: the HIP back end's own
    /// logits on the two GPUs differ by up to 0.15 for the whole model, and 0.013 for the cut one.
    tolerance: f64,
}

pub const WHOLE: Size = Size { args: &[], tolerance: 0.25 };
pub const CUT: Size = Size { args: &["cut"], tolerance: 0.03 };

struct Phase {
    name: &'static str,
    tokens: u32,
    batch: u32,
    /// Each is part of the name of a kernel that must run on both sides.
    kernels: [&'static str; 2],
}

const PHASES: [Phase; 2] = [
    // For a longer batch, the HIP back end on Instinct leaves its own kernels for rocBLAS.
    Phase { name: "prompt", tokens: 128, batch: 128, kernels: ["mul_mat_q", "flash_attn"] },
    Phase { name: "generation", tokens: 2, batch: 1, kernels: ["mul_mat_vec_q", "flash_attn"] },
];

pub fn prepare(size: &Size) -> impl Fn(&str) -> Costs + Sync {
    let prefix = toolchain("bench/llama.cpp");
    let program = Build::new("c++", "bench/llama_decode.cpp")
        .joined("-isystem", prefix.join("include"))
        .joined("-L", prefix.join("lib"))
        .joined("-Wl,--disable-new-dtags,--allow-shlib-undefined,-rpath,", prefix.join("lib"))
        .args(["-lllama", "-lggml", "-lggml-base"])
        .finish();
    let models = QUANTISATIONS.map(|quantisation| (quantisation, model(quantisation, size)));
    move |target| {
        let compare = |phase: &Phase, (quantisation, model): &(&str, String)| {
            let sides = [(Launch::cuda(target, &program), "cuda"), (Launch::hip(target, &program), "hip")];
            let outcomes = run_both(sides.map(|(launch, back_end)| {
                let launch = launch.env("CARMINE_ROCM", &prefix).arg(format!("libggml-{back_end}.so")).arg(model);
                launch.args([phase.tokens, phase.batch].map(|number| number.to_string()))
            }));
            let name = format!("{} {quantisation}", phase.name);
            let difference = relative_difference(outcomes.each_ref().map(logits));
            assert!(difference < size.tolerance, "{name} on {target}: the logits differ by {difference}");
            let cost = |outcome: &Outcome| {
                phase.kernels.iter().for_each(|kernel| _ = outcome.dispatch_of(kernel));
                Cost::of(&own_dispatches(outcome), target)
            };
            (name, outcomes.each_ref().map(cost))
        };
        PHASES.iter().flat_map(|phase| models.iter().map(|model| compare(phase, model))).collect()
    }
}

/// Returns its path.
fn model(quantisation: &str, size: &Size) -> String {
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths([toolchain("bench/llama.cpp/bin")].into_iter().chain(env::split_paths(&path)));
    let python = Launch::plain("python3").env("PATH", path.expect("no folder has a colon in its name"));
    let python = python.env("PYTHONPATH", toolchain("programs/gguf")).env("JOB_DATA", work_folder("llama"));
    python
        .arg(source("compatibility/llama_model.py"))
        .arg(quantisation)
        .args(size.args)
        .succeeds()
        .stdout
        .trim()
        .to_owned()
}

fn logits(outcome: &Outcome) -> Vec<f64> {
    outcome.stdout.lines().map(|line| line.parse().expect("a logit is a number")).collect()
}

fn relative_difference([found, expected]: [Vec<f64>; 2]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let mean = expected.iter().sum::<f64>() / expected.len() as f64;
    let spread: f64 = expected.iter().map(|logit| (logit - mean).powi(2)).sum();
    let difference: f64 = found.iter().zip(&expected).map(|(found, expected)| (found - expected).powi(2)).sum();
    (difference / spread).sqrt()
}
