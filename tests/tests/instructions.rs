//! The recorded instruction tests of `tests/data/instructions`, on every generation.
//!
//! The main targets run all written cases. Otherwise each target runs a share of its own, to keep the suite short.

use std::fs;
use std::path::PathBuf;

use carmine_tests::{Launch, source};

/// The files whose names end so.
fn files(ending: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(source("data/instructions")).expect("the folder is readable");
    let paths = entries.map(|entry| entry.expect("the folder is readable").path());
    paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect()
}

fn check(target: &str, ending: &str, one_in: u32) {
    let share = ["--one-in", &one_in.to_string(), "--seed", target];
    let program = Launch::cuda(target, env!("CARGO_BIN_EXE_instructions"));
    program.arg("check").args(files(ending)).args(share).succeeds().dispatch_of("test");
}

macro_rules! on_each {
    ($($target:ident: $cases_one_in:literal, $programs_one_in:literal, $matrix_programs_one_in:literal;)*) => {$(
        mod $target {
            #[test]
            fn instructions_give_nvidias_results() {
                super::check(stringify!($target), ".cases", $cases_one_in);
            }

            #[test]
            fn random_programs_give_nvidias_results() {
                super::check(stringify!($target), "random.seeds", $programs_one_in);
            }

            #[test]
            fn matrix_programs_give_nvidias_results() {
                super::check(stringify!($target), "matrix_programs.seeds", $matrix_programs_one_in);
            }
        }
    )*};
}

on_each! {
    gfx1100: 1, 2, 8;
    gfx942: 1, 2, 8;
    gfx1030: 2, 16, 16;
    gfx1201: 2, 16, 16;
    gfx90a: 2, 16, 16;
    gfx950: 2, 16, 16;
    gfx900: 16, 64, 64;
    gfx906: 16, 64, 64;
    gfx908: 16, 64, 64;
    gfx1010: 16, 64, 64;
}
