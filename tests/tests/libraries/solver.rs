//! cuSOLVER.

areas! {
    handles: "solver_handles";
    factors: "solver_factors";
    #[ignore = "CI has time for only a part of cuSOLVER"]
    svd: "solver_svd";
    #[ignore = "CI has time for only a part of cuSOLVER"]
    eigen: "solver_eigen";
    #[ignore = "CI has time for only a part of cuSOLVER"]
    refinement: "solver_refinement";
    general: "solver_general";
    #[ignore = "CI has time for only a part of cuSOLVER"]
    manual: "solver_manual";
    #[ignore = "the matrices take a minute on the emulator"]
    large: "solver_large";
    releases: "solver_releases";
}

/// They run on the host, so no kernel shows.
#[test]
fn sparse() {
    crate::launch("gfx1100", crate::program("solver_sparse")).succeeds();
}
