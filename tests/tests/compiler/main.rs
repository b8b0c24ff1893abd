//! The compiler's core: what it refuses, the memory model in its output, and programs that use the device's services.

mod block_order;
mod block_shapes;
mod matrix_cores;
mod memory_model;
mod optimizer;
mod programs;
mod refusals;
mod residency;
mod subnormals;
mod timer;
mod waiting;

use std::fs;

use carmine_tests::{Launch, Outcome, work_folder};

/// Compiles a kernel whose body has `%rd0` (from its parameter), `%r<4>` and `%f0` to assembly. The body is on line 6.
fn compile(target: &str, module: &str, body: &str) -> Outcome {
    compilation(target, module, body, |launch| launch)
}

fn compilation(target: &str, module: &str, body: &str, prepare: impl FnOnce(Launch) -> Launch) -> Outcome {
    let registers = ".reg .b64 %rd<2>; .reg .b32 %r<4>; .reg .f32 %f0; .reg .pred %p0;";
    let text = format!(
        ".version 8.7\n.target sm_90\n.address_size 64\n{module}\n\
         .entry test(.param .u64 p) {{ {registers} ld.param.u64 %rd0, [p];\n{body}\n}}\n"
    );
    let file = tempfile::Builder::new().suffix(".ptx").tempfile_in(work_folder("compiler")).unwrap();
    fs::write(&file, text).unwrap();
    let launch = prepare(Launch::carmine()).arg("compile").arg(file.path());
    launch.args(["--target", target, "--emit", "asm", "-o", "-"]).run()
}
