//! cuFFT.

use super::passes;

areas! {
    #[ignore = "rocFFT takes a minute to compile the kernels"]
    transforms: "fft";
}

#[test]
fn some_small_transforms() {
    let cases = ["one_plan_goes_both_ways_in_place_or_not", "wrong_arguments_are_refused"];
    passes("fft", "gfx1100", &cases).dispatch_of("fft_rtc_fwd");
    passes("fft", "gfx942", &["real_rows_are_padded_in_place", "the_frames_of_a_signal_overlap"]);
}
