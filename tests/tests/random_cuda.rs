//! A sample of the random CUDA kernels, built optimised and with -G, gives the results that NVIDIA hardware gave.

use std::process::Command;

use carmine_tests::MAIN_TARGETS;

/// Seeds 126 and 202 use cooperative groups, and 199 meets a fault in how LLVM forms clauses.
#[test]
fn random_cuda_kernels_give_nvidias_results() {
    for target in MAIN_TARGETS {
        let mut check = Command::new(env!("CARGO_BIN_EXE_random_cuda"));
        let output = check
            .args(["check", target, "0..38", "126", "202", "199", "--limit", "60"])
            .output()
            .expect("the program was built");
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(output.status.success(), "on {target}:\n{stdout}{stderr}");
    }
}
