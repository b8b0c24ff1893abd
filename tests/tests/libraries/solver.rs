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
    releases: "solver_releases";
}
