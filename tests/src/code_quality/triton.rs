//! `tests/bench/triton_pairs`: each kernel as Triton compiles it for NVIDIA's GPUs and for AMD's.

use super::{Cost, Costs, own_dispatches, run_both};
use crate::{Launch, source, toolchain, work_folder};

const CUDA_TARGET: &str = "sm_86";

pub fn prepare(targets: &[&str]) -> impl Fn(&str) -> Costs + Sync {
    let folder = work_folder("triton");
    let prepare = script(Launch::plain("python3"), "prepare.py").arg(&folder).arg(CUDA_TARGET).args(targets);
    let names: Vec<String> = prepare.succeeds().stdout.lines().map(str::to_owned).collect();
    move |target| {
        let sides = [(Launch::cuda(target, "python3"), CUDA_TARGET), (Launch::hip(target, "python3"), target)];
        let outcomes = run_both(sides.map(|(python, code)| {
            script(python, "launch.py").arg(code).args(names.iter().map(|name| folder.join(name)))
        }));
        let dispatches = outcomes.each_ref().map(own_dispatches);
        assert!(dispatches.iter().all(|side| side.len() == names.len()), "each pair is one dispatch: {dispatches:?}");
        let costs = |index: usize| dispatches.each_ref().map(|side| Cost::of(&[side[index]], target));
        names.iter().enumerate().map(|(index, name)| (name.clone(), costs(index))).collect()
    }
}

fn script(python: Launch, name: &str) -> Launch {
    let python = python.env("PYTHONPATH", toolchain("triton")).env("PYTHONPYCACHEPREFIX", work_folder("bytecode"));
    python.arg(source("bench/triton_pairs").join(name))
}
