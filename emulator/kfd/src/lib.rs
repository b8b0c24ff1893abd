//! A stand-in for AMD's kernel driver, with emulated GPUs behind it.
//!
//! Preloaded into a process, it serves `/dev/kfd`, the render nodes and the topology tree, so that AMD's unmodified
//! runtime finds GPUs, and it executes what the runtime puts in their queues.
//!
//! ```text
//! interpose -> topology
//!           -> ioctl -> driver -> memory, events
//!                              -> queue -> dispatch -> amdgpu-exec, one wave at a time
//! ```
//!
//! Nothing is allocated and no thread starts until the process opens a device.

mod clock;
mod dispatch;
mod driver;
mod events;
mod gpu;
mod interpose;
mod ioctl;
mod kernel;
mod memory;
mod model;
mod queue;
mod settings;
mod size;
mod threads;
mod topology;

use std::fmt::Display;
use std::io::{self, Write};

/// Tells the user, in one write so that the line stays whole.
fn report(message: impl Display) {
    let _ = io::stderr().write_all(format!("carmine emulator: {message}\n").as_bytes());
}

fn errno(code: libc::c_int) -> io::Error {
    io::Error::from_raw_os_error(code)
}
