//! The emulator alone, under HIP programs that clang built, so that it is checked independently of our compiler.
//! The programs compare their results with the host's arithmetic.

mod caches;
mod faults;
mod groups;
mod instructions;
mod kernel;
mod runtime;
mod timing;

use std::path::PathBuf;

use carmine_tests::{Build, Launch, MAIN_TARGETS};

fn runtime_program() -> PathBuf {
    Build::hip("tests/emulator/runtime.hip", &MAIN_TARGETS).finish()
}

/// One case of `runtime.hip`.
fn case(gpus: &str, name: &str) -> Launch {
    Launch::hip(gpus, runtime_program()).arg(name)
}
