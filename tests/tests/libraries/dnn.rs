//! cuDNN.

use carmine_tests::{Build, Cuda, MAIN_TARGETS, toolchain, tree, work_folder};
use library_manifest::CUDNN;

use crate::{build, launch, passes, program};

areas! {
    convolution: "dnn_convolution";
    backend: "dnn_backend";
    #[ignore = "CI has time for a part"]
    tensors: "dnn_tensors";
    #[ignore = "CI has time for a part"]
    layers: "dnn_layers";
    #[ignore = "CI has time for a part"]
    recurrent: "dnn_recurrent";
}

#[test]
fn batch_norm_and_a_loss() {
    for gpu in MAIN_TARGETS {
        passes("dnn_layers", gpu, &["batch_norm", "ctc_with_labels_on_the_host"]);
    }
}

#[test]
fn release_8() {
    let headers = toolchain(CUDNN.headers[1].folder).join("include");
    let build = Build::cxx(Cuda::V13, "libraries/dnn_8.cpp").joined("-isystem", headers).joined("-L", tree("lib"));
    let program = build.args(["-lcuda", "-l:libcudnn.so.8"]).finish();
    for gpu in MAIN_TARGETS {
        launch(gpu, &program).succeeds().dispatch_of("carmine_recurrent_backward");
    }
}

#[test]
fn what_cannot_be_tried_on_nvidias() {
    passes("dnn_convolution", "gfx1100", &["rare_layouts", "handles_of_other_threads_work_and_leave_no_memory"]);
    passes("dnn_backend", "gfx1100", &["a_leaky_relu"]);
}

#[test]
fn a_graph_is_declined_in_silence() {
    let outcome = passes("dnn_backend", "gfx1100", &["another_graph_is_right_or_has_no_engine", "three_directions"]);
    assert_eq!(outcome.stderr, "", "{outcome}");
}

#[test]
fn halves_keep_their_subnormals_on_mi200() {
    passes("dnn_convolution", "gfx90a", &["subnormal_halves_count"]).dispatch_of("carmine_convert_f16_f32");
}

#[test]
#[ignore = "it multiplies for a minute"]
fn huge_images_go_in_pieces() {
    passes("dnn_convolution", "gfx942", &["huge_images"]);
}

/// Debian's MIOpen has tuned kernels only for older GPUs, and recommends them only once they have won a search.
#[test]
#[ignore = "MIOpen compiles every candidate"]
fn a_tuned_kernel_of_miopens_is_used() {
    let database = work_folder("miopen");
    let run = |program| {
        let launch = launch("gfx1030", program).env("MIOPEN_USER_DB_PATH", &database);
        let rivals = ["GEMM", "IMPLICIT_GEMM", "WINOGRAD", "FFT", "DIRECT_NAIVE_CONV_FWD"];
        rivals.into_iter().fold(launch, |launch, rival| launch.env(&format!("MIOPEN_DEBUG_CONV_{rival}"), "0"))
    };
    run(build("tests/libraries/miopen_search.cpp").args(["-lcuda", "-lcudnn"]).finish()).succeeds();
    run(program("dnn_convolution")).args(["large_images"]).succeeds().dispatch_of("MIOpenConv");
}
