//! cuRAND.

use std::fs;

use carmine_tests::Build;

areas! {
    sequences: "rand";
}

#[test]
#[ignore = "seeding takes the emulator a minute"]
fn mt19937() {
    crate::passes("rand", "gfx1100", &["mt19937"]);
}

#[test]
fn a_generator_that_we_lack_goes_to_the_programs_copy() {
    let build = || Build::new("cc", "tests/libraries/borrowed.c");
    let copy = build().args(["-shared", "-fPIC", "-DCOPY", "-Wl,-soname,libcurand.so.10,--default-symver"]).finish();
    let folder = tempfile::tempdir().unwrap();
    let [program, beside] = ["program", "libcurand.so.10"].map(|name| folder.path().join(name));
    fs::copy(build().arg("-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN").arg(&copy).finish(), &program)
        .unwrap();

    let alone = crate::launch("gfx1100", &program).succeeds();
    assert!(alone.stdout == "103 0\n" && alone.stderr.contains("MTGP32 needs NVIDIA's own cuRAND"), "{alone}");
    fs::copy(copy, beside).unwrap();
    assert_eq!(crate::launch("gfx1100", &program).succeeds().stdout, "0 142\n");
}
