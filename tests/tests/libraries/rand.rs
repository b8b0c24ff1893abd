//! cuRAND.

areas! {
    sequences: "rand";
}

#[test]
#[ignore = "seeding takes the emulator minutes"]
fn mt19937() {
    crate::passes("rand", "gfx1100", &["mt19937"]);
}
