//! What `zluda_dump record` adds to a call, and how the time of `carmine check` grows with its file.

use std::path::Path;
use std::time::Duration;
use std::{fs, mem};

use carmine_tests::{Build, Cuda, Launch, tree};
use tempfile::TempDir;

use crate::turns::measure;
use crate::{Programs, duration, emulated};

pub const NAME: &str = "tools";

const RECORDED: [&str; 4] = [
    "From the start to the end of the first kernel",
    "Launch",
    "Launch, and wait for the stream",
    "Copy 4 MiB, pageable to device",
];

pub fn print(runtime: &Programs) {
    let captures = TempDir::new().expect("there is a folder for temporary files");
    let launches = || {
        let capture = TempDir::new_in(&captures).expect("the folder is writable").keep().join("capture");
        let record = emulated().arg(tree("bin/zluda_dump")).args(["record", "--out"]).arg(capture).arg("--");
        [emulated(), record].map(|launch| launch.args(&runtime.with_nvidias_runtime)).into()
    };
    println!("\n| Under `zluda_dump record` | Plain | Ratio |\n| --- | --- | --- |");
    for row in measure(launches, |name| RECORDED.contains(&name)) {
        println!("| {} | {} | {:.2} |", row.name, duration(row.yardstick()), row.ratio(1));
    }

    println!("\n| `carmine check` | File | Time | For each MB |\n| --- | --- | --- | --- |");
    for kernels in [256, 2048] {
        let build = Build::nvcc_without_target(Cuda::V13, "bench/calls/module.cu");
        let file = build
            .args(["-fatbin", "-arch=compute_86", "--no-compress"])
            .arg(format!("-DOTHERS={}", kernels - 1))
            .finish();
        let megabytes = fs::metadata(&file).expect("it was built").len() as f64 / 1e6;
        let time = (0..5).map(|_| checking(&file)).min().unwrap_or_default().as_nanos() as f64;
        println!("| {kernels} kernels | {megabytes:.2} MB | {} | {} |", duration(time), duration(time / megabytes));
    }
}

fn checking(file: &Path) -> Duration {
    let before = time_of_children();
    Launch::carmine().arg("check").arg(file).succeeds();
    time_of_children() - before
}

/// Their processor time.
fn time_of_children() -> Duration {
    // SAFETY: zeros are a valid record, which `getrusage` fills.
    let usage = unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, 1000 * time.tv_usec as u32);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}
