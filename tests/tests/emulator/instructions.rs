//! Execution, on every generation and in both wave sizes.

use carmine_tests::{Build, Launch};

fn run(file: &str, target: &str, flags: &[&str]) -> String {
    let program = Build::hip(format!("tests/emulator/{file}"), &[target]).args(flags).finish();
    Launch::hip(target, program).succeeds().stdout
}

fn run_matrices(target: &str, flags: &[&str]) {
    let number = target.replace("gfx", "-DGFX=0x");
    let wave = format!("-DWAVE64={}", u8::from(flags.contains(&"-mwavefrontsize64")));
    run("matrices.hip", target, &[flags, &[&number, &wave]].concat());
}

macro_rules! on_each {
    ($($name:ident: $target:literal $($flag:literal)*,)*) => {$(
        mod $name {
            #[test]
            fn arithmetic_matches_the_host() {
                super::run("arithmetic.hip", $target, &["-ffp-contract=off" $(, $flag)*]);
            }

            #[test]
            fn matrix_products_and_their_loads_match_the_host() {
                super::run_matrices($target, &[$($flag),*]);
            }

            #[test]
            fn waves_work_together() {
                let output = super::run("waves.hip", $target, &[$($flag),*]);
                assert!(output.contains("lane 0 of the GPU\nlane 1 of the GPU\n"), "{output}");
            }
        }
    )*};
}

on_each! {
    gfx908: "gfx908",
    gfx1010: "gfx1010",
    gfx1030: "gfx1030",
    gfx1100: "gfx1100",
    gfx1100_wave64: "gfx1100" "-mwavefrontsize64",
    gfx1201: "gfx1201",
    gfx90a: "gfx90a",
    gfx942: "gfx942",
    gfx950: "gfx950",
}
