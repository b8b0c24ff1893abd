//! cuSPARSE.

use carmine_tests::{Build, Cuda, MAIN_TARGETS, toolchain, tree};
use library_manifest::{CUBLAS, CUSPARSE};

areas! {
    handles: "sparse_handles";
    #[ignore = "CI has time for only a part of cuSPARSE"]
    products: "sparse_products";
    #[ignore = "CI has time for only a part of cuSPARSE"]
    results: "sparse_results";
    #[ignore = "CI has time for only a part of cuSPARSE"]
    conversions: "sparse_conversions";
    #[ignore = "CI has time for only a part of cuSPARSE"]
    solvers: "sparse_solvers";
}

#[test]
fn some_products() {
    for gpu in MAIN_TARGETS {
        crate::passes("sparse_products", gpu, &["a_matrix_by_a_matrix", "the_older_products_of_blocks_s"]);
        crate::passes("sparse_results", gpu, &["a_sparse_product"]).dispatch_of("csrgemm");
    }
}

#[test]
#[ignore = "CI has time for only a part of cuSPARSE"]
fn release_11() {
    let headers = [&CUSPARSE.headers[1], &CUBLAS.headers[0]].map(|headers| toolchain(headers.folder).join("include"));
    let build = Build::cxx(Cuda::V13, "libraries/sparse_11.cpp").joined("-L", tree("lib"));
    let build = headers.iter().fold(build, |build, folder| build.joined("-isystem", folder));
    let program = build.args(["-lcuda", "-l:libcusparse.so.11"]).finish();
    for gpu in MAIN_TARGETS {
        crate::launch(gpu, &program).succeeds();
    }
}
