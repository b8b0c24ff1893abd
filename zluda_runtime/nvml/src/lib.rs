//! `libnvidia-ml.so.1`: the part of NVML that frameworks and monitors use. See docs/monitoring.md.
//!
//! Everything is read from the kernel driver's files, as ROCm's own tools read it. HIP is never started, because
//! programs turn to NVML precisely so that they can still fork.

mod abi;
mod entry;
mod gpu;
mod processes;
mod sensors;
