//! `tests/bench/kernels.cu`, built by nvcc and as HIP.

use std::collections::HashMap;

use super::{Cost, Costs, run_both};
use crate::{Build, Cuda, Launch, Outcome};

/// The two builds fuse and approximate differently.
const TOLERANCE: f64 = 1e-4;

pub fn prepare(targets: &[&str]) -> impl Fn(&str) -> Costs + Sync {
    let cuda = Build::nvcc_without_target(Cuda::V13, "bench/kernels.cu")
        .args(["-arch=compute_86", "-code=compute_86"])
        .finish();
    let hip = Build::hip("bench/kernels.hip", targets).finish();
    move |target| compare(target, &run_both([Launch::cuda(target, &cuda), Launch::hip(target, &hip)]))
}

fn compare(target: &str, outcomes @ [carmine, native]: &[Outcome; 2]) -> Costs {
    let expected: HashMap<_, _> = checksums(native).collect();
    let costs = |(kernel, sum): (&str, f64)| {
        let expected = expected[kernel];
        assert!((sum / expected - 1.0).abs() < TOLERANCE, "{kernel} on {target}: {sum}, not {expected}");
        (kernel.to_owned(), outcomes.each_ref().map(|outcome| Cost::of(&[outcome.dispatch_of(kernel)], target)))
    };
    checksums(carmine).map(costs).collect()
}

fn checksums(outcome: &Outcome) -> impl Iterator<Item = (&str, f64)> {
    let pairs = outcome.stdout.lines().map(|line| line.split_once(' ').expect("a line has a name and a number"));
    pairs.map(|(kernel, sum)| (kernel, sum.parse().expect("a checksum is a number")))
}
