//! The emulator's speed against a C loop, without and with the cost model.

use carmine_tests::{Build, Launch, MAIN_TARGETS};

fn main() {
    let scalar_host_code = ["-Xarch_host", "-fno-vectorize", "-Xarch_host", "-fno-slp-vectorize"];
    let program = Build::hip("benches/emulator.hip", &MAIN_TARGETS).args(scalar_host_code).finish();
    for gpu in MAIN_TARGETS {
        println!("{gpu}\n{}", Launch::carmine().args(["emulate", gpu, "--"]).arg(&program).succeeds().stdout);
        let with_stats = Launch::hip(gpu, &program).env_remove("CARMINE_EMULATE_CHECK");
        println!("{gpu}, with --stats\n{}", with_stats.succeeds().stdout);
    }
}
