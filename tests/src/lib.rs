//! The harness of the end-to-end tests: build a program as a user would, run it under Carmine, look at what it did.
//!
//! Tests use the tree that `cargo xtask build` stages, or the one that `CARMINE_TEST_TREE` names. Helpers panic with
//! the whole output of whatever went wrong.

mod build;
pub mod code_quality;
mod gpu;
mod paths;
mod random;
mod run;

pub use build::{Build, Cuda};
pub use gpu::{Gpu, Module, Shape};
pub use paths::{library_includes, rocm_with_libraries, source, toolchain, tree, work_folder};
pub use random::{Random, digest};
pub use run::{ByPipeline, Dispatch, Launch, Outcome, Rocm};

/// One Radeon with 32-lane waves and one Instinct with 64: every behaviour is tested on both.
pub const MAIN_TARGETS: [&str; 2] = ["gfx1100", "gfx942"];

/// One GPU of each generation.
pub const ALL_TARGETS: [&str; 6] = ["gfx1030", "gfx1100", "gfx1201", "gfx90a", "gfx942", "gfx950"];
